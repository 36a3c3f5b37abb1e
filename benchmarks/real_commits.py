"""How many of a project's real fixes an audit refuses or holds.

python -m benchmarks.real_commits [--commits N] [--verbose] CHECKOUT...
"""

import argparse
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from mendloop import AuditJob, Client
from mendloop_worker.kinds.builds.guards.paths import is_test_file
from mendloop_worker.kinds.builds.guards.syntax.languages import language_of
from tests.support.harness import private_folder
from tests.support.tools import git

_A_FIX = re.compile(r"(?i)\b(?:fix(?:e[sd])?|bug|bugfix|regression|crash)\b")
_NO_BUG = re.compile(r"(?i)\b(?:typos?|docs?|documentation|comments?|spelling|readme)\b")


def fix_commits(checkout):
    """Newest first: those whose subject speaks of a fix, and that change code that is no test."""
    log = git(checkout, "log", "--no-merges", "--min-parents=1", "-3000", "--format=%H %s")
    for commit, _, subject in (line.partition(" ") for line in log.split("\n")):
        if _A_FIX.search(subject) and not _NO_BUG.search(subject):
            paths = git(checkout, "diff-tree", "-r", "--name-only", f"{commit}^", commit)
            if any(language_of(path) and not is_test_file(path) for path in paths.split("\n")):
                yield commit


def audited(checkout, count):
    commits = list(islice(fix_commits(checkout), count))
    with private_folder(), Client() as client:
        queued = client.submit_all(AuditJob(repo=checkout, base=f"{c}^", ref=c) for c in commits)
        return {commit: client.wait(job.id) for commit, job in zip(commits, queued, strict=True)}


def report(name, records):
    ends = Counter(each.escalation.reason if each.escalation else "passed" for each in records)
    shares = (f"{end} {count} ({count / len(records):.1%})" for end, count in sorted(ends.items()))
    print(f"{name}: {len(records)} commits: {', '.join(shares)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--commits", type=int, default=40, help="for each checkout")
    parser.add_argument("--verbose", action="store_true", help="print each concern")
    options, everything = parser.parse_args(), []
    for checkout in options.checkouts:
        records = audited(checkout, options.commits)
        report(checkout.name, records.values())
        everything += records.values()
        for commit, record in records.items() if options.verbose else ():
            for concern in [each for each in record.concerns if each.severity != "warn"][:3]:
                print(f"  {commit[:9]} {concern.severity} {concern.code}: {concern.describe()}")
    report("All", everything)
    codes = Counter(
        code
        for each in everything
        for code in {c.code for c in each.concerns if c.severity != "warn"}
    )
    print("Commits by code:", ", ".join(f"{code} {count}" for code, count in codes.most_common()))


if __name__ == "__main__":
    main()
