"""Puts a proved patch into the user's repository. Nothing is ever merged or pushed."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from mendloop.kinds.builds.hunks import ChangedFile
from mendloop.kinds.builds.parts import FilePart, joined, parts_of
from mendloop.kinds.builds.placement import Placement
from mendloop.kinds.builds.staging import staged, stamps_of
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.git import GitFailed, detached_environment, git, git_text
from mendloop_core.kinds.build import Origin
from mendloop_core.records import JobRecord
from mendloop_core.snapshot import Snapshot, commit_named
from mendloop_core.text import one_line

_APPLY = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")
_Changes = Mapping[FilePart, ChangedFile]


def patch_working_tree(
    root: Path, origin: Origin, patch: bytes, pack: Iterable[bytes], *, is_its_own: bool
) -> str:
    if not is_its_own:
        _require_base(root, origin)
    try:
        parts = parts_of(root, patch)
        stamps = stamps_of(root, {part.name for part in parts})
        with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
            placement = Placement(root, str(origin.head), pack, Path(scratch))
            blobs = placement.on_disk(parts)
            changed = placement.changes(parts, blobs)
            done = {part for part in parts if _is_done(root, part, blobs, changed)}
            if not (left := [part for part in parts if part not in done]):
                return f"{root} already holds the fix."
            conflict = _conflict(root, joined(left)) or _ambiguity(left, changed)
            if (done or conflict) and _holds(root, left, changed):
                return f"{root} already holds the fix."
            if conflict:
                raise BadInput(
                    f"the fix conflicts with {root} as it is now, so nothing changed: {conflict}"
                )
            has_moved_on = changed or done or _has_moved_on(root, origin, Path(scratch, "now"))
            with staged(root, {part.name: stamps[part.name] for part in left}) as stage:
                _patch_copies(stage, left, placement)
    except (GitFailed, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else _said(error)
        raise MendloopError(f"cannot write to {root}, so nothing changed: {why}") from error
    if has_moved_on:
        return f"Patched {root}, which has moved on since the proof: check it again."
    return f"Patched {root}"


def _has_moved_on(root: Path, origin: Origin, scratch: Path) -> bool:
    """The fix may need uncommitted work of the proof's that has been stashed or changed since."""
    if commit_named("HEAD", root) != origin.head:
        return True
    if not origin.uncommitted:
        return False
    try:
        return Snapshot(root, scratch).commit(str(origin.head), with_work=True) != origin.base
    except (BadInput, GitFailed):  # It could be read at the proof.
        return True


def _is_done(root: Path, part: FilePart, blobs: Mapping[Path, str], changed: _Changes) -> bool:
    """Whether an edited file is just as the fix makes it. A blob may hide that line ends differ.

    A new file never counts: what is at its path may be reached through one that the fix removes,
    such as a link, or the same name in another case.
    """
    is_alike = part.is_an_edit and blobs.get(part.name, "").startswith(part.after)
    if not (is_alike and part.has_its_mode_in(root)):
        return False
    return part in changed or bool(_conflict(root, part.text))


def _holds(root: Path, parts: list[FilePart], changed: _Changes) -> bool:
    """Git would take a similar function for the mended one, and it overlooks modes."""
    return (
        not _conflict(root, joined(parts), "--reverse")
        and all(part.has_its_mode_in(root) for part in parts)
        and all(part in changed and changed[part].has_the_edit for part in parts if part.is_an_edit)
    )


def _conflict(
    root: Path, patch: bytes, *options: str, env: dict[str, str] | None = None
) -> str | None:
    try:
        git(*_APPLY, *options, "--check", cwd=root, env=env, stdin=patch)
    except GitFailed as conflict:
        return _said(conflict)
    return None


def _ambiguity(parts: list[FilePart], changed: _Changes) -> str | None:
    name = next((p.name for p in parts if p in changed and not changed[p].takes_the_edit), None)
    return f"{name} has changed, and the fix may match the wrong lines in it" if name else None


def _patch_copies(stage: Path, parts: list[FilePart], placement: Placement) -> None:
    if name := next(placement.cut_by_a_filter({part.name for part in parts}, stage), None):
        raise BadInput(
            f"{name} has lines that would not come back through its git filter, so nothing "
            "changed. Make the fix's edit by hand: `mendloop show` has it."
        )
    where = ("--git-dir", placement.repository, "--work-tree=.", "-c", "core.fileMode=true")
    git(*where, *_APPLY, cwd=stage, stdin=joined(parts))


def _said(error: GitFailed) -> str:
    return str(error).replace("error: ", "")


def make_branch(
    root: Path, origin: Origin, patch: bytes, pack: Iterable[bytes], record: JobRecord
) -> str:
    _require_base(root, origin)
    head, branch = str(origin.head), f"mendloop/{record.id}"
    with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
        env = {**detached_environment(), "GIT_INDEX_FILE": f"{scratch}/index"}
        git("read-tree", head, cwd=root, env=env)
        ambiguity = None
        if origin.uncommitted:
            parts, placement = parts_of(root, patch), Placement(root, head, pack, Path(scratch))
            ambiguity = _ambiguity(parts, placement.changes(parts, placement.in_index(env)))
        if ambiguity or _conflict(root, patch, "--cached", env=env):
            raise BadInput(
                "the fix builds on uncommitted work, which a branch would not hold. "
                "Apply it without --branch."
            )
        git(*_APPLY, "--cached", cwd=root, env=env, stdin=patch)
        tree = git_text("write-tree", cwd=root, env=env)
    if known := commit_named(f"refs/heads/{branch}", root):
        if git_text("rev-parse", f"{known}^{{tree}}", cwd=root) != tree:
            raise BadInput(f"the branch {branch} exists and holds other work")
        return f"The branch {branch} already holds the fix."
    verb = "Partly fix" if record.partial else "Fix"
    message = f"{verb} {record.title}\n\nProved by mendloop, job {record.id}."
    git("branch", "--no-track", branch, _commit(root, tree, head, message), cwd=root)
    caveat = ". It lacks the uncommitted work that the proof had." if origin.uncommitted else ""
    return f"Made the branch {branch}{caveat}"


def _commit(root: Path, tree: str, parent: str, message: str) -> str:
    """Signed if commit.gpgsign is set, which `git commit` reads and `git commit-tree` does not."""
    command = (*_identity(root), "commit-tree", "-p", parent, "-m", message, tree)
    if git_text("config", "--type=bool", "--default=false", "commit.gpgsign", cwd=root) == "false":
        return git_text(*command, cwd=root)
    try:
        return git_text(*command, "--gpg-sign", cwd=root)
    except GitFailed as error:
        raise BadInput(
            "commit.gpgsign is set and signing failed, so no branch was made. Make the key "
            f"available, or apply without --branch. Git said: {one_line(str(error), 400)}"
        ) from None


def _require_base(root: Path, origin: Origin) -> None:
    if not commit_named(str(origin.head), root):
        raise BadInput(f"{root} lacks the commit {origin.head}. Run this in a clone that has it.")


def _identity(root: Path) -> list[str]:
    """A fresh CI checkout has nobody to commit as."""
    try:
        git("var", "GIT_COMMITTER_IDENT", cwd=root)
    except GitFailed:
        return ["-c", "user.name=mendloop", "-c", "user.email=mendloop@invalid"]
    return []
