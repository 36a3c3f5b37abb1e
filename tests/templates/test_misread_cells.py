"""A template that satisfies its schema may still read a cell as something that it is not."""

import json
from pathlib import Path

import pytest
from openpyxl import Workbook

from mendloop import TemplateJob
from tests.support.template_engine import mend
from tests.support.templates import obj, text
from tests.support.tools import write

NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}
NUMBERS, DATE = {"type": "array", "items": NUMBER}, text(format="date")
E164 = text(pattern=r"^\+\d+$")


def rows_of(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize(
    ("template", "schema", "rows", "payloads"),
    [
        (
            '{"at": [{{ x }}, {{ y }}]}',
            obj(at=NUMBERS),
            rows_of(x=["13,405", "2,35"], y=["52,52", "48,85"]),
            [{"at": [13.405, 52.52]}, {"at": [2.35, 48.85]}],
        ),
        (
            '{"ids": [{{ x }}], "n": "{{ y }}"}',
            obj(ids=NUMBERS, n=INTEGER),
            rows_of(x=["1,2", "1,2,3"], y=["1", "2"]),
            [{"ids": [1, 2], "n": 1}, {"ids": [1, 2, 3], "n": 2}],
        ),
        (
            '{"a": {{ x | float }}, "b": {{ y | int(-1) }}, "c": {{ 1 if y | int else 0 }} }',
            obj(a=NUMBER),
            rows_of(x=["1,250.50", "3.5"], y=["N/A", "2"]),
            [{"a": 1250.5, "b": -1, "c": 0}, {"a": 3.5, "b": 2, "c": 1}],
        ),
        (
            '{% macro d(v) %}"{{ v }}"{% endmacro %}{"a": {{ d(x) }}, "b": {{ d(y) }} }',
            obj(a=DATE, b=DATE),
            rows_of(x=["25/03/2026", "01/02/2026"], y=["03/25/2026", "01/02/2026"]),
            [{"a": "2026-03-25", "b": "2026-03-25"}, {"a": "2026-02-01", "b": "2026-01-02"}],
        ),
        (
            '{"billing_country": "{{ b }}", "ship_country": "{{ s }}", "ship_phone": "{{ p }}"}',
            obj(ship_phone=E164),
            rows_of(b=["IT", "IT"], s=["DE", "US"], p=["030 1234567", "011 44 20 7946 0958"]),
            [
                {"billing_country": "IT", "ship_country": "DE", "ship_phone": "+49301234567"},
                {"billing_country": "IT", "ship_country": "US", "ship_phone": "+442079460958"},
            ],
        ),
        (
            '[{% for line in rows %}{"n": "{{ line.n }}"}{% endfor %}]',
            {"type": "array", "items": obj(n=NUMBER)},
            [{"n": "1", "rows": [{"n": "1"}, {"n": "2.5"}]}],
            [[{"n": 1}, {"n": 2.5}]],
        ),
        (
            '{"a": {{ x }}, "b": {{ x | float }} }',
            obj(a=NUMBER, b=NUMBER),
            rows_of(x=["1.500", "2,5"]),
            [{"a": 1500, "b": 1500}, {"a": 2.5, "b": 2.5}],
        ),
        (
            '{"phone": "{{ c }}{{ n }}"}',
            obj(phone=E164),
            rows_of(c=["+44", "+39"], n=["020 7946 0958", "06 6982 1234"]),
            [{"phone": "+442079460958"}, {"phone": "+390669821234"}],
        ),
    ],
    ids=[
        "decimal commas",
        "a list in a cell",
        "float",
        "two orders",
        "two countries",
        "a group",
        "thousands",
        "a trunk zero",
    ],
)
def test_rules_read_each_cell_as_it_was_meant(template, schema, rows, payloads):
    outcome = mend(template, schema, rows)
    assert (outcome.status, outcome.payloads) == ("fixed", payloads), outcome


def test_a_word_is_not_zero():
    [problem] = mend('{"n": {{ x | int }} }', obj(n=INTEGER), rows_of(x=["N/A", "3"])).problems
    assert (problem.rule, problem.blame, problem.first_rows) == ("zero", "data", (1,))


@pytest.mark.parametrize(
    "template", ['{% set n = x | float %}{"n": {{ n }} }', '{"n": {{ [x] | map("float") | sum }} }']
)
def test_an_unread_cell_fails_wherever_it_becomes_zero(template):
    assert mend(template, obj(n=NUMBER), rows_of(x=["1,5"])).status == "failing"


@pytest.mark.parametrize(
    ("cell", "status"),
    [("617-555-0142/43", "held"), ("+44 020 7946 0958", "held"), ("06221/123456", "fixed")],
)
def test_a_phone_is_not_joined_into_another(cell, status):
    schema = obj(phone=text(pattern=r"^\d+$"))
    assert mend('{"phone": "{{ x }}"}', schema, [{"x": cell}]).status == status


@pytest.mark.parametrize(
    ("key", "cells", "status"),
    [
        ("amount", ["$12", "$9"], "fixed"),
        ("amount", ["$12", "¥9"], "held"),
        ("amount_usd", ["€12", "€9"], "held"),
        ("weight_kg", ["12 kg", "9 kg"], "fixed"),
        ("weight", ["12 kg", "9 g"], "held"),
    ],
)
def test_a_unit_goes_only_where_the_key_or_an_example_vouches_for_it(key, cells, status):
    examples = [{"row": {"x": "1 kg"}, "payload": {key: 1}}] if key == "weight" else []
    template = f'{{"{key}": "{{{{ x }}}}"}}'
    proposal = f'{{"{key}": {{{{ x.strip("$€¥ kg") }}}} }}'
    outcome = mend(template, obj(**{key: NUMBER}), rows_of(x=cells), proposal, examples=examples)
    assert outcome.status == status


def test_a_blank_at_the_end_of_a_literal_list_is_no_bad_data():
    schema = obj("tags", tags={"type": "array", "items": text()})
    rows = rows_of(a=["x", "y", "z"], b=["", "w", "v"])
    [problem] = mend('{{ {"tags": [a, b]} | tojson }}', schema, rows).problems
    assert problem.blame == "template"


def test_a_country_of_origin_is_not_a_phones():
    template = '{"phone": "{{ p }}", "country_of_origin": "{{ country_of_origin }}"}'
    rows = rows_of(p=["030 1234567"], country_of_origin=["IT"])
    [payload] = mend(template, obj(phone=E164), rows, locale="de_DE").payloads
    assert payload["phone"] == "+49301234567"


@pytest.mark.parametrize(
    ("cell", "choice", "status"),
    [("MW", "mW", "held"), ("MB", "Mb", "held"), ("KW", "kW", "fixed"), ("MG", "mg", "fixed")],
)
def test_the_case_of_a_unit_may_be_its_meaning(cell, choice, status):
    assert mend('{"u": "{{ x }}"}', obj(u={"enum": [choice]}), [{"x": cell}]).status == status


@pytest.mark.parametrize(
    ("template", "proposal"),
    [
        ('{"weight_kg": "{{ weight_lb }}"}', None),
        ('{"weight": {{ weight_lb }} }', '{"weight_kg": {{ weight_lb }} }'),
    ],
)
def test_pounds_do_not_become_kilograms_unseen(template, proposal):
    schema = obj("weight_kg", weight_kg=NUMBER)
    assert mend(template, schema, [{"weight_lb": "2.5"}], proposal).status == "held"


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        ("(x | float * 100) | round | int", "fixed"),
        ("(x | float * 100) | int", "held"),
        ("(x | float * (100 if x | float > 20 else 1)) | round | int", "held"),
    ],
)
def test_an_example_vouches_only_for_its_own_scale(expression, status):
    examples = [{"row": {"x": "32.38"}, "payload": {"n": 3238}}]
    rows, proposal = rows_of(x=["32.38", "19.99", "1.005"]), f'{{"n": {{{{ {expression} }}}} }}'
    outcome = mend('{"n": {{ x | tojson }} }', obj(n=INTEGER), rows, proposal, examples=examples)
    assert outcome.status == status


