"""The guards take long over a large file, and can be stopped meanwhile."""

from dataclasses import replace
from itertools import chain, repeat
from unittest.mock import Mock

import pytest

from mendloop_core.records import Reason
from mendloop_worker.kinds.builds.guards import _ask
from mendloop_worker.protocols import GiveUp
from tests.support.patches import parsed

CODE = "def add(a, b):\n    return a - b\n"


def ending_after(looks):
    return Mock(side_effect=chain([None] * looks, repeat(GiveUp(Reason.BUDGET, "Out of time."))))


@pytest.mark.parametrize("looks", [10, 11, 12])
@pytest.mark.parametrize("line", ["# a remark\n", "rate = [1, 2, 3]\n"])
def test_the_jobs_end_stops_the_reading_of_one_file(line, looks):
    patch = replace(parsed({}, {}), watch=ending_after(looks))
    with pytest.raises(GiveUp):
        patch.parse("rates.py", CODE + line * 20_000)


def test_the_jobs_end_is_not_taken_for_a_guard_that_failed():
    patch = replace(parsed({}, {}), watch=ending_after(1))
    with pytest.raises(GiveUp):
        list(_ask("parsing", lambda _: patch.parse("rates.py", CODE), patch))


@pytest.mark.parametrize("shift", range(3))
def test_a_character_may_lie_across_two_reads(shift):
    before = f"#{' ' * shift}{'€' * 50_000}\n{CODE}"
    after = before.replace("a - b", "a - b  # noqa")
    comments = parsed({}, {}).parse("rates.py", after).comments
    assert [each.text for each in comments] == [before.splitlines()[0], "# noqa"]
