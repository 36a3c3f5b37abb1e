"""Within a batch, one job asks a fixer about a break, and the others borrow its answer.

Only a job that has never asked waits, and only for jobs that have, so no two wait for each other.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from mendloop_core.concerns import Severity
from mendloop_core.errors import UnreadableData
from mendloop_core.ledger import StoredJob
from mendloop_core.questions import Question, Questions
from mendloop_core.records import Reason
from mendloop_core.state import JobState, Proposal, Stage
from mendloop_core.values import digest_of
from mendloop_worker import fixers
from mendloop_worker.proposals import current
from mendloop_worker.protocols import Break, GiveUp, Kind, Loan, Sharing, SharingKind
from mendloop_worker.runtime.blob_outages import outlasting_outages
from mendloop_worker.runtime.step import LeasedStep
from mendloop_worker.waiting import Wait

_ANSWERS_AWAITED = 3
"""Once this many answers about a break have not mended a job, it asks for its own."""
_ASKERS_READ = 8
"""For each place: half of them the first to ask, and half the latest."""
_MOST_LOANS = 12


class Borrowed(NamedTuple):
    proposal: Proposal
    loans_tried: tuple[str, ...]


class _Asker(NamedTuple):
    question: Question
    stored: StoredJob

    @property
    def has_answer(self) -> bool:
        return self.stored.state.stage is not Stage.ATTEMPT

    @property
    def is_asking(self) -> bool:
        """A job that is overdue has lost its worker, or has none."""
        return not self.has_answer and (self.stored.state.due or 0) + 1 > self.stored.now


def keep_waiting(step: LeasedStep, kind: Kind) -> None:
    """Raise `Wait` if nothing is new, before the job's own fixers are run once more."""
    if step.state.waiting_since and (sharing := _sharing(step, kind)):
        siblings = _Siblings(step, sharing, current(step.state, kind))
        if not siblings.untried() and (asker := siblings.awaited()):
            raise _wait_for(asker)


def borrow_or_ask(step: LeasedStep, kind: Kind) -> Borrowed | None:
    """A proposal made of other jobs' fixes, or None once they know that this job is asking.

    Raises `Wait`.
    """
    sharing = _sharing(step, kind)
    while sharing:
        siblings = _Siblings(step, sharing, current(step.state, kind))
        if borrowed := siblings.borrow():
            return borrowed
        if asker := siblings.awaited():
            raise _wait_for(asker)
        if siblings.have_met_the_same_doubts():
            raise GiveUp(Reason.NEEDS_REVIEW, "")
        if siblings.announce():
            if not step.state.has_asked:
                step.claim.write(lambda state: state.replace(has_asked=True))
            break
    return None


def _wait_for(asker: str) -> Wait:
    return Wait(f"waiting for job {asker}, which is asking about the same failure")


def _sharing(step: LeasedStep, kind: Kind) -> Sharing | None:
    sharing = kind.sharing() if step.state.siblings and isinstance(kind, SharingKind) else None
    return sharing if sharing and sharing.breaks else None


