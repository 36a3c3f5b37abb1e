"""Takes off the prefix by which a wrapper such as `pnpm -r` marks each task's lines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_DEEPEST = 3
"""As for `pnpm -r` under concurrently in a container."""


class Line(NamedTuple):
    number: int
    """Its place in the output, from 0."""
    text: str
    """What the task itself printed."""
    folder: str = ""
    """Where the task ran, if that was told."""


@dataclass(frozen=True)
class _Wrapper:
    """Both patterns capture a task's name. A prefix counts only for a task that was announced.

    Without that, Maven's `[ERROR] ` or a compiler's `a.c:1: ` would pass for a prefix.
    """

    announcement: re.Pattern[str]
    prefix: re.Pattern[str]


_NPM_BANNER = r"(?:> \S+@|> nx run |yarn run v|\$ \w)"
_WRAPPERS = [
    _Wrapper(re.compile(announcement, re.M), re.compile(prefix))
    for announcement, prefix in (
        # docker build: `#8 0.512 text`
        (r"^(#\d+) (?:\[.*\] RUN |\d+\.\d+ )", r"(#\d+) (?:\d+\.\d+(?: |$))?"),
        # docker compose: `web-1  | text`
        (r"^([a-z][\w.-]*[-_]\d+) +\| |^([\w.-]+) exited with code", r"([\w.-]+) +\|(?: |$)"),
        # concurrently, and npm-run-all --print-label: `[web] text`
        (rf"^\[([^\]\n]+)\] (?:.* exited with code \w+$|{_NPM_BANNER})", r"\[([^\]]+)\](?: |$)"),
        # yarn workspaces foreach: `[web]: text`
        (r"^(?:➤ YN0000: )?\[(\S+)\]: Process started", r"(?:➤ YN0000: )?\[(\S+)\]:(?: |$)"),
        # pnpm -r, and bun --filter: `packages/web test: text`
        (r"^(\S+ [\w:.-]+) ?\$ \S", r"(\S+ [\w:.-]+):(?: |$)"),
        # turbo: `web:test: text`
        (r"^([^\s:]+:\S+): cache (?:miss|hit|bypass)", r"(\S+):(?: |$)"),
        # lerna, and nx --output-style=stream: `web: text`
        (rf"^([\w@/.-]+): {_NPM_BANNER}", r"(\S+):(?: |$)"),
    )
]
_FOLDER_IN_BANNER = re.compile(r"> \S+@\S* \S+ ([\w@][\w@/.-]*)$")
_FOLDER_IN_NAME = re.compile(r"([\w][\w@/.-]*) \S+")


def has_prefixes(text: str) -> bool:
    return any(wrapper.announcement.search(text) for wrapper in _WRAPPERS)


def without_prefixes(lines: Sequence[str]) -> list[Line]:
    """Each task's lines together, in an order that does not depend on which task was faster."""
    numbered = [Line(number, text) for number, text in enumerate(lines)]
    return list(_with_folders(_untangled(numbered, _DEEPEST), ""))


def _untangled(lines: list[Line], depth: int) -> list[Line]:
    text = "\n".join(line.text for line in lines)
    for wrapper in _WRAPPERS if depth else ():
        names = {found[found.lastindex or 0] for found in wrapper.announcement.finditer(text)}
        tasks: dict[str, list[Line]] = defaultdict(list)
        rest: list[Line] = []
        place = 0
        for line in lines if names else ():
            if (found := wrapper.prefix.match(line.text)) and found[1] in names:
                tasks[found[1]].append(line._replace(text=line.text[found.end() :]))
                place = len(rest)
            else:
                rest.append(line)
        if tasks:
            ordered = [
                line
                for name in sorted(tasks, key=lambda name: (len(name), name))
                for line in _with_folders(_untangled(tasks[name], depth - 1), name)
            ]
            before, after = (_untangled(part, depth - 1) for part in (rest[:place], rest[place:]))
            return [*before, *ordered, *after]
    return lines


def _with_folders(lines: list[Line], task: str) -> Iterator[Line]:
    """pnpm names a task for its folder. Under other wrappers a script's banner may give it."""
    folder = named[1] if (named := _FOLDER_IN_NAME.fullmatch(task)) else ""
    for line in lines:
        if line.text.startswith("> ") and (banner := _FOLDER_IN_BANNER.match(line.text)):
            folder = banner[1]
        yield line._replace(folder=folder) if folder and not line.folder else line
