"""What a step offers to kinds and fixers: the store, folders, commands and time."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from mendloop_core import disk, facts
from mendloop_core.job_log import Addition
from mendloop_core.ledger import Ledger
from mendloop_core.process import Sink, supervise
from mendloop_core.records import Reason, Usage
from mendloop_core.secrets import Secrets
from mendloop_core.settings import Settings
from mendloop_core.state import WORKING, JobState
from mendloop_core.values import Blobs, Notice
from mendloop_worker.protocols import GiveUp, Result
from mendloop_worker.runtime.blob_outages import outlasting_outages
from mendloop_worker.runtime.folders import Folders
from mendloop_worker.runtime.lease import Claim, LeaseLost


class LocalStep:
    """A `Step` that holds no lease and stores nothing, for reading a job that has ended."""

    def __init__(self, ledger: Ledger, settings: Settings, state: JobState) -> None:
        self.ledger, self.settings, self._state = ledger, settings, state
        self.folders = Folders(lambda: settings.folder("workspaces"), state.record.id)
        self.secrets = Secrets.of_process().adding(state.submission.secrets)

    @property
    def state(self) -> JobState:
        return self._state

    @property
    def blobs(self) -> Blobs:
        return self

    def put(self, data: bytes) -> str:
        return self.ledger.blobs(self.state.record.id).put(data)

    def get(self, digest: str) -> bytes:
        return self.ledger.blobs(self.state.record.id).get(digest)

    @property
    def scratch(self) -> Path:
        return self.folders.scratch

    @property
    def kept(self) -> Path:
        return self.folders.kept

    @property
    def home(self) -> Path:
        return self.settings.folder()

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        sink: Sink,
        stdin: bytes = b"",
    ) -> int | None:
        home = self.settings.home
        works_in_the_home = cwd.resolve().is_relative_to(home.resolve())

        def watch() -> None:
            self.watch()
            # What a command says on a full disk tells nothing of the project.
            if works_in_the_home and disk.is_full(home):
                cause = (
                    f"The disk is full: no room is left in {home}. A command may have filled it."
                )
                raise GiveUp(Reason.ENVIRONMENT, cause)

        watch()
        code = supervise(
            command, cwd=cwd, env=env, timeout=timeout, sink=sink, stdin=stdin, watch=watch
        )
        if code != 0:
            watch()
        return code

    def blocking(self, call: Callable[[], Result], timeout: float) -> Result:
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="mendloop-call", daemon=True).start()
        end = time.monotonic() + timeout
        while not wait([future], 0.1).done:
            self.watch()
            if time.monotonic() > end:
                raise TimeoutError(f"no answer within {timeout:g} s")
        return future.result()

    def watch(self) -> None:
        """Nothing can take this step away."""

    def report(self, activity: str) -> None:
        """Nobody else waits for this step."""

    def log(self, addition: Addition) -> None:
        """The job has ended, and its log stays as it is."""

    def warn(self, notice: Notice) -> None:
        """The record has ended, and stays as it is."""

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.watch()
            time.sleep(min(left, 0.1))

    def spend(self, usage: Usage) -> None:
        """The record has ended, and stays as it is."""

    def pay_once(self, key: str, ask: Callable[[], str]) -> str:
        return self.state.paid_for.get(key) or ask()

    def recall(self, key: str, *, even_if_fresh: bool = False) -> str | None:
        is_wanted = even_if_fresh or not self.state.options.fresh
        return facts.recall(self.ledger.store, key) if is_wanted else None

    def remember(self, key: str, value: str) -> None:
        facts.remember(self.ledger.store, self.state.record.id, key, value)


class LeasedStep(LocalStep):
    """A `Step` under a lease."""

    def __init__(self, ledger: Ledger, settings: Settings, claim: Claim) -> None:
        super().__init__(ledger, settings, claim.state)
        self.claim = claim

    @property
    def state(self) -> JobState:
        return self.claim.state

    def put(self, data: bytes) -> str:
        self.claim.confirm()
        return outlasting_outages(self, partial(super().put, data))

    def get(self, digest: str) -> bytes:
        return outlasting_outages(self, partial(super().get, digest))

    def remember(self, key: str, value: str) -> None:
        self.claim.confirm()
        super().remember(key, value)

    def watch(self) -> None:
        self.claim.watch()
        limit = self.state.options.job_timeout
        if self.state.stage in WORKING and self.claim.worked > limit:
            raise GiveUp(Reason.BUDGET, f"The job used up its {limit:g} s (--job-timeout).")

    def report(self, activity: str) -> None:
        self.claim.write(lambda state: state.idle().with_record(activity=activity))

    def log(self, addition: Addition) -> None:
        with suppress(LeaseLost):  # The step's own thread learns of that from `watch`.
            self.claim.confirm()
            addition.store_in(self.ledger.store, self.state.record.id)

    def warn(self, notice: Notice) -> None:
        def add(state: JobState) -> JobState:
            state = state.with_record(warnings=(*state.record.warnings, notice))
            return state.replace(kept_warnings=(*state.kept_warnings, notice))

        if notice not in self.state.kept_warnings:
            self.claim.write(add)

    def spend(self, usage: Usage) -> None:
        self.claim.write(lambda state: state.with_record(usage=state.record.usage.plus(usage)))

    def pay_once(self, key: str, ask: Callable[[], str]) -> str:
        if key not in self.state.paid_for:
            answer = ask()
            self.claim.write(lambda state: state.replace(paid_for={**state.paid_for, key: answer}))
        return self.state.paid_for[key]
