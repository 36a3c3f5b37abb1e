"""Finds and loads what installed packages, mendloop included, register through entry points."""

from enum import StrEnum
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, NamedTuple, TypeVar

from mendloop_core.errors import PluginFailed

Plugin = TypeVar("Plugin")
# Each search reads the metadata of every package, so one serves all the groups.
_installed = cache(entry_points)


class Group(StrEnum):
    KINDS = "mendloop.kinds"
    FIXERS = "mendloop.fixers"
    GUARDS = "mendloop.guards"
    READERS = "mendloop.readers"
    DOMAINS = "mendloop.domains"


class Loaded(NamedTuple, Generic[Plugin]):
    plugins: dict[str, Plugin]
    """By name: the built-in ones first, and then in alphabetical order."""
    failures: list[PluginFailed]


def names_in(group: Group, *, built_in: bool = True) -> list[str]:
    """What is registered. Nothing is imported."""
    points = (point for point in _registered(group) if built_in or not _is_built_in(point))
    return list(dict.fromkeys(point.name for point in points))


def load(group: Group, name: str, expected: type[Plugin]) -> Plugin:
    """Import one plugin, which is an instance of `expected`, or a subclass to make one of."""
    for point in _registered(group):
        if point.name == name:
            return _instance(point, expected)
    raise PluginFailed(f'no installed package has the plugin "{name}" in {group}')


def load_all(group: Group, expected: type[Plugin]) -> Loaded[Plugin]:
    """Import a whole group. One plugin that fails does not keep the others from loading."""
    loaded, taken = Loaded[Plugin]({}, []), set()
    for point in _registered(group):
        try:
            if point.name in taken:
                raise _failure(point, "another package has that name")
            taken.add(point.name)
            loaded.plugins[point.name] = _instance(point, expected)
        except PluginFailed as failure:
            loaded.failures.append(failure)
    return loaded


@cache
def _registered(group: Group) -> list[EntryPoint]:
    points = _installed().select(group=group.value)
    return sorted(points, key=lambda point: (not _is_built_in(point), point.name))


def _is_built_in(point: EntryPoint) -> bool:
    return point.module.startswith(("mendloop.", "mendloop_worker."))


def _instance(point: EntryPoint, expected: type[Plugin]) -> Plugin:
    try:
        found = point.load()
        plugin = found() if isinstance(found, type) and issubclass(found, expected) else found
    except (Exception, SystemExit) as error:
        raise _failure(point, f"{type(error).__name__}: {error}") from error
    if not isinstance(plugin, expected):
        raise _failure(point, f"it is no {expected.__name__}")
    return plugin


def _failure(point: EntryPoint, why: str) -> PluginFailed:
    package = f" of {point.dist.name}" if point.dist else ""
    return PluginFailed(
        f'the plugin "{point.name}"{package} ({point.group}: {point.value}) did not load: {why}'
    )
