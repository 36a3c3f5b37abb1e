"""The model's tools: read and search the workspace and its packages, and change its files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mendloop_core.errors import MendloopError
from mendloop_core.files import encoding_of, write_whole
from mendloop_core.git import GitFailed
from mendloop_core.secrets import Secrets
from mendloop_core.text import shorten
from mendloop_worker.kinds.builds.fixing.packages import InstalledPackages, Match
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import Tool, ToolError

_LARGEST_FILE = 8 << 20
_REPLY_CHARACTERS = 20_000
_LINES = 400
_MATCHES = 80
_MATCHES_BESIDE_THE_PROJECTS = 15
_TEXT = {"type": "string"}


class WorkspaceTools:
    def __init__(
        self, workspace: Workspace, secrets: Secrets, libraries: Sequence[Path] = ()
    ) -> None:
        """`libraries` are the check's folders of installed packages outside the workspace."""
        self._workspace, self._secrets, self._root = workspace, secrets, workspace.root.resolve()
        self._packages = InstalledPackages(workspace, libraries)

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
                "Find lines that match an extended regular expression, anywhere or under a path: "
                "in the project, then in installed packages, which can be read but not changed.",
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
            Tool("delete_file", "Delete a file.", _taking({"path": _TEXT}), self.delete_file),
            Tool(
                "rename_file",
                "Rename or move a file.",
                _taking({"path": _TEXT, "new_path": _TEXT}),
                self.rename_file,
            ),
        ]

    def read_file(self, path: str, start_line: int = 1) -> str:
        file, start = self._readable(path), int(start_line)
        source_of = self._workspace.source_of
        if source_of(file).is_dir():
            entries = [entry for entry in self._workspace.entries_of(file) if entry.name != ".git"]
            if self._is_private(file):  # Such as `.venv`, of which only the way in is shown.
                packages = self._packages.under(file)
                entries = [e for e in entries if any(each.is_relative_to(e) for each in packages)]
            names = sorted(f"{e.name}/" if source_of(e).is_dir() else e.name for e in entries)
            return shorten("\n".join(names), _REPLY_CHARACTERS).encode(errors="replace").decode()
        text, _ = _decoded(_contents(source_of(file), path))
        text = self._secrets.mask_code(text.encode(errors="replace").decode())  # Before it is cut.
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        shown = [f"{n}\t{line}" for n, line in enumerate(lines[start - 1 :][:_LINES], start)]
        return (
            shorten("\n".join(shown), _REPLY_CHARACTERS) + f"\n(The file has {len(lines)} lines.)"
        )

    def search(self, pattern: str, path: str = ".") -> str:
        place = self._readable(path)
        is_inside = place.is_relative_to(self._root)
        try:
            # Git finds nothing of the project's under `.git`, and still checks the pattern.
            within = str(place.relative_to(self._root)) if is_inside else ".git"
            own = self._workspace.search("-E", "-e", pattern, "--", within)
        except (GitFailed, ValueError) as error:
            raise ToolError(str(error)) from None
        lines = [self._shown(match) for match in own[:_MATCHES]]
        if len(own) > _MATCHES:
            return "\n".join([*lines, f"(and {len(own) - _MATCHES} more)"])
        most = _MATCHES_BESIDE_THE_PROJECTS if own else _MATCHES
        theirs, is_all = self._packages.search(pattern, place, most)
        if theirs:
            lines += ["In installed packages:", *map(self._shown, theirs)]
        if not is_all:
            lines.append("(Installed packages were searched only in part: give a narrower path.)")
        return "\n".join(lines) or "No match."

    def edit_file(self, path: str, old: str, new: str) -> str:
        file = self._changeable(self._resolved(path), path)
        if not old and file.exists() and _contents(file, path):
            raise ToolError(f"{path} exists. Give the text to replace as `old`.")
        try:
            write_whole(file, [replaced(_contents(file, path), old, new) if old else new.encode()])
        except (MendloopError, UnicodeError) as error:
            raise ToolError(f"{path} is unchanged: {error}") from None
        return f"Changed {path}."

    def delete_file(self, path: str) -> str:
        self._existing(path).unlink()
        return f"Deleted {path}."

    def rename_file(self, path: str, new_path: str) -> str:
        file, target = self._existing(path), self._changeable(self._entry(new_path), new_path)
        if os.path.lexists(target):
            raise ToolError(f"{new_path} exists. Give a path that no file has.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            file.rename(target)
        except OSError as error:
            raise ToolError(f"{path} is unchanged: {error.strerror}") from None
        return f"Renamed {path} to {new_path}."

    def _shown(self, match: Match) -> str:
        path, number, text = match  # A package's path alone may be as long as a line.
        mask = self._secrets.mask_code
        return f"{mask(path)}:{number}:{shorten(mask(text), 200)}"

    def _resolved(self, path: str) -> Path:
        try:
            file = self._workspace.resolve(self._root / path)
            file.exists()
        except (OSError, ValueError, RuntimeError) as error:
            raise ToolError(f"{path}: {error}") from None
        return file

    def _entry(self, path: str) -> Path:
        """As `_resolved`, but a symlink stands for itself, and not for what it leads to."""
        folder, name = os.path.split(path)
        file = self._resolved(folder) / name
        return file if os.path.islink(file) else self._resolved(path)  # noqa: PTH114 - Path's raises.

    def _existing(self, path: str) -> Path:
        file = self._changeable(self._entry(path), path)
        if file.is_symlink():
            raise ToolError(f"{path} is a symlink, which a fix may not change.")
        if not file.is_file():
            raise ToolError(f"{path} is not a file.")
        return file

    def _readable(self, path: str) -> Path:
        file = self._resolved(path)
        leads_to_packages = self._is_private(file) and self._packages.under(file)
        if not (self._packages.hold(file) or leads_to_packages):
            self._require_own(file, path)
        return file

    def _changeable(self, file: Path, path: str) -> Path:
        if self._packages.hold(file):
            raise ToolError(
                f"{path} is part of an installed package, so a change to it would be in no patch. "
                "Change the project's code, or the version that it asks for."
            )
        self._require_own(file, path)
        if not os.path.lexists(file) and self._would_be_ignored(file):
            raise ToolError(f"{path} would be ignored by git, and so be in no patch.")
        return file

    def _require_own(self, file: Path, path: str) -> None:
        if not file.is_relative_to(self._root) or ".git" in file.relative_to(self._root).parts:
            raise ToolError(f"{path} is outside the repository's files.")
        if self._is_private(file):
            raise ToolError(
                f"{path} is ignored by git, and may hold secrets. Of ignored files, only installed "
                "packages can be read, as in node_modules or .venv/lib/python3.N/site-packages."
            )

    def _is_private(self, file: Path) -> bool:
        is_inside = file.is_relative_to(self._root)
        return is_inside and self._workspace.is_private(file.relative_to(self._root))

    def _would_be_ignored(self, file: Path) -> bool:
        repository, name = self._workspace.repository, file.relative_to(self._root).as_posix()
        if name in repository.paths():  # What git tracks, it does not ignore.
            return False
        with suppress(GitFailed):  # It exits 1 for a path that is not ignored.
            asked = ("check-ignore", "--no-index", f"./{name}")
            return bool(repository.git(*asked, cwd=self._root, GIT_WORK_TREE=str(self._root)))
        return False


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
