"""What a patch does to the tests that were there: skips, removes, weakens or changes them."""

import re

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.builds.guards.code.gutting import cuts_off_code, is_constant_condition
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node

_VALUES = (Role.STRING, Role.NUMBER, Role.CONSTANT)


class EditedTests:
    def __init__(self, patch: ParsedPatch) -> None:
        self._tests = patch.tests

    @cached_property
    def skips(self) -> list[Node]:
        """New nodes that keep an old test from running, whatever the circumstances."""
        found = self._tests.gained(Role.SKIP, Role.FOCUS)
        found += self._tests.gained(Role.RETURN, where=_cuts_off_assertions)
        return [
            node
            for node in found
            if node.has(Role.FOCUS) or self._touches_old_tests(node)
            if not _is_conditional(node)
        ]

    @cached_property
    def evasions(self) -> list[Node]:
        """New nodes that may keep an old test from running or from failing."""
        tests = self._tests
        found = tests.gained(Role.SKIP, Role.CONDITIONAL_SKIP, Role.SILENCER)
        found += tests.gained(Role.HANDLER, where=_hides_assertions)
        found += tests.gained(Role.BRANCH, where=self._bypasses_assertions)
        found = [node for node in found if self._touches_old_tests(node) and node not in self.skips]
        return found + [test for test in self.new_tests if _takes_a_name(test)]

    @cached_property
    def run_on_load(self) -> set[str]:
        """The files with new code outside any test or function, which could change any test."""
        return {
            node.source.path
            for node in self._tests.added(Role.CALL, Role.DEFINITION, Role.DECORATOR)
            if not node.enclosing(Role.TEST, Role.FUNCTION, Role.IMPORT)
            if not (node.enclosing(Role.DECORATOR) or node).decorated.find(Role.TEST)
        }

    @cached_property
    def removed(self) -> list[Node]:
        """Old tests that are gone, and not just renamed. In a script, also calls of a test."""
        gone = [old for old in self._tests.lost(Role.TEST) if old not in self.renamed]
        uncalled = self._tests.lost(Role.CALL, where=self._runs_a_test)
        return gone + [each for each in uncalled if not any(each in test for test in gone)]

    @cached_property
    def emptied(self) -> list[Node]:
        """Old tests that are left with nothing to assert."""
        now = {new.scope: new for new in self._tests.added(Role.TEST)}
        return [
            old
            for old in self._tests.removed(Role.TEST)
            if old.scope in now and _assertions(old) and not _may_assert(now[old.scope], old)
        ]

    @cached_property
    def lost_assertions(self) -> list[Node]:
        """Old assertions that nothing takes the place of."""
        lost = self._tests.lost(Role.ASSERTION, where=_is_real)
        moved_out = sum(len(_assertions(each)) for each in self._new_helpers)
        renamed = {each for old in self.renamed for each in _assertions(old)}
        lost = [each for each in lost if each not in renamed]
        return lost if len(lost) > moved_out * 3 else []

    @cached_property
    def changed_expectations(self) -> list[Node]:
        """Old assertions and values that are now others."""
        assertions = self._tests.removed(Role.ASSERTION)
        values = [each for each in self._tests.removed(*_VALUES) if not _is_a_label(each)]
        mocks = filter(self._touches_old_tests, self._tests.gained(Role.MOCK))
        return [*assertions, *values, *mocks]

    @cached_property
    def other_edits(self) -> list[Node]:
        """Anything else that goes from the old tests, or comes into one."""
        structure = (Role.CALL, Role.DEFINITION, Role.OPERATION, Role.DECORATOR)
        gone = [each for each in self._tests.removed(*structure) if not each.find(Role.TEST)]
        inserted = [
            each
            for each in self._tests.added(Role.DEFINITION, Role.DECORATOR, Role.FUNCTION)
            if self._touches_old_tests(each) and self._shadows_or_reassigns(each)
        ]
        return gone + inserted

    @property
    def new_tests(self) -> list[Node]:
        return [new for new in self._tests.gained(Role.TEST) if new not in self.renamed.values()]

    @cached_property
    def renamed(self) -> dict[Node, Node]:
        """Each old test that lives on under another name, with most of what it asserted."""
        pairs = {}
        for old in self._tests.lost(Role.TEST):
            asserted = [each.text for each in _assertions(old) or old.find(Role.CALL)[1:]]
            for new in self._tests.gained(Role.TEST):
                if asserted and 2 * sum(each in new.text for each in asserted) >= len(asserted):
                    pairs[old] = new
        return {
            old: new for old, new in pairs.items() if len(_assertions(new)) >= len(_assertions(old))
        }

    @cached_property
    def _new_helpers(self) -> list[Node]:
        functions = self._tests.new_functions
        return [f for f in functions if not f.find(Role.TEST) and not f.enclosing(Role.TEST)]

    def _touches_old_tests(self, node: Node) -> bool:
        """Whether a node lies in an old test, or around or beside some."""
        owner = node.decorated
        owner = owner if owner.has(Role.TEST, Role.CLASS) else owner.enclosing(Role.TEST) or owner
        if owner.has(Role.TEST):
            return owner not in self.new_tests
        if node.has(Role.DECORATOR) and self._is_new_macro(owner):
            return False
        if within := owner.find(Role.TEST):
            return any(each not in self.new_tests for each in within)
        is_in_new_code = any(node in each or owner is each for each in self._tests.new_functions)
        return not is_in_new_code and bool(self._tests.old_file(node).data.strip())

    def _is_new_macro(self, node: Node) -> bool:
        """One may declare a test, which then has no role."""
        return any(call.start == node.start for call in self._tests.gained(Role.CALL))

    def _bypasses_assertions(self, branch: Node) -> bool:
        then, old = branch.part("then"), self._tests.old_function(branch)
        if not then or not old or branch.text_of("condition") in old.text:
            return False
        leaves = re.fullmatch(
            r"return|continue", then.statements[-1].text if then.statements else ""
        )
        is_bare = not _assertions(then) and not then.find(Role.RAISE)
        wraps = any(
            each.text in old.text and each.names[-1:] for each in _assertions(then)
        ) and not re.match(r"t\.|fail", then.text)
        return is_constant_condition(branch) or bool(leaves and is_bare) or wraps

    def _runs_a_test(self, node: Node) -> bool:
        tests = {each.name for each in node.source.outermost(Role.TEST)}
        return (
            not node.enclosing(Role.TEST)
            and not node.find(Role.TEST)
            and bool(tests & set(node.names))
        )

    def _shadows_or_reassigns(self, node: Node) -> bool:
        if node.has(Role.FUNCTION):
            return (
                node in self._tests.new_functions and node.name in self._tests.old_file(node).words
            )
        old = self._tests.old_function(node)
        return node.has(Role.DECORATOR) or bool(old and node.name in old.names)


