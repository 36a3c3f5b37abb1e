"""Narrowed runs of pytest and unittest."""

import os
import subprocess
import sys
import sysconfig

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.prover import Prover
from mendloop_worker.kinds.builds.results.inventory import Inventory
from mendloop_worker.kinds.builds.results.report import read_report
from mendloop_worker.kinds.builds.results.selection import Selection
from mendloop_worker.kinds.builds.workspace import sandbox
from mendloop_worker.runtime.step import LocalStep
from tests.support.builds import shell
from tests.support.tools import new_repo


class Check:
    """One command on one repository."""

    def __init__(self, prover):
        self._runner, self._base = prover.checker, prover.repository.base

    def whole(self):
        self.known = self._runner.run(self._base).inventory
        return self.known

    def only(self, *tests, known=None):
        selection = Selection.of(tests, known or self.known)
        assert selection, (tests, known or self.known)
        return self._runner.run(self._base, only=selection)


@pytest.fixture
def check(tmp_path):
    steps = []

    def check(files, line, **options):
        repo = new_repo(tmp_path / f"the repo {len(steps)}", files)
        with Client() as client:
            dispatch = dispatch_of(client)
            job = client.submit(shell(repo, line, **options), detach=True)
            state = dispatch.ledger.find(job.id).state
        steps.append(LocalStep(dispatch.ledger, dispatch.settings, state))
        return Check(Prover(steps[-1], BuildInputs.model_validate(state.submission.inputs)))

    yield check
    for step in steps:
        step.folders.close()


def ran(run):
    return {test: how for test, how in run.inventory.tests.items() if how != "skipped"}


RATES = """import uuid, pytest

@pytest.mark.parametrize("n", [1, 2])
def test_cases(n):
    assert n == 1

def test_cases_too():
    pass
"""
NEW_EACH_RUN = """
@pytest.mark.parametrize("key", [uuid.uuid4().hex])
def test_key(key):
    pass
"""
NESTED = """import subprocess, sys

def test_starts_pytest(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest", tmp_path]).returncode == 1
"""
UNIT = """import unittest

class Rates(unittest.TestCase):
    def test_price(self):
        self.fail()

    def test_price_too(self):
        pass

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError

    def test_one(self):
        pass
"""
NOISY = "print('IMPORTED')\ndef test_other(): pass\n"


def test_pytest_runs_one_case_and_imports_no_other_file(check):
    files = {"a/test_a.py": NOISY, "b/test_b.py": RATES + NEW_EACH_RUN, "b/test_c.py": NOISY}
    make = check(files, "pytest -qs a/test_a.py && pytest -qs b")
    key = next(test for test in make.whole().tests if "test_key" in test)
    run = make.only("b/test_b.py::test_cases[2]", key)
    assert run.inventory.named("failed") == ["b/test_b.py::test_cases[2]"]
    assert [test.partition("[")[0] for test in run.inventory.named("passed")] == [
        "b/test_b.py::test_key"
    ]
    assert "IMPORTED" not in run.log.excerpt
    assert "b/test_c.py" not in run.inventory.suites["python"]


def test_the_users_filters_hold_and_a_missing_test_is_absent(check):
    first = check({"test_b.py": RATES, "test_gone.py": NOISY}, "pytest -q")
    second = check(
        {"test_b.py": RATES, "test_c.py": NOISY},
        "pytest -k 'not too' test_c.py::test_other test_b.py",
    )
    run = second.only("test_b.py::test_cases_too", "test_gone.py::test_other", known=first.whole())
    assert (run.code, run.inventory.tests) == (0, {})


def test_xdist_workers_agree_and_a_nested_run_is_whole(check):
    files = {"test_b.py": RATES, "test_nested.py": NESTED, "test_broken.py": "import gone"}
    xdist = check(files, "pytest -q -n 2")
    xdist.whole()
    chosen = ["test_b.py::test_cases[1]", "test_nested.py::test_starts_pytest"]
    run = xdist.only(*chosen, "test_broken.py")
    assert ran(run) == dict.fromkeys(chosen, "passed")
    assert run.inventory.groups == {"test_broken.py": "failed"}


def test_a_file_that_did_not_import_runs_once_it_does(check):
    known = check({"test_b.py": "import gone", "test_c.py": NOISY}, "pytest -q").whole()
    mended = check({"test_b.py": NOISY, "test_c.py": NOISY}, "pytest -q")
    assert ran(mended.only("test_b.py", known=known)) == {"test_b.py::test_other": "passed"}


def test_unittest_runs_chosen_tests_and_groups(check):
    files = {"test_unit.py": UNIT, "test_broken.py": "import gone", "test_noisy.py": NOISY}
    unit = check(files, "pytest -q test_noisy.py && python -m unittest")
    groups = unit.whole().groups
    run = unit.only("test_unit.Rates.test_price")
    assert (ran(run), run.inventory.groups) == ({"test_unit.Rates.test_price": "failed"}, {})
    assert "IMPORTED" not in run.log.excerpt
    run = unit.only(*groups)
    assert len(groups) == 2 and (ran(run), run.inventory.groups) == ({}, groups)
    run = unit.only("test_noisy.py::test_other")
    assert (run.code, ran(run)) == (0, {"test_noisy.py::test_other": "passed"})


@pytest.mark.parametrize("line", ["python -m unittest", "python manage.py"])
def test_unittest_finds_a_test_that_another_module_loads(check, line):
    manage = """import unittest, test_all
class Runner(unittest.TextTestRunner): pass
exit(not Runner().run(unittest.defaultTestLoader.loadTestsFromModule(test_all)).wasSuccessful())
"""
    unit = check({"base.py": UNIT, "test_all.py": "from base import *", "manage.py": manage}, line)
    unit.whole()
    run = unit.only("base.Rates.test_price_too")
    assert (run.code, ran(run)) == (0, {"base.Rates.test_price_too": "passed"})


def test_what_no_probe_can_choose_is_not_selected():
    tests = dict.fromkeys(["a.py::ok", "a.py::key[***]", "printed", "b/Half::halves"], "failed")
    known = Inventory(tests=tests, runners={"pytest": ["a.py"], "maven": ["b/Half"]})
    assert Selection.of(["a.py::ok"], known)
    for other in ("a.py::key[***]", "printed", "b/Half::halves", "a.py::unknown"):
        assert Selection.of(["a.py::ok", other], known) is None
    assert Selection.of([], known) is None
    assert Selection.of(["a.py::ok"], Inventory(tests=tests)) is None


def test_the_report_names_the_folders_of_installed_packages(tmp_path):
    (tmp_path / "vendor/left-1.dist-info").mkdir(parents=True)
    path = os.pathsep.join(map(str, [sandbox._PROBE, tmp_path / "vendor"]))
    env = {"PYTHONPATH": path, "MENDLOOP_REPORT": str(tmp_path / "report")}
    subprocess.run([sys.executable, "-m", "unittest"], env=env, check=False)
    libraries = read_report(tmp_path / "report", Secrets()).libraries
    assert libraries == {str(tmp_path / "vendor"), sysconfig.get_path("purelib")}
