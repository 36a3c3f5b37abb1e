"""Templates that join, escape or nest JSON by hand, and work in plain Jinja."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.kinds.template_files import MAIN, joined
from tests.support.template_engine import mend
from tests.support.templates import obj, render_anywhere

JOINED = """{"tags": ["{{ tags | join('", "') }}"], "name": "{{ name }}"}"""
ROW = {"tags": ["a", "b"], "name": "Ann"}


@pytest.mark.parametrize(
    "template",
    [
        JOINED,
        """{% macro l(x) %}{{ x | join('", "') }}{% endmacro %}{"tags": ["{{ l(tags) }}"]}""",
        """{% set s %}{{ tags | join('", "') }}{% endset %}{% set t = s %}{"tags": ["{{ t }}"]}""",
        """{% if tags %}{% set s = tags | join('", "') %}{% else %}{% set s = name %}{% endif %}
            {"tags": ["{{ s }}"]}""",
        """{% set a, b = 1, tags | join('", "') %}{"tags": ["{{ b }}"]}""",
        """{"tags": ["{{ ([] | sort + tags | sort) | join('", "') }}", "z"]}""",
        """{"tags": [["{{ tags | join('"], ["') }}"]]}""",
        """{"tags": ["{{ '","'.join(tags) }}"]}""",
        r"""{"tags": ["{{ tags | join("\", \"") }}"]}""",
        """{% set between = '", "' %}{"tags": ["{{ tags | join(between) }}"]}""",
        """{"tags": ["{% for t in tags %}{{ t }}{{ '", "' if not loop.last }}{% endfor %}"]}""",
        """{"name": "{{ name }}{{ '", "big": "yes' if tags else "" }}"}""",
        """{% set z = namespace(c="") %}{"tags": [{% for t in tags %}{{ z.c }}"{{ t }}"
            {% set z.c = "," %}{% endfor %}]}""",
    ],
)
def test_it_passes_as_it_is(run, template):
    assert run(InlineTemplateJob(template=template, schema=obj(), rows=[ROW])).status == "passed"


def test_a_repair_of_another_field_keeps_the_items_apart(run):
    rows = [ROW | {"name": 'Bo "B"'}]
    record = run(InlineTemplateJob(template=JOINED, schema=obj(), rows=rows))
    assert render_anywhere(record.fix.template, rows) == rows


@pytest.mark.parametrize("tags", [["a", '6" pipe'], ["a", "C:\\new"], []])
@pytest.mark.parametrize("template", [JOINED, """{"tags": ["{{ '","'.join(tags) }}"]}"""])
def test_a_join_that_spoils_its_items_is_written_whole(run, template, tags):
    rows = [ROW, ROW | {"tags": tags}]
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=rows))
    assert [each["tags"] for each in render_anywhere(record.fix.template, rows)] == [
        ["a", "b"],
        tags,
    ]


def test_an_item_that_holds_the_separator_fails(run):
    job = InlineTemplateJob(template=JOINED, schema=obj(), rows=[ROW | {"tags": ["a", 'x", "y']}])
    assert run(job).escalation.reason == "no_fixer"


def test_a_join_beside_other_items_is_not_taken_for_the_whole_list():
    template = """{"tags": ["own", "{{ tags | join('", "') }}"]}"""
    assert mend(template, obj(), [ROW, ROW | {"tags": []}]).status == "failing"


@pytest.mark.parametrize(
    ("value", "kind", "cell", "expected"),
    [
        ("{{ v | safe }}", "array", ["a", "b"], ["a", "b"]),
        ('"{{ v }}"', "array", ["a", "b"], ["a", "b"]),
        ("""{{ v | string | replace("'", '"') }}""", "array", ["O'Neil"], ["O'Neil"]),
        ("""{{ v | replace("'", '"') | replace("True", "true") }}""", "object", *[{"a": True}] * 2),
        ("{{ v | map('upper') | tojson }}", "array", ["a"], ["A"]),
        ("{{ v.keys() | tojson }}", "array", {"a": 1}, ["a"]),
        ("{{ v | lower }}", ["boolean", "null"], None, None),
    ],
)
def test_rules_write_a_python_value_as_json(value, kind, cell, expected):
    outcome = mend('{"v": ' + value + "}", obj(v={"type": kind}), [{"v": cell}])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": expected}])


@pytest.mark.parametrize(
    "value",
    [
        "[{{ v | safe }}]",
        "[{{ v | map('upper') }}]",
        "{{ v | map('tojson') }}",
        """{{ v | replace("None", "false") | replace("'", '"') }}""",
    ],
)
def test_rules_neither_nest_a_list_nor_change_its_items(value):
    assert (
        mend('{"v": ' + value + "}", obj(v={"type": "array"}), [{"v": ["a"]}]).status == "failing"
    )


@pytest.mark.parametrize(("value", "text"), [("v", "true"), ('("YES" if v else "NO")', "yes")])
def test_a_lower_that_makes_text_is_kept(value, text):
    outcome = mend('{"v": {{ ' + value + " | lower }}}", obj(v={"type": "string"}), [{"v": True}])
    assert outcome.payloads == [{"v": text}]