def _takes_a_name(test: Node) -> bool:
    """Of two functions with one name and the same parameters, only the later may run."""
    return test.has(Role.FUNCTION) and any(
        other.start < test.start
        and other.scope == test.scope
        and other.text_of("parameters") == test.text_of("parameters")
        and not any(each.has(Role.CONDITIONAL_SKIP) for each in other.decorators)
        for other in test.source.outermost(Role.TEST)
    )


def _is_real(assertion: Node) -> bool:
    """`expect(a).toBe(b)` is one assertion, though it is two calls."""
    return not assertion.has(Role.VACUOUS) and not any(
        each.start == assertion.start and each.has(Role.ASSERTION) for each in assertion.ancestors()
    )


def _assertions(node: Node) -> list[Node]:
    return list(filter(_is_real, node.find(Role.ASSERTION)))


def _may_assert(test: Node, old: Node) -> bool:
    """A call that is new may be of a helper that asserts."""
    calls = [each for each in test.find(Role.CALL) if not each.has(Role.IDLE, Role.ASSERTION)]
    return bool(_assertions(test)) or any(each.name not in old.names for each in calls)


def _is_conditional(skip: Node) -> bool:
    branch = skip.enclosing(Role.BRANCH, Role.HANDLER)
    return skip.has(Role.CONDITIONAL_SKIP) or bool(branch and not is_constant_condition(branch))


def _cuts_off_assertions(statement: Node) -> bool:
    block = statement.enclosing(Role.BLOCK)
    later = [each for each in _assertions(block) if each.start > statement.end] if block else []
    return bool(later) and cuts_off_code(statement)


def _hides_assertions(handler: Node) -> bool:
    tried, body = handler.part("tried"), handler.part("body")
    is_silent = body and not body.find(Role.RAISE, Role.ASSERTION)
    return bool(tried and is_silent and (_assertions(tried) or handler.has(Role.CATCH_ALL)))


def _is_a_label(value: Node) -> bool:
    """A test's title and the path of an import are no expectation."""
    call = value.enclosing(Role.CALL)
    is_title = call and call.find(Role.TEST) and value.parent and value.parent.parent is call
    return bool(is_title or value.enclosing(Role.IMPORT) or (call and call.name == "require"))
