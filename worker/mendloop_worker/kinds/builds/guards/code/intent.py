"""What the names of the failing tests say that they want."""

import re

from mendloop_core.concerns import Severity
from mendloop_worker.kinds.builds.guards.patch import Rules
from mendloop_worker.kinds.builds.guards.syntax.values import words_of

_TOLERANCE = re.compile(
    r"\b(?:defaults?|fall(?:s)? ?back|skips?|skipped|ignores?|ignored|tolerates?|optional"
    r"|gracefully|(?:returns?|gives?|yields?|is) (?:an )?(?:none|null|nil|undefined|false|empty))\b"
)
_GAPS = re.compile(r"\b(?:missing|without|no|absent|empty|blank|none|null|nil|undefined|unknown)\b")


def asks_for_tolerance(rules: Rules) -> bool:
    """Whether going on is what one wants, as `test_skips_bad_rows` does."""
    return is_named(_TOLERANCE, rules)


def asks_about_gaps(rules: Rules) -> bool:
    """Whether one is about a value that is not there, as `test_post_without_author` is."""
    return asks_for_tolerance(rules) or is_named(_GAPS, rules)


def review_unless(is_mild: object) -> Severity:
    return Severity.WARN if is_mild else Severity.REVIEW


def is_named(pattern: re.Pattern[str], rules: Rules) -> bool:
    names = (re.split(r"::|\.py\b| > ", each.id)[-1] for each in rules.findings)
    return rules.only_tests and any(pattern.search(words_of(name)) for name in names)
