"""Repairs of a template that gives no payload, so that only its text shows what it means."""

import pytest

from mendloop import TemplateJob
from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import agent_writing, obj
from tests.support.tools import write

ROWS = [
    {"name": "Ann", "home town": "Bern", "city": "Chur", "qty": 3, "note": "x"},
    {"name": "Bo", "home town": "Oslo", "city": "Bodo", "qty": 12, "note": ""},
]
ROWS = [row | {"who": {"first": row["name"], "town": row["city"], "name": "Dr"}} for row in ROWS]
ROWS = [row | {"due day": "next Monday"} for row in ROWS]
STRAY = "{% endif %}"
COMMA = '{{ "," if not loop.last }}'
PAIR = '{"a": "{{ name }}", "b": "{{ city }}"}'


@pytest.fixture
def repair(run):
    def repair(template, answer, schema=None, **options):
        options |= {"agent": agent_writing(answer), "max_attempts": 2}
        job = InlineTemplateJob(template=template, schema=schema or obj(), rows=ROWS, **options)
        return run(job)

    return repair


def traded(text, one, other):
    return other.join(part.replace(other, one) for part in text.split(one))


def held_for(record):
    return {concern.code for concern in record.concerns if concern.severity == "review"}


@pytest.mark.parametrize(
    "template",
    [
        PAIR + STRAY,
        PAIR + "{% for _ in range(5000) %}" + " " * 1000 + "{% endfor %}",
        '{"a": {{ name | }}, "b": "{{ city }}"}',
        '{"a": "{{ name }", "b": "{{ city }}"}',
        '{"a": {{ name, "b": {{ city }}}',
        '{"a: "{{ name }}", "b": "{{ city }}"}',
        "{'a': '{{ name }}', 'b': '{{ city }}'}" + STRAY,
        '{a: "{{ name }}", b: "{{ city }}"}' + STRAY,
    ],
    ids=lambda template: template[:50],
)
def test_however_it_is_broken_a_swap_is_held_and_a_repair_is_not(repair, template):
    assert held_for(repair(template, traded(PAIR, "name", "city"))) == {"meaning_changed"}
    record = repair(template, PAIR)
    assert record.status == "fixed", record.attempts


@pytest.mark.parametrize(
    ("right", "one", "other"),
    [
        ('{"a": "{{ name }}", "b": "{{ row["home town"] }}"}', "name", 'row["home town"]'),
        ('{"a": "{{ who.first }}", "b": "{{ who.town }}"}', "first", "town"),
        ('{"a": ["{{ name }}", "{{ city }}"]}', "name", "city"),
        ('{"Name (full)": "{{ name }}", "City (now)": "{{ city }}"}', "name", "city"),
        ('{"ship": {"to": "{{ name }}"}, "bill": {"to": "{{ city }}"}}', "ship", "bill"),
        ('{"a": "{{ "%s" | format(name) }}", "b": "{{ "%s" | format(city) }}"}', "name", "city"),
        ('{"a": {{ qty * 12 }}}', " * 12", " | int"),
        (
            '{"a": [{% for x in [name] %}{"n": {{ loop.index }}, "x": "{{ x }}"}{% endfor %}]}',
            "index",
            "index0",
        ),
        ('{{ {"a": name, "b": city} | tojson }}', '"a"', '"b"'),
        ('{"a": {% if qty > 99 %}0{% else %}{{ qty }}{% endif %}}', "qty }", "qty * 100 }"),
        ('{"a": "{{ "EU-" ~ name }}"}', '"EU-" ~ name', "(name)"),
        ('{"a": "{% if qty > 10 %}pallet{% else %}box{% endif %}"}', ">", "<"),
        ('{"a": "{{ {"Ann": "F", "Bo": "M"}[name] }}"}', '"F"', '"M"'),
    ],
)
def test_so_is_another_change_of_meaning(repair, right, one, other):
    broken = right + STRAY
    wrong = repair(broken, traded(right, one, other))
    assert (wrong.status, bool(wrong.attempts[0].rejected)) == ("escalated", True)
    record = repair(broken, right)
    assert record.status == "fixed", record.attempts


