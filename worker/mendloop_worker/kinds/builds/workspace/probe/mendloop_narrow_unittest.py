"""Has unittest discover and run only the chosen tests."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# What the loader puts in the place of a module. Its name follows, in full or only its last part.
_STAND_INS = ("unittest.loader._FailedTest.", "unittest.loader.ModuleSkipped.")


class Narrower:
    """`chosen` holds IDs: of tests, of modules that did not import, or of fixtures that failed."""

    def __init__(self, chosen: list[str]) -> None:
        self.tests = {test for test in chosen if not _scope_of(test)}
        self.scopes = {_scope_of(group) for group in chosen} - {""}
        self.is_discovering = False

    def watch(self, loader: Any) -> None:
        """Have discovery import only the modules that the IDs name, if that finds every test."""
        discover = loader.discover

        def narrowed_discover(instance: Any, *args: Any, **keywords: Any) -> Any:
            if self.is_discovering or os.environ.get("MENDLOOP_IN_RUN"):
                return discover(instance, *args, **keywords)
            matches = instance._match_path
            instance._match_path = lambda file, path, pattern: (
                matches(file, path, pattern) and self._is_named(instance._get_name_from_path(path))
            )
            self.is_discovering = True
            try:
                suite = discover(instance, *args, **keywords)
                instance._match_path = matches
                # An ID names the module that defines the test, and another may be what loads it.
                return suite if self._has_all(suite) else discover(instance, *args, **keywords)
            finally:
                instance._match_path, self.is_discovering = matches, False

        loader.discover = narrowed_discover

    def keep(self, test: Any) -> bool:
        """Take the other tests out of a suite, and return whether any is left.

        It is done in place, since a project's own class of suite may set its tests up.
        """
        members = _members(test)
        if members is None:
            return not hasattr(test, "id") or self._is_chosen(test.id())
        members[:] = [member for member in members if self.keep(member)]
        return bool(members)

    def _is_chosen(self, test: str) -> bool:
        if test.startswith(_STAND_INS):
            return self._is_named(_scope_of(test))
        return test in self.tests or any(_is_within(test, scope) for scope in self.scopes)

    def _is_named(self, module: str) -> bool:
        holds_one = any(_is_within(name, module) for name in self.tests | self.scopes)
        return holds_one or any(_is_within(module, scope) for scope in self.scopes)

    def _has_all(self, suite: Any) -> bool:
        found = set(_ids(suite))
        unloaded = {_scope_of(test) for test in found if test.startswith(_STAND_INS)}
        return all(
            any(_is_within(name, module) for module in unloaded)
            or any(_is_within(test, name) for test in found)
            for name in (self.tests - found) | self.scopes
        )


def _scope_of(group: str) -> str:
    """The module or class in `setUpClass (module.Class)` and the like. Empty for a test."""
    if group.startswith(_STAND_INS):
        return group.split(".", 3)[3]
    if group.startswith(("setUp", "tearDown")) and group.endswith(")"):
        return group.partition(" (")[2][:-1]
    return ""


def _is_within(name: str, scope: str) -> bool:
    return f".{scope}." in f".{name}."


def _members(test: Any) -> list[Any] | None:
    """None unless it is a suite. Django's parallel suite has `subsuites`."""
    members = getattr(test, "subsuites", getattr(test, "_tests", None))
    return members if isinstance(members, list) and not hasattr(test, "id") else None


def _ids(test: Any) -> Iterator[str]:
    for member in _members(test) or ():
        yield from _ids(member)
    if hasattr(test, "id"):
        yield test.id()
