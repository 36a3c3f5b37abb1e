"""Records a checkout's refs, index state and settings, so that a copy can show git the same."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from mendloop_core.git import GitFailed, git_text

_SPECIAL_HEADS = ("FETCH_HEAD", "ORIG_HEAD", "MERGE_HEAD")

_REPORTING = (
    r"^(core\.(autocrlf|eol|filemode|whitespace|abbrev|quotepath)|user\.(name|email)"
    r"|(diff|status|log|grep|apply|blame)\.[a-z]+)$"
)


@dataclass(frozen=True)
class GitView:
    """What git commands see in a checkout, besides its objects.

    It is not a pydantic model, since names in git need not be UTF-8.
    """

    branch: str | None = None
    """The ref that HEAD names. None if it is detached."""
    refs: Mapping[str, str] = field(default_factory=dict)
    symbolic: Mapping[str, str] = field(default_factory=dict)
    """Each symbolic ref, such as `refs/remotes/origin/HEAD`, with the ref that it names."""
    upstreams: Mapping[str, str] = field(default_factory=dict)
    excluded: str = ""
    """The text of `info/exclude`."""
    promisor: str | None = None
    """The URL from which a partial clone gets the objects that it lacks, without credentials."""
    absent: Sequence[str] = ()
    """The files and folders that a sparse checkout leaves out."""
    intended: Sequence[str] = ()
    """Files that were added with `git add -N`."""
    unmerged: Sequence[str] = ()
    """The index's entries of conflicts, as `git ls-files --stage` gives them."""
    submodules: Mapping[str, str] = field(default_factory=dict)
    """The commit that each submodule has checked out."""
    settings: Sequence[Sequence[str]] = ()
    """The keys and values of config that change what git reports."""

    # What is on disk and in no commit.
    verbatim: Mapping[str, str] = field(default_factory=dict)
    """The blob of each file that git stores otherwise, as with other line ends."""
    modes: Mapping[str, str] = field(default_factory=dict)
    """The file modes that git does not see, under `core.fileMode=false`."""
    times: Mapping[str, int] = field(default_factory=dict)
    """When the newest files were last changed, in nanoseconds."""
    timed_between: Sequence[int] = (0, 0)
    """The time of the newest file that `times` leaves out, and that of the submission."""
    empty_folders: Sequence[str] = ()
    ignored: Sequence[str] = ()
    """Some ignored entries, for a worker on another host to say what it lacks."""

    def dumps(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def loads(cls, data: bytes) -> Self:
        known = {k: v for k, v in json.loads(data).items() if k in cls.__dataclass_fields__}
        return cls(**known)


def view_of(root: Path, ref: str | None) -> GitView:
    """Read the refs and settings as they would be after `git checkout REF`.

    `Snapshot.view` and `with_disk_state` fill in the other fields.
    """
    layout = "--format=%(refname) %(objectname) %(symref) %(upstream) %(HEAD)"
    rows = [line.split(" ", 4) for line in git_text("for-each-ref", layout, cwd=root).split("\n")]
    # A stash is the user's own business, and a check could drop or apply it by mistake.
    rows = [row for row in rows if row[0] and row[0] != "refs/stash"]
    refs = {name: commit for name, commit, symbolic, *_ in rows if not symbolic}
    current = next((name for name, *_, mark in rows if mark == "*"), None)
    named = f"refs/heads/{str(ref).removeprefix('refs/heads/')}"
    asked = [word for name in ("info/exclude", *_SPECIAL_HEADS) for word in ("--git-path", name)]
    excluded, *heads = (
        _text(root / path) for path in git_text("rev-parse", *asked, cwd=root).split("\n")
    )
    for name, text in zip(_SPECIAL_HEADS, heads, strict=True):
        if commit := re.match(r"[0-9a-f]{40,64}", text):
            refs[name] = commit[0]
    url = promisor_of(root)
    return GitView(
        branch=current if ref in (None, "HEAD") else named if named in refs else None,
        refs=refs,
        symbolic={name: symbolic for name, _, symbolic, *_ in rows if symbolic},
        upstreams={name: upstream for name, _, _, upstream, _ in rows if upstream},
        excluded=excluded,
        settings=settings_like(_REPORTING, root),
        promisor=url and re.sub(r"^(https?://)[^/]*@", r"\1", url),
    )


def settings_like(pattern: str, folder: Path) -> list[tuple[str, str]]:
    """Return the git settings in `folder` whose keys match a regular expression."""
    try:
        listed = git_text("config", "-z", "--get-regexp", pattern, cwd=folder)
    except GitFailed:  # There is none.
        return []
    entries = (entry.partition("\n") for entry in listed.split("\0")[:-1])
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def promisor_of(root: Path) -> str | None:
    """Return the URL of the remote behind a partial clone, or None for a full one."""
    for key, value in settings_like(r"^(remote\..*\.promisor|extensions\.partialclone)$", root):
        remote = key[len("remote.") : -len(".promisor")] if key.startswith("remote.") else value
        url = git_text("ls-remote", "--get-url", remote, cwd=root)
        return url if ":" in url.split("/", 1)[0] else os.path.normpath(root / url)
    return None


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()) if file.is_file() else ""
