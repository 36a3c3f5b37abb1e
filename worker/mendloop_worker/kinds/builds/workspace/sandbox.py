"""Builds the command line and environment for a workspace, with or without bubblewrap."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mendloop_core.git import detached_environment
from mendloop_core.process import Sink, Tail
from mendloop_core.records import Reason
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.protocols import GiveUp, Step
from mendloop_worker.runtime.bubblewrap import BASE

_PROBE = Path(__file__).with_name("probe")
_WITHHELD = (
    *("ANTHROPIC_", "AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_", "MENDLOOP_"),
    *("PYTHONPYCACHEPREFIX", "PYTEST_CURRENT_TEST"),
)
_CACHES = (
    *(".cache", ".npm", ".yarn", ".pnpm-store", ".bun", ".cargo", ".rustup", "go", ".m2"),
    *(".gradle", ".ivy2", ".nuget", ".dotnet", ".ccache", ".local/share/uv", ".local/share/pnpm"),
)
_CACHE_VARIABLES = re.compile(
    r"(?i)\w*CACHE(_DIR|_HOME|_FOLDER)?|CARGO_(HOME|TARGET_DIR)|GOPATH|GRADLE_USER_HOME"
    r"|PRE_COMMIT_HOME"
)
_STARTS = 5
_TMP_ENTRIES = 1_000  # Mounting so many takes over a second, and twice as many four times as long.
_TMP_NAME = "check-tmp"  # No leading dot: many tools skip all that lies in a hidden folder.


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    roots: tuple[str, ...]
    """The paths at which the command sees the repository."""
    directory: Path
    mark: Path | None
    """A folder that the sandbox makes for its last mount, so that no command can remove it."""

    def run(self, step: Step, sink: Sink, timeout: float, **variables: str) -> int | None:
        """A mount fails if its path goes just then, as in a busy /tmp. The start is tried again."""
        env, its_own = self.environment | variables, Tail(400)

        def output(data: bytes) -> None:
            (sink if self._has_started() else its_own)(data)

        for _ in range(_STARTS):
            code = step.run(self.command, cwd=self.directory, env=env, timeout=timeout, sink=output)
            if code != 1 or self._has_started():
                return code
        said = its_own.text.strip().rpartition("\n")[2]
        raise GiveUp(Reason.ENVIRONMENT, f"The sandbox does not start. {said}")

    def _has_started(self) -> bool:
        return not self.mark or self.mark.exists()


def launch(
    workspace: Workspace, command: Sequence[str], folder: Path, mode: str, *, probed: bool
) -> Launch:
    """Prepare a command. `mode` is `off`, `auto` or `strict`, and it may write in `folder`."""
    inherited = detached_environment() | redirections(workspace)
    withheld = (*_WITHHELD, *workspace.repository.withheld)
    env = {name: value for name, value in inherited.items() if not name.startswith(withheld)}
    checkout, root = workspace.repository.checkout, workspace.root
    seen_at = checkout if checkout and mode != "off" else root
    command = [workspace.moved(word) for word in command]
    mark = None if mode == "off" else folder / "started"
    if mark:
        env["TMPDIR"], temporary = _tmp_mounts(folder / "tmp")
        mounts = [*temporary, *_cache_mounts(), *_workspace_mounts(workspace, seen_at, folder)]
        mounts += ["--tmpfs", str(mark)]
        network = ["--unshare-net"] if mode == "strict" else []
        where = str(seen_at / workspace.repository.origin.folder)
        # Through `env`, so that a missing program exits 127, as it does outside.
        command = [*BASE, *network, *mounts, "--chdir", where, "--", "env", "--", *command]
    if probed:
        env |= probe_variables(workspace, relocated=mode == "off")
    env["PWD"] = str(seen_at / workspace.repository.origin.folder)
    return Launch(list(command), env, (str(root), str(seen_at)), workspace.directory, mark)


def redirections(workspace: Workspace) -> dict[str, str]:
    """Return the variables that hold the checkout's path, with the workspace's in its place."""
    theirs = {k: v for k, v in detached_environment().items() if not k.startswith("MENDLOOP_")}
    return {name: new for name, old in theirs.items() if (new := workspace.moved(old)) != old}


def probe_variables(workspace: Workspace, *, relocated: bool) -> dict[str, str]:
    """Return variables that load the probe into each Python, and redirect editable installs."""
    own = workspace.moved(os.environ.get("PYTHONPATH", ""))
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(_PROBE), own]))}
    if relocated and (checkout := workspace.repository.checkout):
        env |= {"MENDLOOP_CHECKOUT": str(checkout), "MENDLOOP_WORKSPACE": str(workspace.root)}
    return env


def shim_variables(programs: Collection[str], folder: Path, env: dict[str, str]) -> dict[str, str]:
    """Return variables that put a shim before each of these programs that the host has."""
    path, shims = env.get("PATH", ""), folder / "shims"
    found = [program for program in programs if shutil.which(program, path=path)]
    if not found or os.pathsep in str(shims):
        return {}
    # In `node_modules`, it stays out of the reports of coverage.
    shutil.copytree(_PROBE / "node", shims / "node_modules/probe", copy_function=shutil.copyfile)
    (shims / "node_modules/probe").chmod(0o755)
    for program in found:  # As copies, since an installer may drop the execute bit.
        _, script = (_PROBE / "shims" / program).read_text().split("\n", 1)
        (shims / program).write_text(f"#!{_shell()}\n{script}")
        (shims / program).chmod(0o755)
    return {"PATH": f"{shims}{os.pathsep}{path}", "MENDLOOP_PROBE": str(_PROBE.resolve())}


def _shell() -> str:
    """Dash drops variables with names such as `INPUT_MY-KEY`. With `-p`, bash reads no BASH_ENV."""
    return "/bin/bash -p" if os.access("/bin/bash", os.X_OK) else "/bin/sh"


def _tmp_mounts(own: Path) -> tuple[str, list[str]]:
    """Return TMPDIR, and mounts that show the host's /tmp read-only and keep new files private."""
    (own / _TMP_NAME).mkdir(parents=True)
    entries = [str(entry) for entry in Path("/tmp").iterdir() if entry.name != _TMP_NAME]
    if len(entries) > _TMP_ENTRIES:
        return str(own), []  # Showing only some would skip a test whose fixture is hidden.
    shown = [word for entry in entries for word in ("--ro-bind-try", entry, entry)]
    return f"/tmp/{_TMP_NAME}", ["--bind", str(own), "/tmp", *shown]  # Short, for sockets' paths.


