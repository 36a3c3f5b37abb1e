"""Gives a fresh clone the branches and tags that its URL had at submission.

Against a base into which it has since been merged, any change would seem to be none.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from mendloop_core.git import GitFailed, git
from mendloop_core.kinds.build import listed_refs

_LOCAL, _REMOTE, _TAGS = "refs/heads/", "refs/remotes/origin/", "refs/tags/"
_DEFAULT_BRANCH = re.compile(rb"^ref: refs/heads/(.+)\tHEAD$", re.MULTILINE)


def put_back(listing: bytes, clone: Path, watch: Callable[[], object]) -> None:
    """A ref whose old commit the clone lacks is left out."""
    listed = listed_refs(listing)
    found = _DEFAULT_BRANCH.search(listing)
    default = os.fsdecode(found[1]) if found else None
    now = _commits(listed_refs(git("ls-remote", ".", cwd=clone)))
    then = _as_cloned(_commits(listed), default)
    if not default:  # Some servers do not tell it, and then the clone's own branch stays.
        then |= {name: listed.get(name, now[name]) for name in now if name.startswith(_LOCAL)}
    moved = "".join(f"delete {name}\n" for name in now if now[name] != then.get(name))
    if moved:
        git("update-ref", "--no-deref", "--stdin", cwd=clone, stdin=os.fsencode(moved))
    for name in (name for name in then if then[name] != now.get(name)):
        watch()
        with suppress(GitFailed):
            is_annotated = f"{name}^{{}}" in listed
            target = _annotated(name, then[name], clone) if is_annotated else then[name]
            git("update-ref", name, target, cwd=clone)
    if default and _LOCAL + default not in now:
        git("symbolic-ref", "HEAD", _LOCAL + default, cwd=clone)
        git("symbolic-ref", f"{_REMOTE}HEAD", _REMOTE + default, cwd=clone)


def _commits(refs: Mapping[str, str]) -> dict[str, str]:
    """Of branches and tags. A branch that is named HEAD would write through the symbolic ref."""
    return {
        name.removesuffix("^{}"): target  # A tag's commit is listed after the tag itself.
        for name, target in refs.items()
        if name.startswith((_LOCAL, _REMOTE, _TAGS))
        if name not in (f"{_LOCAL}HEAD", f"{_REMOTE}HEAD")
    }


def _as_cloned(refs: Mapping[str, str], default: str | None) -> dict[str, str]:
    own = {name: at for name, at in refs.items() if not name.startswith(_REMOTE)}
    cloned = {re.sub(f"^{_LOCAL}", _REMOTE, name): at for name, at in own.items()}
    return cloned | {name: at for name, at in own.items() if name == f"{_LOCAL}{default}"}


def _annotated(name: str, commit: str, clone: Path) -> str:
    """A tag like the one that is gone, since `git describe` passes over any other sort."""
    tag = f"object {commit}\ntype commit\ntag {name.removeprefix(_TAGS)}\ntagger - <-> 0 +0000\n\n"
    return git("mktag", cwd=clone, stdin=os.fsencode(tag)).decode().strip()
