from datetime import UTC, datetime

from mendloop.http.review import page
from mendloop_core.records import JobRecord, PartialFix, Status, Usage


def test_the_review_page_shows_part_of_a_fix_flaky_tests_and_the_cost():
    record = JobRecord(
        id="abc",
        kind="build",
        title="pytest",
        status=Status.ESCALATED,
        created_at=datetime.now(UTC),
        partial=PartialFix(patch="-red\n+green\n", mends=("t[<b>]",), still_failing=("other",)),
        flaky_tests=tuple(f"test_{number}" for number in range(25)),
        usage=Usage(model_calls=1, cost_usd=1.5),
    )
    html = page("job", job=record, evidence=[]).body.decode()
    shown = ("apply abc --partial", "t[&lt;b&gt;]", "+green", "test_19", "and 5 more", "$1.50")
    assert [part for part in shown if part not in html] == []
