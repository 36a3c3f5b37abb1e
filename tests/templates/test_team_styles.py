"""However a team writes one mapping, rules make the same payloads of it."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.kinds.template_files import MAIN, files_in, joined
from tests.support.template_engine import mend
from tests.support.templates import obj, text

PARTY = obj("name", "country", name=text(), country=text(2, 2), note=text())
LINE = obj("sku", "qty", "price", sku=text(), qty={"type": "integer"}, price={"type": "number"})
SCHEMA = obj("to", "lines", to=PARTY, lines={"type": "array", "items": LINE})
ROWS = [
    {
        "name": 'Ann "Nan" Lee',
        "country": "Germany",
        "note": "",
        "rows": [
            {"sku": "A\\1", "qty": "2", "price": "1,250.50"},
            {"sku": "007", "qty": "1", "price": "3.00"},
        ],
    },
    {
        "name": "Bo",
        "country": "FR",
        "note": "Ring",
        "rows": [{"sku": "B", "qty": "10", "price": "0.25"}],
    },
]
MANY = [ROWS[0] | {"rows": ROWS[0]["rows"] * 2}]
PAYLOADS = [
    {
        "to": {"name": 'Ann "Nan" Lee', "country": "DE"},
        "lines": [{"sku": "A\\1", "qty": 2, "price": 1250.5}, {"sku": "007", "qty": 1, "price": 3}],
    },
    {
        "to": {"name": "Bo", "country": "FR", "note": "Ring"},
        "lines": [{"sku": "B", "qty": 10, "price": 0.25}],
    },
]

TO = '{"name": "{{ name }}", "country": "{{ country }}", "note": "{{ note }}"}'
ITEM = '{"sku": "{{ r.sku }}", "qty": {{ r.qty }}, "price": "{{ r.price }}"}'
COMMA = "{% if not loop.last %},{% endif %}"
LINES = "[{% for r in rows %}" + ITEM + COMMA + "{% endfor %}]"
MACROS = (
    "{% macro party(name, country, note) %}" + TO + "{% endmacro %}\n"
    "{% macro line(r) -%}\n" + ITEM + "\n{%- endmacro %}\n"
)
PAIR = '{% macro pair(key, value) %}"{{ key }}": "{{ value }}"{% endmacro %}'


def order(to=TO, lines=LINES):
    return '{"to": ' + to + ', "lines": ' + lines + "}"


def each(item, comma=COMMA):
    return "[{% for r in rows %}" + item + comma + "{% endfor %}]"


STYLES = {
    "a loop": order(),
    "a comma by expression": order(lines=each(ITEM, '{{ "," if not loop.last }}')),
    "a comma after every item": order(lines=each(ITEM, ",")),
    "no comma at all": order(lines=each(ITEM, "")),
    "a misspelt key": order(lines=LINES.replace("r.price", "r.prise")),
    "a joiner": "{% set comma = joiner() %}" + order(lines=each("{{ comma() }}" + ITEM, "")),
    "items by key": order(lines=LINES.replace("r.price", 'r["price"]')),
    "a sorted and filtered loop": order(lines=LINES.replace("in rows", "in rows | list if r.sku")),
    "macros": MACROS + order("{{ party(name, country, note) }}", each("{{ line(r) }}")),
    "a macro with keywords": MACROS + order("{{ party(note=note, name=name, country=country) }}"),
    "one macro for every member": PAIR
    + order(
        '{ {{ pair("name", name) }}, {{ pair("country", country) }}'
        '{% if note %}, {{ pair("note", note) }}{% endif %} }'
    ),
    "set": "{% set land = country %}" + order(TO.replace("{{ country }}", "{{ land }}")),
    "a set block": "{% set to %}" + TO + "{% endset %}" + order("{{ to }}"),
    "with": order(
        "{% with c = country %}" + TO.replace("{{ country }}", "{{ c }}") + "{% endwith %}"
    ),
    "literals": order(
        '{{ {"name": name, "country": country, "note": note} | tojson }}',
        each('{{ {"sku": r.sku, "qty": r.qty, "price": r.price} | tojson }}'),
    ),
    "a literal that is set first": '{% set to = {"name": name, "country": country, "note": note} %}'
    + order("{{ to | tojson }}"),
    "a dict call": order("{{ dict(name=name, country=country, note=note) | tojson }}"),
    "a list that a loop fills": "{% set lines = [] %}{% for r in rows %}"
    '{% set _ = lines.append({"sku": r.sku, "qty": r.qty, "price": r.price}) %}{% endfor %}'
    '{{ {"to": {"name": name, "country": country, "note": note}, "lines": lines} | tojson }}',
    "include": joined(
        {
            MAIN: order('{% include "parts/to.j2" %}', each('{% include "line.j2" %}')),
            "parts/to.j2": TO + "\n",
            "line.j2": ITEM,
        }
    ),
    "import": joined(
        {
            MAIN: '{% import "m.j2" as m %}{% from "m.j2" import line as item %}'
            + order("{{ m.party(name, country, note) }}", each("{{ item(r) }}")),
            "m.j2": MACROS,
        }
    ),
    "extends": joined(
        {
            MAIN: '{% extends "base.j2" %}{% block lines %}' + LINES + "{% endblock %}",
            "base.j2": order(lines="{% block lines %}[]{% endblock %}"),
        }
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_rules_repair_each_style_alike(style):
    outcome = mend(STYLES[style], SCHEMA, ROWS)
    assert (outcome.status, outcome.payloads) == ("fixed", PAYLOADS), outcome


def test_a_repair_is_made_in_the_file_that_has_the_fault():
    before = files_in(STYLES["include"])
    after = files_in(mend(STYLES["include"], SCHEMA, ROWS).source)
    assert after[MAIN] == before[MAIN]
    assert "to_country_code" in after["parts/to.j2"]


def test_a_macro_that_serves_a_language_too_does_not_make_it_a_country():
    template = PAIR + '{ {{ pair("country", country) }}, {{ pair("language", language) }} }'
    schema = obj(country=text(2, 2), language=text())
    outcome = mend(template, schema, [{"country": "Sweden", "language": "swe"}])
    assert outcome.payloads == [{"country": "SE", "language": "swe"}]


@pytest.mark.parametrize("style", ["a loop", "macros", "include", "import", "extends"])
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("r.qty", "(r.qty | to_number * 12)", "held"),
        ("r.qty", "1", "refused"),
        ("in rows", "in rows[:1]", "refused"),
        ("in rows", "in rows | reverse", "refused"),
    ],
)
def test_guards_see_into_loops_and_other_files(style, old, new, status):
    proposal = mend(STYLES[style], SCHEMA, ROWS).source
    assert old in proposal
    assert mend(STYLES[style], SCHEMA, ROWS, proposal.replace(old, new)).status == status


def test_items_are_counted_where_the_authors_template_gives_nothing_to_compare():
    broken = STYLES["no comma at all"]
    first_only = mend(broken, SCHEMA, ROWS).source.replace("in rows", "in rows[:1]")
    outcome = mend(broken, SCHEMA, ROWS, first_only)
    assert outcome.status == "held"
    assert "left out, though its cell is filled" in outcome.guards.holds[0].message


def test_a_blank_item_is_bad_data_though_its_list_is_optional():
    row = ROWS[0] | {"rows": [*ROWS[0]["rows"], {"sku": "", "qty": "", "price": ""}]}
    outcome = mend(STYLES["literals"], SCHEMA | {"required": []}, [row, ROWS[1]])
    assert {problem.blame for problem in outcome.problems} == {"data"}


@pytest.mark.parametrize("first", [150, 450])
def test_a_misspelt_key_is_found_wherever_the_right_one_first_stands(run, first):
    rows = [{"c": {"name": "Bo"} | ({"phone": "5"} if n >= first else {})} for n in range(500)]
    wrong, right = (
        run(InlineTemplateJob(template=source, schema=obj(), rows=rows))
        for source in (f'{{"a": "{{{{ c.{key} | default }}}}"}}' for key in ("phonee", "phone"))
    )
    assert (wrong.escalation.reason, right.status) == ("needs_review", "passed")
    [finding] = wrong.failure.findings
    assert 'reads "phonee"' in finding.message and finding.expected.endswith('such as "phone"')


@pytest.mark.parametrize(
    "more",
    [
        lambda n: {f"custom_{n}": "x"} if n > 200 else {},
        lambda n: {"phonee": None} if n > 450 else {},
    ],
    ids=["many keys", "a null under the wrong name"],
)
def test_what_later_rows_hold_hides_no_misspelt_key(more):
    rows = [{"c": {"phone": "5"} | more(n)} for n in range(500)]
    outcome = mend('{"a": {{ c.phonee | default("", true) | tojson }}}', obj(), rows)
    assert (outcome.status, outcome.payloads) == ("held", [{"a": "5"}] * 500)


def test_an_object_is_not_what_a_missing_key_was_meant_to_be():
    rows = [{"c": {"phones": [{"number": "5"}]}}]
    outcome = mend('{"a": "{{ c.phone | default }}"}', obj(), rows)
    assert (outcome.status, outcome.payloads) == ("fixed", [{"a": ""}])


def test_a_default_does_not_hide_a_misspelt_key():
    outcome = mend(order(lines=LINES.replace("r.price", 'r.get("Price", 0)')), SCHEMA, ROWS)
    assert (outcome.status, outcome.payloads) == ("held", PAYLOADS)


@pytest.mark.parametrize("name", ["Ann", 'The "A" team'])
def test_a_brace_may_be_printed_by_a_tag(name):
    template = """{{ '{' }}"to": {{ "{" }}"name": "{{ name }}"{{ '}}' }}"""
    outcome = mend(template, obj(), [{"name": name}])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"to": {"name": name}}])


def test_an_author_may_pass_over_items():
    outcome = mend(order(lines=each(ITEM, "").replace("in rows", "in rows[:2]")), SCHEMA, MANY)
    assert (outcome.status, outcome.payloads) == ("fixed", PAYLOADS[:1])


TEAM = """
def configure(environment):
    environment.add_extension("jinja2.ext.do")
    environment.filters["masked"] = lambda card: "*" * 4 + card[-4:]
    environment.globals["SHOP"] = "Harbor"
