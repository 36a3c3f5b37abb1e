"""Rules mend form, and a change of meaning needs an example or an approval."""

import json
from pathlib import Path

import pytest

from mendloop import TemplateJob
from mendloop_core.errors import BadInput
from tests.support.template_engine import mend
from tests.support.templates import agent_writing, obj, text
from tests.support.tools import mendloop, write

NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}
DATE, TIME = text(format="date"), text(format="date-time")
E164 = text(pattern=r"^\+[1-9]\d{6,14}$")
AMOUNT = text(pattern=r"^-?\d+(\.\d{1,2})?$")
DIGITS = text(pattern=r"^\d+$")


def one_field(key, rules, cells, expression=None, **options):
    proposal = expression and f'{{"{key}": {{{{ ({expression}) | tojson }}}}}}'
    rows = [{"x": cell} for cell in cells]
    return mend(f'{{"{key}": "{{{{ x }}}}"}}', obj(key, **{key: rules}), rows, proposal, **options)


@pytest.mark.parametrize(
    ("key", "rules", "locale", "expected"),
    [
        ("n", NUMBER, None, {"1,250.50": 1250.5, "1,500": 1500, "1.25E+03": 1250}),
        ("n", NUMBER, None, {"1.250,50": 1250.5, "1.500": 1500, "-0,5": -0.5}),
        ("n", NUMBER, "de_DE", {"1.500": 1500}),
        ("n", NUMBER, "en_US", {"1.500": 1.5}),
        ("value", AMOUNT, None, {"1,250.50": "1250.50", "7.00": "7.00", "-1,000": "-1000"}),
        ("value", AMOUNT, None, {"1.250,50": "1250.50", "1.500": "1500"}),
        ("due", DATE, None, {"14 Mar 2026": "2026-03-14", "2026-03-05": "2026-03-05"}),
        ("due", DATE, None, {"14/03/2026": "2026-03-14", "03/04/2026 00:00": "2026-04-03"}),
        ("due", DATE, "de", {"03.04.2026": "2026-04-03", "14. März 2026": "2026-03-14"}),
        ("at", TIME, None, {"2026-03-04 1:05 pm +0100": "2026-03-04T13:05:00+01:00"}),
        ("phone", E164, "de_DE", {"030 123456": "+4930123456", "+1 415-555-0100": "+14155550100"}),
        (
            "phone",
            text(16),
            None,
            {"+1 (415) 555-0100": "+14155550100", "+49 30 1234": "+49 30 1234"},
        ),
        ("zip", text(9), None, {"94117-1234": "941171234", "LS1 4AB": "LS1 4AB"}),
    ],
)
def test_rules_mend_the_form(key, rules, locale, expected):
    outcome = one_field(key, rules, expected, locale=locale)
    assert outcome.status == "fixed", outcome
    assert [payload[key] for payload in outcome.payloads] == list(expected.values())


@pytest.mark.parametrize(
    ("rules", "cells"),
    [
        (NUMBER, ["1,500", "12"]),
        (NUMBER, ["1.5", "2,5"]),
        (DATE, ["03/04/2026", "05/05/2026"]),
        (DATE, ["13/04/2026", "04/13/2026"]),
    ],
)
def test_an_open_convention_names_the_option_and_is_not_the_rows_fault(rules, cells):
    [problem] = one_field("a", rules, cells).problems
    assert problem.blame == "template"
    assert "--locale" in problem.cause


@pytest.mark.parametrize(
    ("key", "rules", "cell"),
    [
        ("postalCharge", DIGITS, "4.50"),
        ("postal", DIGITS, "4.50"),
        ("language", text(2), "swe"),
        ("statement_descriptor", text(8), "California"),
        ("service", text(2), "Ground"),
        ("date", text(8, description="DDMMYYYY"), "2026-03-14"),
        ("date", DATE, "2026-03-04 10:00"),
        ("at", TIME, "2026-03-04 10:00"),
        ("value", INTEGER, "14.00"),
        ("value", INTEGER | {"description": "In cents."}, "14"),
        ("dosage", text(25), "two tablets daily unless told otherwise"),
        ("product_name", text(9), "Blue Rope Ladder"),
        ("voucher", text(pattern="^[A-Z0-9]+$"), "aB3x9"),
    ],
)
def test_rules_do_not_settle_meaning(key, rules, cell):
    assert one_field(key, rules, [cell]).status in ("held", "failing")


