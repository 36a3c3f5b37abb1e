"""A commit whose hook fixes a file, by the wrapper and by hand."""

import os
from itertools import count

from benchmarks.builds import MANY_FILES
from benchmarks.harness import interleaved, report
from tests.support.commits import hooked_repo, stage
from tests.support.harness import cost_of, private_folder
from tests.support.tools import MENDLOOP, write

_BY_HAND = ["sh", "-c", "git commit -m Work; git add -u; git commit -m Work"]
_WRAPPED = [*MENDLOOP, "commit", "-m", "Work"]


def main():
    numbers = count()

    def seconds(repo, command, other="old\n"):
        stage(repo, text=f"{next(numbers)} \n")
        write(repo, {"other.txt": other})
        return cost_of(command, cwd=repo).seconds

    with private_folder() as folder:
        os.environ["TMPDIR"] = str(folder)
        small, large = hooked_repo(folder / "small"), hooked_repo(folder / "large", MANY_FILES)
        ours, theirs = interleaved(
            11, lambda: seconds(small, _WRAPPED), lambda: seconds(small, _BY_HAND)
        )
        report(
            "Commit, nothing unstaged",
            ours / theirs,
            f"{ours:.2f} s against {theirs:.2f} s",
            at_most=1.25,
        )
        first = seconds(large, _WRAPPED, "mine\n")
        ours, theirs = interleaved(
            5, lambda: seconds(large, _WRAPPED, "mine\n"), lambda: seconds(large, _BY_HAND)
        )
        print(
            f"Commit, unstaged work, 10,000 files: {ours:.2f} s ({first:.2f} s the first time) "
            f"against {theirs:.2f} s by hand with none"
        )