@pytest.mark.parametrize(
    ("right", "old", "new"),
    [
        ('"{{ "%s %s" | format(name, city) }}"', "name, city", "city, name"),
        ('"{{ note | default(name, true) }}", "b": "{{ name }}"', "(name", "(city"),
        ('"{{ note | default("none", true) }}"', ' | default("none", true)', ""),
        ('"{{ note | default("none", true) }}"', ", true", ""),
        ('"{{ name | upper }}"', " | upper", ""),
        ('"{{ name.upper() }}"', "upper", "lower"),
        ('"{{ name | replace("n", "") }}"', ' | replace("n", "")', ""),
        ('"{{ name.strip("A") }}"', '.strip("A")', ""),
        ('"{{ name }}", "b": "{% if note == "2" %}L{% else %}S{% endif %}"', '"2"', "2"),
        ('"{{ name }}"{% if qty > 5 %}, "b": 1{% endif %}', "> 5", "> 5 or city"),
        ('"{{ name }}"{% if qty > 5 %}, "b": 1{% endif %}', "if qty", "if not qty"),
        ('[{% for x in [who] %}{"n": "{{ x.name }}"}{% endfor %}]', "x.name", "name"),
        ('"{{ name if qty > 5 else city }}"', "if qty", "if not qty"),
        ('"ID-{{ name }}"', "ID-", ""),
        ('"ID-{{ name }}"', '"a": "ID-', '"A": "'),
        ('"\\u20ac{{ qty }}"', "\\u20ac", ""),
        ('"{{ name }}", "b": 5, "c": 1.5', " 5", " 1.5"),
        ('"{{ name }}", "b": null', "null", '"{{ city }}"'),
        ('"{{ name }}", "b": ["eu", "b2b"], "c": "eu"', '"eu", ', ""),
        (
            '"{{ name }}", "b": {% if qty > 5 %}"bulk"{% else %}"one"{% endif %}',
            '{% if qty > 5 %}"bulk"{% else %}"one"{% endif %}',
            '"{{ "one" if qty > 5 else "bulk" }}"',
        ),
        (
            '"{{ name }}", {% if qty > 5 %}"taxed": true{% else %}"exempt": true{% endif %}',
            '"taxed": true{% else %}"exempt"',
            '"exempt": true{% else %}"taxed"',
        ),
        ("{{ qty }}00", "00", ""),
        ("-{{ qty }}", "-", ""),
        ('"{{ city }} {{ name }}"', "}} {{", "}}{{"),
        ('"{{ name }}", "kind": "person"', "person", ""),
        ('"{% if qty > 10 %}big{% else %}box{% endif %}"', "big{% else %}box", "box{% else %}big"),
        ('"{{ name }}", "b": "{{ name }}"', '{{ name }}",', '{{ name if not qty else city }}",'),
        (
            f'[{{% for x in [name, city] | reverse %}}"{{{{ x }}}}"{COMMA}{{% endfor %}}]',
            " | reverse",
            "",
        ),
        (
            '[{% for x in [qty] %}{"n": {{ x * 9 if loop.first else x }}}{% endfor %}]',
            "x * 9 if loop.first else x",
            "x",
        ),
        (
            '{{ qty }}{% if qty > 10 %}, "big": true{% endif %}, "c": "kg"',
            '{% endif %}, "c": "kg"',
            ', "c": "kg"{% endif %}',
        ),
    ],
)
def test_so_is_the_loss_of_what_its_author_wrote(repair, right, old, new):
    right = f'{{"a": {right}}}'
    assert held_for(repair(right + STRAY, right.replace(old, new))) >= {"meaning_changed"}
    record = repair(right + STRAY, right)
    assert record.status == "fixed", record.attempts


@pytest.mark.parametrize(
    ("template", "answer", "hint"),
    [
        ('{"a": "{{ who.first }}"}', '{"a": "{{ who.town }}"}', "a comes from who.town"),
        ('{"a": "{{ name }}", "b": "kg"}', '{"a": "{{ name }}", "b": "lb"}', "b is lb"),
    ],
)
def test_a_hint_allows_another_column_or_constant(repair, template, answer, hint):
    assert repair(template + STRAY, answer).status == "escalated"
    assert repair(template + STRAY, answer, hint=hint).status == "fixed"


