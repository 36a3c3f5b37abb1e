"""What rules repair with no model, checked by rendering the result with plain Jinja."""

import csv
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mendloop import TemplateJob
from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import obj, render_anywhere, text
from tests.support.tools import shared_data

NUMBER = {"type": "number"}

CASES = {
    "a backslash": ('{"a": "{{ a }}"}', obj(), [{"a": "a\\new"}], [{"a": "a\\new"}]),
    "a quote that adds a key": (
        '{"a": "{{ a }}"}',
        obj(),
        [{"a": 'x", "admin": "yes'}],
        [{"a": 'x", "admin": "yes'}],
    ),
    "two cells in one string": (
        '{"a": "{{ a }} \\"{{ b | upper }}\\""}',
        obj(),
        [{"a": 'x"', "b": "y"}],
        [{"a": 'x" "Y"'}],
    ),
    "a branch in a string": (
        '{"a": "{% if a %}{{ a }}{% else %}-{% endif %}"}',
        obj(),
        [{"a": 'x"'}, {"a": ""}],
        [{"a": 'x"'}, {"a": "-"}],
    ),
    "null as None": (
        '{"a": "{{ a }}", "b": "{{ b | upper }}", "n": "{{ n }}"}',
        obj(a=text()),
        [{"a": None, "b": None, "n": 0}, {"a": "None", "b": "x", "n": 7}],
        [{"b": "", "n": "0"}, {"a": "None", "b": "X", "n": "7"}],
    ),
    "a key that some rows lack": (
        '{"a": {{ a | tojson }}, "b": "{{ b }}"}',
        obj(b=text()),
        [{"a": "x"}, {"a": "y", "b": "z"}],
        [{"a": "x"}, {"a": "y", "b": "z"}],
    ),
    "a misspelt column behind a default": (
        """{"a": "{{ custmer | default('') }}", "b": "{{ row['Ship Too'] }}"}""",
        obj(),
        [{"customer": "x", "Ship To": "y"}],
        [{"a": "x", "b": "y"}],
    ),
    "wrong types": (
        '{"n": "{{ n }}", "zip": {{ zip }}, "gift": "{{ gift }}", "tags": "{{ n }}", "code": 3}',
        obj(n=NUMBER, zip=text(), gift={"type": "boolean"}, tags={"type": "array"}, code=text()),
        [{"n": "1.5", "zip": "02134", "gift": "Yes"}],
        [{"n": 1.5, "zip": "02134", "gift": True, "tags": ["1.5"], "code": "3"}],
    ),
    "a blank number is left out and is not zero": (
        '{"id": "{{ id }}", "n": {{ n }}}',
        obj(n=NUMBER),
        [{"id": "a", "n": ""}, {"id": "b", "n": "0"}],
        [{"id": "a"}, {"id": "b", "n": 0}],
    ),
    "every member optional": (
        '{"a":"{{ a }}","b":"{{ b }}"}',
        obj(a=text(), b=text()),
        [{"a": "", "b": "y"}, {"a": "x", "b": ""}, {"a": "x", "b": "y"}],
        [{"b": "y"}, {"a": "x"}, {"a": "x", "b": "y"}],
    ),
    "a last member after a conditional one": (
        '{"a": "x", {% if b %}"b": "{{ b }}",{% endif %} "c": "{{ c }}"}',
        obj(c=text()),
        [{"b": "y", "c": ""}, {"b": "", "c": ""}, {"b": "", "c": "z"}],
        [{"a": "x", "b": "y"}, {"a": "x"}, {"a": "x", "c": "z"}],
    ),
    "a ZIP that was a number": (
        '{"zip": {{ z | tojson }}, "country": "{{ c }}"}',
        obj(zip=text()),
        [{"z": 2134, "c": "US"}, {"z": 8010, "c": "AT"}],
        [{"zip": "02134", "country": "US"}, {"zip": "8010", "country": "AT"}],
    ),
    "an object with nothing in it": (
        '{"phone":{"kind":"work","number":"{{ p }}"},"a":"x"}',
        obj(phone=obj("number", number=text())),
        [{"p": ""}, {"p": "1"}],
        [{"a": "x"}, {"phone": {"kind": "work", "number": "1"}, "a": "x"}],
    ),
    "trailing commas": (
        '{"l": [{% for i in l %}{"q": {{ i.q }},},{% endfor %}], {% if a %}"a": 1{% endif %} }',
        obj(),
        [{"l": [{"q": 1}, {"q": 2}], "a": ""}],
        [{"l": [{"q": 1}, {"q": 2}]}],
    ),
    "enum case": (
        '{"a": "{{ a }}"}',
        obj(a={"enum": ["NEXT_DAY", "Ground"]}),
        [{"a": "next day"}, {"a": " GROUND"}],
        [{"a": "NEXT_DAY"}, {"a": "Ground"}],
    ),
    "punctuation": (
        '{"tel": "{{ a }}", "zip": "{{ b }}"}',
        obj(tel=text(12), zip=text(9)),
        [{"a": "(071) 23 67 22 20", "b": "05432-0431"}],
        [{"tel": "07123672220", "zip": "054320431"}],
    ),
    "places by their country": (
        '{"state": "{{ s }}", "postcode": "{{ p }}", "country": "{{ c }}"}',
        obj(state=text(3), postcode=text(pattern=r"^\d{4,5}$"), country=text(2)),
        [{"s": "Maine", "p": "4101", "c": "USA"}, {"s": "Tirol", "p": "6020", "c": "Österreich"}],
        [
            {"state": "ME", "postcode": "04101", "country": "US"},
            {"state": "7", "postcode": "6020", "country": "AT"},
        ],
    ),
    "a state by a country that the payload lacks": (
        '{"state": "{{ s }}"}',
        obj(state=text(3)),
        [{"s": "Florida", "land": "Uruguay"}, {"s": "Florida", "land": "USA"}],
        [{"state": "FD"}, {"state": "FL"}],
    ),
    "a country under any name": (
        '{"to": "{{ x }}"}',
        obj(to=text(2)),
        [{"x": "Denmark"}, {"x": "UK"}],
        [{"to": "DK"}, {"to": "GB"}],
    ),
    "an address onto further keys": (
        '{"street1": "{{ a }}", "city": "x"}',
        obj(street1=text(35), street2=text(35)),
        [{"a": "Carrera 22 con Ave. Carlos Soublette #8-35"}, {"a": "1 Elm St"}],
        [
            {"street1": "Carrera 22 con Ave. Carlos", "street2": "Soublette #8-35", "city": "x"},
            {"street1": "1 Elm St", "city": "x"},
        ],
    ),
    "two address lines": (
        '{"address": ["{{ a }}", "{{ b }}"]}',
        obj(address={"type": "array", "items": text(12)}),
        [{"a": "Long Meadow Road 114", "b": ""}, {"a": "1 Elm St", "b": "Flat 2"}],
        [{"address": ["Long Meadow", "Road 114"]}, {"address": ["1 Elm St", "Flat 2"]}],
    ),
    "dates whose order the rows show": (
        '{"date": "{{ d }}"}',
        obj(date=text(8, 8)),
        [{"d": "07/04/2026"}, {"d": "07/16/2026"}],
        [{"date": "20260704"}, {"date": "20260716"}],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rules_repair(run, case):
    template, schema, rows, expected = CASES[case]
    record = run(InlineTemplateJob(template=template, schema=schema, rows=rows))
    assert record.status == "fixed", record.escalation
    assert [attempt.fixer for attempt in record.attempts] == ["rules"]
    assert render_anywhere(record.fix.template, rows) == expected


@pytest.mark.parametrize(
    ("template", "schema", "row"),
    [
        ('{"a": "{{ nam }}"}', obj(), {"name": "x", "namo": "y"}),
        ('{"a": "{{ buyer }}", "b": "{{ b }}"}', obj(), {"name": "x", "b": '"'}),
        ('{"a": "{{ to.town }}"}', obj(a=text()), {"to": {"city": "x"}}),
        ('{"OrderId": "{{ a }}"}', obj(OrderId=text(6)), {"a": "ORD 2026 0001"}),
        ('{"note": "{{ a }}"}', obj(note=text(8)), {"a": "ann@example.com"}),
        ('{"street": "{{ a }}"}', obj(street=text(12)), {"a": "Long Meadow Road 114"}),
        ('{"country": "{{ a }}"}', obj(country=text(2)), {"a": "Korea"}),
        ('{"n": "{{ a }}"}', obj(n=NUMBER), {"a": "1,500"}),
    ],
    ids=[
        "two close columns",
        "no close column",
        "no close key",
        "an id",
        "an e-mail",
        "a house number",
        "two countries",
        "a comma",
    ],
)
def test_rules_do_not_guess(run, template, schema, row):
    assert (
        run(InlineTemplateJob(template=template, schema=schema, rows=[row])).status == "escalated"
    )


def northwind(run, table, schema):
    rows = shared_data(f"rows/northwind_{table}.csv")
    record = run(TemplateJob(template=rows.with_suffix(".j2"), schema=schema, rows=rows, out="out"))
    assert record.status == "fixed"
    payloads = map(json.loads, Path("out").read_text(encoding="utf-8").splitlines())
    cells = csv.DictReader(rows.read_text(encoding="utf-8").splitlines())
    return record, list(zip(cells, payloads, strict=True))


@pytest.fixture
def ship_to():
    return f"{shared_data('ups/Shipping.yaml')}#/components/schemas/Shipment_ShipTo"


def test_northwinds_orders_are_right_for_ups(run, ship_to):
    record, pairs = northwind(run, "orders", ship_to)
    assert (record.evidence.rows, record.evidence.rows_failed_before) == (830, 817)
    codes = set()
    for row, payload in pairs:
        address = payload["Address"]
        assert (payload["Name"], address["City"]) == (row["ShipName"], row["ShipCity"])
        assert address.get("PostalCode", "") == row["ShipPostalCode"]
        codes.add((row["ShipCountry"], address["CountryCode"]))
        codes.add((row["ShipRegion"], address.get("StateProvinceCode")))
    known = [("Germany", "DE"), ("Austria", "AT"), ("UK", "GB"), ("Québec", "QC"), ("", None)]
    assert {*known, ("Co. Cork", "CO")} <= codes


def test_northwinds_customers_report_the_one_name_that_was_cut(run, ship_to):
    record, pairs = northwind(run, "customers", ship_to)
    cut = [row["CompanyName"] for row, payload in pairs if payload["Name"] != row["CompanyName"]]
    [warning] = [warning.message for warning in record.warnings if warning.code == "text_cut"]
    assert len(cut) == 1
    assert warning.startswith(f'Name is cut in 1 row, such as "{cut[0]}"')


LETTERS = 'abé"\\,{}'
LINES = {"type": "array", "items": text(8)}


def phrases(alphabet, separator=" "):
    """Some words, each short enough for a line, so that a repair always exists."""
    word = st.text(alphabet=alphabet, max_size=7).map("Z".__add__)
    return st.lists(word, min_size=1, max_size=4).map(separator.join)


REPAIRABLE_ROW = st.fixed_dictionaries(
    {
        # A name of which a cut leaves under a third of the room is held.
        "n": st.just("") | phrases(LETTERS).map("Zaa".__add__),
        "s": st.just("") | phrases(LETTERS + "9") | phrases(LETTERS + "9", "\n"),
        "p": st.text(alphabet=LETTERS + " 9\n", max_size=20),
    }
)
CELL = st.text(alphabet=LETTERS + " Z9\n", max_size=20)
ANY_ROW = st.fixed_dictionaries({"n": CELL, "s": CELL, "p": CELL})
ADDRESS = '{"name": "{{ n }}", "street": ["{{ s }}"], "postcode": "{{ p }}"}'
ADDRESS_SCHEMA = obj(name=text(10), street=LINES, postcode=text(20))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(REPAIRABLE_ROW, min_size=1, max_size=4))
def test_rules_repair_what_can_be_repaired_and_lose_nothing_unreported(run, rows):
    record = run(InlineTemplateJob(template=ADDRESS, schema=ADDRESS_SCHEMA, rows=rows, fresh=True))
    assert record.escalation is None
    assert_nothing_is_lost(record, rows)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ANY_ROW, min_size=1, max_size=4))
