"""Runs the job's command on one tree, and reads what came of it."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from mendloop_core.caching import cached_property
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.process import Sink
from mendloop_core.records import Reason
from mendloop_core.values import Notice
from mendloop_worker.kinds.builds.dependencies.installer import Installer
from mendloop_worker.kinds.builds.guards.check.executed import Executed
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.live_log import live_log
from mendloop_worker.kinds.builds.results.logs import Fault, Log, LogReader, signature
from mendloop_worker.kinds.builds.results.report import read_report
from mendloop_worker.kinds.builds.results.run_results import read_results
from mendloop_worker.kinds.builds.results.runners.watch import RunnerWatch, may_leave_reports
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.kinds.builds.workspace import gaps
from mendloop_worker.kinds.builds.workspace.sandbox import launch, shim_variables
from mendloop_worker.kinds.builds.workspace.unfaithful import UnfaithfulCopy
from mendloop_worker.kinds.builds.workspace.workspace import Sharing, Workspace
from mendloop_worker.plugins import warn_of_plugin
from mendloop_worker.protocols import GiveUp, Step
from mendloop_worker.runtime.bubblewrap import why_unusable
from mendloop_worker.runtime.folders import remove_tree

_TESTS_TRACED = 5
_DEFAULT_PATH = "|".join(
    (
        r"PYTHONPATH *\?=",  # make
        r"ifn?def +PYTHONPATH",
        r"\$\{PYTHONPATH:?[-=][^}]",  # the shell
        r"-[zn] +.?\$.?PYTHONPATH",
    )
)
_BETWEEN_COMMITS = re.compile(
    rb"\bgit\b.{0,80}\bdiff\b.{0,200}(\.\.|HEAD)|--from-ref|--to-ref|\baffected\b"
)
_ASKS_FOR_REMOTES = re.compile(rb"\bgit (ls-)?remote\b|\bremote\.\w+\.url")
_BUILD_FILE = re.compile(
    r"(?i)(make|rake|snake|task)file[^/]*$|\.(mk|ninja)$|(meson\.build|SConstruct|dodo\.py)$"
)
_OF_TIMES = re.compile(rb"\b(g?make|ninja|stat)\b| -(nt|ot|newer)\b")
_OF_IMPORTS = re.compile(r"No module named|ImportError|PYTHONPATH|mendloop[_-]probe|/probe\b")


@dataclass(frozen=True)
class CheckRun:
    code: int | None
    """None if it was killed for its time."""
    seconds: float
    log: Log
    inventory: Inventory
    calls: list[tuple[str, int, str]]
    """The project's functions that the traced tests called: file, line and name."""
    probe_is_optional: bool
    """A Python loaded the probe, and would import the copy without it too."""
    shims_are_optional: bool = False
    """PATH had shims, and no Python needs the probe."""
    libraries: tuple[Path, ...] = ()
    """The folders in which its Pythons found installed packages."""

    @property
    def may_be_the_probes_fault(self) -> bool:
        """`pip freeze` lists the probe, and `which go` finds a shim. Tests seldom fail of that."""
        has_failed_tests = self.inventory.named("failed") or self.inventory.unloaded
        is_explained = has_failed_tests and not _OF_IMPORTS.search(self.log.excerpt)
        is_optional = self.probe_is_optional or self.shims_are_optional
        return is_optional and self.code is not None and not is_explained


