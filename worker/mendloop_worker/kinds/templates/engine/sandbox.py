"""Answers one request, in a fork whose time and memory are limited.

A template that loops or exhausts memory ends this fork, and not the worker.
"""

import gc
import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice, starmap
from pathlib import Path

from jinja2 import TemplateSyntaxError

from mendloop_core.caching import cached_property
from mendloop_worker.kinds.templates.engine.check.checker import CheckedRows, RowChecker
from mendloop_worker.kinds.templates.engine.check.environment import (
    BadSetup,
    Configure,
    configure_in,
)
from mendloop_worker.kinds.templates.engine.check.examples import example_problems, read_examples
from mendloop_worker.kinds.templates.engine.check.fault_log import sources_line
from mendloop_worker.kinds.templates.engine.check.misspellings import (
    corrected_columns,
    corrected_keys,
)
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.report import (
    casts_doubt,
    problems_in,
    warnings_about,
)
from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.check.strays import left_behind
from mendloop_worker.kinds.templates.engine.check.table import Table
from mendloop_worker.kinds.templates.engine.check.tracing import sources_of, varied_rows
from mendloop_worker.kinds.templates.engine.guards.guesses import respelt_name
from mendloop_worker.kinds.templates.engine.guards.heirs import doubtful_heirs, doubtful_labels
from mendloop_worker.kinds.templates.engine.guards.judgement import Refused
from mendloop_worker.kinds.templates.engine.guards.review import Findings, review
from mendloop_worker.kinds.templates.engine.limits import MAX_MEMORY_BYTES, Runaway, impose_limits
from mendloop_worker.kinds.templates.engine.registry import FILTER_FAILURES
from mendloop_worker.kinds.templates.engine.repair.borrowing import Borrower
from mendloop_worker.kinds.templates.engine.repair.lessons import lessons_in
from mendloop_worker.kinds.templates.engine.repair.migration import (
    Carried,
    carried_over,
    without_empty_objects,
)
from mendloop_worker.kinds.templates.engine.repair.notation import as_json
from mendloop_worker.kinds.templates.engine.repair.repairer import Repairer
from mendloop_worker.kinds.templates.engine.repair.rules import RuleTable
from mendloop_worker.kinds.templates.engine.repair.spelling import respelt
from mendloop_worker.kinds.templates.engine.values import FieldPath, field_name
from mendloop_worker.kinds.templates.installed import installed
from mendloop_worker.kinds.templates.messages import (
    ANSWER_FILE,
    EXAMPLES_FILE,
    JINJA_FILE,
    PREVIOUS_SCHEMA_FILE,
    REQUEST_FILE,
    SCHEMA_FILE,
    SOURCES_FILE,
    AnswerMessage,
    CodedWarning,
    Operation,
    ProblemMessage,
    RenderRequest,
    rows_file,
)
from mendloop_worker.kinds.templates.schema_changes.comparison import SchemaChanges
from mendloop_worker.kinds.templates.wording import expectation

MAX_REPAIR_PASSES = 8
SAMPLE_ROWS = 1_000
"""The rules first learn from so many of a longer table's rows, and from some that fail."""