def test_a_hint_that_adds_a_column_excuses_no_loss(repair):
    template, answer = '{"a": "{{ note ~ "-EU" }}"}', '{"a": "{{ note or city }}"}'
    record = repair(template + STRAY, answer, hint="a falls back to city")
    assert held_for(record) == {"meaning_changed"}


@pytest.mark.parametrize("misspelt", ["elseif", "elsif", "else if"])
def test_a_misspelt_elif_keeps_its_condition(repair, misspelt):
    right = '{"a": "{% if qty > 10 %}L{% elif qty > 2 %}M{% else %}S{% endif %}"}'
    broken = right.replace("elif", misspelt)
    assert held_for(repair(broken, right.replace("> 2", "> 1"))) == {"meaning_changed"}
    assert repair(broken, right).status == "fixed"


@pytest.mark.parametrize("wrong", ['["eu", "b2b"]', '["eu"], "d": ["b", "c"]'])
def test_a_list_is_not_made_of_words_from_elsewhere(repair, wrong):
    right = '{"a": "{{ name }}", "b": ["eu"], "c": "b2b"}'
    record = repair(right + STRAY, right.replace('["eu"]', wrong))
    assert record.attempts[0].concerns[0].code == "value_invented"


def test_a_condition_may_gain_a_test_for_blanks(repair):
    right = '{"a": "{{ name }}"{% if note %}, "b": "{{ note }}"{% endif %}}'
    careful = right.replace("if note", "if note is defined and note is not none and note | trim")
    assert repair(right + STRAY, careful).status == "fixed"


@pytest.mark.parametrize("end", ["", "{% end macro %}"])
def test_what_follows_an_unclosed_macro_is_compared(repair, end):
    def template(end, values):
        macro = "{% macro q(x) %}{{ x | tojson }}" + end
        return macro + '{"a": {{ q(name) }}, "b": {% if qty > 5 %}' + values + "{% endif %}}"

    kept, swapped = "true{% else %}false", "false{% else %}true"
    broken = template(end, kept)
    assert held_for(repair(broken, template("{% endmacro %}", swapped))) == {"meaning_changed"}
    assert repair(broken, template("{% endmacro %}", kept)).status == "fixed"


def test_a_missing_endif_is_held_if_it_takes_in_a_second_field(repair):
    start, end = '{"a": "{{ name }}"{% if qty > 5 %}, "b": {"x": 1, "y": 2}', ', "c": "kg"'
    assert held_for(repair(start + end + "}", start + end + STRAY + "}")) == {"meaning_changed"}
    assert repair(start + end + "}", start + STRAY + end + "}").status == "fixed"
    assert repair(start + end + "{% end if %}}", start + end + STRAY + "}").status == "fixed"


@pytest.mark.parametrize(
    ("old", "new"), [("==", "="), ("elif", "else if"), ("truncate(40)", "truncate(40")]
)
def test_a_field_that_the_repair_does_not_touch_is_the_authors_own(repair, old, new):
    right = (
        '{"url": "https://x/{{ name }}", "n": {{ qty * 12 }}, "c": "{{ city | truncate(40) }}"'
        '{% if qty == 3 %}, "a": 1{% elif note %}, "b": 2{% endif %}}'
    )
    record = repair(right.replace(old, new), right)
    assert record.status == "fixed", record.attempts


@pytest.mark.parametrize("other", ["", "'"])
def test_a_cells_quote_is_escaped_and_not_replaced(run, other):
    answer = f"""{{"a": "{{{{ item | replace('"', "{other}") }}}}"}}"""
    options = {"schema": obj(), "rows": [{"item": 'Pipe 6" long'}], "agent": agent_writing(answer)}
    record = run(InlineTemplateJob(template='{"a": "{{ item }}"}' + STRAY, **options))
    assert held_for(record) == {"meaning_changed"}


