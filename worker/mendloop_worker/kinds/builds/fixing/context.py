"""Picks the code that a fixer is shown first: around the findings, and what the tests call."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mendloop_worker.kinds.builds.guards.paths import is_test_file
from mendloop_worker.kinds.builds.workspace.workspace import Workspace

_LONGEST_FUNCTION = 60
_LARGEST_FILE = 2 << 20
_DEFINES = r"(def|class|function|fn|func|const|let|var|struct|interface|[A-Za-z_>*]+)[ *&]+"
_STARTS_A_BLOCK = re.compile(
    r"\s*(async |export |pub |public |static )*(def|function|fn|func|it|test)\b"
)

Place = tuple[str, int]


def code_around(
    workspace: Workspace,
    locations: Sequence[Place],
    calls: Sequence[tuple[str, int, str]],
    room: int,
) -> str:
    places = [found for path, line in locations if (found := _find(workspace, path, line))]
    calls = [call for call in calls if not is_test_file(call[0]) and call[2].isidentifier()]
    index = _index(calls)[: room // 3]
    first = list(_blocks(workspace.root, places[:6]))
    words = set(re.findall(r"\w+", "".join(first)))
    called = [(path, line) for path, line, name in sorted(calls, key=lambda c: c[2] not in words)]
    pieces, room = [], room - len(index)
    wanted = [*places[:6], *called[:40], *_definitions(workspace, first), *places[6:]]
    for block in _blocks(workspace.root, wanted):
        if len(block.encode()) <= room:
            pieces.append(block)
            room -= len(block.encode())
    return "".join([*pieces, index]) or "Nothing in the output points at a file.\n"


def _index(calls: Sequence[tuple[str, int, str]]) -> str:
    by_file: dict[str, dict[str, None]] = {}
    for path, _, name in calls:
        by_file.setdefault(path, {})[name] = None
    lines = [f"- {path}: {', '.join(names)}\n" for path, names in by_file.items()]
    return "".join(["\nThe failing tests call these functions:\n", *lines]) if lines else ""


def _find(workspace: Workspace, path: str, line: int) -> Place | None:
    """Tools give a path from the root, from where they ran, or as a bare name."""
    known = workspace.repository.paths()
    for whole in (Path(workspace.repository.origin.folder, path), Path(path)):
        if whole.as_posix() in known:
            return whole.as_posix(), line
    ending = [each for each in known if each.endswith(f"/{path}")]
    return (ending[0], line) if len(ending) == 1 else None


def _definitions(workspace: Workspace, blocks: list[str]) -> Iterator[Place]:
    names = list(dict.fromkeys(re.findall(r"\b([A-Za-z_]\w{2,})\(", "".join(blocks), re.A)))[:30]
    if not names:
        return
    pattern = rf"^\s*((export|pub|public|static|async) )*{_DEFINES}({'|'.join(names)}) *[(=:<{{]"
    for path, line, text in workspace.search("-E", "-e", pattern)[:200]:
        is_call = re.match(r"\s*(return|await|new|assert|raise|throw|else|if|yield|with)\b", text)
        if not is_test_file(path) and not is_call:
            yield path, int(line)


def _blocks(root: Path, places: Sequence[Place]) -> Iterator[str]:
    shown: set[Place] = set()
    for path, line in places:
        file = root / path
        if (path, line) in shown or file.is_symlink() or not file.is_file():
            continue
        if file.stat().st_size > _LARGEST_FILE:
            continue
        lines = file.read_text(errors="replace").split("\n")
        start, end = _extent(lines, min(max(line, 1), len(lines)) - 1)
        shown.update((path, number + 1) for number in range(start, end))
        body = "\n".join(text[:300] for text in lines[start:end]).rstrip()
        yield f"\n{path}, from line {start + 1}:\n````\n{body}\n````\n"


def _extent(lines: list[str], at: int) -> tuple[int, int]:
    """A short file whole, else the function that holds the line, as far as indentation tells."""
    if len(lines) <= _LONGEST_FUNCTION:
        return 0, len(lines)
    above = range(at, max(-1, at - 40), -1)
    decorated = lines[at].lstrip().startswith("@")
    start = at if decorated else next((n for n in above if _STARTS_A_BLOCK.match(lines[n])), None)
    if start is None:
        return max(0, at - 8), at + 20
    depth = len(lines[start]) - len(lines[start].lstrip())
    for end in range(at + 2, min(len(lines), start + _LONGEST_FUNCTION)):
        text = lines[end].lstrip()
        if text and len(lines[end]) - len(text) <= depth and not lines[end - 1].strip():
            return start, end
    return start, start + _LONGEST_FUNCTION