@pytest.mark.parametrize("schema", [{}, {"type": "string"}, {"type": ["string", "array"]}])
def test_rules_do_not_choose_a_list_where_text_may_be_meant(schema):
    assert mend('{"v": "{{ v }}"}', obj(v=schema), [{"v": ["a", "b"]}]).status == "failing"


@pytest.mark.parametrize(
    ("tags", "status"), [("tags", "fixed"), ("""[tags | join('", "')]""", "refused")]
)
def test_a_fixer_keeps_the_items_apart(tags, status):
    proposal = '{"tags": {{ ' + tags + ' | tojson }}, "name": "{{ name }}"}'
    rows = [ROW, ROW | {"tags": ["a", '6" pipe']}]
    assert mend(JOINED, obj(), rows, proposal).status == status


@pytest.mark.parametrize(
    ("escaping", "sound", "with_a_backslash"),
    [
        (r"replace('\n', '\\n')", "one\ntwo", "C:\\new\ntwo"),
        (r"""replace('"', '\\"')""", '6" pipe', '6" in C:\\new'),
        (r"""replace('"', '\\"')""", '{"a": "b"}', r'{"a": "C:\\new"}'),
    ],
)
def test_escaping_that_forgets_the_backslash_fails(run, escaping, sound, with_a_backslash):
    def status(cell):
        template = '{"v": "{{ v | ' + escaping + ' }}"}'
        return run(InlineTemplateJob(template=template, schema=obj(), rows=[{"v": cell}])).status

    assert (status(sound), status(with_a_backslash)) == ("passed", "escalated")


def test_rules_do_not_hide_a_fault_of_the_json_within_a_string(run):
    job = InlineTemplateJob(
        template=r'{"v": "{\"name\": \"{{ name }}\"}"}', schema=obj(), rows=[ROW]
    )
    assert run(job).status == "passed"
    assert run(job.replace(rows=[{"name": 'Bo "B"'}])).escalation.reason == "no_fixer"


def test_prose_that_quotes_two_words_is_one_string(run):
    template = """{% set ask = 'Reply "YES", "NO"' %}{"sms": "{{ name }}: {{ ask }}"}"""
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=[ROW]))
    assert render_anywhere(record.fix.template, [ROW]) == [{"sms": 'Ann: Reply "YES", "NO"'}]


def test_a_filter_that_escapes_only_apostrophes_is_still_watched():
    jinja = """def configure(e): e.filters["sql"] = lambda text: text.replace("'", "\\\\'")"""
    outcome = mend('{"q": "{{ user | lower | sql }}"}', obj(), [{"user": "CORP\\Tom"}], jinja=jinja)
    assert outcome.payloads == [{"q": "corp\\tom"}]


COMMA = '{{ "," if not loop.first }}'
LOOPS = {
    "computed keys": (
        '{"a": { {% for k, v in m.items() %}' + COMMA + '"{{ k }}": "{{ v }}"{% endfor %} }}',
        lambda value: obj(k=value),
        lambda value: {"j": "x", "k": value},
    ),
    "objects": (
        '{"a": [{% for v in m %}' + COMMA + '{"k": "{{ v.k }}"}{% endfor %}]}',
        lambda value: {"items": obj(k=value)},
        lambda value: [{"k": "x"}, {"k": value}],
    ),
    "items": (
        '{"a": [{% for v in m %}' + COMMA + '"{{ v }}"{% endfor %}]}',
        lambda value: {"items": value},
        lambda value: ["x", value, "y"],
    ),
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(("types", "value"), [(["string", "null"], None), ("string", "")])
def test_a_null_in_a_loop_is_kept_or_else_blanked_with_a_warning(loop, types, value):
    template, schema_with, holding = LOOPS[loop]
    outcome = mend(template, obj(a=schema_with({"type": types})), [{"m": holding(None)}])
    assert outcome.payloads == [{"a": holding(value)}]
    assert ("blank in place of null" in str(outcome.warnings)) == (value == "")


@pytest.mark.parametrize("text", ["order.item | upper", """order.item.split('","')[0] | upper"""])
def test_a_tag_that_writes_no_separator_is_escaped_as_ever(text):
    macro = """{% macro item(x) %}["{{ x | join('", "') }}"]{% endmacro %}"""
    template = macro + '{"i": {{ item(tags) }}, "n": ["{{ ' + text + ' }}"]}'
    outcome = mend(template, obj(), [ROW | {"order": {"item": 'pipe 6", "long'}}])
    assert outcome.payloads == [{"i": ["a", "b"], "n": ['PIPE 6", "LONG']}]


@pytest.mark.parametrize(
    ("start", "call"), [('from "m.j2" import l as q', "q"), ('import "m.j2" as m', "m.l")]
)
def test_a_join_in_another_file_keeps_its_items(start, call):
    main = "{% " + start + ' %}{"tags": ["{{ ' + call + '(tags) }}"]}'
    macro = """{% macro l(x) %}{{ x | join('", "') }}{% endmacro %}"""
    assert mend(joined({MAIN: main, "m.j2": macro}), obj(), [ROW]).payloads == [
        {"tags": ["a", "b"]}
    ]