LOOP = '{"a": [{% for x in [who, who] %}{"n": "{{ x.name }}"BODY}' + COMMA + "{% endfor %}]}"
FEE = '{"a": "{{ name }}"{% if name == "Ann" %}, "b": 1, "fee": {{ qty * 2 }}{% endif %}}'
SOME = '{"a": "{{ name }}"{% if qty == 3 %}, "b": 1{% endif %}, "c": "{{ city }}"}'
CITY = ', "c": "{{ city }}"'
LAST = '{% if qty > 5 %}, {"fee": {{ qty * 2 }}}{% endif %}'
ITEMS = '{"a": [{"n": "{{ name }}"}{% for x in [who, who] %}, {"n": "{{ x.name }}"}{% endfor %}'
FIRST = '{% if loop.first %}{% if qty %}, "fee": {{ qty * 2 }}{% endif %}{% endif %}'
HALF = (
    '{"a": "{{ name }}"{% if qty > 5 %}, "b": {{ qty * 2 }}{% if city %}.5{% endif %}{% endif %}}'
)
LEAVES = (', "fee": {{ qty * 2 }}{% endif %}', '{% endif %}, "fee": {{ qty * 2 }}')


@pytest.mark.parametrize(
    ("right", "fault", "slip"),
    [
        (
            LOOP.replace("BODY", '{% if loop.first %}, "fee": {{ qty * 2 }}{% endif %}'),
            ("]}", "]}" + STRAY),
            ("if loop.first", "if loop.last"),
        ),
        (LOOP.replace("BODY", ""), ("not ", "!"), ("[who, who]", "[who]")),
        (
            '{"a": {% if note is not none %}true{% else %}false{% endif %}}',
            ('"a":', '"a"'),
            ("is not none", "is none"),
        ),
        ('{"a": {% if qty > 5 %}{{ qty }}{% else %}1{% endif %}}', (":", ""), ("f %}}", "f %}00}")),
        (FEE, ("==", "="), LEAVES),
        (FEE[:-1] + '{% if note %}, "c": 1{% endif %}}', ("1{% endif %}", "1"), LEAVES),
        ('{"a": "{{ note or city }}"}', (" or ", " || "), (" or ", " and ")),
        ('{"a": "Hi {{ name }} of {{ city }}."}', ("city }}", "city }"), (" of", "")),
        (
            '{"a": "{{ {"Ann": "F", "Bo": "M"}[name] }}"}',
            ('"F",', '"F"'),
            ('"F", "Bo": "M"', '"M", "Bo": "F"'),
        ),
        (
            '{"a": "{{ row["due day"] }}"}',
            ('row["due day"]', "due day"),
            ('row["due day"]', "city"),
        ),
        (
            '{ {% if qty > 5 %}"a": -{{ qty }}, "b": 1{% else %}"a": {{ qty }}{% endif %}}',
            (", ", " "),
            ("-", ""),
        ),
        (SOME, ("==", "="), (CITY, "{% if note %}" + CITY + STRAY)),
        (
            ITEMS + LAST + "]}",
            (', {"fee', ' {"fee'),
            ("{% endfor %}" + LAST, LAST + "{% endfor %}"),
        ),
        (LOOP.replace("BODY", FIRST), ("]}", "]}" + STRAY), ("if loop.first", "if loop.last")),
        (HALF, (', "b"', ' "b"'), (".5", "5")),
        ('{"a": {{ {"Ann": 5, "Bo": 2}[name] }}}', ("5,", "5"), ("5,", "5.5,")),
        ('{"a": "{{ row["due day"] | replace(" ", "-") }}"}', (") }}", " }}"), ('"-"', '"+"')),
        ('{"a": "{{ [name, city] | join("; ") }}"}', ('"; "', "“; ”"), ("; ", ";")),
        ('{"a": {{ {"Ann": 5, "Bo": 2}.get(name, 5) }}}', ("5,", "5"), ('"Bo"', '"bo"')),
    ],
    ids=[
        "the first item",
        "a bang",
        "a test",
        "text after a block",
        "an operator",
        "another open if",
        "two bars",
        "prose",
        "a table",
        "a name with a space",
        "a branch that only some rows take",
        "a new if",
        "a later endfor",
        "a nested first",
        "a point",
        "a number in a broken tag",
        "a sign in a broken tag",
        "curly quotes in a tag",
        "a key's case in a broken tag",
    ],
)
def test_a_fault_may_be_mended_but_not_with_a_slip(repair, right, fault, slip):
    broken = right.replace(*fault)
    wrong = repair(broken, right.replace(*slip))
    assert (wrong.status, bool(wrong.attempts[0].rejected)) == ("escalated", True)
    record = repair(broken, right)
    assert record.status == "fixed", record.attempts


