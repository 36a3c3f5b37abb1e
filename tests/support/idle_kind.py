"""A fourth kind of job whose steps do next to nothing, so that only the loop is measured.

`python -m tests.support.idle_kind ARGUMENTS` is the `mendloop` command with this kind added.
"""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from mendloop.client import dispatch_of
from mendloop.intake import job_id_for
from mendloop_core.records import Failure, FixerName, JobRecord, Option
from mendloop_core.state import Check, JobState, Proposal, Submission
from mendloop_core.values import StoredOptions
from mendloop_worker.plugins import WorkerSide
from mendloop_worker.protocols import Diagnosis

ATTEMPTS = 2


class IdleKind:
    """The check fails, and so does the first attempt. The second passes if the job is `fixable`."""

    command = original = ""
    allows_external_fixers = False

    def __init__(self, step):
        self._inputs = step.state.submission.inputs

    def first_check(self):
        return self._check("0")

    def fixers(self):
        return [
            lambda context: Proposal(
                fixer=FixerName.RULES, candidate=str(context.attempt), summary=""
            )
        ]

    def guard(self, proposal):
        return ()

    def check(self, proposal):
        return self._check(proposal.candidate)

    def diff(self, before, after):
        return ""

    def fix(self, candidate):
        return None

    def diagnose(self, stop):
        return Diagnosis("", (Option.ABORT,))

    def _check(self, candidate):
        time.sleep(self._inputs["seconds"])
        if self._inputs["fixable"] and candidate == str(ATTEMPTS):
            return Check()
        return Check(failure=Failure(signature=candidate, findings=()))


class Idle(WorkerSide):
    def open(self, step):
        return IdleKind(step)


def idle_job(key, *, fixable=True, seconds=0):
    inputs = {"fixable": fixable, "seconds": seconds}
    return JobState(
        record=JobRecord(id=job_id_for(key), kind="idle", title=key, created_at=datetime.now(UTC)),
        options=StoredOptions(max_attempts=ATTEMPTS),
        submission=Submission(title=key, inputs=inputs, fingerprint=key, subject=key),
        host="",
    )


def submit_idle(client, key, **how):
    return dispatch_of(client).enqueue(idle_job(key, **how), detach=True).record.id


if __name__ == "__main__":
    from mendloop.cli import main

    sys.path.append(str(Path(__file__).with_name("idle_plugin")))
    main()
