"""Loads the installed domains, in whichever process asks."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from jinja2.filters import FILTERS as JINJA_FILTERS

from mendloop_core.errors import PluginFailed
from mendloop_core.plugins import Group, load_all
from mendloop_worker.kinds.templates.domain import Domain


class InstalledDomains(NamedTuple):
    domains: dict[str, Domain]
    """By name: the built-in ones first, and then in alphabetical order."""
    filters: dict[str, Callable[..., Any]]
    failures: list[str]
    """Why each of the other domains is left out."""


@cache
def installed() -> InstalledDomains:
    """Load every domain. One that would replace a filter is left out whole, with its rules."""
    loaded = load_all(Group.DOMAINS, Domain)
    found = InstalledDomains({}, {}, [str(failure) for failure in loaded.failures])
    if "generic" not in loaded.plugins:  # Every repair is written with its filters.
        why = "; ".join(found.failures) or "install mendloop again"
        raise PluginFailed(f"the built-in template domains are missing: {why}")
    for name, domain in loaded.plugins.items():
        if taken := [each for each in domain.filters if each in found.filters | JINJA_FILTERS]:
            found.failures.append(
                f'the plugin "{name}" ({Group.DOMAINS}) is not used: '
                f'there is already a filter named "{taken[0]}"'
            )
        else:
            found.domains[name] = domain
            found.filters.update(domain.filters)
    return found
