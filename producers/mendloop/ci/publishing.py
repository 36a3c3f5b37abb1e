"""Publishes a build's record: perhaps a pull request, and then the one comment."""

from collections.abc import Callable, Iterator

from mendloop.ci.api import ForgeFailed
from mendloop.ci.branches import edits_hash
from mendloop.ci.comments import Comments
from mendloop.ci.forge import Forge, Thread
from mendloop.ci.pull_requests import NotOffered, Offer, offer_fix
from mendloop.ci.reports import PATCH, patch_of, summary_of
from mendloop.ci.runs import Run, require_own_branch
from mendloop.markdown import code_block
from mendloop_core.errors import MendloopError
from mendloop_core.records import JobRecord, Status
from mendloop_core.text import one_line

_TO_APPLY = f"To take it, download the run's artifact, and run `git apply {PATCH}`."
_NOT_OFFERED = f"The fix has no pull request. {_TO_APPLY}"


def publish(forge: Forge, run: Run, record: JobRecord, *, name: str, push: bool) -> Iterator[str]:
    """Yields what was done, in a line each. A fix that cannot be offered is still shown."""
    comments = Comments(forge, name, require_own_branch(run))
    issue = None if run.pull_request else comments.latest_issue(is_open=True)
    offer, failure = Offer(_advice(record)), None
    if push and record.status is Status.FIXED:
        try:
            offer = offer_fix(forge, run, patch_of(record), name, issue)
            yield offer.note
        except NotOffered as error:
            offer, failure = Offer(_NOT_OFFERED), error
    result = _result(run, record, offer)
    why = f"{code_block([one_line(str(failure), 2_000)])}\n\n" if failure else ""
    text = f"{summary_of(record)}\n{offer.note}\n\n{why}From [this run]({run.url}) on {run.commit}."

    def keep(home: Thread) -> str:
        return f"The comment on {forge.reference(home)} is {comments.keep(home, result, text)}."

    try:
        if home := _home(run, record, offer, issue, comments, result):
            yield keep(home)
        else:
            noted = record.status is Status.PASSED and _note_the_pass(comments, keep)
            yield noted or "There is nothing new to say."
        if issue and record.status is Status.PASSED:
            forge.close_issue(issue)
            yield f"Closed {forge.reference(issue)}."
    except MendloopError as error:
        raise MendloopError(f"{failure} Also, {error}") if failure else error from None
    if failure:
        raise failure


def _note_the_pass(comments: Comments, keep: Callable[[Thread], str]) -> str | None:
    """On an issue that a person closed, so that the same failure is news when it comes back."""
    try:
        closed = comments.latest_issue(is_open=False)
        return keep(closed) if closed else None
    except ForgeFailed as error:  # It may be locked, which is no reason to fail a green run.
        return f"The pass could not be noted on the last closed issue: {error}"


def _advice(record: JobRecord) -> str:
    if record.fix:
        return f"Pushing is turned off. {_TO_APPLY}"
    if record.held:
        return f"A held fix is never pushed. {_TO_APPLY}"
    return f"A partial fix is never pushed. {_TO_APPLY}" if record.partial else ""


def _result(run: Run, record: JobRecord, offer: Offer) -> str:
    """What a reader would call news. On a branch, a newer commit alone is none."""
    escalation = record.escalation
    cause = escalation.root_cause if escalation else ""
    return repr(
        [
            run.commit if run.pull_request else "",
            str(escalation.reason if escalation else record.status),
            sorted(each.id for each in record.failure.findings) if record.failure else cause,
            record.failure.signature if record.failure and not record.fix else "",
            edits_hash(patch_of(record).encode()),
            record.flaky_tests,
            offer.note,
        ]
    )


def _home(
    run: Run, record: JobRecord, offer: Offer, issue: Thread | None, comments: Comments, result: str
) -> Thread | None:
    """Where the comment goes, if anywhere. It may open an issue for that."""
    if run.pull_request:
        return Thread("pull", run.pull_request.number)
    if issue:
        return issue
    if offer.pull_request:
        return offer.pull_request if offer.pull_request.state == "open" else None
    if record.status not in (Status.FIXED, Status.ESCALATED):
        return None
    closed = comments.latest_issue(is_open=False)
    return None if closed and comments.tells(closed, result) else comments.open_issue()
