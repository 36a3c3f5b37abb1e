"""Finds the team's own filters that a proposal no longer applies."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from jinja2.filters import FILTERS as JINJA_FILTERS

from mendloop_worker.kinds.templates.engine.guards.comparison import TemplateComparison
from mendloop_worker.kinds.templates.engine.registry import built_in_domains
from mendloop_worker.kinds.templates.engine.syntax.tags import Tag
from mendloop_worker.kinds.templates.engine.values import FieldPath, enclosing_list

# Read from the text, since a template with an unknown filter does not compile.
_FILTER = re.compile(r"""(?:(?<!\|)\||^filter\s|\bmap\(\s*["'])\s*(\w+)|"[^"]*"|'[^']*'""")


def removed_filters(both: TemplateComparison) -> Iterator[tuple[str, FieldPath | None]]:
    """Yield each such filter with its field, or with None where it serves no single field."""
    old, new = both.old_outline, both.proposal.render.outline
    known = {*JINJA_FILTERS, *(name for domain in built_in_domains() for name in domain.filters)}
    lost = _filters_in(old.tags) - _filters_in(new.tags)
    for name in sorted(lost.keys() - known):
        paths = [slot.path for slot in old.slots if name in _filters_in(slot.tags)]
        kept = {slot.path for slot in new.slots if name in _filters_in(slot.tags)}
        fields = [path for path in paths if path not in kept]
        yield from ((name, enclosing_list(path)) for path in dict.fromkeys(fields))
        if len(fields) < lost[name]:
            yield name, None


def _filters_in(tags: Iterable[Tag]) -> Counter[str]:
    bodies = (tag.body for tag in tags if tag.kind != "#")
    return Counter(name for body in bodies for name in _FILTER.findall(body) if name)