def test_a_blank_leaves_a_list_only_from_its_end():
    template = '{"at": ["{{ a }}", "{{ b }}", "{{ c }}"]}'
    schema = obj(at={"type": "array", "items": NUMBER})
    rows = [{"a": "1", "b": "2,5", "c": ""}]
    assert mend(template, schema, rows).payloads == [{"at": [1, 2.5]}]
    rows = [{"a": "1", "b": "", "c": "3"}]
    assert mend(template, schema, rows).status == "failing"
    shifted = '{"at": {{ [a, b, c] | select | map("to_number") | list | tojson }}}'
    assert mend(template, schema, rows, shifted).status == "held"


@pytest.mark.parametrize("slot", ["{{ a | tojson }}", '"{{ a }}"'])
def test_a_null_stays_and_a_missing_key_is_never_blank(slot):
    template, rules = f'{{"id": {{{{ id }}}}, "a": {slot}}}', {"type": ["string", "null"]}
    rows = [{"id": 1, "a": None}, {"id": 2}, {"id": 3, "a": "x"}]
    assert mend(template, obj(a=rules), rows).payloads == rows
    [problem] = mend(template, obj("a", a={"type": "string"}), rows[1:]).problems
    assert (problem.blame, problem.first_rows) == ("data", (1,))
    blanked = '{"id": {{ id }}, "a": {{ a | default("") | tojson }}}'
    assert mend(template, obj(a=rules), rows, blanked).status == "refused"


def test_a_zip_regains_its_zero_only_in_its_state():
    template = '{"state": "{{ s }}", "zip": "{{ z }}"}'
    rows = [{"s": "Massachusetts", "z": "2134"}, {"s": "Texas", "z": "7520"}]
    outcome = mend(template, obj(state=text(2), zip=text(9)), rows)
    assert [payload["zip"] for payload in outcome.payloads] == ["02134", "7520"]
    [problem] = mend(template, obj(zip=text(5, 5)), rows).problems
    assert (problem.blame, problem.first_rows) == ("data", (2,))


def test_a_zip_regains_its_zero_where_nothing_else_fails():
    template = '{"state": "{{ s }}", "zip": "{{ z }}", "country": "{{ c }}"}'
    rows = [{"s": "MA", "z": "2134", "c": "US"}, {"s": "NH", "z": "3011", "c": "NL"}]
    outcome = mend(template, obj(zip=text(9)), rows)
    assert [payload["zip"] for payload in outcome.payloads] == ["02134", "3011"]
    assert "regains the zero" in dict(outcome.warnings)["assumption"]


@pytest.mark.parametrize(("key", "cell"), [("accountNumber", "1.2E+05"), ("n", "4.11111E+15")])
def test_a_number_that_a_spreadsheet_may_have_shortened_is_held(key, cell):
    assert one_field(key, INTEGER, [cell]).status == "held"


def test_a_constant_is_corrected_in_place():
    outcome = mend("{{ {'ttl': '60', 'v': 3} | tojson }}", obj(ttl=INTEGER, v=text()), [{"x": ""}])
    assert outcome.source == """{{ {'ttl': 60, 'v': "3"} | tojson }}"""


def fields(**expressions):
    members = (f'"{key}": {{{{ ({each}) | tojson }}}}' for key, each in expressions.items())
    return f"{{{', '.join(members)} }}"


CHANGES = {
    "cents": ({"v": "p | float"}, {"v": "(p | float * 100) | round | int"}, {"v": 3238}),
    "rounding": ({"v": "p"}, {"v": "p | float | round | int"}, {"v": 32}),
    "a total": ({"a": "q"}, {"a": "q", "v": "q | int * p | float"}, {"v": 64.76}),
    "a unit": ({"unit": '"KGS"'}, {"unit": '"LBS"'}, {"unit": "LBS"}),
    "a currency": ({"c": "c"}, {"c": 'c | replace("USD", "EUR")'}, {"c": "EUR"}),
    "a split": (
        {"name": "n"},
        {"name": "n | split_name", "surname": 'n | split_name("last")'},
        {"name": "Ann", "surname": "Lee"},
    ),
    "an id's case": ({"id": "i"}, {"id": "i | upper"}, {"id": "AB-1"}),
    "a time of day": ({"at": "t"}, {"at": "t[:10]"}, {"at": "2026-03-04"}),
    "a swap": ({"a": "n", "b": "c"}, {"a": "c", "b": "n"}, {"a": "USD", "b": "Ann Lee"}),
}
ROWS = [
    {"p": "32.38", "q": "2", "c": "USD", "n": "Ann Lee", "i": "ab-1", "t": "2026-03-04 10:00"},
    {"p": "1.00", "q": "1", "c": "USD", "n": "Bo Ek", "i": "cd-2", "t": "2026-03-05 11:00"},
]


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_of_meaning_is_held_unless_an_example_settles_it(name):
    before, after, payload = CHANGES[name]

    def outcome(*payloads):
        examples = [{"row": ROWS[0], "payload": each} for each in payloads]
        return mend(fields(**before), obj(v=NUMBER), ROWS, fields(**after), examples=examples)

    hold = outcome().guards.holds[0]
    assert hold.code == "meaning_changed"
    assert after[hold.field] in hold.after
    assert "→" in hold.message
    assert outcome(payload).status == "fixed"
    assert outcome(dict.fromkeys(payload, "other")).guards.refusal.code == "example_disagrees"


