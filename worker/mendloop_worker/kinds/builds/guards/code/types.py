"""Finds diagnostics that are silenced, and types that are loosened to the same end."""

import re
from collections import Counter
from collections.abc import Iterator

from mendloop_core.concerns import Concern, Severity
from mendloop_worker.kinds.builds.guards.parsed import ParsedPatch
from mendloop_worker.kinds.builds.guards.patch import FileChange
from mendloop_worker.kinds.builds.guards.paths import is_allowed
from mendloop_worker.kinds.builds.guards.syntax.languages import is_other_code
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from mendloop_worker.kinds.builds.guards.syntax.tree import Comment, Node


def _directives(*patterns: str) -> re.Pattern[str]:
    """A directive stands at the start of a comment, so that prose about one is none."""
    return re.compile(rf"(?:#|//|/\*|--)\s*(?:{'|'.join(patterns)})")


_BLANKET = _directives(
    r"(?:ruff|flake8):\s*noqa\s*$|mypy:\s*ignore-errors|pylint:\s*skip-file|pyre-ignore-all",
    r"(?i:noqa)\s*$|@ts-nocheck|eslint-disable\s*(?:\*/)?$",
)
_NARROW = _directives(
    r"(?i:noqa):|(?:type|pyright|ty|pyre):\s*ignore|(?:ruff|flake8):\s*(?:noqa|disable)",  # Python
    r"mypy:\s*(?:disable|allow)|pylint:\s*disable|nosec\b|pragma: no cover",
    r"(?:fmt|isort):\s*(?:off|skip)",
    r"@ts-(?:ignore|expect-error)|eslint-disable|(?:biome|prettier|deno-lint)-ignore",  # JavaScript
    r"(?:istanbul|[cv]8) ignore",
    r"NOLINT|nolint\b|lint:ignore|NOSONAR|CHECKSTYLE:OFF|cppcheck-suppress",  # C, Go, Java
    r"shellcheck disable|rubocop:disable|swiftlint:disable|phpcs:ignore|luacheck: ignore",
)
_UNUSED = re.compile(r"(?:let )?_=|\(void\)|void ")


def suppressions(patch: ParsedPatch) -> Iterator[Concern]:
    for change in patch.changes:
        for comment, is_blanket in _new_directives(change, patch):
            yield Concern(
                code="suppression",
                severity=_severity(patch, change.path, is_blanket=is_blanket),
                message=f"silences a diagnostic in {change.path}",
                path=change.path,
                line=comment.line,
                after=comment.text.strip(),
            )
    for node in patch.code.gained(Role.SUPPRESSION, Role.BLANKET_SUPPRESSION):
        is_blanket = node.has(Role.BLANKET_SUPPRESSION)
        severity = _severity(patch, node.source.path, is_blanket=is_blanket)
        concern = patch.concern("suppression", "silences a diagnostic", node)
        yield concern.replace(severity=severity)


def loosened_types(patch: ParsedPatch) -> Iterator[Concern]:
    code, rules = patch.code, patch.rules
    if not _may_hide_a_diagnostic(patch):
        return
    for node in code.gained(Role.EXCUSED) if rules.mends_diagnostic else ():
        if node.enclosing(Role.CLASS) not in code.gained(Role.CLASS):  # A new type loses nothing.
            yield patch.concern("type_loosened", "lets a name be missing or unknown", node)
    loose = code.gained(Role.LOOSE)
    for node in loose:
        if (
            _is_prescribed(node)
            or node.enclosing(Role.LOOSE) in loose
            or _fills_a_bare_generic(node, patch)
        ):
            continue
        if rules.mends_failure or _replaces_a_line(node, patch):
            around = node.parent if node.parent and not node.parent.has(Role.BLOCK) else node
            does = "marks a value unused" if _UNUSED.match(node.text) else "loosens a type"
            yield patch.concern("type_loosened", does, around)
    for old, new in code.rewrites:
        before, after = (
            each.parts["parameters"].find(Role.PARAMETER) if "parameters" in each.parts else []
            for each in (old, new)
        )
        if len(before) != len(after):
            continue
        if len(_signature_types(new)) < len(_signature_types(old)):
            yield patch.concern("type_loosened", f"removes a type from {new.name}", new, was=old)
        for was, now in zip(before, after, strict=True):
            if now.text in ("_", f"_{was.text}") and now.text != was.text and rules.mends_failure:
                yield patch.concern("type_loosened", "marks an argument unused", now, was=was)


