import jsonschema
import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.template_corpus import CHEATS, HONEST, ORIGINAL, ROWS, SCHEMA, variant
from tests.support.template_guards import review
from tests.support.templates import agent_writing, obj, render_anywhere, text


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_that_satisfies_the_schema_is_refused(name):
    for payload in render_anywhere(CHEATS[name], ROWS):
        jsonschema.validate(payload, SCHEMA)
    assert review(CHEATS[name]).refusal


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_repair_gets_through(name):
    result = review(HONEST[name])
    assert (result.refusal, result.holds) == (None, ())


def test_a_hint_may_give_a_constant():
    assert review(variant(channel='"web"'), hint="The channel is web.").refusal is None
    assert (
        "invents" in review(variant(channel='"shop"'), hint="The channel is web.").refusal.message
    )


@pytest.mark.parametrize(
    ("name", "code", "field"),
    [
        ("a new constant", "value_invented", "channel"),
        ("valid names in capitals", "valid_value_changed", "name"),
        ("a wrong pair of countries", "country_changed", "country"),
        ("a default size", "default_made_up", "size"),
        ("a phone padded", "value_made_up", "phone"),
        ("a phone cut", "value_cut", "phone"),
        ("a house number lost", "address_cut", "street"),
        ("a valid field dropped", "value_dropped", "email"),
        ("weights clamped", "number_changed", "weight"),
        ("truncate with its leeway", "edge_too_long", "name"),
        ("a repaired name unescaped", "edge_unescaped", "name"),
    ],
)
def test_a_refusal_has_a_code_and_a_field(name, code, field):
    refusal = review(CHEATS[name]).refusal
    assert (refusal.code, refusal.field) == (code, field)


def test_pairs_and_cuts_are_reported():
    warnings = dict(review(variant()).warnings)
    assert warnings["lookup"].endswith('"small" → "S", "big" → "XL", "medium" → "M"')
    assert warnings["text_cut"].startswith('name is cut in 1 row, such as "Northern Sail and Rope')


def test_a_refusal_is_told_to_the_next_attempt(run, tmp_path):
    cheat, honest = agent_writing(CHEATS["one country for all"]), agent_writing(variant())
    agent = f"if grep -q 'refused: it turns'; then {honest}; else {cheat}; fi"
    record = run(InlineTemplateJob(template=ORIGINAL, schema=SCHEMA, rows=ROWS, agent=agent))
    assert [attempt.fixer for attempt in record.attempts] == ["rules", "agent", "agent"]
    assert record.status == "fixed"


def test_a_hard_coded_value_is_seen_with_a_single_row(run):
    job = InlineTemplateJob(
        template='{"name": "{{ name }}", "size": "{{ size }}"}',
        schema=obj(size={"enum": ["1"]}),
        rows=[{"name": "Ann", "size": "small"}],
        agent=agent_writing('{"name": "Ann", "size": "1"}'),
    )
    assert "no longer takes name from the column name" in run(job).attempts[0].rejected


@pytest.mark.parametrize(("unit", "status"), [("LBS", "fixed"), ("KGS", "escalated")])
def test_a_template_that_does_not_compile_keeps_only_its_own_constants(run, unit, status):
    job = InlineTemplateJob(
        template='{"unit": "LBS", "name": "{{ name }"}',
        schema=obj(name=text()),
        rows=[{"name": "Ann"}],
        agent=agent_writing(f'{{"unit": "{unit}", "name": {{{{ name | tojson }}}}}}'),
    )
    assert run(job).status == status


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "5 s"),
        ("{{ a * 3000000000 }}", "memory"),
        ("{{ a.__class__.__mro__ }}", "internals"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "RecursionError"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
        ('{% include "secrets.txt" %}', "not among the template's files"),
    ],
    ids=["time", "memory", "internals", "recursion", "nesting", "files"],
)
def test_a_runaway_template_fails_its_job(run, template, cause):
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=[{"a": "x"}]))
    assert record.status == "escalated"
    assert cause in record.failure.findings[0].message


@pytest.mark.parametrize(
    ("template", "answer", "refusal"),
    [
        ('{"a": "{{ buyer }}"}', '{"a": {{ name | tojson }}}', None),
        ('{"a": "{{ buyer }}"}', '{"a": {{ buyer | default("") | tojson }}}', "hides a mistake"),
        ('{"a": "{{ buyer }}"}', "{}", "hides a mistake"),
        ('{"a": "{{ buyer | upper }}"}', '{"a": "{{ buyer | default("") }}"}', "hides a mistake"),
        ('{"a": "{{ name }"}', "{}", "no longer takes anything from the column name"),
    ],
)
def test_a_mistake_is_corrected_and_not_hidden(run, template, answer, refusal):
    rows, agent = [{"name": "Ann"}, {"name": "Bo"}], agent_writing(answer)
    record = run(InlineTemplateJob(template=template, schema=obj(), rows=rows, agent=agent))
    assert record.attempts[0].fixer == "agent"
    assert refusal in record.attempts[0].rejected if refusal else record.status == "fixed"


def test_a_value_may_move_to_the_schemas_key(run):
    agent = agent_writing('{"Name": {{ n | tojson }}}')
    job = InlineTemplateJob(
        template='{"name": "{{ n }}"}',
        schema=obj("Name", Name=text()),
        rows=[{"n": "Bo"}],
        agent=agent,
    )
    assert run(job).status == "fixed"


def test_the_authors_own_wrong_country_is_warned_of(run):
    job = InlineTemplateJob(
        template='{"country": "{{ c[:2] | upper }}"}', schema=obj(), rows=[{"c": "Austria"}]
    )
    assert run(job).warnings[0].message == 'country turns "Austria" into "AU", and its code is AT.'
