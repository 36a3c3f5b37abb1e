"""The installed domains, as the engine uses them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from mendloop_worker.kinds.templates.domain import Domain
from mendloop_worker.kinds.templates.engine.hooks import BuiltInDomain
from mendloop_worker.kinds.templates.installed import installed


@cache
def built_in_domains() -> list[BuiltInDomain]:
    """The specific ones first, and the fallback last."""
    domains = [each for each in installed().domains.values() if isinstance(each, BuiltInDomain)]
    return sorted(domains, key=lambda domain: domain.is_fallback)


def plugin_domains() -> dict[str, Domain]:
    """The domains of other packages, in alphabetical order."""
    domains = installed().domains.items()
    return {name: domain for name, domain in domains if not isinstance(domain, BuiltInDomain)}


FILTER_FAILURES: dict[str, str] = {}
"""For each filter of a plugin that raised, its first error. A process serves one request."""


def plugin_filters() -> dict[str, Callable[..., Any]]:
    domains = plugin_domains().values()
    return {name: function for domain in domains for name, function in domain.filters.items()}


@cache
def text_filter_names() -> set[str]:
    """The filters that are known to give text for text."""
    return {each.__name__ for domain in built_in_domains() for each in domain.text_filters}
