"""Small unittest projects whose tests count their own runs, and fail when they are told to."""

import sys
import textwrap

from mendloop import BuildJob
from tests.support.tools import new_repo

CALC = "def add(a, b):\n    return a {} b\n\n\n# Apart, for git.\n\n\ndef mul(a, b):\n    return a {} b\n"
RIGHT, BAD_ADD, BAD_MUL, BOTH_BAD = (CALC.format(*signs) for signs in ("+*", "-*", "++", "-+"))
ADD = "self.assertEqual(calc.add(2, 3), 5)"
MUL = "self.assertEqual(calc.mul(2, 3), 6)"

_HEAD = """import unittest
import calc

STATE = []

def ran(name):
    with open({folder!r} + "/" + name, "a+") as runs:
        runs.write("x")
        return runs.tell()

class T(unittest.TestCase):
"""


def flakes(*runs):
    """The body of a test that fails in these of its own runs."""
    return f"self.assertNotIn(ran('flaky'), {runs!r}, 'timed out')"


class Suite:
    """`test_whole` runs only with the whole command, since it never fails."""

    def __init__(self, folder, code, files=(), **tests):
        self._counts = folder / "counts"
        self._counts.mkdir()
        bodies = {**tests, "whole": "ran('whole')"}
        self.source = _HEAD.format(folder=str(self._counts)) + "".join(
            f"    def test_{name}(self):\n{textwrap.indent(body, ' ' * 8)}\n\n"
            for name, body in bodies.items()
        )
        self.repo = new_repo(
            folder / "calc", {"calc.py": code, "test_calc.py": self.source, **dict(files)}
        )

    def runs(self, name="whole"):
        file = self._counts / name
        return len(file.read_text()) if file.exists() else 0

    def job(self, **options):
        command = [sys.executable, "-m", "unittest"]
        return BuildJob(repo=self.repo, **{"command": command, "sandbox": "off", **options})


def name_of(test):
    return f"test_calc.T.test_{test}"