class _Siblings:
    """One look at the jobs that have asked about the places where this one fails."""

    def __init__(self, step: LeasedStep, sharing: Sharing, candidate: str) -> None:
        self._step, self._sharing, self._candidate = step, sharing, candidate
        state = step.state
        # A job with directions of its own wants its own fixer's answer.
        directions = f"{state.options.hint} {state.options.agent}"
        key = digest_of(state.siblings or "", state.record.kind, sharing.subject, directions)
        self._questions = Questions(step.ledger.store, key)
        self._own = next((q for q in self._questions.asked if q.job == state.record.id), None)
        self._askers = list(self._read_askers())

    def untried(self) -> list[_Asker]:
        """Those with a fix, unless just these were tried on just this candidate."""
        lenders = [each for each in self._askers if each.has_answer and _fix_of(each.stored.state)]
        tried = self._step.state.loans_tried
        is_tried = self._mark_of(lenders) in tried or len(tried) >= _MOST_LOANS
        # A fix that was accepted goes before one that is held.
        return [] if is_tried else sorted(lenders, key=lambda each: _is_held(each.stored.state))

    def borrow(self) -> Borrowed | None:
        if not (lenders := self.untried()):
            return None
        loans = [
            Loan(each.stored.state, before.decode(), _fix_of(each.stored.state) or "")
            for each in lenders
            if (before := self._lent(each.question.candidate)) is not None
        ]
        proposal = self._sharing.borrow(self._candidate, loans)
        tried = (*self._step.state.loans_tried, self._mark_of(lenders))
        if proposal is None:  # Else it is noted with the result, which a crash may yet lose.
            self._step.claim.write(lambda state: state.replace(loans_tried=tried))
        return Borrowed(proposal, tried) if proposal else None

    def _lent(self, digest: str) -> bytes | None:
        """None if its job has been pruned."""
        return outlasting_outages(self._step, lambda: self._step.ledger.blob_store.get(digest))

    def awaited(self) -> str | None:
        """A job to wait for, if others are asking about each of this one's breaks."""
        state, now = self._step.state, self._step.claim.now
        patience = min(state.options.fixer_timeout, state.options.job_timeout / 4)
        if self._own or self._sharing.has_own_break or not fixers.is_available(self._step):
            return None
        if now - (state.waiting_since or now) > patience:
            return None
        awaited = None
        for each in self._sharing.breaks:
            askers = self._about(each)
            awaited = next((a.question.job for a in askers if a.is_asking), None)
            if not awaited or sum(a.has_answer for a in askers) >= _ANSWERS_AWAITED:
                return None
        return awaited

    def have_met_the_same_doubts(self) -> bool:
        """Whether earlier jobs look, or looked in vain, for a cleaner fix than the held one."""
        asked = self._questions.asked
        earlier = asked[: asked.index(self._own)] if self._own else asked
        places = {
            place
            for each in self._askers
            if each.question in earlier and (each.is_asking or _is_held(each.stored.state))
            for place, _ in each.question.breaks
        }
        return bool(doubts := _doubted(self._step.state)) and doubts <= places

    def announce(self) -> bool:
        """False if another job has announced itself since this look."""
        own = self._own or Question(
            job=self._step.state.record.id,
            breaks=(),
            candidate=self._step.put(self._candidate.encode()),
        )
        breaks = tuple(sorted({*own.breaks, *self._sharing.breaks}))
        self._step.claim.confirm()
        return breaks == own.breaks or self._questions.add(own.replace(breaks=breaks))

    def _about(self, one: Break) -> list[_Asker]:
        return [asker for asker in self._askers if one in asker.question.breaks]

    def _mark_of(self, lenders: list[_Asker]) -> str:
        return digest_of(self._candidate, *sorted(each.question.job for each in lenders))[:16]

    def _read_askers(self) -> Iterator[_Asker]:
        others, half = [q for q in self._questions.asked if q is not self._own], _ASKERS_READ // 2
        wanted: set[str] = set()
        for place in {each.place for each in self._sharing.breaks} | _doubted(self._step.state):
            jobs = [q.job for q in others if any(at == place for at, _ in q.breaks)]
            wanted.update(jobs[:half], jobs[-half:])
        for question in (q for q in others if q.job in wanted):
            with suppress(UnreadableData):
                if stored := self._step.ledger.read(question.job):
                    yield _Asker(question, stored)


def _fix_of(state: JobState) -> str | None:
    """The furthest that a job got, past its guards: also one that still fails somewhere else."""
    return state.held.proposal.candidate if state.held and _is_held(state) else state.candidate


def _is_held(state: JobState) -> bool:
    return bool(state.held) and not state.record.fix


def _doubted(state: JobState) -> set[str | None]:
    """The places for which a job's proposal is held."""
    concerns = state.held.concerns if state.held else ()
    return {each.path for each in concerns if each.severity is Severity.REVIEW}
