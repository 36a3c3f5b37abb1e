"""No Python object reaches a payload, and a template that writes no JSON is told so."""

import json

import pytest

from mendloop import TEMPLATE_FILTERS
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.table import Table
from tests.support.template_engine import mend
from tests.support.templates import agent_writing, obj, text

ROW = {
    "name": "Ann",
    "items": "2 mugs",
    "note": "<function f at 0x1> ['a']",
    "tags": ["a", "b"],
    "sizes": [1, 2],
    "order": {"values": "v", "lines": [{"sku": "x", "parts": ["p"]}]},
}


@pytest.fixture
def render(tmp_path):
    (tmp_path / "rows").write_text(json.dumps([ROW]))
    return lambda template: Renderer(template, Table(list(ROW), [tmp_path / "rows"]))(ROW)


@pytest.mark.parametrize(
    "expression",
    [
        *("row.keys", "name.upper", "row.name.title", "range", "row", "tags", "sizes", "order"),
        *("tags | map('upper')", "row.keys()", "name.split()", "(name, name)", "namespace()"),
        *("name ~ tags", "name ~ name.lower", "tags | upper", "name.upper | string | trim"),
        *("name | replace('A', tags)", "[name, tags] | join", "order.lines | join(', ')"),
        *("order.lines | join(attribute='parts')", "[tags] | map('string') | join"),
        *("'%s' % tags", "'%(tags)s' % row", "'%s' | format(tags)", "'{}'.format(tags)"),
        *("'{0.keys}'.format(row)", "name | wrap_address | trim", "{'a': tags} | urlencode"),
        *("(name if not name else tags) ~ ''", "nothing | default(tags) | lower", "name.encode()"),
        "name.upper | to_country_code",
    ],
)
def test_an_object_that_becomes_text_is_a_fault(render, expression):
    for template in (
        '{"a": "{{ X }}"}',
        '{"a": {{ ((X) ~ "") | tojson }}}',
        '{% set s = "" ~ (X) %}{"a": {{ s | tojson }}}',
    ):
        _, faults = render(template.replace("X", expression))
        assert any("a Python" in fault.message for fault in faults), template
        assert "0x" not in str(faults).replace(ROW["note"], "")


@pytest.mark.parametrize(
    "template",
    [
        '{"a": {{ name.upper }}}',
        '{"a": {{ name.upper | tojson }}}',
        '{% macro m(name) %}{{ name }}{% endmacro %}{"a": "{{ m(tags) }}"}',
        '{% set s %}{{ name.upper }}{% endset %}{"a": {{ s | tojson }}}',
        '{% for name in [tags] %}{"a": {{ name | upper | tojson }}}{% endfor %}',
    ],
)
def test_objects_are_found_in_bare_holes_macros_and_blocks(render, template):
    assert any("a Python" in fault.message for fault in render(template)[1])


@pytest.mark.parametrize("name", sorted(TEMPLATE_FILTERS))
def test_no_built_in_filter_makes_text_of_a_list(render, name):
    for value in ("tags", "order", "tags | map('upper')"):
        payload, faults = render(f'{{"a": {{{{ {value} | {name} | tojson }}}}}}')
        assert faults or not any(mark in json.dumps(payload) for mark in ("'", " at 0x"))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("row.items", "2 mugs"),
        ("order.values | upper", "V"),
        ("row.items() | list | length", len(ROW)),
        ("row.get('name')", "Ann"),
        ("note ~ ''", ROW["note"]),
        ("row.note | trim", ROW["note"]),
        ("tags", ["a", "b"]),
        ("tags | map('upper') | join('-')", "A-B"),
        ("order.lines | join(',', 'sku')", "x"),
        ("'%s %d' % (name, 7 % 4)", "Ann 3"),
        ("'%(name)s' % row", "Ann"),
        ("'{0[name]} {n:.1f}'.format(row, n=2)", "Ann 2.0"),
        ("{'q': name} | urlencode", "q=Ann"),
    ],
)
def test_values_stay_valid(render, expression, expected):
    assert render(f'{{"a": {{{{ ({expression}) | tojson }}}}}}') == ({"a": expected}, [])