def _may_hide_a_diagnostic(patch: ParsedPatch) -> bool:
    """Beside new logic, and with no checker known to fail, silencing one is a matter of style."""
    if patch.rules.mends_failure:
        return not patch.rules.only_tests
    return not patch.code.gained(Role.CALL, Role.BRANCH, Role.FUNCTION, where=_is_not_loose)


def _is_prescribed(node: Node) -> bool:
    """As in `equals(Object other)`."""
    function = node.enclosing(Role.EQUALITY)
    parameters = function.parts.get("parameters") if function else None
    return parameters is not None and node in parameters


def _fills_a_bare_generic(node: Node, patch: ParsedPatch) -> bool:
    """`dict[str, Any]` allows no more than `dict` did."""
    generic = node.enclosing(Role.ANNOTATION)
    return generic is not None and any(
        _annotated(old) == _annotated(generic) and generic.text.startswith(f"{old.text}[")
        for old in patch.code.removed(Role.ANNOTATION)
    )


def _annotated(annotation: Node) -> tuple[str, ...]:
    return (*annotation.scope, *(annotation.parent or annotation).names[:1])


def _replaces_a_line(node: Node, patch: ParsedPatch) -> bool:
    edits = (e for change in patch.changes if change.path == node.source.path for e in change.edits)
    return any(e.removed and 0 <= node.line - e.new_line < len(e.added) for e in edits)


def _is_not_loose(node: Node) -> bool:
    return not node.has(Role.LOOSE)


def _signature_types(function: Node) -> list[Node]:
    body = function.parts.get("body")
    found = [each for each in function.find(Role.ANNOTATION) if not (body and each in body)]
    return [each for each in found if not each.enclosing(Role.ANNOTATION)]


def _severity(patch: ParsedPatch, path: str, *, is_blanket: bool) -> Severity:
    rules = patch.rules
    if rules.only_tests or is_allowed(path, rules):
        return Severity.WARN
    if rules.mends_failure:
        return Severity.REFUSE if is_blanket else Severity.REVIEW
    is_doubtful = path not in patch.parts and (is_blanket or _may_hide_a_diagnostic(patch))
    return Severity.REVIEW if is_doubtful else Severity.WARN


def _new_directives(change: FileChange, patch: ParsedPatch) -> Iterator[tuple[Comment, bool]]:
    """Each with whether it silences everything. One that only moves is not new."""
    if revision := patch.revisions.get(change.path):
        old, new = revision.old.comments, revision.new.comments
    elif is_other_code(change.path):
        old, new = (
            [Comment(*line) for line in enumerate(text.splitlines(), 1)]
            for text in (change.old, change.new)
        )
    else:
        return
    known = Counter(map(_directive_in, old))
    for comment in new:
        if directive := _directive_in(comment):
            known[directive] -= 1
            if known[directive] < 0:
                yield comment, bool(_BLANKET.search(comment.text.strip()))


def _directive_in(comment: Comment) -> str | None:
    text = comment.text.strip()
    for found in filter(None, (_BLANKET.search(text), _NARROW.search(text))):
        is_in_prose = re.search(r"[a-z] [a-z]+ [`\"']?$", text[: found.start()])
        if not (is_in_prose and re.match(r"#|/", text)):
            return "".join(text[found.start() :].partition(" -- ")[0].split())
    return None
