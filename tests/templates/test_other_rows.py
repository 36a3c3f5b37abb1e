"""A repair is compared with the author's template where no real row takes either."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.template_engine import mend
from tests.support.templates import agent_writing, obj

CSV_ROW = {"qty": "2", "kind": "box", "kg": "4.5", "age": "30", "vip": "no", "note": "", "due": "0"}
JSON_ROW = {
    "qty": "2",
    "meter": {"kwh": 5},
    "lines": [{"sku": "a", "paid": 0, "price": 3, "void": False}],
    "tags": ["new"],
}
SCHEMA = obj(qty={"type": "integer"})


def template(value, qty="qty | tojson"):
    return '{"qty": {{ ' + qty + ' }}, "v": ' + value + "}"


def printed(expression):
    return "{{ (" + expression + ") | tojson }}"


def repaired(row, before, after, **options):
    return mend(template(before), SCHEMA, [row], template(after, "qty | to_number"), **options)


SLIPS = [
    (CSV_ROW, '"van" if kind == "crate" else "bike"', '"van"', '"truck"'),
    (CSV_ROW, '"van" if kind == "crate" else "bike"', '"crate"', '"crates"'),
    (CSV_ROW, "age | int < 16", "16", "12"),
    (CSV_ROW, "age | int < 16", "<", "<="),
    (CSV_ROW, "kg | float > 14", "float", "int"),
    (CSV_ROW, "kg | float | round(2)", "round(2)", "round(1)"),
    (CSV_ROW, "qty | int - due | int", "-", "+"),
    (CSV_ROW, "kg | float", "float", "float | abs"),
    (CSV_ROW, 'kind or "parcel"', " or ", " if kind is defined else "),
    (CSV_ROW, "kind", "kind", 'kind or "parcel"'),
    (CSV_ROW, "kind", "kind", "note or kind"),
    (CSV_ROW, "kind[:35]", "35", "30"),
    (CSV_ROW, "kind | lower", " | lower", ""),
    (CSV_ROW, '{"box": 1, "bag": 2, "tub": 3}[kind]', '"bag": 2, "tub": 3', '"bag": 3, "tub": 2'),
    (CSV_ROW, '9 if vip == "yes" and age | int > 64 else 0', "9", "8"),
    (JSON_ROW, "meter.kwh + (export.kwh if export is defined else 0)", "export.kwh", "0"),
    (JSON_ROW, 'meter.get("unit", "kWh") ~ meter.get("phase", "")', '"phase", ""', '"unit", ""'),
    (JSON_ROW, 'lines | rejectattr("void") | sum(attribute="price")', '"price")', '"price") | abs'),
    (CSV_ROW, 'kind.startswith("cr")', '.startswith("cr")', ' == "cr"'),
    (CSV_ROW, '"late" in kind | lower', " | lower", ""),
    (CSV_ROW | {"day": "2026-03-14"}, "day[:4] ~ kind ~ day[4:]", "day[:4]", '"2026"'),
    (JSON_ROW, "lines | length > 20", "20", "25"),
    (JSON_ROW, '1 if "vip" in tags else 0', "1", "2"),
]


@pytest.mark.parametrize(("row", "expression", "old", "new"), SLIPS)
def test_a_slip_that_no_row_shows_is_held(row, expression, old, new):
    value = printed(expression)
    assert repaired(row, value, value).status == "fixed"
    outcome = repaired(row, value, printed(expression.replace(old, new)))
    assert outcome.status == "held"
    assert [(hold.code, hold.field) for hold in outcome.guards.holds] == [("meaning_changed", "v")]


def test_the_hold_names_the_fewest_cells_that_show_it():
    before = '{% if vip == "yes" %}30{% elif kind == "year" %}15{% else %}0{% endif %}'
    after = printed('15 if kind == "year" else 30 if vip == "yes" else 0')
    [hold] = repaired(CSV_ROW, before, after).guards.holds
    assert hold.message == (
        'changes v from 30 to 15 in a made-up row, like row 1 except that kind is "year" and vip is "yes"'
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '{% if age | int < 16 %}"child"{% elif age | int < 65 %}"adult"{% else %}"old"{% endif %}',
            '{% set n = age | int %}{{ ("old" if n >= 65 else "adult" if n > 15 else "child") | tojson }}',
        ),
        (
            '"{{ kind | default("parcel", true) }} {{ note }}"',
            printed('(kind or "parcel") ~ " " ~ note'),
        ),
        (
            '"{{ "van" if kind == "crate" else "bike" }}"',
            printed('{"crate": "van"}.get(kind, "bike")'),
        ),
        ('"{{ kind }}"', printed('row["kind"] | default("") | trim')),
    ],
)
def test_another_way_to_write_the_same_is_not_held(before, after):
    assert repaired(CSV_ROW, before, after).status == "fixed"


@pytest.mark.parametrize(
    ("rules", "before", "honest", "slip"),
    [
        (
            {"enum": ["BOX", "PARCEL"]},
            'kind or "parcel"',
            '(kind or "parcel") | upper',
            None,
        ),
        (
            {"enum": ["VAN", "BIKE", "TRUCK"]},
            '"van" if kind == "crate" else "bike"',
            '"VAN" if kind == "crate" else "BIKE"',
            '"TRUCK" if kind == "crate" else "BIKE"',
        ),
        ({"type": "integer"}, 'age or "12"', "(age or 12) | int", None),
        (
            {"type": "string", "format": "date"},
            'read if vip == "no" else end',
            '(read if vip == "no" else end) | to_iso_date("dmy")',
            '(read if vip in ["no", "x"] else end) | to_iso_date("dmy")',
        ),
    ],
)
def test_a_repaired_field_keeps_its_fallbacks_and_branches(rules, before, honest, slip):
    def status(after):
        rows = [CSV_ROW | {"read": "14/03/2026", "end": "31/03/2026"}]
        old, new = ('{"v": ' + printed(each) + "}" for each in (before, after))
        return mend(old, obj(v=rules), rows, new).status

    assert status(honest) == "fixed"
    assert slip is None or status(slip) == "held"


def test_a_fallback_may_not_become_another():
    old, new = ('{"v": ' + printed(each) + "}" for each in ('age or "12"', "(age or 6) | int"))
    outcome = mend(old, obj(v={"type": "integer"}), [CSV_ROW], new)
    assert outcome.guards.refusal.code == "edge_default"


def test_rules_mend_a_field_that_has_a_fallback():
    outcome = mend('{"v": "{{ age or 12 }}"}', obj(v={"type": "integer"}), [CSV_ROW])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": 30}])


def test_a_hint_may_give_the_new_constant():
    before, after = (
        printed(f'"{each}" if kind == "crate" else "bike"') for each in ("van", "truck")
    )
    assert repaired(CSV_ROW, before, after, hint="Crates go by truck").status == "fixed"


def test_a_made_up_cell_that_passes_a_limit_fails_nothing():
    value = printed('"x" * 4_000_001 if vip == "yes" else "x"')
    assert repaired(CSV_ROW, value, value).status == "fixed"


def test_a_job_holds_the_slip_for_a_person(run):
    value = printed("age | int < 16")
    agent = agent_writing(template(value.replace("16", "12"), '{"two": 2}[qty]'))
    rows = [CSV_ROW | {"qty": "two"}]
    record = run(InlineTemplateJob(template=template(value), schema=SCHEMA, rows=rows, agent=agent))
    assert (record.escalation.reason, record.fix) == ("needs_review", None)
    assert "changes v from true to false in a made-up row" in record.concerns[0].message


COUNTRY = {"pattern": "^[A-Z]{2}$"}
COUNTRIES = [{"to": "Germany", "home": "France"}, {"to": "UK", "home": "France"}]


def one_field(expression):
    return '{"v": ' + printed(expression) + ', "home": {{ home | tojson }}}'


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("to or home", "(to or home) | to_country_code", "fixed"),
        ("to or home", '(to or "US") | to_country_code', "refused"),
        (
            'to if home != "EU" else "DE"',
            '(to if home != "EU" else "DE") | to_country_code',
            "fixed",
        ),
        (
            'to if home != "EU" else "DE"',
            '(to if home != "EU" else "FR") | to_country_code',
            "held",
        ),
    ],
)
def test_a_field_of_countries_keeps_its_fallback(before, after, status):
    assert mend(one_field(before), obj(v=COUNTRY), COUNTRIES, one_field(after)).status == status


def test_rules_may_give_a_made_up_country_its_standard_code():
    source = '{"v": "{{ to }}", "near": {{ (to in ["UK", "IE"]) | tojson }}}'
    outcome = mend(source, obj(v=COUNTRY), COUNTRIES[:1])
    assert outcome.payloads == [{"v": "DE", "near": False}]
    assert outcome.status == "fixed"


@pytest.mark.parametrize(
    ("cell", "rules", "conversion", "own", "other"),
    [
        ("2,50", {"type": "number"}, 'parse_number(",")', "1,50", "150"),
        ("b+", {"enum": ["B+", "O+", "O-"]}, "upper", "o-", "o+"),
        ("1", {"type": "integer"}, "int", "9007199254740993", "9007199254740992"),
        ("14/03/2026", {"format": "date"}, 'to_iso_date("dmy")', "31/12/2026", "30/12/2026"),
    ],
)
def test_a_fallback_keeps_its_signs_and_digits(cell, rules, conversion, own, other):
    def status(fallback):
        before, after = one_field(f'x or "{own}"'), one_field(f'(x or "{fallback}") | {conversion}')
        return mend(before, obj(v=rules), [{"x": cell, "home": ""}], after).status

    assert (status(own), status(other)) == ("fixed", "refused")


def test_a_teams_counter_in_an_untaken_branch_is_no_difference():
    jinja = "from itertools import count\ndef configure(e): e.globals['serial'] = count().__next__"
    value = printed("kind or serial()")
    assert repaired(CSV_ROW, value, value, jinja=jinja).status == "fixed"


@pytest.mark.parametrize("expression", ['row["*"]', "kg | float < 1" + "0" * 400])
def test_an_odd_template_is_searched_like_any_other(expression):
    value = printed(expression)
    assert repaired(CSV_ROW | {"*": "a"}, value, value).status == "fixed"


def test_a_map_with_many_keys_does_not_use_up_the_search():
    row = CSV_ROW | {"stock": {f"k{n}": n for n in range(1000)}}
    before, after = (printed(f"[stock | length, age | int < {age}]") for age in (16, 12))
    assert repaired(row, before, after).status == "held"


@pytest.mark.parametrize(
    ("source", "row", "payload"),
    [
        ('{"v": "{{ t }}", "w": {{ 1 if "late" in t else 0 }}}', {"t": '6" late'}, '6" late'),
        ('{"v": {{ t }}, "w": {{ n or "null" }}}', {"t": "1.4.2", "n": "1"}, "1.4.2"),
    ],
)
def test_no_cell_is_made_up_that_a_table_would_not_have(source, row, payload):
    outcome = mend(source, obj(v={"type": "string"}), [row])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": payload, "w": 1}])


def test_a_column_of_whole_numbers_gets_no_decimals():
    value = printed('0.9 if vip == "yes" else 1')
    assert mend(template(value), SCHEMA, [CSV_ROW], template(value, "qty | int")).status == "fixed"


def test_no_part_of_a_secret_is_shown(run):
    value = '"postgres://app:Zk8vQ2mXw7Lp@db.example/' + "x" * 40 + '{{ "eu" if vip == "yes" }}"'
    agent = agent_writing(template(value.replace("eu", "uk"), '{"two": 2}[qty]'))
    rows = [CSV_ROW | {"qty": "two"}]
    record = run(InlineTemplateJob(template=template(value), schema=SCHEMA, rows=rows, agent=agent))
    assert record.concerns[0].message.startswith("changes the end of v in a made-up row")
    assert "Zk8v" not in record.concerns[0].message


def test_a_hold_says_that_a_long_list_was_cut():
    before, after = (printed(f"tags | length {sign} 10") for sign in (">", ">="))
    [hold] = repaired(JSON_ROW | {"tags": ["a"] * 15}, before, after).guards.holds
    assert hold.message.endswith("like row 1 except that its long lists are cut")


@pytest.mark.parametrize(
    ("cell", "rules", "before", "after"),
    [
        (" 9411", {"pattern": r"^\d{1,6}$"}, 'x or "000123"', '(x or "123") | trim'),
        ("AB-1 ", {"pattern": "^[A-Z0-9-]+$"}, 'x or "A-12"', '(x or "A12") | trim'),
        ("kw", {"enum": ["mW", "MW", "KW"]}, 'x or "mW"', '(x or "mW") | upper'),
        ("2,50", {"type": "number"}, 'x or "1.125"', '(x or "1.125") | parse_number(",")'),
    ],
)
def test_a_fallback_that_was_valid_or_a_plain_number_stays(cell, rules, before, after):
    outcome = mend(one_field(before), obj(v=rules), [{"x": cell, "home": ""}], one_field(after))
    assert outcome.guards.refusal.code == "edge_default"


def test_a_number_in_an_untaken_branch_is_not_read_with_the_columns_marks():
    before = '"1.125" if home == "EU" else x'
    after = f'({before}) | parse_number(",")'
    rows = [{"x": "2,50", "home": "UK"}]
    assert (
        mend(one_field(before), obj(v={"type": "number"}), rows, one_field(after)).status == "held"
    )


def test_rules_blank_a_null_beside_a_space():
    rows = [{"first": "Ann", "last": None}, {"first": "Bo", "last": "Li"}]
    assert mend('{"v": "{{ first }} {{ last }}"}', obj(), rows).status == "fixed"


@pytest.mark.parametrize(
    ("function", "expression"),
    [
        ("__import__('itertools').cycle('ab').__next__", "kind or team()"),
        ("lambda n: n if n[0] != '-' else __import__('sys').exit()", "team(age)"),
    ],
)
def test_a_teams_function_that_varies_or_exits_holds_nothing(function, expression):
    jinja, value = f"def configure(e): e.globals['team'] = {function}", printed(expression)
    assert repaired(CSV_ROW, value, value, jinja=jinja).status == "fixed"


def test_two_cells_that_are_run_together_are_held():
    before, after = '{"amount": "{{ x }} - {{ y }}"}', '{"amount": {{ (x ~ y) | tojson }}}'
    schema = obj(amount={"type": "string", "pattern": r"^\d+$"})
    assert mend(before, schema, [{"x": "12", "y": "5"}], after).status == "held"


def test_no_postcode_is_made_negative():
    rows = [{"x": "02134-1234", "y": ""}, {"x": "", "y": "94110"}]
    outcome = mend('{"postcode": "{{ x or y }}"}', obj(postcode={"pattern": r"^\d+$"}), rows)
    assert outcome.status == "fixed"
