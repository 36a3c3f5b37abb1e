"""Says what the workspace lacked for the command that ran last, and whether that mattered."""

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
    """For what is certain to have mattered, whether the command passed or failed."""
    raise_if_tripped(workspace.root)
    if workspace.relocation and (name := workspace.relocation.missed()):
        raise UnfaithfulCopy(needs_rebuilding(name))


def excuse(workspace: Workspace, output: str) -> str | None:
    """The gap that explains why a check with this output failed."""
    complaints = "\n".join(found[0] for found in _COMPLAINT.finditer(output))
    for name in _unbuilt(workspace):
        if _names(complaints, PurePath(name).name):
            return needs_rebuilding(name)
    for name in _elsewhere(workspace):
        if _names(complaints, PurePath(name).stem):
            return f"The check needs {name}, which git ignores, and so only your checkout has."
    for name in workspace.unlinked if workspace.relocation else ():
        if _names(complaints, name):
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
    yield from workspace.filters.notices()
    reasons = {
        "Ignored by git, and so not on this worker": _elsewhere(workspace),
        "Too large to copy into the workspace": workspace.too_large,
        "Left out, as binary files that hold your checkout's path": _unbuilt(workspace),
    }
    for reason, names in reasons.items():
        if names:
            said = f"{reason}: {', '.join(sorted(names)[:5])}."
            yield Notice(code="ignored_files_left_out", message=printable(said))


def _unbuilt(workspace: Workspace) -> Sequence[str]:
    return workspace.relocation.left_out() if workspace.relocation else ()


def _elsewhere(workspace: Workspace) -> Sequence[str]:
    """The ignored entries of a checkout on another host."""
    return () if workspace.repository.checkout else workspace.repository.view.ignored


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))
