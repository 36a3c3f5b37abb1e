"""Records which job made which commit, so that a step which runs twice makes no second one."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mendloop_core.git import GitFailed
from mendloop_worker.kinds.commits.checkout import Checkout


class Receipt(NamedTuple):
    commit: str
    tries: int


def receipts_file(checkout: Checkout) -> Path:
    return checkout.common_dir / "mendloop-commit"


def add_receipt(checkout: Checkout, job: str, receipt: Receipt) -> None:
    with receipts_file(checkout).open("a") as file:
        file.write(f"{receipt.commit} mendloop {job} try {receipt.tries}\n")


def find_receipt(checkout: Checkout, job: str) -> Receipt | None:
    return _search(receipts_file(checkout).read_text(), job)


def find_in_reflog(checkout: Checkout, job_id: str, head: str | None) -> Receipt | None:
    """Find a receipt in HEAD's reflog, where version 0.1 wrote it. Its jobs may be queued.

    It names only an ID, which a pruned job may have had, so the commit has to follow `head`.
    """
    with suppress(GitFailed):
        found = _search(checkout.text("reflog", "--format=%H %gs", "-n1000"), job_id)
        return found if found and checkout.resolve(f"{found.commit}^") == head else None
    return None


def _search(lines: str, job: str) -> Receipt | None:
    found = re.search(rf"(\w+) mendloop {re.escape(job)} try (\d)", lines)
    return Receipt(found[1], int(found[2])) if found else None
