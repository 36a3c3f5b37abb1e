"""Fills a job's repository: from the store and the checkout, or by cloning a URL."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mendloop_core.git import GitFailed, detached_environment, git, git_text
from mendloop_core.git_view import GitView, promisor_of, settings_like, view_of
from mendloop_core.kinds.build import Origin
from mendloop_core.process import Tail
from mendloop_core.records import Reason
from mendloop_core.snapshot import Snapshot, commit_named
from mendloop_worker.kinds.builds.workspace.git_folder import Setting, lay_out
from mendloop_worker.kinds.builds.workspace.remote_refs import RemoteRefs
from mendloop_worker.protocols import GiveUp, Step

_FOR_FETCHING = r"^(http|credential|url|protocol|ssh)\.|^core\.(sshcommand|askpass)$"


def unpack(step: Step, origin: Origin, folder: Path) -> tuple[Origin, GitView]:
    """Fill `folder` from the job's packs, and borrow the objects of a checkout on this host."""
    root, head = Path(origin.location), str(origin.head)
    borrowed, shallow = [], "".join(f"{commit}\n" for commit in origin.boundary).encode()
    with suppress(GitFailed):
        where = ("--path-format=absolute", "--git-common-dir", f"{head}^{{commit}}")
        common = Path(git_text("rev-parse", *where, cwd=root).split("\n")[0])
        borrowed = [common / "objects"]
        shallow = (common / "shallow").read_bytes() if (common / "shallow").exists() else b""
    lay_out(folder, head, borrowed, shallow)
    if origin.packs:
        pack = folder / "objects/pack/pack-sent.pack"
        with pack.open("wb") as stream:
            stream.writelines(map(step.blobs.get, origin.packs))
        git(f"--git-dir={folder}", "index-pack", str(pack), cwd=folder)
    if not borrowed:
        try:
            git(f"--git-dir={folder}", "cat-file", "-e", head, cwd=folder)
        except GitFailed:
            cause = f"{root} is gone, or no longer has the commit {head}."
            raise GiveUp(Reason.ENVIRONMENT, cause) from None
    if origin.view:
        return origin, GitView.loads(step.blobs.get(origin.view))
    # A job of format 1 says neither what was staged nor what the refs were.
    view = view_of(root, origin.ref) if borrowed else GitView()
    return origin.replace(staged=origin.base, history_cut=not borrowed), view


def clone(step: Step, origin: Origin, folder: Path, into: Path) -> tuple[Origin, GitView]:
    """Clone a URL. Return the pinned origin, and the view of a clone with the ref checked out."""
    _fetch(step, "clone", "--no-checkout", "--origin=origin", "--", origin.location, str(into))
    ref = origin.ref or "HEAD"
    head = origin.head and _pinned(step, origin.head, ref, into)
    if origin.refs:
        quietly = ("fetch", "--no-tags", "--no-write-fetch-head", "--", "origin")
        fetch = partial(_fetch, step, "-C", str(into), *quietly)
        RemoteRefs(step.blobs.get(origin.refs), into, fetch).put_back(_words_of(step, ref))
    head = head or _tip_of(step, ref, into)
    if git("ls-tree", head, ".gitmodules", cwd=into):
        _fetch(step, "-C", str(into), "checkout", "--quiet", "--detach", head)
        _fetch(step, "-C", str(into), "submodule", "update", "--init", "--recursive")
    shallow = into / ".git/shallow"
    lay_out(folder, head, [], shallow.read_bytes() if shallow.exists() else b"")
    snapshot = Snapshot(into, folder)
    base = snapshot.commit(head, with_work=False)
    # Relative, since the kept folder moves from step to step.
    alternates = folder / "objects/info/alternates"
    borrowed = [
        os.path.relpath(os.fsdecode(line), folder / "objects")
        for line in alternates.read_bytes().splitlines()
    ]
    alternates.write_bytes(os.fsencode("\n".join(borrowed) + "\n"))
    pinned = origin.replace(head=head, base=base, submodules=tuple(snapshot.submodules))
    return pinned, _on_its_branch(snapshot.view(origin.ref), origin.ref)


def _words_of(step: Step, ref: str) -> str:
    """All of the job that may name a ref."""
    inputs = step.state.submission.inputs
    refs = (f"{each} origin/{each}" for each in (ref, inputs["good"], inputs.get("since")) if each)
    return " ".join([*refs, str(inputs["command"]), str(inputs.get("setup") or "")])


def commit_in_clone(ref: str, clone: Path) -> str | None:
    """A clone has a branch of its own only for the default one."""
    return commit_named(ref, clone) or commit_named(f"origin/{ref}", clone)


def _tip_of(step: Step, ref: str, clone: Path) -> str:
    if head := commit_in_clone(ref, clone):
        return head
    _fetch(step, "-C", str(clone), "fetch", "--", "origin", ref)  # Such as a pull request's.
    return str(commit_named("FETCH_HEAD", clone))


def _pinned(step: Step, commit: str, ref: str, clone: Path) -> str:
    """The job's own commit, even if no branch holds it. Never what its ref has since become."""
    head, said = commit_named(commit, clone), ""
    for wanted in (commit, ref):  # Some servers give a commit only through a ref.
        if not head:
            try:
                _fetch(step, "-C", str(clone), "fetch", "--", "origin", wanted)
            except GiveUp as refusal:
                said = refusal.stop.cause
            head = commit_named(commit, clone)
    if head:
        return head
    cause = (
        f"The repository does not give the job's commit {commit}. If {ref} was force-pushed, "
        "submit a new job."
    )
    raise GiveUp(Reason.ENVIRONMENT, f"{cause}\n{said}".strip())


def fetch_large_files(step: Step, source: Path, head: str, folder: Path) -> None:
    """Fetch the LFS objects of `head`. Any that are missing are reported when a tree needs them."""
    if shutil.which("git-lfs"):
        with suppress(GiveUp):
            _fetch(step, "-C", str(source), "lfs", "fetch", "origin", head)
        with suppress(FileNotFoundError):
            (source / ".git/lfs").rename(folder / "lfs")


def promisor_settings(view: GitView, checkout: Path | None) -> list[Setting]:
    """Return settings that let git fetch what a partial clone lacks, and push nothing."""
    if not view.promisor:
        return []
    url = (checkout and promisor_of(checkout)) or view.promisor
    values = {"url": url, "pushurl": os.devnull, "promisor": "true", "skipFetchAll": "true"}
    settings = [(f"remote.mendloop-promisor.{name}", value) for name, value in values.items()]
    return [*settings, *settings_like(_FOR_FETCHING, checkout or Path("/"))]


def _on_its_branch(view: GitView, ref: str | None) -> GitView:
    if ref in (None, "HEAD"):
        upstream = view.symbolic.get("refs/remotes/origin/HEAD", "")
    else:
        upstream = f"refs/remotes/origin/{str(ref).removeprefix('refs/heads/')}"
    if upstream not in view.refs:
        return view
    branch = upstream.replace("refs/remotes/origin/", "refs/heads/", 1)
    return replace(view, branch=branch, upstreams={**view.upstreams, branch: upstream})


def _fetch(step: Step, *args: str) -> None:
    output = Tail()
    code = step.run(
        ["git", *args],
        cwd=step.scratch,
        env={**detached_environment(), "GIT_TERMINAL_PROMPT": "0"},
        timeout=max(step.state.options.check_timeout, 600),
        sink=output,
    )
    if code != 0:
        said = " ".join(step.secrets.mask(output.text)[-600:].split()) or "it timed out"
        raise GiveUp(Reason.ENVIRONMENT, f"The repository could not be fetched: {said}")
