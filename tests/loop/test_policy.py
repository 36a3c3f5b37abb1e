import pytest

from mendloop_core.records import Attempt
from mendloop_worker.policy import decide


def history(*steps):
    """A step is a signature; `!` marks a refusal, `?` a hold, `<` a rollback and `@` the rules."""
    return [
        Attempt(
            number=number,
            fixer="rules" if "@" in step else "model",
            summary="",
            outcome="retry",
            rejected="cheats" if step in "!?" else None,
            held=step == "?",
            rolled_back="a test" if "<" in step else None,
            signature=None if step in "!?" else step.strip("<@"),
        )
        for number, step in enumerate(steps, 1)
    ]


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ("a", None),
        ("a a", "no_progress"),
        ("a !", "no_progress"),
        ("@a a", None),
        ("a b b", None),
        ("b a", "no_progress"),
        ("b c b", "no_progress"),
        ("b <a", None),
        ("b <c b", None),
        ("b c d e f", "attempts_exhausted"),
        ("?", None),
        ("! ?", None),
        ("? b", "needs_review"),
        ("? ?", "needs_review"),
        ("b c d e ?", "needs_review"),
    ],
)
def test_what_follows_the_attempts(steps, reason):
    stop = decide("a", history(*steps.split()), max_attempts=5)
    assert (stop and stop.reason) == reason


def test_a_refused_last_attempt_is_not_called_a_failed_check():
    def cause(step):
        return decide("a", history(step), max_attempts=1).cause

    assert cause("b") == "The check still fails after 1 attempt."
    assert cause("!") == "No fix was accepted in 1 attempt: the last was refused."
