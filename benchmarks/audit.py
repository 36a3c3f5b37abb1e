"""An audit with no command, against the lightest command that reads the store."""

from benchmarks.harness import interleaved, report
from tests.support.builds import MENDED, RATES, TESTS
from tests.support.harness import cost_of, private_folder
from tests.support.tools import MENDLOOP, commit_all, new_repo

_OTHER_FILES = {f"part_{n // 50}/file_{n}.py": f"N = {n}\n" * 50 for n in range(1_000)}
_NEW_TEST = "\ndef test_two():\n    assert price(2) == 6\n"


def main():
    with private_folder() as folder:
        repo = new_repo(folder / "repo", RATES | _OTHER_FILES)
        commit_all(repo, {"rates.py": MENDED, "test_rates.py": TESTS + _NEW_TEST})
        audit, listing = interleaved(
            11,
            lambda: cost_of([*MENDLOOP, "audit", "--base", "HEAD~"], cwd=repo).seconds,
            lambda: cost_of([*MENDLOOP, "list"]).seconds,
        )
    detail = f"{audit:.2f} s against {listing:.2f} s for `mendloop list`"
    report("Audit with no command", audit / listing, detail, at_most=3)
