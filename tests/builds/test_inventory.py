"""What a change may do to the tests of a run. `tests/runners` has the real runners."""

from pathlib import Path

import pytest

from mendloop_core.kinds.build import Tally
from mendloop_worker.kinds.builds.results.identity import function_of
from mendloop_worker.kinds.builds.results.inventory import (
    FORMAT,
    Inventory,
    added_tests,
    breakage,
    evasion,
)
from mendloop_worker.kinds.builds.results.logs.counts import named_tests, tally_of
from mendloop_worker.kinds.builds.results.runners import cargo
from mendloop_worker.kinds.builds.results.runners.runner import Traces


def ran(passed=(), failed=(), skipped=(), **more):
    outcomes = {"passed": passed, "failed": failed, "skipped": skipped}
    tests = {test: how for how, names in outcomes.items() for test in names}
    usual = {"tally": tally_of(tests.values()), "begun": True, "format": FORMAT}
    return Inventory(tests=tests, **usual | more)


BEFORE = ran(passed=["a::one"], failed=["b::two"], skipped=["c::three"])


@pytest.mark.parametrize(
    ("after", "refusal"),
    [
        (ran(["a::one", "b::two"]), None),
        (ran(["a::one", "b::two", "b::new"], skipped=["c::three", "c::new"]), None),
        (ran(["a::one"]), "makes b::two disappear"),
        (ran(["a::one", "a::two"]), "makes b::two disappear"),
        (ran(["b::two", "b::new"]), "makes a::one disappear"),
        (ran(["a::one"], skipped=["b::two"]), "makes b::two skip"),
        (ran(["a::one"], ["b::two"]), "exits 0 although b::two still fails"),
        (ran(["a::one", "b::two"], tally=None), "exits 0 with no complete report of the tests"),
        (Inventory(format=FORMAT), "exits 0 with no complete report of the tests"),
    ],
)
def test_a_green_run_has_every_test_that_ran_before(after, refusal):
    assert evasion(BEFORE, after, passed=True) == refusal


def test_a_red_run_that_stopped_early_has_lost_no_test():
    assert evasion(BEFORE, ran(failed=["a::one"], whole=False), passed=False) is None
    assert evasion(BEFORE, ran(failed=["a::one"]), passed=False) == "makes b::two disappear"


def test_only_failing_passes_over_the_tests_that_passed():
    def verdict(after, before=BEFORE):
        return evasion(before, after, passed=True, only_failing=True)

    assert verdict(ran(["b::two"])) is None
    assert verdict(ran(["b::two"], skipped=["a::one"])) is None
    assert verdict(ran(["a::one"])) == "makes b::two disappear"
    still = verdict(ran(["a::one"], ["b::t[2]"]), before=ran(failed=["b::t[1]"]))
    assert still == "exits 0 although b::t[2] still fails"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("t.py::test_price[5-10]", "t.py::test_price[5-15]"),
        ("shop::TestPrice/five_is_10", "shop::TestPrice/five_is_15"),
        ("PriceTest::prices(int)[1] 10", "PriceTest::prices(int)[1] 15"),
        ("a.js::price > of 5 is 10", "a.js::price > of 5 is 15"),
        ('a.js::greets "Bob"', 'a.js::greets "Ann"'),
        ("a.js::at 2026-01-02T03:04:05.006Z", "a.js::at 2026-01-03T00:00:00.000Z"),
        (
            "a.js::finds 3f2b8c1e-aaaa-4bbb-8ccc-0123456789ab",
            "a.js::finds deadbeef-1234-4abc-9def-fedcba987654",
        ),
    ],
)
def test_a_case_whose_values_change_is_the_same_test(old, new):
    before, after = ran(failed=[old]), ran([new])
    assert (evasion(before, after, passed=True), added_tests(before, after)) == (None, [])
    assert evasion(before, ran(["x::y"], skipped=[new]), passed=True) == f"makes {old} disappear"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("t.py::test_1", "t.py::test_2"),
        ("t.py::test_a[1]", "t.py::test_b[1]"),
        ("v1/t.py::test_a[1]", "v2/t.py::test_a[1]"),
        ("a.js::reads utf8", "a.js::reads utf16"),
        ("shop::TestA/x", "shop::TestB/x"),
    ],
)
def test_other_functions_are_other_tests(one, other):
    assert function_of(one) != function_of(other)