def _cache_mounts() -> Iterator[str]:
    """Yield mounts that make the tools' caches writable, and hide the model's credentials."""
    named = [Path(value) for name, value in os.environ.items() if _CACHE_VARIABLES.fullmatch(name)]
    for cache in (*(Path.home() / name for name in _CACHES), *named):
        if cache.is_absolute() and len(cache.parts) > 2:
            if not cache.exists() and (cache in named or _is_needed(cache)):
                _try_to_make(cache)
            yield from ("--bind-try", str(cache.resolve()), str(cache.resolve()))
    profiles = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or "~/.config/anthropic").expanduser()
    if profiles.is_dir():
        yield from ("--tmpfs", str(profiles.resolve()))


def _is_needed(cache: Path) -> bool:
    """A tool that has never run could not make its own folder inside the sandbox."""
    tool = cache.name.removeprefix(".")
    return tool in ("cache", "npm", "m2") or bool(shutil.which(tool))


def _try_to_make(folder: Path) -> None:
    with suppress(OSError):
        folder.mkdir(parents=True)


def _workspace_mounts(workspace: Workspace, seen_at: Path, folder: Path) -> Iterator[str]:
    """Yield mounts that put the copy over the user's checkout, so editable installs import it."""
    objects = workspace.repository.folder / "objects"
    if workspace.overlay:
        yield from workspace.overlay.mounted_at(seen_at)
    else:
        yield from ("--bind", str(workspace.root), str(seen_at))
    yield from ("--bind", str(folder), str(folder))
    yield from ("--ro-bind", str(objects), str(objects))
    if _PROBE.is_relative_to(seen_at):
        yield from ("--ro-bind", str(_PROBE), str(_PROBE))
    if seen_at != workspace.root:
        # That mount hides the objects that the copy borrows, so they get another place.
        place = workspace.repository.mount_point
        (folder / "alternates").write_bytes(os.fsencode(place))
        yield from ("--ro-bind", str(workspace.repository.borrowed[0]), str(place))
        yield from ("--ro-bind", str(folder / "alternates"), str(objects / "info/alternates"))