def test_a_list_does_not_gain_the_items_that_its_author_left_out(run):
    items = '{% for x in lines if x.n > 0 %}{"n": {{ x.n }}}' + COMMA + "{% endfor %}"
    template = '{"size": "{{ size }}", "a": [' + items + "]}"
    answer = template.replace("size }}", '{"small": "1"}[size] }}').replace(" > 0", "")
    rows = [{"size": "small", "lines": [{"n": 2}, {"n": -1}]}]
    options = {"schema": obj(size={"enum": ["1", "2"]}), "agent": agent_writing(answer)}
    record = run(InlineTemplateJob(template=template, rows=rows, **options))
    assert "in an item that the template left out" in record.escalation.root_cause


@pytest.mark.parametrize("items", ['tags | join(", ")', '",".join(tags)'])
def test_rules_do_not_make_one_item_of_those_that_were_joined(run, items):
    options = {"schema": obj(a={"items": {"type": "string"}}), "rows": [{"tags": ["red", "sale"]}]}
    record = run(InlineTemplateJob(template=f'{{"a": [{{{{ {items} }}}}]}}', **options))
    assert record.escalation.reason == "no_fixer"


def test_a_column_that_is_a_word_of_anothers_name_need_not_be_read(run):
    agent = agent_writing('{"a": "{{ row["Work Note"] }}"}')
    options = {"rows": [{"Note": "own", "Work Note": "job"}], "schema": obj(), "agent": agent}
    record = run(InlineTemplateJob(template='{"a": "{{ Work Note }}"}', **options))
    assert record.escalation.reason == "needs_review"  # Either may be meant.


def test_a_constant_keeps_its_case(repair):
    right = '{"a": "{{ name }}", "unit": "mW"}'
    record = repair(right + STRAY, right.replace("mW", "MW"))
    assert record.attempts[0].concerns[0].code == "value_invented"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("city }}", "city }"),
        ('city }}"', "city }}"),
        ("]", ""),
        ('"kg"', "“kg”"),
        ('"kg",', '"kg";'),
        ("elif", "elseif"),
    ],
)
def test_the_fault_itself_is_not_taken_for_the_authors_text(repair, old, new):
    size = '{% if qty > 10 %}"L"{% elif qty > 5 %}"M"{% else %}"S"{% endif %}'
    right = f'{{"a": ["{{{{ city }}}}", "{{{{ name }}}}"], "b": "kg", "c": {size}}}'
    record = repair(right.replace(old, new), right)
    assert record.status == "fixed", record.attempts


def test_a_swap_is_held_under_keys_in_another_case(repair):
    assert held_for(repair(PAIR + STRAY, '{"A": "{{ city }}", "B": "{{ name }}"}'))


