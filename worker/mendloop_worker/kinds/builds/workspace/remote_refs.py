"""Gives a fresh clone the branches and tags that its URL had at submission.

Against a base into which it has since been merged, any change would seem to be none.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mendloop_core.git import git
from mendloop_core.kinds.build import listed_refs
from mendloop_core.records import Reason
from mendloop_core.snapshot import commit_named
from mendloop_worker.protocols import GiveUp

_LOCAL, _REMOTE, _TAGS = "refs/heads/", "refs/remotes/origin/", "refs/tags/"
_DEFAULT_BRANCH = re.compile(rb"^ref: refs/heads/(.+)\tHEAD$", re.MULTILINE)


class RemoteRefs:
    """`listing` is from `git ls-remote`. `fetch` asks the server for objects, or gives up."""

    def __init__(self, listing: bytes, clone: Path, fetch: Callable[..., None]) -> None:
        self._listed, self._clone, self._fetch = listed_refs(listing), clone, fetch
        found = _DEFAULT_BRANCH.search(listing)
        self._default = os.fsdecode(found[1]) if found else None

    def put_back(self, words: str) -> None:
        """One that cannot be had stays as it is, unless it is the default or `words` name it."""
        now = listed_refs(self._git("for-each-ref", "--format=%(objectname)%09%(refname)"))
        now.pop(f"{_REMOTE}HEAD", None)
        then = self._as_cloned(now)
        moved = {name: target for name, target in then.items() if target != now.get(name)}
        had = self._had(moved, words)  # First, since a fetch tells the server which refs it has.
        # In two steps, since a branch "a" and a branch "a/b" exclude each other.
        self._update(f"delete {name}" for name in now if name in had or name not in then)
        self._update(f"create {name} {at}" for name, at in had.items())
        if self._default and _LOCAL + self._default not in now:
            self._git("symbolic-ref", "HEAD", _LOCAL + self._default)
            self._git("symbolic-ref", f"{_REMOTE}HEAD", _REMOTE + self._default)
        elif not self._default and (head := self._listed.get("HEAD")):
            self._detach_at(head)

    def _as_cloned(self, now: Collection[str]) -> dict[str, str]:
        cloned = {}
        for name, target in self._listed.items():
            if name.startswith(_TAGS) and not name.endswith("^{}"):
                cloned[name] = target
            elif name.startswith(_LOCAL) and (branch := name.removeprefix(_LOCAL)) != "HEAD":
                cloned[_REMOTE + branch] = target
                if branch == self._default or (not self._default and name in now):
                    cloned[name] = target
        return cloned

    def _had(self, refs: Mapping[str, str], words: str) -> dict[str, str]:
        """Those whose objects the clone has or can get. A server may keep them with no ref."""
        if missing := self._missing(refs.values()):
            with suppress(GiveUp):  # It gives none of them if it lacks one.
                self._fetch(*sorted(missing))
            missing = self._missing(missing)
        had = {name: at for name, at in refs.items() if at not in missing}
        for name in sorted(refs.keys() - had.keys()):
            short = re.sub(f"^({_LOCAL}|{_REMOTE}|{_TAGS})", "", name)
            commit = self._listed.get(f"{name}^{{}}")
            if commit and commit_named(commit, self._clone):
                had[name] = self._annotated(short, commit)
            elif short == self._default or _is_named(name, words):
                had[name] = self._required(short, refs[name])
        return had

    def _required(self, name: str, target: str) -> str:
        """Against this ref as it is now, or with none, a diff might list nothing, and pass."""
        try:
            self._fetch(target)
        except GiveUp as refusal:
            cause = (
                f"The repository does not give {name} as it was at submission. If that was "
                f"force-pushed or deleted, submit a new job.\n{refusal.stop.cause}"
            )
            raise GiveUp(Reason.ENVIRONMENT, cause) from None
        return target

    def _missing(self, objects: Collection[str]) -> set[str]:
        said = self._git("cat-file", "--batch-check", lines=objects) if objects else b""
        return set(re.findall(r"(?m)^(\w+) missing$", said.decode()))

    def _annotated(self, name: str, commit: str) -> str:
        """A tag in place of one that is gone, since `git describe` passes over any other sort."""
        tag = (f"object {commit}", "type commit", f"tag {name}", "tagger - <-> 0 +0000", "")
        return self._git("mktag", lines=tag).decode().strip()

    def _detach_at(self, commit: str) -> None:
        if commit_named("HEAD", self._clone) != commit and commit_named(commit, self._clone):
            self._update([f"update HEAD {commit}"])

    def _update(self, orders: Iterable[str]) -> None:
        if lines := list(orders):
            self._git("update-ref", "--no-deref", "--stdin", lines=lines)

    def _git(self, *args: str, lines: Iterable[str] = ()) -> bytes:
        stdin = os.fsencode("".join(f"{line}\n" for line in lines))
        return git(*args, cwd=self._clone, stdin=stdin)


def _is_named(ref: str, words: str) -> bool:
    """A clone knows a branch as origin/NAME, so `make test` names no branch."""
    name = re.escape(ref.removeprefix("refs/remotes/").removeprefix(_TAGS))
    return bool(re.search(rf"(?<![\w-]){name}(?![\w/-]|\.\w)", words))
