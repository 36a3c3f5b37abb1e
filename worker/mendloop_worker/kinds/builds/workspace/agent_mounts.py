"""Shows an agent the ignored entries that a workspace shares. This is no sandbox.

The agent keeps the host's files, network and processes, and works at the workspace's own path, so a
daemon to which it gives that path never reaches the checkout. The shared entries are not relocated,
so the workspace also covers the checkout, which they may name.
"""

import re
from pathlib import Path

from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.runtime.bubblewrap import BASE, succeeds

_WHOLE_HOST = ("bwrap", "--dev-bind", "/", "/")
# A daemon does not see our mounts, and under bubblewrap nothing can gain privileges.
_LEAVES_THE_MOUNTS = re.compile(r"\b(docker|podman|nerdctl|sudo|doas|systemd-run|tmux|ssh)\b")


def wrapper_for(agent: str, workspace: Workspace, home: Path) -> list[str] | None:
    """Return what comes before the agent's command, or None if the agent needs a copy."""
    repository = workspace.repository
    overlay, checkout = workspace.overlay, repository.checkout
    assert overlay and checkout
    covers_a_home = any(each.resolve().is_relative_to(checkout) for each in (Path.home(), home))
    names_the_checkout = workspace.moved(agent) != agent
    if covers_a_home or names_the_checkout or _LEAVES_THE_MOUNTS.search(agent):
        return None
    objects = ("--ro-bind", str(repository.borrowed[0]), str(repository.mount_point))
    # Bubblewrap takes each source from outside, so it takes a second one to bind the overlay.
    wrapper = [
        *(*_WHOLE_HOST, *overlay.mounted_at(workspace.root), *objects, "--"),
        *(*_WHOLE_HOST, "--bind", str(workspace.root), str(checkout), "--"),
    ]
    allows_its_own_sandbox = succeeds([*wrapper, *BASE, "--unshare-user", "--unshare-net", "true"])
    return wrapper if allows_its_own_sandbox else None