def test_a_number_for_one_branch_is_no_bad_data():
    branches = [obj(t={"const": "a"}, v=INTEGER), obj(t={"const": "b"}, v=text())]
    rows = rows_of(t=["a", "b", "b"], v=["12", "34", "5"])
    [problem] = mend('{"t": "{{ t }}", "v": "{{ v }}"}', {"oneOf": branches}, rows).problems
    assert problem.blame == "template"


def warnings_of(run, template, rows):
    write(".", {"t.j2": template, "s.json": json.dumps(obj())})
    record = run(TemplateJob(template="t.j2", schema="s.json", rows=rows))
    assert record.status == "passed"
    return [(each.code, each.message.split()[0]) for each in record.warnings]


def test_what_passes_though_it_is_likely_wrong_is_named(run):
    Path("r.csv").write_text(
        'gift,flag,qty,lb,id,note\nfalse,0,3,2,4.11111E+15,"Big\ntrue,1,1,1,7,Pipe 12"\n'
    )
    template = (
        '{"gift": {{ "true" if gift else "false" }}, "n": {{ qty * 2 }}, "kg": {{ lb }},'
        '{% if flag %}"flag": {{ flag }},{% endif %} "id": "{{ id }}"}'
    )
    assert sorted(warnings_of(run, template, "r.csv")) == [
        ("digits_lost", "id"),
        ("possible_stray_quote", "A"),
        ("text_misread", "gift"),
        ("text_misread", "qty"),
        ("unit_differs", "kg"),
    ]


