"""The body of every Celery task: claim a step, take it, store the result, and see to the next.

A worker keeps a job for as long as its next step is due at once. It has the job's newest state and
its workspace, and a message would only go to the front of the same queue.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mendloop_core import disk
from mendloop_core.batches import Batch
from mendloop_core.errors import MendloopError, ProcessKilled, StoreFull, StoreUnavailable
from mendloop_core.ledger import Ledger
from mendloop_core.presence import served_queues
from mendloop_core.queue import Broker
from mendloop_core.records import Reason
from mendloop_core.settings import Settings
from mendloop_core.state import WORKING, JobState, Stage, Stop
from mendloop_worker import loop, memory
from mendloop_worker.protocols import GiveUp, Postpone
from mendloop_worker.runtime.folders import Tidying, drop_setups
from mendloop_worker.runtime.lease import Claim, LeaseLost, is_open
from mendloop_worker.runtime.sending import after_fault
from mendloop_worker.runtime.step import LeasedStep

log = logging.getLogger(__name__)

MAX_DEATHS = 3
_STALE_SECONDS = 0.05
_ROOM_SECONDS = 0.1
_FULL_DISK_SECONDS = 1
_IDLE_FOLDERS_A_SLOT = 2


class StepGate:
    """Lets steps run side by side, or one alone, until it is shut."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._reserved = False
        self._shut = False

    @contextmanager
    def entered(self, *, alone: bool) -> Iterator[bool]:
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved)
            self._reserved = alone
            self._changed.wait_for(lambda: not (alone and self._inside))
            self._inside += 1
        try:
            yield not self._shut
        finally:
            with self._changed:
                self._inside -= 1
                self._reserved = self._reserved and not alone
                self._changed.notify_all()

    @property
    def is_clear(self) -> bool:
        """Whether one that is inside may stay for a further step."""
        return not (self._shut or self._reserved)

    def shut(self) -> None:
        self._shut = True

    def wait_until_empty(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._inside, timeout)


class Runner:
    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        broker: Broker,
        slots: int,
        on_step: Callable[[], None],
    ) -> None:
        self._ledger, self._settings, self._broker = ledger, settings, broker
        self._most_idle = _IDLE_FOLDERS_A_SLOT * slots
        self.tidying = Tidying()
        self._claims: dict[threading.Thread, Claim] = {}
        self._leaving = threading.Event()
        self.gate = StepGate()
        self.faults: dict[str, MendloopError] = {}
        """Why a job's last step could not be stored, for a producer in this process to report."""
        self._on_step = on_step

    def run(self, job_id: str, number: int) -> None:
        """Take a step that this thread has claimed, or one that is open and those that follow."""
        if claim := self._claims.get(threading.current_thread()):
            self._take_step(claim)
            return
        try:
            self._run(job_id, number)
        except MendloopError as error:
            self._report(job_id, error)

    def renew_leases(self) -> None:
        """Keep the running steps' leases, until the steps are handed back."""
        while not self._leaving.wait(self._settings.renewal_seconds):
            for claim in list(self._claims.values()):
                try:
                    claim.renew()
                except (LeaseLost, MendloopError):
                    continue  # The store may be back before the lease ends.
                except Exception:  # Every other step needs this thread too.
                    log.exception("a lease could not be renewed")

    def hand_back(self) -> None:
        """Give up the running steps, which ends their commands. That counts as no death."""
        self._leaving.set()
        for claim in list(self._claims.values()):
            with suppress(LeaseLost, MendloopError):
                state = claim.release(JobState.idle)
                self._broker.send(state)
            claim.drop()

    @property
    def lacks_room(self) -> bool:
        """Whether this host's disk is full, where the workers of other hosts may have room."""
        return bool(self._settings.redis_url) and disk.is_full(self._settings.home)

    def _leaves_to_others(self, state: JobState) -> bool:
        """It would escalate the whole queue in moments. With no other worker, that tells of it."""
        needs_room = self.lacks_room and state.stage in WORKING
        return needs_room and state.record.queue in served_queues(self._ledger.store)

    def _run(self, job_id: str, number: int) -> None:
        arrived, seen = time.monotonic(), self._ledger.read(job_id)
        if not seen or not is_open(seen, number):
            return
        if self._leaves_to_others(seen.state):
            self._broker.send(seen.state)
            time.sleep(_FULL_DISK_SECONDS)
            return
        # Steps share a process, so only one that runs alone can be blamed for killing it.
        with self.gate.entered(alone=seen.state.deaths == MAX_DEATHS - 1) as admitted:
            if time.monotonic() - arrived > _STALE_SECONDS:  # A lease starts at the reading.
                seen = self._ledger.read(job_id)
            while admitted and seen and is_open(seen, number):
                if claim := Claim.take(self._ledger, self._settings, seen):
                    self._take_steps(claim)
                    return
                seen = self._ledger.read(job_id)

    def _take_steps(self, claim: Claim) -> None:
        thread = threading.current_thread()
        try:
            self._hold(claim)
            self._take_step(claim)
            while self._claims[thread] is not claim:
                claim = self._claims[thread]
                self._broker.run_here(claim.state)
        finally:
            self._claims.pop(thread).drop()

    def _hold(self, claim: Claim) -> None:
        self._claims[threading.current_thread()] = claim
        if self._leaving.is_set():  # The others were handed back while this one was being claimed.
            self.hand_back()

    def _take_step(self, claim: Claim) -> None:
        step = LeasedStep(self._ledger, self._settings, claim)
        about = {"job": claim.state.record.id, "stage": claim.state.stage, "step": claim.state.step}
        try:
            state = _next_state(step)
            if disk.is_full(self._settings.home):  # The store may be on the same disk.
                step.folders.close()
                drop_setups(self._settings)
            state = self._record_once_there_is_room(step, state)
            log.info("step recorded", extra={**about, "status": state.record.status})
            if state.record.finished:
                step.folders.take_back()
            else:
                step.folders.hand_on()
            if not state.lease and state.not_before <= claim.now:
                self._broker.send(state)
            if state.batch and state.record.finished:
                self._hasten_digest(state, was_waiting=about["stage"] is Stage.NOTIFY)
            self._on_step()
        except LeaseLost:
            log.info("step given up: the job was cancelled or has moved on", extra=about)
        except MendloopError as error:
            if self._claims[threading.current_thread()] is claim:
                raise
            log.warning("%s", error, extra=about)  # The next step is claimed, and must be taken.
        finally:
            claim.drop()
            with self.tidying.under_way():
                step.folders.close(most_idle=self._most_idle)

    def _record_once_there_is_room(self, step: LeasedStep, result: JobState) -> JobState:
        """To let the lease run out on a full disk would lose the result, and count as a death."""
        job_id, began = result.record.id, time.monotonic()
        try:
            return self._record(step, result)
        except StoreFull as error:
            self._report(job_id, error)
        with step.claim.resting(since=began):
            while True:
                time.sleep(_ROOM_SECONDS)
                step.claim.watch()
                with suppress(StoreFull):
                    state = self._record(step, result)
                    self.faults.pop(job_id, None)
                    return state

    def _report(self, job_id: str, error: MendloopError) -> None:
        log.error("%s", error, extra={"job": job_id})
        self.faults[job_id] = error
        self._on_step()

    def _record(self, step: LeasedStep, result: JobState) -> JobState:
        """Store a step's result. If this thread may go on, that write claims the next step too."""
        claim, state = step.claim, result.replace(step=result.step + 1)
        if state.record.finished and step.state.stage is not Stage.NOTIFY:
            state = memory.learn(step, state)
        is_due = state.stage and state.not_before <= claim.now
        # After a death, the step goes through the gate again, which may have it run alone.
        if not is_due or state.deaths or not self.gate.is_clear:
            return claim.release(lambda _: state)
        self._hold(claim.go_on(state))
        return claim.state

    def _hasten_digest(self, state: JobState, *, was_waiting: bool) -> None:
        """Each job looks after its own write, so of two that end together, one sees both ended.

        A sender looks too, since it cannot be woken while it holds its lease.
        """
        batch = Batch(self._ledger, state)
        if not was_waiting or batch.may_be_sender():
            batch.wake_sender()