@pytest.mark.parametrize(
    ("broken", "expression", "value"),
    [
        ('"{{ tags }}"', "tags | join(', ')", "a, b"),
        ('"{{ tags }}"', "tags", ["a", "b"]),
        ('"{{ name }}: {{ tags }}"', "name ~ ': ' ~ tags | join(', ')", "Ann: a, b"),
        ('"{{ name.upper }}"', "name.upper()", "ANN"),
        ("{{ tags | map('upper') | tojson }}", "tags | map('upper') | list", ["A", "B"]),
        ("{{ tags | map('upper') }}", "tags | map('upper') | list", ["A", "B"]),
        ("{{ order | safe }}", "order", ROW["order"]),
        ('"{{ order }}"', "order", ROW["order"]),
        ("{{ name.split | tojson }}", "name.split()", ["Ann"]),
    ],
)
def test_a_repair_that_keeps_the_data_of_an_object_is_accepted(broken, expression, value):
    proposal = '{"a": {{ (' + expression + ") | tojson }}}"
    outcome = mend('{"a": ' + broken + "}", obj(), [ROW], proposal)
    assert (outcome.status, outcome.payloads) == ("fixed", [{"a": value}])


@pytest.mark.parametrize(
    ("broken", "expression", "status"),
    [
        ('"{{ tags }}"', "''", "refused"),
        ('"{{ tags }}"', "[]", "refused"),
        ('"{{ tags }}"', "tags + ['c']", "refused"),
        ('"{{ tags }}"', "tags | last", "held"),
        ('"Tags: {{ tags }}"', "'Tags: '", "refused"),
        ('"{{ name.upper }}"', "name[:1]", "held"),
        ("{{ tags | map('upper') | tojson }}", "[]", "refused"),
        ("{{ order | safe }}", "{'lines': order.lines}", "refused"),
        ('"{{ sizes }}"', "sizes | join", "held"),
        ('"{{ tags }}"', "tags | reverse | list", "held"),
        ('"{{ order.lines[0] }}"', "[order.lines[0].parts[0], order.lines[0].sku]", "held"),
        ("{{ note.split | tojson }}", "[note]", "held"),
        ('"{{ name.upper }}"', "name", "held"),
    ],
)
def test_one_that_loses_or_adds_data_is_not(broken, expression, status):
    proposal = '{"a": {{ (' + expression + ") | tojson }}}"
    assert mend('{"a": ' + broken + "}", obj(), [ROW], proposal).status == status


@pytest.mark.parametrize(
    ("cell", "expression"),
    [
        ([-5, 7], "v | map('abs') | join(', ')"),
        (["A+", "A-"], "v | map('trim', '+-') | join(', ')"),
        ([30, 4], "v | join('.')"),
        (["good", "👍"], "v | first"),
    ],
)
def test_items_that_are_joined_keep_their_signs_and_stay_apart(cell, expression):
    proposal = '{"a": {{ ' + expression + " | tojson }}}"
    assert mend('{"a": "{{ v }}"}', obj(), [{"v": cell}], proposal).status == "held"


def test_a_value_made_from_a_cell_of_punctuation_is_refused():
    schema, proposal = obj(a={"minLength": 3}), '{"a": "{{ a }}abc"}'
    assert mend('{"a": "{{ a }}"}', schema, [{"a": "-"}], proposal).status == "refused"


def test_a_bare_list_of_numbers_is_json(render):
    assert render('{"a": {{ sizes }}}') == ({"a": [1, 2]}, [])


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("# An order\n\nname: {{ name }}\ntags: {{ tags }}", "YAML"),
        ('---\n- "{{ name }}"', "YAML"),
        ('<?xml version="1.0"?>\n<a b="{{ name }}"/>', "XML"),
        ("<name>{{ name }}</name>", "XML"),
    ],
)
def test_another_format_is_named(render, template, name):
    [fault] = render(template)[1]
    assert fault.message == f"is {name}, and mendloop checks only templates that write JSON"


def test_json_without_its_brace_is_not_taken_for_yaml(render):
    [fault] = render('"a": {{ name | tojson }}}')[1]
    assert fault.message.startswith("is not JSON")


def test_no_fixer_is_asked_to_turn_yaml_into_json(run):
    agent = agent_writing('{"a": {{ name | tojson }}}')
    job = InlineTemplateJob(template="a: {{ name }}", schema=obj(), rows=[ROW], agent=agent)
    record = run(job)
    assert (record.status, record.attempts) == ("escalated", ())


def test_the_packet_names_the_field_and_the_format(run):
    def cause(template):
        job = InlineTemplateJob(template=template, schema=obj(a=text()), rows=[ROW])
        escalation = run(job).escalation
        assert escalation.reason == "no_fixer"
        return escalation.root_cause

    assert "a shows a Python method or function as text" in cause('{"a": "{{ name.upper }}"}')
    assert "is YAML, and mendloop checks only" in cause('a: "{{ name }}"')
