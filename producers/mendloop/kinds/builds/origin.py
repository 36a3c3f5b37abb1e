"""Pins the commit and the uncommitted work that a build job runs on."""

import re
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mendloop.kinds.builds.packing import Packer
from mendloop_core.errors import BadInput
from mendloop_core.git import detached_environment, repository_at
from mendloop_core.ignored import ignored_entries
from mendloop_core.kinds.build import Origin, RepositoryJob, is_url, listed_refs
from mendloop_core.on_disk import with_disk_state
from mendloop_core.process import capture
from mendloop_core.secrets import hide_secrets
from mendloop_core.snapshot import Snapshot, commit_named
from mendloop_core.values import Blobs

_IGNORED_NAMED = 100


def origin_of(
    job: RepositoryJob, command: list[str], earlier: str | None, blobs: Blobs, *, portable: bool
) -> tuple[Origin, str | None]:
    """Pin a job's code, and an `earlier` commit that it needs. For a URL the worker pins that."""
    repo = str(job.repo)
    if is_remote(repo):
        return _remote_origin(repo if is_url(repo) else f"file://{repo}", job.ref, blobs), earlier
    return _local_origin(job, command, earlier, blobs, portable=portable)


def is_remote(repo: str) -> bool:
    """Whether it is a URL or a bare repository, and so has to be cloned."""
    return is_url(repo) or (Path(repo, "HEAD").is_file() and Path(repo, "objects").is_dir())


def _local_origin(
    job: RepositoryJob, command: list[str], earlier: str | None, blobs: Blobs, *, portable: bool
) -> tuple[Origin, str | None]:
    """Snapshot a checkout.

    A `portable` origin includes history, so that a worker on another host can use it.
    """
    root, folder = repository_at(Path(job.repo))
    head = commit_in(job.ref or "HEAD", root)
    good = earlier and commit_in(earlier, root)
    with tempfile.TemporaryDirectory(prefix="mendloop-") as scratch:
        snapshot = Snapshot(root, Path(scratch))
        base = snapshot.commit(head, with_work=job.ref is None)
        view = snapshot.view(job.ref)
        if job.ref is None and command:
            view = with_disk_state(view, snapshot, base)
        packer = Packer(snapshot, head, base, view)
        if portable:
            view = replace(view, ignored=list(islice(ignored_entries(root), _IGNORED_NAMED)))
            packer.add_history(good, " ".join(command))
        packs = packer.store(blobs)
    origin = Origin(
        location=str(root),
        folder=folder,
        ref=job.ref,
        head=head,
        base=base,
        staged=snapshot.staged,
        view=blobs.put(view.dumps()),
        packs=packs,
        boundary=packer.boundary,
        history_cut=packer.is_cut,
        submodules=tuple(snapshot.submodules),
        uncommitted=snapshot.uncommitted,
    )
    return origin, good


def _remote_origin(url: str, ref: str | None, blobs: Blobs) -> Origin:
    """Pin `ref` to a commit of the URL, and note where its branches and tags stand.

    If the URL does not answer here, the ref stays unpinned: the worker tries, and reports any
    error.
    """
    name = ref or "HEAD"
    environment = {**detached_environment(), "GIT_TERMINAL_PROMPT": "0"}
    try:
        wanted = (name, f"{name}^{{}}", "HEAD", "refs/heads/*", "refs/tags/*")
        command = ["git", "ls-remote", "--symref", "--", url, *wanted]
        done = capture(command, env=environment, timeout=20)
    except TimeoutError:
        return Origin(location=url, ref=ref)
    found = listed_refs(done.stdout)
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
    return Origin(location=url, ref=ref, head=head, refs=blobs.put(done.stdout) if found else None)


def commit_in(ref: str, root: Path) -> str:
    if commit := commit_named(ref, root):
        return commit
    raise BadInput(
        f"{root} has no commit yet" if ref == "HEAD" else f'{root} has no commit "{ref}"'
    )
