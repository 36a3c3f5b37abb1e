"""Pins the code that a build job is about."""

import re
import tempfile
from pathlib import Path

from mendloop_core.errors import BadInput
from mendloop_core.git import detached_environment, repository_at
from mendloop_core.kinds.build import Origin
from mendloop_core.process import capture
from mendloop_core.secrets import hide_secrets
from mendloop_core.snapshot import Snapshot, commit_named, tags_of
from mendloop_core.values import Blobs

MAX_PACK_BYTES = 500 << 20
_PART_BYTES = 8 << 20
_COMMITS_SENT = 200
_COMMITS_SENT_UNASKED = 30


def local_origin(
    path: Path, ref: str | None, good: str | None, blobs: Blobs, *, portable: bool
) -> tuple[Origin, str | None]:
    """Also gives the commit that `good` names. A portable origin needs no disk of this host."""
    root, folder = repository_at(path)
    head = _commit(ref or "HEAD", root)
    good = good and _commit(good, root)
    with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
        snapshot = Snapshot(root, Path(scratch))
        base = snapshot.commit(head, with_work=ref is None)
        boundary: list[str] = []
        wanted = [base, f"^{head}"]
        if portable:  # With some history, for the search for a culprit.
            depth = _COMMITS_SENT if good else _COMMITS_SENT_UNASKED
            line = snapshot.git("rev-list", "--first-parent", "--parents", f"-n{depth}", base)
            commits = [row.split() for row in line.decode().splitlines()]
            wanted = [commit for commit, *_ in commits]
            boundary = [c for c, *parents in commits if not set(parents) <= set(wanted)]
        packs = _packed(snapshot, wanted, blobs) if base != head or portable else ()
    origin = Origin(
        location=str(root),
        folder=folder,
        ref=ref,
        head=head,
        base=base,
        packs=packs,
        boundary=tuple(boundary),
        tags=tags_of(root),
        submodules=tuple(snapshot.submodules),
        uncommitted=snapshot.uncommitted,
    )
    return origin, good


def remote_origin(url: str, ref: str | None) -> Origin:
    """If the URL does not answer here, the worker tries, and says what it met."""
    name = ref or "HEAD"
    environment = {**detached_environment(), "GIT_TERMINAL_PROMPT": "0"}
    try:
        command = ["git", "ls-remote", "--", url, name, f"{name}^{{}}"]
        done = capture(command, env=environment, timeout=20)
    except TimeoutError:
        return Origin(location=url, ref=ref)
    found = {line.split()[1]: line.split()[0] for line in done.stdout.decode().splitlines()}
    names = (
        name,
        f"refs/tags/{name}^{{}}",
        f"refs/tags/{name}",
        f"refs/heads/{name}",
        f"refs/{name}",
    )
    head = next((found[each] for each in names if each in found), None)
    if not head and not done.code and not re.search(r"^[0-9a-f]{4,64}$|[~^]", name):
        raise BadInput(f'{hide_secrets(url)} has no branch or tag "{name}"')
    return Origin(location=url, ref=ref, head=head)


def _commit(ref: str, root: Path) -> str:
    if commit := commit_named(ref, root):
        return commit
    raise BadInput(
        f"{root} has no commit yet" if ref == "HEAD" else f'{root} has no commit "{ref}"'
    )


def _packed(snapshot: Snapshot, commits: list[str], blobs: Blobs) -> tuple[str, ...]:
    objects = snapshot.git("rev-list", "--objects", "--no-walk", *commits)
    name = snapshot.git("pack-objects", "-q", str(snapshot.folder / "sent"), stdin=objects)
    pack = snapshot.folder / f"sent-{name.decode().strip()}.pack"
    if pack.stat().st_size > MAX_PACK_BYTES:
        raise BadInput(
            f"{snapshot.root}: more than {MAX_PACK_BYTES >> 20} MiB would go through the store. "
            "Give --repo a URL that the workers can clone."
        )
    with pack.open("rb") as stream:
        return tuple(map(blobs.put, iter(lambda: stream.read(_PART_BYTES), b"")))