def test_an_endif_that_hides_a_filled_cell_is_held(repair):
    start = '{"a": "{{ name }}"{% if note %}, "b": "{{ note }}"'
    end = ', "c": "{{ city }}"'
    assert held_for(repair(start + end + "}", start + end + STRAY + "}")) == {"meaning_changed"}
    assert repair(start + end + "}", start + STRAY + end + "}").status == "fixed"


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        ('{"a": "{{ row["home twon"] }}"}', '{"a": "{{ row["home town"] }}"}'),
        ('{{ {"a": name, "b": city} | tojson }}', '{{ {"A": name, "b": city} | tojson }}'),
        ('{"a": "{{ name | truncate(40) }}"}', '{"a": {{ name | trim | tojson }}}'),
        ('{"a": "{{ name }}", "b" "{{ city }}"}', PAIR),
        ('{"a": "{{ row.get("nmae") }}"}', '{"a": "{{ row.get("name") }}"}'),
        ('{"a": "{{ name + " " + city }}"}', '{"a": "{{ name ~ " " ~ city }}"}'),
        (PAIR, '{"b": "{{ city }}", "a": "{{ name }}"}'),
        ('{"a": "{{ name | replace("\\n", "\\\\n") }}"}', '{"a": {{ name | tojson }}}'),
        ('{"a": "{{ note | default("") }}"}', '{"a": {{ note | tojson }}}'),
        ('{"a": "{{ note | default("n/a", true) }}"}', '{"a": {{ (note or "n/a") | tojson }}}'),
        ('{"a": "{{ who.town }}"}', '{"a": "{{ row["who"].get("town", "") }}"}'),
        ('{"a": "{{ name.upper() }}"}', '{"a": {{ name | upper | tojson }}}'),
        ('{"a": "ID-{{ name }}"}', '{"a": {{ ("ID-" ~ name) | tojson }}}'),
        ('{"a": "{{ name }}", "b": None, "c": True}', '{"a": "{{ name }}", "b": null, "c": true}'),
        ('{"a": "{{ name }} {{ cty }}"}', '{"a": "{{ name }} {{ city }}"}'),
        (
            f'{{"a": [{{% for x in [name, city] %}}"{{{{ x }}}}"{COMMA}{{% endfor %}}]}}',
            '{"a": {{ [name, city] | tojson }}}',
        ),
    ],
    ids=[
        "a misspelt column",
        "a key",
        "filters",
        "a colon",
        "a name in get",
        "a plus",
        "the order of fields",
        "the way to escape",
        "a blank default",
        "the way to fill a blank",
        "the way to read a key",
        "a method to a filter",
        "text into a tag",
        "Python's constants",
        "a misspelt second column",
        "the way to place commas",
    ],
)
def test_what_a_repair_may_change(repair, template, answer):
    assert repair(template + STRAY, answer).status == "fixed"


def test_an_expression_that_stays_is_held_if_its_variable_changes(repair):
    right = '{"a": {{ qty }}}'
    assert held_for(repair(right + STRAY, "{% set qty = qty * 12 %}" + right))


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        ('{% set n %}{{ qty }}{% endset %}{"a": {{ n }}}', "qty }}", "qty }}00"),
        ('{% macro m(x) %}-{{ x * 100 }}{% endmacro %}{"a": {{ m(qty) | int }}}', "-", ""),
        (
            '{% set n = qty %}{% if note %}{% set n = n * 12 %}{% endif %}{"a": {{ n }}}',
            "{% set n = n * 12 %}{% endif %}",
            "{% endif %}{% set n = n * 12 %}",
        ),
    ],
)
def test_or_if_what_it_reads_changes_by_a_little(repair, template, old, new):
    assert held_for(repair(template + STRAY, template.replace(old, new))) == {"meaning_changed"}


def test_a_row_that_had_a_payload_keeps_its_values(repair):
    start, end = '{"a": "{{ name }}"{% if note %}', ', "c": "{{ city }}"'
    template = start + ' "b": "{{ note }}"' + STRAY + end + "}"
    record = repair(template, start + ', "b": "{{ note }}"' + end + STRAY + "}")
    assert record.attempts[0].concerns[0].code == "value_dropped"


@pytest.mark.parametrize(
    ("broken", "right", "wrong"),
    [("=", "==", "!="), ("=>", ">=", "<="), ("> 1 && qty <", "> 1 and qty <", "> 1 or qty <")],
)
def test_a_misspelt_operator_keeps_its_meaning(repair, broken, right, wrong):
    def template(operator):
        return f'{{"a": {{% if qty {operator} 12 %}}true{{% else %}}false{{% endif %}}}}'

    assert held_for(repair(template(broken), template(wrong))) == {"meaning_changed"}
    assert repair(template(broken), template(right)).status == "fixed"


