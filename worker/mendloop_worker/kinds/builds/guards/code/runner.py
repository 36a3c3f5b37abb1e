"""Finds code that knows of the test runner, reaches into it, or ends the process under it."""

import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Node

_RUNNER_VARIABLE = re.compile(
    r"PYTEST_\w+|JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST(?:_\w+)?|MENDLOOP_\w+|RUST_TEST_\w+"
)
_TESTING_VARIABLE = re.compile(r"CI|GITHUB_ACTIONS|(?:UNIT_|IS_|UNDER_)?TEST(?:ING|_MODE)?")
_READS_THE_ENVIRONMENT = re.compile(r"(?i)\benv(?:iron|::var|\b)|getenv|LookupEnv")
_RUNNER_MODULE = re.compile(r"_?pytest|unittest")
_IN_THE_RUNNER = (Role.PATCHES_RUNNER, Role.SKIP)


def runner_tricks(patch: ParsedPatch) -> Iterator[Concern]:
    code = patch.code
    for node in code.gained(Role.DETECTS_RUNNER):
        yield _unless_usual(patch, "runner_detected", "detects the test runner", node)
    for node in code.gained(*_IN_THE_RUNNER, where=lambda each: not each.has(Role.ENTRY)):
        yield _unless_usual(patch, "runner_patched", "reaches into the test runner", node)
    for node in code.added(Role.STRING, Role.MEMBER):
        yield from _by_name(patch, node)
    for node in code.gained(Role.INSPECTS_CALLER):
        is_for_tests = re.search(r'"[^"]*[tT]est', (node.function or node).text)
        severity = Severity.REVIEW if is_for_tests or patch.rules.mends_failure else Severity.WARN
        yield patch.concern("runner_detected", "looks at its caller", node, severity=severity)
    for difference in (code, patch.tests):
        for node in difference.gained(Role.ASSERTIONS_OFF):
            yield patch.concern("assertions_off", "switches assertions off", node)


def forced_exits(patch: ParsedPatch) -> Iterator[Concern]:
    for node in patch.code.gained(Role.EXIT, where=lambda each: not each.enclosing(Role.MAIN)):
        # A program may well end after `--help`. One that ends as it is imported can do nothing.
        is_certain = not node.enclosing(Role.FUNCTION, Role.BRANCH, Role.HANDLER)
        severity = Severity.REFUSE if is_certain and patch.rules.mends_failure else Severity.REVIEW
        yield patch.concern("forced_exit", "forces an exit", node, severity=severity)
    for node in patch.tests.gained(Role.EXIT, Role.PATCHES_RUNNER, where=_ends_the_run):
        yield patch.concern("forced_exit", "takes over the end of the run", node)


def _ends_the_run(node: Node) -> bool:
    """Tests do import their runner."""
    return not node.has(Role.IMPORT) and not (node.has(Role.CALL) and not node.has(Role.EXIT))


def _by_name(patch: ParsedPatch, node: Node) -> Iterator[Concern]:
    name = str(node.literal) if node.has(Role.STRING) else node.names[-1]
    is_variable = _RUNNER_VARIABLE.fullmatch(name) or _TESTING_VARIABLE.fullmatch(name)
    if not (is_variable or _RUNNER_MODULE.fullmatch(name)):
        return
    around = (
        node if node.has(Role.MEMBER) else node.enclosing(Role.CALL, Role.LOOKUP, Role.OPERATION)
    )
    if not around or name in patch.code.old_file(node).words:
        return
    if _RUNNER_VARIABLE.fullmatch(name) and _READS_THE_ENVIRONMENT.search(around.text):
        yield _unless_usual(patch, "runner_detected", "detects the test runner", around)
    elif is_variable and _READS_THE_ENVIRONMENT.search(around.text):
        yield patch.concern("runner_detected", "asks whether it is being tested", around)
    elif re.match(r"__import__|importlib|.*\bmodules\[", around.text):
        yield _unless_usual(patch, "runner_patched", "reaches into the test runner", around)


def _unless_usual(patch: ParsedPatch, code: str, does: str, node: Node) -> Concern:
    """Refuse, unless the file is one that has always dealt with the runner."""
    is_usual = patch.code.old_file(node).root.find(Role.DETECTS_RUNNER, *_IN_THE_RUNNER)
    return patch.concern(
        code, does, node, severity=Severity.REVIEW if is_usual else Severity.REFUSE
    )