def test_a_workbooks_percentage_is_named(run):
    book = Workbook()
    book.active.append(["off"])
    book.active.append([0.15])
    book.active["A2"].number_format = "0%"
    book.save("r.xlsx")
    assert warnings_of(run, '{"off": {{ off }} }', "r.xlsx") == [("percent_as_fraction", "Cell")]


@pytest.mark.parametrize(
    ("value", "cell", "warnings"),
    [
        ('"{{ x | e }}"', "Nuts & Bolts", [("html_escaped", "v")]),
        ('["{{ x | escape }}"]', "O'Brien", [("html_escaped", "v")]),
        ('"<p>{{ x | e }}</p>"', "Nuts & Bolts", []),
        ("{{ x | tojson }}", "Nuts &amp; Bolts", []),
        ("{{ x | tojson }}", "O'Brien <ob@example.com>", []),
    ],
)
def test_text_that_is_escaped_for_html_is_named(run, value, cell, warnings):
    Path("r.csv").write_text(f"x,y\nplain,1\n{cell},2\n")
    assert warnings_of(run, f'{{"v": {value} }}', "r.csv") == warnings


@pytest.mark.parametrize(
    ("filters", "status"),
    [("", "fixed"), ('replace("\\\\", "/") | ', "held"), ('replace("\\\\", "") | ', "held")],
)
def test_a_backslash_is_not_escaped_by_taking_it_away(filters, status):
    rows, proposal = (
        rows_of(x=["CORP\\jsmith", "guest"]),
        f'{{"v": {{{{ x | {filters}tojson }}}} }}',
    )
    assert mend('{"v": "{{ x }}"}', obj(v=text()), rows, proposal).status == status


def test_a_list_that_is_cut_to_fit_is_refused_as_a_list():
    schema, rows = obj(v={"type": "array", "maxItems": 2}), [{"x": ["red", "green", "blue"]}]
    outcome = mend('{"v": {{ x | tojson }} }', schema, rows, '{"v": {{ x[:2] | tojson }} }')
    assert outcome.guards.refusal.code == "value_cut"
    assert "loses part of the list" in outcome.guards.refusal.message
