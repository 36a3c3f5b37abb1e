"""Reports what the workspace lacked for the last command, and whether that affected it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from mendloop_core.text import printable
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.workspace.relocation import needs_rebuilding
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy, raise_if_tripped
from mendloop_worker.kinds.builds.workspace.workspace import Workspace

_COMPLAINT = re.compile(
    r"(?im)^.*(no such file|no module named|no rule to make|not found|not exist|ENOENT|t cd to"
    r"|(cannot|could not|unable to) (find|open|load|access)).*"
)


def raise_if_unfaithful(workspace: Workspace) -> None:
    """Raise `UnfaithfulCopy` if the command used something missing, even if it passed."""
    raise_if_tripped(workspace.root)
    if workspace.relocation and (name := workspace.relocation.missed()):
        raise UnfaithfulCopy(needs_rebuilding(name))


def excuse(workspace: Workspace, output: str) -> str | None:
    """Return a message if something that the workspace lacks explains this failed output."""
    complaints = "\n".join(found[0] for found in _COMPLAINT.finditer(output))
    for name in _unbuilt(workspace):
        if _mentions(complaints, PurePath(name).name):
            return needs_rebuilding(name)
    for name in _on_another_host(workspace):
        if _mentions(complaints, PurePath(name).stem):
            return f"The check needs {name}, which git ignores, and so only your checkout has."
    for name in workspace.unlinked if workspace.relocation else ():
        if _mentions(complaints, name):
            return (
                f"The check uses ../{name}, which builds your checkout and not its private copy. "
                "Build within the repository."
            )
    start, space, _ = str(workspace.root).partition(" ")
    if space and workspace.relocation and re.search(rf"{re.escape(start)}(?![\w/.-]|\\ )", output):
        return (
            f"The check splits the path of its private copy, {workspace.root}, at a space. "
            "Set MENDLOOP_HOME to a path that has none."
        )
    if workspace.repository.view.submodules and "fatal: No names found" in output:
        return "The check asks git for tags, and in the copy a submodule has none."
    return workspace.filters.excuse()


def notices(workspace: Workspace) -> Iterator[Notice]:
    """Yield a warning for each sort of file that the workspace lacks."""
    yield from workspace.filters.notices()
    reasons = {
        "Ignored by git, and so not on this worker": _on_another_host(workspace),
        "Too large to copy into the workspace": workspace.too_large,
        "Left out, as binary files that hold your checkout's path": _unbuilt(workspace),
    }
    for reason, names in reasons.items():
        if names:
            said = f"{reason}: {', '.join(sorted(names)[:5])}."
            yield Notice(code="ignored_files_left_out", message=printable(said))


def _unbuilt(workspace: Workspace) -> Sequence[str]:
    return workspace.relocation.left_out() if workspace.relocation else ()


def _on_another_host(workspace: Workspace) -> Sequence[str]:
    """Return the checkout's ignored entries if it is on another host, and so cannot be copied."""
    return () if workspace.repository.checkout else workspace.repository.view.ignored


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))