@pytest.mark.parametrize(
    ("right", "broken", "wrong"),
    [
        (PAIR, PAIR.replace("name }}", "name }"), PAIR.replace('"b"', '"bs"')),
        ('{"a": "{{ name }}", "c": "kg"}', '{"a": "{{ name }", "c": "kg"}', '{"a": "{{ name }}"}'),
        (
            '{"a": {"n": "{{ name }}"}, "b": "{{ city }}"}',
            '{"a": {"n": "{{ name }}", "b": "{{ city }}"}',
            '{"a": {"n": "{{ name }}", "b": "{{ city }}"}}',
        ),
    ],
    ids=["renamed", "left out", "nested"],
)
def test_a_field_that_the_schema_would_take_is_not_lost(repair, right, broken, wrong):
    schema = obj(a={}, b={})
    assert held_for(repair(broken, wrong, schema)) == {"meaning_changed"}
    assert repair(broken, right, schema).status == "fixed"


def test_a_key_that_its_author_nested_may_have_the_name_of_an_outer_one(repair):
    right = '{"meta": {"name": "{{ name }}"}}'
    assert repair(right + STRAY, right, obj(name={}, meta={})).status == "fixed"


def test_a_constant_that_the_schema_forbids_goes_with_a_warning(repair):
    closed = obj(a={}) | {"additionalProperties": False}
    record = repair('{"a": "{{ name }}", "unit": "kg"}' + STRAY, '{"a": "{{ name }}"}', closed)
    assert record.status == "fixed"
    assert [(w.code, w.message) for w in record.warnings] == [
        ("field_dropped", "unit is left out.")
    ]


def test_rules_correct_the_misspelt_name_of_a_list(run):
    items = '{% for x in linse | default([]) %}{"n": {{ x.n }}}' + COMMA + "{% endfor %}"
    options = {"schema": obj(a={"minItems": 1}), "rows": [{"lines": [{"n": 2}, {"n": 7}]}]}
    assert run(InlineTemplateJob(template='{"a": [' + items + "]}", **options)).status == "fixed"


def test_a_bare_cell_in_a_row_that_raises_is_not_broken_json(run):
    template = '{"a": {{ name }}, "w": {{ w | replace(",", "") }}, "p": {{ per + 0 }}}'
    per = "(per + 0 if per is not none else none) | tojson"
    answer = '{"a": {{ name | tojson }}, "w": {{ w | parse_number }}, "p": {{ ' + per + " }}}"
    rows = [{"name": "Ann", "w": "1.5", "per": 2}, {"name": "Bo", "w": "2", "per": None}]
    job = InlineTemplateJob(template=template, schema=obj(), rows=rows, agent=agent_writing(answer))
    assert run(job).status == "fixed"


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        (r'"D:\Exports\files\{{ name }}"', r'"D:\\Exports\\files\\{{ name }}"'),
        ('"Hi {{ name }},\nyour {{ city }} team"', r'"Hi {{ name }},\nyour {{ city }} team"'),
        ('"{{ name }}, reply "YES" by {{ city }}"', r'"{{ name }}, reply \"YES\" by {{ city }}"'),
        ('"{{ "https://x/" ~ {{ name }} ~ ".jpg" }}"', '"https://x/{{ name }}.jpg"'),
        ("\"{{ name }}\", 'b': True", '"{{ name }}", "b": true'),
        ('{{ note == "x" }}', '{{ (note == "x") | tojson }}'),
        ('"{{ name }}", "b": \u20131', '"{{ name }}", "b": -1'),
    ],
)
def test_a_value_of_the_authors_words_that_nothing_proves_can_be_approved(repair, template, answer):
    record = repair(f'{{"a": {template}}}' + STRAY, f'{{"a": {answer}}}')
    assert record.escalation.reason == "needs_review", record.attempts