class Sandbox:
    """The operations that a request can name."""

    def __init__(self, folder: Path, request: RenderRequest) -> None:
        self._folder, self._request = folder, request
        schema, file = (
            json.loads((folder / SCHEMA_FILE).read_bytes()),
            folder / PREVIOUS_SCHEMA_FILE,
        )
        self._changes = (
            SchemaChanges(json.loads(file.read_bytes()), schema) if file.exists() else None
        )
        self._schema = Schema(schema, self._changes.strays() if self._changes else ())
        chunks = (folder / rows_file(number) for number in range(request["chunks"]))
        self._table = Table(
            request["columns"], chunks, request.get("locale"), request.get("point_columns")
        )
        file = folder / EXAMPLES_FILE
        stored = json.loads(file.read_bytes()) if file.exists() else []
        self._examples = read_examples(stored, self._table)
        self._rules = RuleTable()
        self._reviewed: tuple[RowChecker, Findings] | None = None
        """The latest review, if it refused nothing. The files of payloads are from that one."""

    @property
    def plugin_failures(self) -> list[str]:
        return [*installed().failures, *self._rules.failures.values(), *FILTER_FAILURES.values()]

    def check(self) -> AnswerMessage:
        """Check every row, and write the payloads unless a failing row makes them useless."""
        checker = self._checker(self._request["template"])
        found = checker.written_rows(self._folder, skip=self._request["skip"])
        return self._report(checker, found)

    def _problems(self, checker: RowChecker, found: CheckedRows) -> list[ProblemMessage]:
        sources = sources_of(checker.render, varied_rows(self._table.head))
        fields = (group.path for group in found.groups)
        (self._folder / SOURCES_FILE).write_bytes(sources_line(fields, sources, self._table))
        return list(problems_in(checker, found.groups, sources, len(found.failed)))

    def _report(self, checker: RowChecker, found: CheckedRows) -> AnswerMessage:
        problems = self._problems(checker, found) if found.groups else []
        disagreeing = example_problems(checker.render, self._examples)
        # A row that satisfies the schema is still wrong if its field means something else.
        all_fail = disagreeing or (
            found.groups and self._request["skip"] and casts_doubt(checker, found.groups)
        )
        (self._folder / "failed").write_bytes(
            b"\1" * len(found.failed) if all_fail else found.failed
        )
        problems = disagreeing + problems
        behind = left_behind(checker.render.outline, self._changes) if self._changes else ()
        return {"groups": problems, "warnings": [*warnings_about(checker), *behind]}

    def guard(self) -> AnswerMessage:
        """Compare the template with the author's, and refuse it or list its concerns."""
        try:
            found = self._review(self._request["template"])
        except Refused as refused:
            return {"refusal": refused.refusal}
        return _concerns(found)

    def known_about(self, source: str) -> dict[Operation, AnswerMessage]:
        """The answers to later requests about a template, which its review has already found."""
        if not self._reviewed or self._reviewed[0].render.outline.source != source:
            return {}
        checker, found = self._reviewed
        if checker.render.may_keep_state:
            return {}
        known: dict[Operation, AnswerMessage] = {"guard": _concerns(found)}
        if found.all_pass:
            known["check"] = self._report(checker, CheckedRows(failed=bytearray(found.rows)))
        return known

    def repair(self) -> AnswerMessage:
        """Make the template write JSON, carry it over to the new schema, and apply the rules."""
        template = self._request["template"]
        carried = self._author if template == self._request["reference"] else None
        checker, changes, warnings = carried or self._carried(template)
        if changes and self._is_refused(checker.render.outline.source):
            checker, changes, warnings = Carried(self._checker(template))
        return _following(self._by_rules(checker), checker, changes, warnings)

    def borrow(self) -> AnswerMessage:
        """Mend fields as other jobs' fixes did, and then apply the rules."""
        checker = self._checker(self._request["template"])
        borrower, changes, warnings = Borrower(checker, self._examples, self._is_refused), [], []
        for fix in self._request["fixes"]:
            learnt = [lesson for lesson in lessons_in(fix) if borrower.learn(lesson)]
            if fields := ", ".join(dict.fromkeys(field_name(each.paths[0]) for each in learnt)):
                changes.append(f"the fix of job {fix['job']} ({fields})")
                warnings.append(("fix_borrowed", f"Mended as in job {fix['job']}: {fields}."))
        if not changes:
            return {}
        checker = checker.of(without_empty_objects(borrower.checker, checker.render.outline))
        return _following(self._by_rules(checker), checker, changes, warnings)

    def _by_rules(self, checker: RowChecker) -> AnswerMessage:
        """If the guards refuse one field's repair, start again without it."""
        if answer := self._by_rules_from_sample(checker):
            return answer
        barred: set[FieldPath] = set()
        for _ in range(MAX_REPAIR_PASSES):
            repairer = Repairer(checker, self._rules, barred)
            repairer.run()
            if not repairer.done:
                break
            try:
                faulted = self._review(repairer.source).reformatted
            except Refused as refused:
                faulted = {refused.path}
            if faulted:
                barred |= faulted | {(*path, "*") for path in faulted}
                continue
            return _repaired(repairer)
        return {}

    def _by_rules_from_sample(self, checker: RowChecker) -> AnswerMessage | None:
        """A repair that is learnt from few rows, if all rows then pass the check and the guards."""
        if next(islice(self._table, SAMPLE_ROWS, None), None) is None:
            return None
        numbers = {*range(1, SAMPLE_ROWS + 1), *self._request.get("failing_rows", ())}
        repairer = Repairer(checker, self._rules, (), self._table.numbered(numbers))
        repairer.run()
        if not repairer.done or repairer.check().groups:
            return None
        try:
            found = self._review(repairer.source)
        except Refused:
            return None
        return _repaired(repairer) if found.all_pass and not found.reformatted else None

    @cached_property
    def _configure(self) -> Configure | None:
        file = self._folder / JINJA_FILE
        return configure_in(file) if file.exists() else None

    def _checker(self, source: str) -> RowChecker:
        return RowChecker(Renderer(source, self._table, self._configure), self._schema, self._table)

    def _carried(self, source: str) -> Carried:
        written = self._checker(source)
        checker = as_json(written)
        carried = carried_over(checker, self._changes) if self._changes else Carried(checker)
        rewritten = () if checker is written else ("text written as JSON",)
        return carried._replace(changes=(*rewritten, *carried.changes))

    @cached_property
    def _author(self) -> Carried | None:
        """What proposals are compared with. Its fields are at their places in the new schema."""
        request = self._request
        return self._carried(request["reference"]) if request["reference_renders"] else None

    def _review(self, source: str) -> Findings:
        if self._reviewed and self._reviewed[0].render.outline.source == source:
            return self._reviewed[1]
        self._reviewed = None
        author, proposal = self._author and self._author.checker, self._checker(source)
        try:
            found = self._compared(author, proposal)
        except Refused:
            if not (author and (after_all := self._compared_as_respelt(author, proposal))):
                raise
            found = after_all
        if author and self._changes:
            held = {hold.field for hold in found.holds}
            doubts = [
                *doubtful_heirs(author, proposal, self._changes, self._examples),
                *doubtful_labels(author, proposal, self._changes, self._examples),
            ]
            found.holds.extend(hold for hold in doubts if hold.field not in held)
        self._reviewed = proposal, found
        return found

    def _compared(self, author: RowChecker | None, proposal: RowChecker) -> Findings:
        original = author.render.outline.source if author else self._request["reference"]
        hint = self._request["hint"]
        return review(author, proposal, original, hint, self._examples, self._folder)

    def _compared_as_respelt(self, author: RowChecker, proposal: RowChecker) -> Findings | None:
        """What a misspelt name kept out of the author's payloads looks made up beside them."""
        columns = corrected_columns(author.render, proposal.render)
        keys = corrected_keys(author.render, proposal.render)
        if not (columns or keys):
            return None
        found = self._compared(author.of(respelt(author.render, columns, keys)), proposal)
        found.holds.extend(starmap(respelt_name, (columns | keys).items()))
        return None if found.is_by_text else found  # That weaker look may not lift a refusal.

    def _is_refused(self, source: str) -> bool:
        try:
            self._review(source)
        except Refused:
            return True
        return False


