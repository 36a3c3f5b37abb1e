"""A key that no row has, in each way in which a template can read it and allow for its absence."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.kinds.template_files import MAIN, joined
from tests.support.template_engine import mend
from tests.support.templates import obj, text

ROWS = [
    {
        "ship": {"city": "Oslo", "name": "Ann"},
        "order": {
            "address": {"city": "Rome"},
            "lines": [{"sku": "a", "price": 2, "gift": True}, {"sku": "b", "price": 3}],
        },
        "prices": {"eu": {"amount": 1}, "us": {"amount": 2}},
    },
    {
        "ship": {"name": "Bo"},
        "order": {"lines": [{"sku": "c", "price": 4}]},
        "prices": {"eu": {"amount": 5}},
    },
]
SLIPS = {"city": "ctiy", "address": "adress", "price": "pirce", "gift": "gfit", "lines": "line"}
SLIPS |= {"amount": "amuont", "ship": "shpi"}
CITY = '{{ a.KEY | default("") }}'


def value(expression):
    return '{"v": {{ (' + expression + ") | tojson }}}"


def each(loop, item):
    return '{"v": [{% for ' + loop + " %}" + item + '{{ "," if not loop.last }}{% endfor %}]}'


def field_if(test):
    return '{"a": 1{% if ' + test + ' %}, "v": {{ ship.city | tojson }}{% endif %}}'


CITIES, PRICES, GIFTS = ["Oslo", ""], [[2, 3], [4]], [["a"], []]
WAYS = {
    "a test before the right value": ("city", field_if("ship.KEY is defined"), ["Oslo", None]),
    "in": ("city", field_if('"KEY" in ship'), ["Oslo", None]),
    "a constant for each branch": ("city", value('1 if "KEY" in ship else 2'), [1, 2]),
    "an inline test": ("city", value('ship.city if ship.get("KEY") else ""'), CITIES),
    "a defaulted object": ("city", value('(ship | default({})).KEY | default("")'), CITIES),
    "or": ("city", value('(ship or {}).get("KEY", "")'), CITIES),
    "the last get": ("city", value('order.get("address", {}).get("KEY", "")'), ["Rome", ""]),
    "the first get": ("address", value('order.get("KEY", {}).get("city", "")'), ["Rome", ""]),
    "a whole object": ("address", value("order.KEY | default({})"), [{"city": "Rome"}, {}]),
    "map": ("price", value('order.lines | map(attribute="KEY", default=0) | list'), PRICES),
    "a dotted attribute": (
        "city",
        value('[order] | map(attribute="address.KEY", default="") | first'),
        ["Rome", ""],
    ),
    "selectattr": (
        "gift",
        value('order.lines | selectattr("KEY", "defined") | map(attribute="sku") | list'),
        GIFTS,
    ),
    "a loop's test": ("gift", each("l in order.lines if l.get('KEY')", '"{{ l.sku }}"'), GIFTS),
    "a loop's list": ("lines", each("l in order.KEY | default([])", "{{ l.price }}"), PRICES),
    "a loop sorted by the right key": (
        "price",
        each('l in order.lines | sort(attribute="price")', "{{ l.KEY | default(0) }}"),
        PRICES,
    ),
    "items": ("amount", each("k, p in prices.items()", "{{ p.KEY | default(0) }}"), [[1, 2], [5]]),
    "values": ("amount", each("p in prices.values()", "{{ p.KEY | default(0) }}"), [[1, 2], [5]]),
    "groups": (
        "price",
        each('_, alike in order.lines | groupby("sku")', "{{ alike[0].KEY | default(0) }}"),
        PRICES,
    ),
    "a macro whose text is filtered": (
        "city",
        "{% macro city(a) %}" + CITY + "{% endmacro %}" + value("city(ship)"),
        CITIES,
    ),
    "a macro that is given the row": (
        "ship",
        '{% macro name(r) %}{{ r.get("KEY", {}).get("name", "") }}{% endmacro %}'
        + value("name(row)"),
        ["Ann", "Bo"],
    ),
    "a block of text": (
        "city",
        "{% set a = ship %}{% set said %}" + CITY + "{% endset %}" + value("said"),
        CITIES,
    ),
    "a macro's default": (
        "city",
        "{% macro city(a=ship) %}" + CITY + "{% endmacro %}" + value("city()"),
        CITIES,
    ),
    "a test before a test of the right key": (
        "gift",
        each("l in order.lines if l.KEY is defined and l.gift", '"{{ l.sku }}"'),
        GIFTS,
    ),
    "an item, beside a sum of the right key": (
        "price",
        value('[order.lines | sum(attribute="price"), order.lines[0].KEY | default(0)]'),
        [[5, 2], [4, 4]],
    ),
    "an heir's block in a loop": (
        "price",
        joined(
            {
                MAIN: '{% extends "b.j2" %}{% block v %}{{ l.KEY | default(0) }}{% endblock %}',
                "b.j2": each("l in order.lines", "{% block v scoped %}{% endblock %}"),
            }
        ),
        PRICES,
    ),
    "a test for its absence": ("city", value('"" if "KEY" not in ship else ship.city'), CITIES),
    "a test for a null": ("city", value('"" if ship.get("KEY") == none else ship.city'), CITIES),
    "a value after a test of the right key": (
        "city",
        value('ship.get("KEY", "") if "city" in ship else ""'),
        CITIES,
    ),
    "keys": ("city", field_if('"KEY" in ship.keys()'), ["Oslo", None]),
    "a loop, beside a total of the right key": (
        "price",
        "{% set sum = namespace(n=0) %}"
        "{% for l in order.lines %}{% set sum.n = sum.n + l.price %}{% endfor %}"
        + each("l in order.lines", "{{ l.KEY | default(0) }}"),
        PRICES,
    ),
    "a value, beside a variable that is only tested": (
        "city",
        '{% set far = ship.get("city") == "Lima" %}{% if far %}{% endif %}'
        + value('ship.get("KEY", "")'),
        CITIES,
    ),
    "an imported macro": (
        "city",
        joined(
            {
                MAIN: '{% import "lib.j2" as lib %}' + value("lib.city(a=ship)"),
                "lib.j2": "{% macro city(a) %}" + CITY + "{% endmacro %}",
            }
        ),
        CITIES,
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_found_and_its_correction_is_held(way):
    key, template, values = WAYS[way]
    outcome = mend(template.replace("KEY", SLIPS[key]), obj(), ROWS)
    assert (outcome.status, [each.get("v") for each in outcome.payloads]) == ("held", values)


@pytest.mark.parametrize("way", WAYS)
def test_the_right_key_is_left_alone(way):
    key, template, _ = WAYS[way]
    outcome = mend(right := template.replace("KEY", key), obj(), ROWS)
    assert (outcome.status, outcome.source) == ("fixed", right)


@pytest.mark.parametrize(
    "template",
    [
        value('ship.get("citys", ship.get("city", ""))'),
        value('"citys" in ship or "city" in ship'),
        value('ship.get("skus", "")'),
        value('["names" in ship, ship.name]'),
        value('["long" if ship.name | length > 2 else "short", ship.get("names")]'),
        '{"v": {{ ship.get("_name") | tojson }}{% if ship.name %}, "named": true{% endif %}}',
        value('"many" if "names" in ship else ship.name'),
        '{"v": {% if "names" not in ship %}"{{ ship.name }}"{% else %}"many"{% endif %}}',
        "{% set a = ship.name | upper %}{% set b = a %}" + value('[b, ship.get("names")]'),
        each('k, p in prices.items() if "amounts" in k', "1"),
        each('k in prices if "amounts" in k', "1"),
        value('{"ctiy": 1}.ctiy'),
        '{% set ship = {"ctiy": 1} %}' + value("ship.ctiy"),
        "{% set ship %}x{% endset %}" + value('ship.ctiy | default("")'),
        "{% macro unused() %}{{ ship.ctiy }}{% endmacro %}" + value("1"),
        joined(
            {
                MAIN: '{% extends "base.j2" %}{% block v %}1{% endblock %}',
                "base.j2": '{"v": {% block v %}{{ ship.ctiy }}{% endblock %}}',
            }
        ),
    ],
    ids=[
        "one of two values",
        "one of two tests",
        "close to another object's key",
        "tested apart from the close key",
        "the close key chooses another value",
        "a twin with an underscore",
        "the close key in its else",
        "the close key in its absence",
        "the close key through variables",
        "sought in the key of a pair",
        "sought in a key",
        "the template's own object",
        "a variable with a column's name",
        "a text with a column's name",
        "a macro that is not called",
        "a block that is replaced",
    ],
)
def test_what_is_no_misspelling_passes(template):
    outcome = mend(template, obj(), ROWS)
    assert (outcome.status, outcome.source) == ("fixed", template)


def test_a_key_that_one_of_two_objects_has_is_meant():
    rows = [{"ship": {"street": "A"}, "bill": {"streets": "B"}}]
    outcome = mend(each("a in [ship, bill]", '"{{ a.street | default }}"'), obj(), rows)
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": ["A", ""]}])


def test_a_text_that_spells_the_wrong_key_stays():
    template = value('ship.get("ctiy", "") ~ " at x.ctiy"')
    assert mend(template, obj(), ROWS).source == template.replace('("ctiy"', '("city"')


def test_a_corrected_key_excuses_no_other_change():
    template = '{"v": {{ 1 if "KEY" in ship else 2 }}, "name": "{{ ship.name }}"}'
    proposal = template.replace("KEY", "city").replace("{{ ship.name }}", "Someone")
    refusal = mend(template.replace("KEY", "ctiy"), obj(), ROWS, proposal).guards.refusal
    assert (refusal.code, refusal.field) == ("valid_value_changed", "name")


def test_a_key_is_not_corrected_where_it_was_right():
    rows = [{"box": {"height": 1, "weight": 2}, "lid": {"weight": 3}}]
    template = '{"box": {{ box.height }}, "lid": {{ lid.height | default(0) }}}'
    assert mend(template, obj(), rows, template.replace("height", "weight")).status == "refused"


@pytest.mark.parametrize(
    ("other", "right"),
    [
        ('("height" in tags) | tojson', True),
        ("box.height", 1),
        ('{"box": box}.box.height', 1),
        ('{"height": 9}.height | default(0)', 9),
    ],
)
def test_only_the_misspelt_use_of_a_name_may_change(other, right):
    rows = [{"box": {"height": 1, "weight": 2}, "lid": {"weight": 3}, "tags": ["height"]}]
    template = '{"v": {{ 1 if "height" in lid else 0 }}, "other": {{ ' + other + " }}}"
    proposal = template.replace("height", "weight", 1)
    held = mend(template, obj(), rows, proposal)
    assert (held.status, held.payloads) == ("held", [{"v": 1, "other": right}])
    everywhere = template.replace('"height" in', '"weight" in').replace(".height", ".weight")
    assert mend(template, obj(), rows, everywhere).status == "refused"
    by_rules = mend(template, obj(), rows)
    assert (by_rules.status, by_rules.source) in [("held", proposal), ("failing", template)]


@pytest.mark.parametrize(
    "other", ['kind in ["City", "Town"]', 'ns.all | selectattr("City") | list']
)
def test_a_string_that_is_not_known_to_be_that_key_stays(other):
    template = "{% set ns = namespace(all=[]) %}" + value(f"[ship.City, {other}]")
    outcome = mend(template, obj(), [{"ship": {"city": "Oslo"}, "kind": "x"}])
    assert outcome.source == template.replace("ship.City", "ship.city")


def test_a_macro_is_corrected_though_one_of_its_objects_has_neither_key():
    macro = "{% macro city(a) %}" + CITY.replace("KEY", "ctiy") + "{% endmacro %}"
    outcome = mend(macro + value("[city(order), city(ship)]"), obj(), ROWS[:1])
    assert (outcome.status, outcome.payloads) == ("held", [{"v": ["", "Oslo"]}])


def test_a_corrected_column_is_held_where_its_values_cannot_be_traced():
    rows = [{"owners": [3, 4], "guests": []}, {"owners": [], "guests": [8]}]
    template = value("(ownres | default([]) + guests) | unique | list")
    outcome = mend(template, obj(), rows)
    assert (outcome.status, outcome.payloads) == ("held", [{"v": [3, 4]}, {"v": [8]}])
    assert mend(template, obj(), rows, value("owners + guests + [1]")).status == "refused"


@pytest.mark.parametrize("column", ["born", "_born"])
def test_a_name_is_no_other_spelling_of_its_twin_with_an_underscore(column):
    template = value('{"born": born | default(none), "_born": _born | default(none)}')
    [payload] = mend(template, obj(), [{column: 1}]).payloads
    assert payload["v"] == {"born": None, "_born": None, column: 1}


def test_a_variable_with_an_underscore_hides_no_misspelt_column():
    template = "{% if emial is defined %}{% set _emial = emial %}{% endif %}"
    outcome = mend(template + value('_emial | default("")'), obj(), [{"email": "a@b.example"}])
    assert outcome.payloads == [{"v": "a@b.example"}]


def test_a_refusal_stands_if_the_corrected_template_gives_no_payload_to_compare_with():
    template = '{"sum": {{ amuont | default(0) + 1 }}, "name": {{ name | tojson }}}'
    proposal = '{"sum": {{ amount | int + 1 }}, "name": {{ name | upper | tojson }}}'
    assert mend(template, obj(), [{"amount": "5", "name": "Ann"}], proposal).status == "refused"


def test_the_plural_of_a_list_of_plain_items_is_found():
    outcome = mend(value("c.tag | default([])"), obj(), [{"c": {"tags": ["a"]}}])
    assert (outcome.status, outcome.payloads) == ("held", [{"v": ["a"]}])


def test_a_key_that_no_row_has_and_that_is_close_to_none_is_warned_of(run):
    template = value('[ship.town | default(""), "fax" in ship, ship.city | default("")]')
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=ROWS))
    [warning] = record.warnings
    assert (record.status, warning.code) == ("passed", "unknown_column")
    assert '"ship.town"' in warning.message


def test_a_corrected_key_is_still_checked_against_the_schema():
    outcome = mend(value('ship.get("ctiy", "")'), obj(v=text(pattern="^[0-9]*$")), ROWS)
    assert outcome.status == "failing"


@pytest.mark.parametrize(
    ("read", "said"),
    [("ship.ctiy", '"ctiy" is a key that no row has there'), ("shpi", '"shpi" is no column')],
)
def test_a_key_is_not_called_a_column(read, said):
    outcome = mend(value(f'{read} | default("")'), obj(), ROWS)
    assert said in str(outcome.warnings)
