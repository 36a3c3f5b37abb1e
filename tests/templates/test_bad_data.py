"""Bad rows are told from a bad template, and each option answers them."""

import csv
import json
from pathlib import Path

import pytest

from mendloop import TemplateJob
from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import obj, text
from tests.support.tools import ORDERS, mendloop, record_of, write


def job_for(rows, **options):
    schema = ORDERS / "ship_to.schema.yaml"
    return TemplateJob(template=ORDERS / "ship_to.j2", schema=schema, rows=rows, **options)


@pytest.fixture
def escalated(run):
    rows = (ORDERS / "orders_with_a_gap.csv").read_text(encoding="utf-8")
    write(".", {"rows.csv": rows.replace("Kaffeehaus Zum Anker", "=1+1")})
    return run(job_for("rows.csv", out="out.jsonl", agent="exit 9"))


def resolve(record, *args):
    done = mendloop("resolve", record.id, *args, "--json")
    assert record_of(done)["parent"] == record.id
    return done.returncode, record_of(done)


def test_the_packet_names_the_row_the_column_and_the_value(escalated):
    escalation = escalated.escalation
    assert (escalation.reason, escalation.rows) == ("bad_source_data", (3,))
    assert 'in row 3: column postcode is ""' in escalation.root_cause
    assert [attempt.fixer for attempt in escalated.attempts] == ["rules"]
    assert not Path("out.jsonl").exists()
    assert len(mendloop("show", escalated.id).stdout.split("\nwarning")[0].splitlines()) <= 40


def test_correct_source_keeps_the_repairs(escalated):
    code, record = resolve(escalated, "correct_source", ORDERS / "orders.csv")
    assert (code, record["attempts"][0]["fixer"]) == (0, "memory")
    assert len(Path("out.jsonl").read_text().splitlines()) == 6


def test_skip_problematic_writes_both_files_and_no_formula(escalated):
    code, record = resolve(escalated, "skip_problematic", "--out", "good.jsonl")
    [skipped] = csv.DictReader(Path("good.skipped.csv").read_text("utf-8-sig").splitlines())
    assert (code, record["evidence"]["rows_skipped"]) == (0, 1)
    assert len(Path("good.jsonl").read_text().splitlines()) == 5
    assert (skipped["skipped_row"], skipped["customer"]) == ("3", "'=1+1")
    assert "PostalCode is blank" in skipped["skipped_reason"]


def test_a_manual_fix_is_checked_and_may_do_what_a_fixer_may_not(escalated, run):
    repaired = run(job_for(ORDERS / "orders.csv")).fix.template
    write(
        ".",
        {
            "same.j2": repaired,
            "mine.j2": repaired.replace("{{ postcode", '{{ (postcode or "1070")'),
        },
    )
    assert resolve(escalated, "manual_fix", "same.j2")[0] == 1
    code, record = resolve(escalated, "manual_fix", "mine.j2")
    assert code == 0
    assert 'invents "1070"' in json.dumps(record["warnings"]).replace("\\", "")


def test_abort_ends_it(escalated):
    assert resolve(escalated, "abort")[1]["status"] == "cancelled"


def test_one_blank_postcode_among_50_000_rows_is_named(run):
    lines = ["customer,phone,street,city,state,postcode,country"]
    lines += [
        f"C{n},,{n} Elm St,Boston,MA,{'' if n == 41_234 else n + 999},US" for n in range(1, 50_001)
    ]
    write(".", {"rows.csv": "\n".join(lines)})
    escalation = run(job_for("rows.csv")).escalation
    assert (escalation.reason, escalation.rows) == ("bad_source_data", (41_234,))


@pytest.mark.parametrize(
    ("key", "rules", "good", "bad", "cause"),
    [
        ("phone", text(pattern=r"^\d{10}$"), "2125550100", "555-1234", "missing area code"),
        ("email", text(format="email"), "a@example.com", "unknown", "not an e-mail address"),
        ("weight", {"type": "number", "maximum": 70}, "5", "700", "out of range"),
        ("weight", {"type": "number"}, "5", "heavy", "not a number"),
        ("date", text(format="date"), "2026-01-02", "03/04/2026", "ambiguous date"),
    ],
)
def test_no_attempt_is_spent_on_the_impossible(run, model, key, rules, good, bad, cause):
    template, rows = f'{{"{key}": "{{{{ x }}}}"}}', [{"x": good}, {"x": bad}]
    record = run(InlineTemplateJob(template=template, schema=obj(key, **{key: rules}), rows=rows))
    assert (record.escalation.reason, record.escalation.rows) == ("bad_source_data", (2,))
    assert cause in record.escalation.root_cause
    assert model.requests == []


def test_a_country_that_nobody_knows_is_bad_data(run):
    rows = [{"c": "France"}, {"c": "Atlantis"}]
    job = InlineTemplateJob(
        template='{"country": "{{ c }}"}', schema=obj(country=text(2)), rows=rows
    )
    escalation = run(job).escalation
    assert (escalation.reason, escalation.rows) == ("bad_source_data", (2,))


def test_a_row_with_no_line_is_named_by_its_first_cell(run):
    rows = [{"id": "A-1", "n": ""}]
    job = InlineTemplateJob(
        template='{"n": "{{ n }}"}', schema=obj(n={"minLength": 1}) | {"required": ["n"]}, rows=rows
    )
    assert 'Row 1 is the one with "A-1".' in run(job).escalation.root_cause