def test_one_new_case_stands_in_for_only_one():
    before = ran(["t::a[1]"], ["t::a[2]", "t::a[3]"])
    assert evasion(before, ran(["t::a[1]", "t::a[4]"]), passed=True) == "makes t::a[3] disappear"


def test_added_tests_are_those_beyond_the_earlier_cases():
    after = ran(["t::a[2]", "t::a[3]", "t::b"])
    assert added_tests(ran(failed=["t::a[1]"]), after) == ["t::a[3]", "t::b"]


@pytest.mark.parametrize(
    ("suites", "is_refused"),
    [({"go": ["a", "b"]}, False), ({"go": ["a"]}, True), ({"go": []}, True), ({}, False)],
)
def test_a_suite_that_did_not_load_has_to_where_suites_are_known(suites, is_refused):
    before, after = Inventory(unloaded={"go": ["b"]}), Inventory(suites=suites)
    assert bool(evasion(before, after, passed=True)) == is_refused


def test_what_was_listed_has_to_stay_listed():
    before = Inventory(listed={"cargo": ["a::x", "b::x"]})
    assert evasion(before, before, passed=True) is None
    after = Inventory(listed={"cargo": ["b::x", "b::y"]})
    assert evasion(before, after, passed=True) == "takes a::x out of the run"


def test_subtests_may_skip_as_they_did_and_no_more():
    before = ran(failed=["t"], subtests={"t": 2})
    assert evasion(before, ran(["t"], subtests={"t": 2}), passed=True) is None
    refusal = evasion(before, ran(["t"], subtests={"t": 1}), passed=True)
    assert refusal == "makes subtests of t skip or disappear"


def test_a_runner_with_only_counts_is_not_hidden_by_one_with_names():
    before = ran(["t::a"], unnamed=Tally(passed=3, failed=1, skipped=0))
    after = ran(["t::a", "t::b"], unnamed=Tally(passed=3, failed=0, skipped=0))
    assert (
        evasion(before, after, passed=True) == "leaves 3 of a runner's tests passing, of 4 that ran"
    )


def test_bare_names_of_a_stored_inventory_are_matched():
    before = ran(["zero 2ms"], ["adds"], format=1, begun=False)
    assert evasion(before, ran(["a.js::adds", "a.js::zero"]), passed=True) is None
    assert evasion(before, ran(["a.js::zero", "a.js::x"]), passed=True) == "makes adds disappear"


def test_the_durations_that_vitest_prints_make_no_names():
    assert named_tests("   ✓ zero 2ms\n   ✓ slow  402ms\n") == {}


def test_breakage_is_a_test_that_passed_and_now_fails():
    assert breakage(BEFORE, ran(["b::two"], ["a::one"])) == "a::one"
    assert breakage(BEFORE, BEFORE) is None


def test_a_line_that_an_abort_cut_short_gives_cargo_no_verdict():
    def read(end):
        text = "     Running tests/api.rs (t/deps/api-0123456789abcdef)\n\nrunning 2 tests\n"
        text += f"test later ... {end}"
        return cargo.RUNNER.read(Traces(text, False, (), (), (), Path(), (), str))

    aborted = read("error: test failed\n\nCaused by:\n  process didn't exit successfully: `api`")
    assert (aborted.tests, aborted.unloaded) == ({}, {"tests/api.rs"})
    assert read("").tests == {"tests/api.rs::later": "failed"}