def test_an_example_that_a_change_leaves_alone_does_not_cover_it():
    examples = [{"row": {"x": 2}, "payload": {"v": 2}}]
    assert (
        one_field("v", NUMBER, ["2", "2.6"], "x | float | round", examples=examples).status
        == "held"
    )


def test_an_example_does_not_allow_a_constant_or_a_default():
    examples = [{"row": {"x": ""}, "payload": {"v": 7}}]
    outcome = one_field("v", NUMBER, ["2", ""], "x | int or 7", examples=examples)
    assert outcome.guards.refusal.code == "value_invented"


@pytest.mark.parametrize("cell", ["n/a", "1,5"])
def test_the_zero_that_jinja_gives_for_an_unread_cell_is_no_fix(cell):
    assert one_field("v", NUMBER, ["2", cell], "x | float").status in ("refused", "failing")


@pytest.fixture
def cents():
    files = {
        "t.j2": '{"value": {{ price }}}',
        "s.json": json.dumps(obj(value=INTEGER)),
        "r.csv": "id,price\na,32.38\nb,14.00\n",
        "e.jsonl": '{"row": {"price": "9.99"}, "payload": {"value": 999}}\n',
    }
    write(".", files)
    return {"template": "t.j2", "schema": "s.json", "rows": "r.csv", "out": "out"}


def test_examples_reach_the_fixer_and_prove_its_arithmetic(cents, run):
    answer = agent_writing('{"value": {{ (price | float * 100) | round | int }}}')
    job = TemplateJob(**cents, examples="e.jsonl", agent=f"grep -q 9.99 && {answer}")
    assert run(job).status == "fixed"
    assert Path("out").read_text() == '{"value":3238}\n{"value":1400}\n'


def test_skipping_writes_no_dollars_as_cents(cents, run):
    record = run(TemplateJob(**cents))
    assert record.escalation.reason != "bad_source_data"
    assert mendloop("resolve", record.id, "skip_problematic").returncode == 1
    assert not Path("out").exists()


def test_removing_a_filter_that_the_engine_lacks_is_held(cents, run):
    write(".", {"t.j2": '{"card": "{{ id | mask }}"}'})
    agent = agent_writing('{"card": {{ id | tojson }}}')
    record = run(TemplateJob(**cents, agent=agent, max_attempts=1))
    assert [(each.code, each.path) for each in record.concerns] == [("filter_removed", "card")]


@pytest.mark.parametrize(
    ("line", "locale", "said"),
    [
        ("{", None, "line 1: not JSON"),
        ('{"row": {}}', None, "an example is"),
        ('{"row": {"cost": 1}, "payload": {"value": 1}}', None, 'no column "cost"'),
        ("", None, "holds no examples"),
        ("", "xx-nowhere", "is no locale"),
    ],
)
def test_bad_examples_and_locales_are_refused(cents, run, line, locale, said):
    write(".", {"e.jsonl": f"{line}\n"})
    with pytest.raises(BadInput, match=said):
        run(TemplateJob(**cents, examples="e.jsonl", locale=locale))


@pytest.mark.parametrize(
    ("name", "kept", "status"),
    [
        ("Anna Maria Luise Wolfeschlegelsteinhausen", "Anna Maria Luise", "fixed"),
        ("Dr. Wolfeschlegelsteinhausenbergerdorff", "Dr.", "held"),
    ],
)
def test_a_name_of_which_a_cut_leaves_little_is_held(name, kept, status):
    outcome = mend('{"customer": "{{ n }}"}', obj(customer=text(35)), [{"n": name}])
    assert (outcome.status, outcome.payloads) == (status, [{"customer": kept}])
