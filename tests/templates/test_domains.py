"""Domains of other packages, found through a real dist-info folder on the path."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.templates import agent_writing, obj, text
from tests.support.tools import mendloop, record_of, write

IMPORTS = "from mendloop.plugins import Domain, FieldType, Offer\n"
MONEY = '''
CODES = {"Euro": "EUR", "Swiss franc": "CHF"}
CURRENCY = FieldType("a currency", keys=["currency", "paid in"])

def to_currency(value):
    """Give the ISO code of a currency."""
    return CODES.get(value, value)

def currencies(field):
    if field.type is CURRENCY:
        yield Offer("to_currency", "currency names to codes")

DOMAIN = Domain(filters={"to_currency": to_currency}, field_types=[CURRENCY], rules=[currencies])
'''


@pytest.fixture
def install(add_plugin):
    return lambda name, source: add_plugin("domains", name, IMPORTS + source, "DOMAIN")


def repair(key, rules, cells, *options):
    """Run a job whose payload has one field, in a process that sees the installed plugins."""
    files = {
        "t.j2": f'{{"{key}": "{{{{ x }}}}"}}',
        "schema.json": json.dumps(obj(key, **{key: rules})),
        "rows.json": json.dumps([{"x": cell} for cell in cells]),
    }
    write(".", files)
    inputs = ("t.j2", "--schema", "schema.json", "--rows", "rows.json")
    return record_of(mendloop("template", *inputs, "--out", "out", "--json", *options))


def warnings_of(record, code):
    return [warning["message"] for warning in record["warnings"] if warning["code"] == code]


def test_a_plugins_rule_repairs_a_field_and_what_it_converts_is_reported(install):
    install("money", MONEY)
    record = repair("paidIn", text(3), ["Euro", "USD", "Swiss franc"])
    assert record["status"] == "fixed"
    assert "currency names to codes (paidIn)" in record["attempts"][0]["summary"]
    assert warnings_of(record, "plugin_filter") == [
        'paidIn is converted by to_currency in 2 rows, such as "Euro" → "EUR", "Swiss franc" → "CHF"'
    ]
    program = (
        "import jinja2, mendloop, sys\n"
        "environment = jinja2.Environment()\n"
        "environment.filters.update(mendloop.TEMPLATE_FILTERS)\n"
        "print(environment.from_string(sys.argv[1]).render(x='Euro'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, record["fix"]["template"]])
    assert json.loads(printed) == {"paidIn": "EUR"}


def test_a_plugins_field_type_is_never_cut(install):
    cuts = ("--accept", "text_cut")
    assert repair("paidIn", text(7), ["Gold doubloon"], *cuts)["status"] == "fixed"
    install("money", MONEY)
    assert repair("paidIn", text(7), ["Gold doubloon"], "--fresh", *cuts)["status"] == "escalated"


def test_a_fixer_is_told_of_a_plugins_filter_and_may_use_it(install):
    install("money", MONEY)
    answer = agent_writing('{"kind": {{ x | trim | to_currency | lower | tojson }}}')
    agent = f"grep -q 'to_currency.: Give the ISO code of a currency.' && {answer}"
    record = repair("kind", {"enum": ["chf"]}, [" Swiss franc"], "--agent", agent)
    assert (record["status"], record["attempts"][-1]["fixer"]) == ("fixed", "agent")
    assert warnings_of(record, "plugin_filter")


@pytest.mark.parametrize(
    ("body", "cells", "refusal"),
    [
        ("CODES.get(v, v) or 'USD'", ["Euro", ""], 'invents "USD"'),
        ("CODES.get(v, v) or 'USD'", ["Euro"], 'gives a blank the value "USD"'),
        ("CODES.get(v, 'USD')", ["Euro", "Peso"], 'makes up the default "USD"'),
        ("(CODES | {'GBP': 'USD'}).get(v, v)", ["Euro", "GBP"], 'changes the valid value "GBP"'),
    ],
    ids=["a blank", "a blank in no row", "a default", "a valid value"],
)
def test_a_plugins_filter_cannot_invent_values(install, body, cells, refusal):
    install(
        "money", MONEY.replace('"to_currency": to_currency', f'"to_currency": lambda v: {body}')
    )
    agent = agent_writing('{"currency": {{ x | to_currency | tojson }}}')
    options = ("--agent", agent, "--hint", "Try it.", "--max-attempts", "2")
    record = repair("currency", text(3), cells, *options)
    assert record["status"] == "escalated"
    by_agent = next(attempt for attempt in record["attempts"] if attempt["fixer"] == "agent")
    assert refusal in by_agent["rejected"]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("print('loading'); import no_such_module", "No module named 'no_such_module'"),
        ("DOMAIN = 3", "it is no Domain"),
        ("DOMAIN = Domain(field_types=[FieldType('a size', 'size')])", "must be a list"),
        ("DOMAIN = Domain(filters={'to_country_code': str.lower})", '"to_country_code"'),
        ("DOMAIN = Domain(filters={'tojson': str.lower})", '"tojson"'),
        ("DOMAIN = Domain(rules=[lambda field: 1 / 0])", "on currency: ZeroDivisionError"),
        ("DOMAIN = Domain(rules=[lambda field: ['upper']])", "no Offer"),
    ],
    ids=["import", "type", "keys", "our filter", "Jinja's filter", "rule", "offer"],
)
def test_a_broken_plugin_is_named_and_the_job_goes_on(install, source, why):
    install("broken", source)
    install("money", MONEY)
    record = repair("currency", text(3), ["Euro"])
    [warning] = warnings_of(record, "plugin_failed")
    assert 'the plugin "broken"' in warning
    assert why in warning
    assert json.loads(Path("out").read_text()) == {"currency": "EUR"}


def test_a_filter_that_raises_is_named(install):
    install("money", MONEY.replace("CODES.get(value, value)", "CODES[value]"))
    [warning] = warnings_of(repair("paidIn", text(3), ["Peso"]), "plugin_failed")
    assert '"to_currency" failed: KeyError' in warning


def test_plugins_rules_come_after_the_built_in_ones_and_by_name(install):
    for name in ("second", "first"):
        install(name, f"DOMAIN = Domain(rules=[lambda field: [Offer('upper', 'by {name}')]])")
    capitals = text(pattern="^[A-Z]+$")
    assert repair("sku", capitals, ["ab"])["attempts"][0]["summary"] == "by first (sku)"
    assert repair("unit", capitals, ["oz"])["attempts"][0]["summary"] == "the schema's case (unit)"


def test_the_rendering_process_starts_without_pydantic():
    program = (
        "import sys\n"
        "from mendloop_worker.kinds.templates.engine import forkserver\n"
        "assert len(forkserver.built_in_domains()) == 3\n"
        "print('pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