def _next_state(step: LeasedStep) -> JobState:
    stage = step.state.stage
    assert stage
    try:
        step.watch()
        if step.state.deaths >= MAX_DEATHS and stage in WORKING:
            cause = f"{MAX_DEATHS} workers died during the same step. It may use too much memory."
            raise GiveUp(Reason.WORKER_LOST, cause)
        return loop.STEPS[stage](step).replace(deaths=0)
    except ProcessKilled as error:
        log.warning("%s", error, extra={"job": step.state.record.id})
        return step.state.replace(deaths=step.state.deaths + 1)
    except Postpone as later:
        return _postponed(step.claim, later)
    except GiveUp as end:
        stop = end.stop
    except StoreFull as error:
        if stage not in WORKING:
            raise
        stop = Stop(reason=Reason.ENVIRONMENT, cause=f"The job's result does not fit: {error}")
    except StoreUnavailable:
        raise
    except Exception as error:
        # Taking the step again would only meet the same fault, all night and in silence.
        about, is_foreseen = {"job": step.state.record.id}, isinstance(error, MendloopError)
        log.error("the step failed: %s", error, extra=about, exc_info=not is_foreseen)
        if stage is Stage.NOTIFY:
            return after_fault(step, error)
        said = error if is_foreseen or isinstance(error, OSError) else repr(error)
        if disk.is_full(step.settings.home):
            said = f"the disk of {step.settings.home} is full: {said}"
        stop = Stop(reason=Reason.ENVIRONMENT, cause=f"The worker could not go on: {said}")
    return loop.stopped(step.state, stop.replace(cause=step.secrets.mask(stop.cause))).replace(
        deaths=0
    )


def _postponed(claim: Claim, later: Postpone) -> JobState:
    state, now = claim.state, claim.now
    since = state.postponed_since or now
    pause = later.seconds if later.seconds is not None else min(max(1, now - since), 60)
    patience = min(later.patience or state.options.fixer_timeout, state.options.fixer_timeout)
    if now + pause - since > patience:
        cause = f"{later} To wait longer would pass the limit of {patience:g} s."
        return loop.stopped(state, Stop(reason=Reason.ENVIRONMENT, cause=cause))
    left = min(pause, max(0, state.options.job_timeout - claim.worked))
    claim.count_as_worked(left)
    state = state.replace(postponed_since=since, not_before=now + left)
    return state.idle().with_record(activity=f"waiting {pause:.0f} s. {later}")