class CheckRunner:
    def __init__(
        self,
        step: Step,
        inputs: BuildInputs,
        workspace: Workspace,
        *,
        probed: bool,
    ) -> None:
        self._step, self._inputs, self._workspace = step, inputs, workspace
        self.probed = probed
        """Whether the check gets the probe for Python, and the shims."""

    @cached_property
    def mode(self) -> str:
        wanted = self._inputs.sandbox
        if wanted == "strict" and (why := why_unusable("--unshare-net")):
            raise GiveUp(Reason.ENVIRONMENT, f"--sandbox strict needs bubblewrap, and {why}.")
        return "off" if wanted == "auto" and why_unusable() else wanted

    def notices(self) -> Iterator[Notice]:
        if self.mode != self._inputs.sandbox:
            yield Notice(
                code="no_sandbox", message=f"Checks ran with no sandbox: {why_unusable()}."
            )
        if not self.probed:
            said = "The probe would disturb this check, so it ran without."
            yield Notice(code="no_probe", message=said)
        has_remotes = any("refs/remotes/" in ref for ref in self._workspace.repository.view.refs)
        if has_remotes and _ASKS_FOR_REMOTES.search(self._scripts):
            said = "The check may ask git for its remotes, and the copy has only their branches."
            yield Notice(code="no_remote", message=said)
        yield from gaps.notices(self._workspace)

    @property
    def compares_commits(self) -> bool:
        """Whether the check may see a patch only once it is committed, as by `apply --branch`."""
        is_clean = not self._workspace.repository.origin.uncommitted
        return is_clean and bool(_BETWEEN_COMMITS.search(self._scripts))

    @cached_property
    def installer(self) -> Installer | None:
        if not (setup := self._inputs.setup):
            return None
        return Installer(self._step, setup, self._workspace, self.mode)

    def reset(
        self,
        tree: str,
        *,
        for_fixer: bool = False,
        verbatim: bool = False,
        commit: str | None = None,
    ) -> None:
        """With the set-up's result, so this may raise `SetupFailed`. No fixer is sandboxed."""
        with self.installer.installed_for(tree) if self.installer else nullcontext() as made:
            self._workspace.reset(
                tree,
                relocated=for_fixer or self.mode == "off",
                verbatim=verbatim,
                commit=commit,
                installation=made,
                sharing=self._sharing(),
            )

    def execute(self, command: Sequence[str], sink: Sink, timeout: float) -> int | None:
        """Run another command in the workspace as it stands."""
        started = launch(
            self._workspace, command, self._new_folder(), self.mode, probed=self.probed
        )
        return started.run(self._step, sink, timeout)

    def run(
        self,
        tree: str,
        *,
        trace: Sequence[str] = (),
        timeout: float | None = None,
        commit: str | None = None,
        bare: bool = False,
        only: Selection | None = None,
        title: str = "the check",
    ) -> CheckRun:
        """`trace` names tests whose calls are wanted, and `commit` is one that holds `tree`.

        A `bare` run is without the probe, and `title` names the run in `mendloop logs`.
        """
        self.reset(tree, verbatim=True, commit=commit)
        for stale in self._junit_files():
            stale.unlink()
        folder, limit = self._new_folder(), timeout or self._step.state.options.check_timeout
        probed = self.probed and not bare
        started = launch(self._workspace, self._inputs.command, folder, self.mode, probed=probed)
        watch = RunnerWatch(self._workspace.root, self._workspace.repository.paths(), folder)
        shims = shim_variables(watch.shims if probed else (), folder, started.environment)
        env = shims | {
            "MENDLOOP_CASES": str(watch.cases_file),
            "MENDLOOP_FOLDER": started.environment["PWD"],
            "MENDLOOP_REPORT": str(folder / "report"),
            "MENDLOOP_DEADLINE": str(time.time() + limit - min(1, limit / 5)),
            "MENDLOOP_TRACE": json.dumps(trace[:_TESTS_TRACED]),
        }
        env |= only.variables(folder) if only else {}
        reader = LogReader(started.roots, self._step.secrets, temporary=str(folder / "tmp"))
        start = time.monotonic()
        with live_log(self._step, self._step.secrets, title, reader) as sink:
            code = started.run(self._step, sink, limit, **env)
        seconds, report = (
            time.monotonic() - start,
            read_report(folder / "report", self._step.secrets),
        )
        gaps.raise_if_unfaithful(self._workspace)
        if report.stray:
            raise UnfaithfulCopy(
                f"The check imports {report.stray} from your checkout and not from its private "
                "copy, so it can prove nothing. Install bubblewrap, or import by a relative path.",
            )
        log, inventory = read_results(reader, report, watch, self._junit_files(), code, limit)
        remove_tree(folder)
        said = "\n".join([log.excerpt, *report.messages.values()])
        if self._workspace.overlay and self._workspace.overlay.may_have_misled(said):
            self._workspace.stop_sharing()
            return self.run(
                tree, trace=trace, timeout=timeout, commit=commit, bare=bare, only=only, title=title
            )
        for failure in log.reader_failures:
            warn_of_plugin(self._step, failure)
        calls = [(reader.clean(file), line, name) for file, line, name in report.calls]
        own_calls = [call for call in calls if call[0][0] != "/"]
        return CheckRun(
            code,
            seconds,
            log,
            inventory,
            own_calls,
            probe_is_optional=report.loaded and not report.redirected,
            shims_are_optional=bool(shims) and not report.redirected,
            libraries=tuple(self._located(report.libraries, Path(started.roots[-1]))),
        )

    def run_first(self) -> CheckRun:
        """On the base. The probe is left out of a project whose PYTHONPATH it would replace."""
        repository = self._workspace.repository
        run = self.run(repository.base)
        if run.probe_is_optional and not os.environ.get("PYTHONPATH"):
            in_command = re.search(_DEFAULT_PATH, " ".join(self._inputs.command))
            if in_command or repository.holds(_DEFAULT_PATH, ":!*.md", ":!*.rst", ":!*.py"):
                self.probed = False
                return self.run(repository.base)
        return run

    def run_again(self, failed: CheckRun) -> CheckRun | None:
        """A second run on the base. None if the probe was the cause, and is now left out."""
        base, trace = self._workspace.repository.base, failed.inventory.named("failed")
        if not failed.may_be_the_probes_fault:
            return self.run(base, trace=trace, title="the check again")
        bare = self.run(base, bare=True)
        if _fail_alike(failed, bare):
            return bare
        again = self.run(base, trace=trace)  # The check may also just be flaky.
        if again.code != 0 and (bare.code == 0 or _fail_alike(failed, again)):
            self.probed = False
            return None
        return again

    @cached_property
    def _scripts(self) -> bytes:
        """The command, and the scripts and makefiles that it runs."""
        repository, command = self._workspace.repository, self._inputs.command
        files = Executed(command, repository.origin.folder, repository).files
        paths = sorted({name.partition("#")[0] for name in files} & set(repository.paths()))
        return b"\n".join(
            [" ".join(command).encode(), *repository.read_all(repository.base, paths)]
        )

    def _sharing(self) -> Sharing:
        if self.mode == "off" or not self._workspace.can_share:
            return Sharing.NOTHING
        paths = self._workspace.repository.paths()
        compares_times = any(map(_BUILD_FILE.search, paths)) or _OF_TIMES.search(self._scripts)
        if compares_times or self._inputs.junit or may_leave_reports(paths):
            return Sharing.PACKAGES
        return Sharing.ALL

    def _located(self, libraries: Iterable[str], seen_at: Path) -> Iterator[Path]:
        for folder in map(Path, sorted(libraries)):
            is_inside = folder.is_relative_to(seen_at)
            found = self._workspace.root / folder.relative_to(seen_at) if is_inside else folder
            if any(self._workspace.glob(found, "*.dist-info")):
                yield found

    def _new_folder(self) -> Path:
        folder = self._step.scratch / token_hex(2)
        folder.mkdir()
        return folder

    def _junit_files(self) -> list[Path]:
        pattern, directory = self._inputs.junit, self._workspace.directory
        found = sorted(directory.glob(pattern)) if pattern else []
        root = self._workspace.root.resolve()
        return [file for file in found if file.is_file() and file.resolve().is_relative_to(root)]


def _fail_alike(first: CheckRun, second: CheckRun) -> bool:
    """A finding may be worded by the probe, so for failed tests the runner's counts decide."""
    if first.code == second.code and first.inventory.named("failed"):
        return first.log.tally == second.log.tally
    return first.code == second.code and _headlines(first) == _headlines(second)


def _headlines(run: CheckRun) -> str:
    """Without the lines round each fault, which vary where tools print in parallel."""
    return signature(Fault(fault.id, fault.message) for fault in run.log.faults)