def _concerns(found: Findings) -> AnswerMessage:
    return {"warnings": found.warnings, "holds": found.holds}


def _repaired(repairer: Repairer) -> AnswerMessage:
    changes = [
        f"{summary} ({', '.join(fields)})" if fields else summary
        for summary, fields in repairer.done.items()
    ]
    return {"template": repairer.source, "changes": changes, "warnings": repairer.warnings}


def _following(
    rules: AnswerMessage,
    checker: RowChecker,
    changes: Sequence[str],
    warnings: Sequence[CodedWarning],
) -> AnswerMessage:
    """One answer for some changes, which gave the checker's template, and what rules then did."""
    if not changes:
        return rules
    return {
        "template": rules.get("template", checker.render.outline.source),
        "changes": [*changes, *rules.get("changes", ())],
        "warnings": [*warnings, *rules.get("warnings", ())],
    }


def answer_request(folder: Path) -> None:
    """Read the request in `folder`, run it under the limits, and write the answer there."""
    request: RenderRequest = json.loads((folder / REQUEST_FILE).read_bytes())
    sandbox = Sandbox(folder, request)
    gc.set_threshold(100_000)  # A chunk of rows is many objects, and no cycle.
    impose_limits()
    answer: AnswerMessage
    try:
        answer = getattr(sandbox, request["operation"])()
        answer["known"] = sandbox.known_about(answer.get("template", request["template"]))
    except TemplateSyntaxError as error:
        where = f"{error.name}, line" if error.name else "line"
        answer = _fatal("syntax", f"does not compile: {where} {error.lineno}: {error.message}")
    except BadSetup as why:
        answer = _fatal("setup", f"cannot be tried, as the file of --jinja {why}")
    except Runaway as why:
        answer = _fatal("limit", str(why))
    except MemoryError:
        answer = _fatal("limit", f"needs more than {MAX_MEMORY_BYTES >> 20:,} MiB of memory")
    except (RecursionError, SyntaxError):
        answer = _fatal("limit", "is nested too deeply")
    answer["plugin_failures"] = sandbox.plugin_failures
    (folder / ANSWER_FILE).write_text(json.dumps(answer, default=asdict))


def _fatal(rule: str, message: str) -> AnswerMessage:
    return {"fatal": {"rule": rule, "message": message, "expected": expectation(rule)}}
