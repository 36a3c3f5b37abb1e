"""However a conversation ends, its edits are checked."""

import time

import pytest

from tests.support.lights import LOOK, TO_GREEN, light_job
from tests.support.servers import fails, says, using

TOO_LONG = {
    "400": fails(400, "prompt is too long: 204311 tokens > 200000 maximum"),
    "413": fails(413, "Request exceeds the maximum size"),
    "stop reason": says("So", "model_context_window_exceeded"),
}
OTHER_ENDS = {
    "a reply that is cut": says("So", "max_tokens"),
    "credentials that expire": fails(401),
    "a long rate limit": fails(429, retry_after="3600"),
    "no message": (200, {"hello": 1}, {}),
}


@pytest.mark.parametrize("end", [*TOO_LONG, *OTHER_ENDS])
def test_edits_outlive_an_error(run, repo, model, end):
    model.script = [TO_GREEN, (TOO_LONG | OTHER_ENDS)[end]]
    record = run(light_job(repo))
    assert (record.status, len(model.requests)) == ("fixed", 2)
    assert "cut short" in record.attempts[0].summary


@pytest.mark.parametrize("limit", [{"max_tokens": 5_000}, {"max_cost": 0.01}])
def test_edits_outlive_the_budget(run, repo, model, limit):
    model.script = [using(TO_GREEN, input_tokens=6_000)]
    assert (run(light_job(repo, **limit)).status, len(model.requests)) == ("fixed", 1)


def test_edits_outlive_the_fixers_time(run, repo, model):
    import anthropic  # noqa: F401 - Importing it would take all of that time.

    model.script = [TO_GREEN, lambda _: time.sleep(5) or says("Late.")]
    record = run(light_job(repo, fixer_timeout=2))
    assert (record.status, "--fixer-timeout" in record.attempts[0].summary) == ("fixed", True)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ([TOO_LONG["400"]], "context window"),
        ([LOOK, TOO_LONG["413"]], "context window"),
        ([LOOK, fails(400, "Too many images.")], "Too many images"),
    ],
)
def test_with_no_edits_it_is_an_attempt_and_the_next_starts_anew(run, repo, model, script, why):
    model.script = [*script, TO_GREEN, says("Done.")]
    record = run(light_job(repo))
    assert (record.status, record.attempts[0].concerns[0].code) == ("fixed", "unusable")
    assert why in record.attempts[0].rejected
