"""A CSV file has no lists, and Jinja goes through a text letter by letter."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.template_engine import mend
from tests.support.templates import obj

LOOP = '[{% for t in tags %}"{{ t }}"{{ "," if not loop.last }}{% endfor %}]'
JOINED = """["{{ tags | join('", "') }}"]"""


def mended(value, cells, proposal=None, schema=None):
    template, proposal = (each and '{"v": ' + each + "}" for each in (value, proposal))
    return mend(template, obj(v=schema or {}), [{"tags": cell} for cell in cells], proposal)


@pytest.mark.parametrize(
    "value",
    [
        LOOP,
        LOOP.replace("in tags", "in tags | sort if t"),
        '[{% for t in tags %}{"name": "{{ t }}"},{% endfor %}]',
        '{% macro l(x) %}[{% for t in x %}"{{ t }}",{% endfor %}]{% endmacro %}{{ l(tags) }}',
        '"{{ tags | join(", ") }}"',
        '"{{ ", ".join(tags) }}"',
        JOINED,
        "{{ tags | map('trim') | tojson }}",
        "{{ tags | unique | list | tojson }}",
        "{{ ('red' in tags | map('lower')) | tojson }}",
        "{{ tags | map('trim') | reject('eq', 'n/a') | list | tojson }}",
        LOOP.replace("in tags", "in tags | reject('none')"),
    ],
)
def test_it_fails_and_rules_do_not_make_it_pass(value):
    outcome = mended(value, ["red;blue"])
    assert outcome.status == "failing"
    assert "letters" in {problem.rule for problem in outcome.problems}


@pytest.mark.parametrize("cells", [["red"], ["101", "101;102"], [["AB"], "CD"], ['["A", "B"]']])
def test_a_column_of_words_or_of_lists_is_no_column_of_codes(cells):
    [problem] = mended(LOOP, cells).problems
    assert (problem.rule, problem.blame) == ("letters", "template")


@pytest.mark.parametrize(
    ("value", "cell", "expected"),
    [
        ('"{{ tags | join(" ") }}"', "A123", "A 1 2 3"),
        ('"{{ tags | select("upper") | join(".") }}"', "Ann Lee", "A.L"),
        (LOOP, "12", ["1", "2"]),
        (LOOP.replace("in tags", "in tags | list"), "rw", ["r", "w"]),
        ('"{{ tags | select("in", "0123456789") | join }}"', "tel. 12", "12"),
        ('"{{ "".join(tags | map("upper")) }}"', "ab", "AB"),
        ('{{ tags | select("in", "aeiou") | list | length }}', "red", 1),
        ('{{ tags | select("eq", ";") | list | length + 1 }}', "a;b", 2),
        ("{{ tags | unique | list | length }}", "aab", 2),
        ('["{% for c in tags %}{{ c if c.isalpha() }}{% endfor %}"]', "a-b", ["ab"]),
    ],
)
def test_letters_that_are_meant_pass(value, cell, expected):
    outcome = mended(value, [cell])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": expected}])


@pytest.mark.parametrize(("separator", "with_an_example"), [(";", "fixed"), (",", "failing")])
def test_a_fixers_split_is_held_unless_an_example_shows_it(separator, with_an_example):
    template, rows = '{"v": ' + LOOP + "}", [{"tags": "red;blue"}, {"tags": ""}]
    proposal = '{"v": {{ tags.split("' + separator + '") | select | list | tojson }}}'
    assert mend(template, obj(), rows, proposal).status == "held"
    examples = [{"row": {"tags": "ab;cd"}, "payload": {"v": ["ab", "cd"]}}]
    outcome = mend(template, obj(), rows, proposal, examples=examples)
    assert outcome.status == with_an_example


@pytest.mark.parametrize("value", ["{{ tags | map('trim') | tojson }}", JOINED])
def test_rules_do_not_spell_out_a_code(value):
    assert mended(value, ["US", "", "CA"]).status == "failing"


@pytest.mark.parametrize(
    "loop",
    [
        't in ["a" if tags else "b", "c"]',
        't in "a if c".split(" if ")',
        "t in tags:",
        "t in (tags)recursive",
        't in tags if(t != "b")',
        't in "abc" if t in tags',
    ],
)
def test_a_loop_is_read_as_jinja_reads_it(loop):
    outcome = mended(LOOP.replace("t in tags", loop), [["a", "c"]])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": ["a", "c"]}])


@pytest.mark.parametrize("value", [LOOP, '"{{ tags }}"'])
@pytest.mark.parametrize("cell", ["red;blue", "S;M;L"])
def test_a_fixer_that_spells_it_out_is_held(value, cell):
    outcome = mended(value, [cell], "{{ tags | list | tojson }}", {"type": "array"})
    assert outcome.status == "held"


@pytest.mark.parametrize(
    ("value", "cell", "said"),
    [
        (LOOP, "AB12", 'goes through "AB12" letter by letter'),
        ("{{ tags.split(';') | tojson }}", "", 'v is [""] where `split` meets a blank'),
    ],
)
def test_what_may_be_a_slip_passes_with_a_warning(run, value, cell, said):
    job = InlineTemplateJob(template='{"v": ' + value + "}", schema=obj(), rows=[{"tags": cell}])
    record = run(job)
    [warning] = record.warnings
    assert (record.status, warning.code) == ("passed", "text_misread")
    assert said in warning.message


@pytest.mark.parametrize(
    ("key", "cell", "status"),
    [
        ("allergens", "nuts,soy", "held"),
        ("allergens", "tree nuts; soy", "held"),
        ("allergens", "nuts, soy,", "held"),
        ("allergens", "tree nuts", "fixed"),
        ("dates", "March 3, 2026", "fixed"),
        ("makers", "Acme, Inc.", "fixed"),
        ("links", "https://a.example/c?ll=1,2", "fixed"),
        ("notes", "Leave it at the door, please", "fixed"),
        ("address_lines", "4 Elm St, Flat 2", "fixed"),
    ],
)
def test_a_text_that_may_be_several_items_is_not_quietly_made_one(key, cell, status):
    schema = obj(**{key: {"type": "array", "items": {"type": "string"}}})
    outcome = mend('{"' + key + '": "{{ v }}"}', schema, [{"v": cell}])
    assert (outcome.status, outcome.payloads) == (status, [{key: [cell]}])