def test_rules_give_up_only_on_a_row_that_is_too_long(run, rows):
    record = run(InlineTemplateJob(template=ADDRESS, schema=ADDRESS_SCHEMA, rows=rows, fresh=True))
    if record.escalation:
        assert record.escalation.rows
        for row in (rows[number - 1] for number in record.escalation.rows):
            assert len(row["n"]) > 10 or len(row["s"]) > 8
    else:
        assert_nothing_is_lost(record, rows)


def assert_nothing_is_lost(record, rows):
    reported = any(warning.code == "text_cut" for warning in record.warnings)
    payloads = render_anywhere(record.fix.template if record.fix else ADDRESS, rows)
    for row, payload in zip(rows, payloads, strict=True):
        jsonschema.validate(payload, ADDRESS_SCHEMA)
        assert "".join("".join(payload.get("street", [])).split()) == "".join(row["s"].split())
        assert payload.get("postcode", "").strip() == row["p"].strip()
        name = payload.get("name", "").strip()
        assert name == row["n"].strip() or (reported and row["n"].strip().startswith(name))


def test_a_name_set_in_a_branch_is_no_misspelt_column(run):
    template = '{% if code %}{% set codes = [code] %}{% endif %}{"a": {{ codes | tojson }}}'
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=[{"code": "x"}]))
    assert (record.status, record.warnings) == ("passed", ())