"""
CARD = '{% do [] %}{"shop": "{{ SHOP }}", "card": "{{ card | masked }}", "qty": "{{ qty }}"}'
CARD_SCHEMA = obj(shop=text(), card=text(), qty={"type": "integer"})
CARD_ROWS = [{"card": "4111111111111111", "qty": "2"}]


def test_rules_keep_a_teams_filters_globals_and_extensions():
    outcome = mend(CARD, CARD_SCHEMA, CARD_ROWS, jinja=TEAM)
    assert outcome.status == "fixed"
    assert outcome.payloads == [{"shop": "Harbor", "card": "****1111", "qty": 2}]


@pytest.mark.parametrize("shortest", [1, 16])
def test_removing_a_teams_filter_is_held(shortest):
    schema = obj(card=text(16, shortest))
    template = '{"card": {{ card | masked | tojson }}}'
    outcome = mend(template, schema, CARD_ROWS, template.replace(" | masked", ""), jinja=TEAM)
    assert outcome.status == "held"
    assert "masked" in str(outcome.guards.holds)


@pytest.mark.parametrize(
    ("field", "expression", "cell", "blame"),
    [
        ("zip", "zip[:3]", "10115", "template"),
        ("zip", "zip | masked", "10115", "template"),
        ("email", "email.split('@')[0]", "ann@example.com", "template"),
        ("phone", "phone[-4:]", "555-1234", "template"),
        ("phone", "phone | select('in', '1234') | join", "tel. 1234", "data"),
        ("zip", "zip[:3]", "1011", "data"),
        ("zip", "zip | replace(' ', '')", "10 11", "data"),
    ],
)
def test_a_good_cell_is_not_blamed_for_what_the_template_cuts_off(field, expression, cell, blame):
    schema, template = obj(**{field: text(30, 5)}), f'{{"{field}": "{{{{ {expression} }}}}"}}'
    jinja = "def configure(env):\n    env.filters['masked'] = lambda cell: cell[-4:]\n"
    outcome = mend(template, schema, [{field: cell}], template + "\n", jinja=jinja)
    assert [problem.blame for problem in outcome.problems] == [blame]
