"""The model's tools: read, search and edit, within the workspace."""

from collections.abc import Sequence
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_core.files import encoding_of, write_whole
from mendloop_core.git import GitFailed
from mendloop_core.secrets import Secrets
from mendloop_core.text import shorten
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import Tool, ToolError

_LARGEST_FILE = 8 << 20
_REPLY_CHARACTERS = 20_000
_LINES = 400
_TEXT = {"type": "string"}


class WorkspaceTools:
    def __init__(
        self, workspace: Workspace, secrets: Secrets, libraries: Sequence[Path] = ()
    ) -> None:
        """`libraries` are the check's folders of installed packages outside the workspace."""
        self._workspace, self._secrets, self._libraries = workspace, secrets, libraries

    def all(self) -> list[Tool]:
        line = {"type": "integer", "minimum": 1}
        return [
            Tool(
                "read_file",
                f"Read up to {_LINES} numbered lines of a file, or list a folder. Paths start "
                "at the repository's root.",
                _taking({"path": _TEXT}, start_line=line),
                self.read_file,
            ),
            Tool(
                "search",
                "Find lines that match an extended regular expression, anywhere or under a path.",
                _taking({"pattern": _TEXT}, path=_TEXT),
                self.search,
            ),
            Tool(
                "edit_file",
                "Replace `old`, which must stand exactly once in the file, by `new`. With an "
                "empty `old`, create the file. Give no line numbers.",
                _taking({"path": _TEXT, "old": _TEXT, "new": _TEXT}),
                self.edit_file,
            ),
        ]

    def read_file(self, path: str, start_line: int = 1) -> str:
        file, start = self._inside(path), int(start_line)
        if file.is_dir():
            entries = (entry for entry in file.iterdir() if entry.name != ".git")
            names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
            return shorten("\n".join(names), _REPLY_CHARACTERS)
        text, _ = _decoded(_contents(file, path))
        text = self._secrets.mask_code(text.encode(errors="replace").decode())  # Before it is cut.
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        shown = [f"{n}\t{line}" for n, line in enumerate(lines[start - 1 :][:_LINES], start)]
        return (
            shorten("\n".join(shown), _REPLY_CHARACTERS) + f"\n(The file has {len(lines)} lines.)"
        )

    def search(self, pattern: str, path: str = ".") -> str:
        within = self._inside(path).relative_to(self._workspace.root.resolve())
        try:
            found = self._workspace.search("-E", "-e", pattern, "--", str(within))
        except (GitFailed, ValueError) as error:
            raise ToolError(str(error)) from None
        lines = [shorten(self._secrets.mask_code(":".join(match)), 240) for match in found[:80]]
        more = [f"(and {len(found) - 80} more)"] if len(found) > 80 else []
        return "\n".join([*lines, *more]) or "No match."

    def edit_file(self, path: str, old: str, new: str) -> str:
        file = self._inside(path)
        if not old and file.exists() and _contents(file, path):
            raise ToolError(f"{path} exists. Give the text to replace as `old`.")
        try:
            write_whole(file, [replaced(_contents(file, path), old, new) if old else new.encode()])
        except (MendloopError, UnicodeError) as error:
            raise ToolError(f"{path} is unchanged: {error}") from None
        return f"Changed {path}."

    def _inside(self, path: str) -> Path:
        root = self._workspace.root.resolve()
        try:
            file = (root / path).resolve()
            file.exists()
        except (OSError, ValueError, RuntimeError) as error:
            raise ToolError(f"{path}: {error}") from None
        if not file.is_relative_to(root) or ".git" in file.relative_to(root).parts:
            raise ToolError(f"{path} is outside the repository's files.")
        if self._workspace.is_private(file.relative_to(root)):
            raise ToolError(
                f"{path} is ignored by git, and may hold secrets. Of ignored files, only installed "
                "packages can be read, as in node_modules or .venv/lib/python3.N/site-packages."
            )
        return file


def replaced(data: bytes, old: str, new: str) -> bytes:
    """One edit that keeps the file's line ends, and every byte outside it."""
    text, encoding = _decoded(data)
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    plain = text.replace("\r\n", "\n")
    if (count := plain.count(old)) > 1:
        raise ToolError(f"`old` stands {count} times. Add lines around it.")
    if not count:
        is_near = _squeezed(old) in _squeezed(plain)
        hint = " It differs from the file only in whitespace." if is_near else ""
        raise ToolError(f"`old` is not in the file.{hint}")
    start, end = (_offset(text, plain.index(old) + more) for more in (0, len(old)))
    line_end = text.find("\n", start)
    crlf = text[line_end - 1 : line_end] == "\r" if line_end >= 0 else "\r\n" in text
    edited = text[:start] + (new.replace("\n", "\r\n") if crlf else new) + text[end:]
    return edited.encode("utf-8" if encoding == "ascii" else encoding, "surrogateescape")


def _offset(text: str, plain_offset: int) -> int:
    """Where a place in the text without its carriage returns lies in the text itself."""
    offset, found = plain_offset, text.find("\r\n")
    while 0 <= found < offset:
        offset, found = offset + 1, text.find("\r\n", found + 2)
    return offset


def _decoded(data: bytes) -> tuple[str, str]:
    """The text and its encoding. A byte that does not fit is kept, to be written back."""
    encoding = encoding_of(data)
    return data.decode(encoding, "surrogateescape"), encoding


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _contents(file: Path, path: str) -> bytes:
    if not file.is_file():
        raise ToolError(f"{path} is not a file.")
    if file.stat().st_size > _LARGEST_FILE or b"\0" in (data := file.read_bytes()):
        raise ToolError(f"{path} is binary or too large.")
    return data


def _taking(required: dict[str, object], **optional: object) -> dict[str, object]:
    return {"type": "object", "properties": required | optional, "required": list(required)}
