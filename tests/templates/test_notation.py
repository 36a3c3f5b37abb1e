"""Templates whose text is in Python's or JavaScript's notation, and not in JSON's."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.template_engine import mend
from tests.support.templates import agent_writing, obj, render_anywhere

ROWS = [{"name": "Ann", "city": "Chur", "qty": 3}, {"name": 'Bo "O\'B"', "city": "Oslo", "qty": 12}]
COMMENTED = """{// For the "new" importer, since 6" pipes
  "a": "http://x/{{ name }}", // Don't change
  /* "b": {{ qty }},
     "c": 1, */
  "d": {{ qty * 12 }},
  // "e": "{{ city }}"
}"""

CASES = {
    "a Python dict": (
        "{'a': '{{ name }}', 'b': [True, False, None], 'c': 'True'}",
        lambda name, **_: {"a": name, "b": [True, False, None], "c": "True"},
    ),
    "Python's comments": (
        "{\n 'a': '# {{ name }}',  # The name\n #'b': 1,\n}",
        lambda name, **_: {"a": f"# {name}"},
    ),
    "quotes within single quotes": (
        r"""{'a': 'It\'s "{{ row['city'] }}"\n'}""",
        lambda city, **_: {"a": f'It\'s "{city}"\n'},
    ),
    "bare keys": (
        '{a: "at: {{ name }}", b: {c_1: {{ qty }}}}',
        lambda name, qty, **_: {"a": f"at: {name}", "b": {"c_1": qty}},
    ),
    "curly quotes": (
        '{“a”: “{{ name }}”, "b": "a “word”"}',
        lambda name, **_: {"a": name, "b": "a “word”"},
    ),
    "comments": (COMMENTED, lambda name, qty, **_: {"a": f"http://x/{name}", "d": qty * 12}),
    "line breaks": (
        '{"a": "Hi {{ name }},\r\n\r\nyour {{ city }} team"}',
        lambda name, city, **_: {"a": f"Hi {name},\n\nyour {city} team"},
    ),
    "backslashes": (
        r'{"a": "D:\Exports\Daily\{{ city }}", "b": "^\d+$"}',
        lambda city, **_: {"a": rf"D:\Exports\Daily\{city}", "b": r"^\d+$"},
    ),
    "statements": (
        "{% set n = qty // 2 %}{'a': {{ n }}{% if name != 'Ann' %}, 'b': 'x'{% endif %}}",
        lambda name, qty, **_: {"a": qty // 2} | ({} if name == "Ann" else {"b": "x"}),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rules_write_it_as_json(run, case):
    template, payload = CASES[case]
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=ROWS))
    assert record.status == "fixed", record.attempts
    assert render_anywhere(record.fix.template, ROWS) == [payload(**row) for row in ROWS]


def test_a_comment_is_kept(run):
    record = run(InlineTemplateJob(template=COMMENTED, schema=obj(), rows=ROWS))
    assert "{# Don't change #}" in record.fix.template


@pytest.mark.parametrize(
    "template",
    [
        r'{"a": "D:\Exports\new\{{ city }}"}',
        r'{"a": "\$5 for {{ city }}"}',
        r'{"a": "Caf\xe9 {{ city }}"}',
        r'{"a": "D:\Exports\{{ city }}", "b": "CORP\bob"}',
        r"{'a': 'C:\temp\reports'}",
        r"{'a': 'Caf\351 \N{EN DASH}'}",
        "{'a': 'Dear {{ city }}, \\\nthank you'}",
        '{\n"a": "{{ city }}”,\n“b”: “{{ city }}"\n}',
        "{\n  a: '{{ city }}\",\n  b: \"{{ city }}'\n}",
        """{'a': ['{{ [name, city] | join("', '") }}']}""",
        '{"a": {{ qty }} // 2\n}',
        '{"a": {{ qty }} // qty rounded down\n}',
        '{% set per_box = 4 %}{"a": {{ qty }} // per_box, "b": 1\n}',
        "{'a': {{ qty }} // ({{ qty }} * 2)  # Boxes\n}",
        "{% set s %}the 'best' one{% endset %}{'a': {{ s | tojson }}}",
    ],
)
def test_rules_leave_what_may_be_meant_in_another_way(run, template):
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=ROWS))
    assert record.status == "escalated", record.fix


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("name", "name[:2]", "valid_value_changed"),
        ("ID-", "NO-", "valid_value_changed"),
        ("true", "false", "valid_value_changed"),
        (" * 12", "", "meaning_changed"),
    ],
)
def test_a_fixer_is_held_to_the_values_that_it_then_gives(run, old, new, code):
    def repair(answer):
        template = "{'size': '{{ size }}', 'a': 'ID-{{ name }}', 'n': {{ qty * 12 }}, 'on': True}"
        rows = [{"size": "small", "name": "Ann", "qty": 3}]
        options = {"schema": obj(size={"enum": ["1"]}), "agent": agent_writing(answer)}
        return run(InlineTemplateJob(template=template, rows=rows, max_attempts=2, **options))

    size = '"{{ {"small": "1"}[size] }}"'
    right = '{"size": ' + size + ', "a": "ID-{{ name }}", "n": {{ qty * 12 }}, "on": true}'
    assert repair(right.replace(old, new)).attempts[-1].concerns[0].code == code
    assert repair(right).status == "fixed"


def test_a_teams_filter_that_escapes_single_quotes_is_not_escaped_again():
    jinja = """def configure(e): e.filters["js"] = lambda text: text.replace("'", "\\\\'")"""
    rows = [{"name": "Ann"}, {"name": "O'Brien"}]
    assert mend("{'a': '{{ name | js }}'}", obj(), rows, jinja=jinja).status == "failing"
    assert mend("{'a': '{{ name }}'}", obj(), rows, jinja=jinja).payloads[1] == {"a": "O'Brien"}