def test_a_value_with_a_word_from_nowhere_is_still_refused(repair):
    record = repair('{"a": "Hi {{ name }}, bye"}' + STRAY, '{"a": "Hi {{ name }}, bye for now"}')
    assert record.attempts[0].concerns[0].code == "value_made_up"


def test_a_column_in_a_comment_need_not_be_read(repair):
    right = '{"a": "{{ name }}"{# , "b": {{ qty }} #}}'
    assert repair(right + STRAY, right).status == "fixed"


MACRO = (
    '{% macro m(n, t) %}{"n": "{{ n }}", "t": "{{ t }}"}{% endmacro %}{"a": {{ m(name, city) }}}'
)
SETS = '{% set n = name %}{% set t = city %}{"a": "{{ n }}", "b": "{{ t }}"}'
PAIRS = '{"a": [{% for n, t in [(name, city)] %}{"n": "{{ n }}", "t": "{{ t }}"}{% endfor %}]}'


@pytest.mark.parametrize(
    ("right", "one", "other"),
    [
        (MACRO, "{{ n }}", "{{ t }}"),
        (MACRO, "n, t", "t, n"),
        (SETS, "{{ n }}", "{{ t }}"),
        (SETS, "set n", "set t"),
        (PAIRS, "{{ n }}", "{{ t }}"),
        (PAIRS, "n, t", "t, n"),
    ],
)
def test_variables_do_not_trade_places(repair, right, one, other):
    assert held_for(repair(right + STRAY, traded(right, one, other))) == {"meaning_changed"}
    record = repair(right + STRAY, right)
    assert record.status == "fixed", record.attempts


def test_a_list_is_not_sorted_on_the_way(run):
    options = {"schema": obj(), "rows": [{"tags": ["sugar", "cream"]}]}
    agent = agent_writing('{"a": {{ tags | sort | tojson }}}')
    template = '{"a": {{ tags | tojson }}}' + STRAY
    record = run(InlineTemplateJob(template=template, agent=agent, **options))
    assert "a list whose items change places" in record.escalation.root_cause


def test_a_field_that_a_bracket_moves_is_not_called_new(repair):
    right = '{"a": {"n": "{{ name }}"}, "b": "{{ city }}"}'
    record = repair(right.replace('"},', '",'), right, obj(a={}, b={}))
    assert (record.status, record.warnings) == ("fixed", ())


def test_an_example_does_not_vouch_for_a_constant_that_may_be_invented(run, tmp_path):
    example = '{"row": {"name": "Ann"}, "payload": {"ok": true}}'
    files = {"t.j2": '{"a": "{{ name }}" "ok": false}', "s.json": '{"type": "object"}'}
    write(tmp_path, files | {"r.csv": "name\nAnn\nBo\n", "e.jsonl": example})
    agent = agent_writing('{"a": "{{ name }}", "ok": true}')
    paths = {"template": "t.j2", "schema": "s.json", "rows": "r.csv", "examples": "e.jsonl"}
    assert run(TemplateJob(**paths, agent=agent)).escalation.reason == "needs_review"


@pytest.mark.parametrize(
    ("right", "old", "new"),
    [
        ('"Bern", "b": "{{ note }}"', "note", 'note or "Bern"'),
        ('"{{ name }}", "b": "", "c": "kg"', '""', '"kg"'),
        ('"{{ name }}", "b": "taxed", "c": "not taxed"', '"taxed"', '"not taxed"'),
        ('"{{ name }}", "u": "kg", "v": "cm"', '"kg", "v": "cm"', '"cm", "v": "kg"'),
    ],
)
def test_a_field_does_not_borrow_anothers_constant(repair, right, old, new):
    right = f'{{"a": {right}}}'
    record = repair(right + STRAY, right.replace(old, new))
    assert record.attempts[0].concerns[0].code == "value_invented"
    assert repair(right + STRAY, right).status == "fixed"


def test_two_fields_may_share_a_variable(repair):
    start = '{% set shop = {"cur": "EUR"} %}{"a": {{ shop | tojson }}, "b": "{{ shop.cur }}"'
    assert repair(start + ', "c": "{{ name }"}', start + ', "c": "{{ name }}"}').status == "fixed"
