"""Puts a proved patch into the user's repository. Nothing is ever merged or pushed."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mendloop.kinds.builds.hunks import Change, edits_in
from mendloop.kinds.builds.placement import Placement
from mendloop.kinds.builds.staging import staged, stamps_of
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.git import GitFailed, detached_environment, git, git_text
from mendloop_core.kinds.build import Origin
from mendloop_core.records import JobRecord
from mendloop_core.snapshot import commit_named
from mendloop_core.text import one_line

_APPLY = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")


def patch_working_tree(
    root: Path, origin: Origin, patch: bytes, pack: Iterable[bytes], *, is_its_own: bool
) -> str:
    if not is_its_own:
        _require_base(root, origin)
    try:
        names = _files_in(root, patch)
        # Git lists a renamed file's old name only for the patch in reverse.
        stamps = stamps_of(root, {*names, *_files_in(root, patch, "--reverse")})
        with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
            placement = Placement(
                root, str(origin.head), edits_in(patch, names), pack, Path(scratch)
            )
            changed = placement.changes(placement.on_disk())
            if conflict := _conflict(root, patch) or _ambiguity(changed):
                if not _conflict(root, patch, "--reverse") and placement.holds_it(changed):
                    return f"{root} already holds the fix."
                raise BadInput(
                    f"the fix conflicts with {root} as it is now, so nothing changed: {conflict}"
                )
            with staged(root, stamps) as stage:
                _patch_copies(stage, stamps, patch, placement)
    except (GitFailed, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else _said(error)
        raise MendloopError(f"cannot write to {root}, so nothing changed: {why}") from error
    if changed or commit_named("HEAD", root) != origin.head:
        return f"Patched {root}, which has moved on since the proof: check it again."
    return f"Patched {root}"


def _files_in(root: Path, patch: bytes, *options: str) -> list[Path]:
    """One for each of the patch's parts, in their order."""
    listed = git(*_APPLY, "--numstat", "-z", *options, cwd=root, stdin=patch)
    return [Path(os.fsdecode(line.split(b"\t", 2)[2])) for line in listed.split(b"\0") if line]


def _conflict(
    root: Path, patch: bytes, *options: str, env: dict[str, str] | None = None
) -> str | None:
    try:
        git(*_APPLY, *options, "--check", cwd=root, env=env, stdin=patch)
    except GitFailed as conflict:
        return _said(conflict)
    return None


def _ambiguity(changes: list[Change]) -> str | None:
    name = next((each.edit.name for each in changes if not each.takes_the_edit), None)
    return f"{name} has changed, and the fix may match the wrong lines in it" if name else None


def _patch_copies(stage: Path, names: Iterable[Path], patch: bytes, placement: Placement) -> None:
    if name := next(placement.cut_by_a_filter(names, stage), None):
        raise BadInput(
            f"{name} has lines that would not come back through its git filter, so nothing "
            "changed. Make the fix's edit by hand: `mendloop show` has it."
        )
    where = ("--git-dir", placement.repository, "--work-tree=.", "-c", "core.fileMode=true")
    git(*where, *_APPLY, cwd=stage, stdin=patch)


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
        changed = []
        if origin.uncommitted:
            edits = edits_in(patch, _files_in(root, patch))
            placement = Placement(root, head, edits, pack, Path(scratch))
            changed = placement.changes(placement.in_index(env))
        if _ambiguity(changed) or _conflict(root, patch, "--cached", env=env):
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
