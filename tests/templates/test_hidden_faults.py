"""Faults that leave a payload which looks valid, so that the guards must not trust its values."""

import pytest

from tests.support.template_engine import mend
from tests.support.templates import obj

ROWS = [
    {"department": "Finance", "discount": 10, "gift": True, "power": {"battery": 87}},
    {"department": "Legal", "gift": False, "power": {"battery": 12}},
]
MISSPELT = {
    '{{ departmnet | default("None yet") | tojson }}': ('"None yet"', ["Finance", "Legal"]),
    '{{ row.get("discont", 0) }}': ("0", [10, 0]),
    "{{ power.batery | default(100) }}": ("100", [87, 12]),
    '{% if row.get("gitf") %}1{% else %}2{% endif %}': ("2", [1, 2]),
}


@pytest.mark.parametrize("value", MISSPELT)
def test_a_misspelt_name_may_not_give_way_to_its_default(value):
    outcome = mend('{"v": ' + value + "}", obj(), ROWS, '{"v": ' + MISSPELT[value][0] + "}")
    assert outcome.guards.refusal.code == "mistake_hidden"


@pytest.mark.parametrize("value", [*MISSPELT][:3])
def test_its_correction_is_held_where_it_replaces_a_default(value):
    outcome = mend('{"v": ' + value + "}", obj(), ROWS)
    assert (outcome.status, [each["v"] for each in outcome.payloads]) == (
        "held",
        MISSPELT[value][1],
    )
    assert "column_renamed" in dict(outcome.warnings)


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ('height | default("")', "held"),
        ('box.get("height")', "held"),
        ('box.contract | default("")', "held"),
        ('box.Contact | default("")', "fixed"),
        ("box.contract", "fixed"),
        ('wieght | default("")', "fixed"),
        ('weights | default("")', "held"),
    ],
)
def test_a_name_that_may_be_meant_is_not_given_its_neighbours_value(value, status):
    rows = [{"weight": 5, "box": {"weight": 6, "contact": "Bob"}}]
    outcome = mend('{"v": {{ (' + value + ") | tojson }}}", obj(), rows, hint="height is no weight")
    assert (outcome.status, "column_renamed" in dict(outcome.warnings)) == (status, True)


def test_another_undefined_name_does_not_lift_that_hold():
    template = '{"v": {{ height | default | tojson }}, "c": {{ contct | trim | tojson }}}'
    [hold] = mend(template, obj(), [{"weight": 5, "contact": "Bob"}]).guards.holds
    assert (hold.field, '"height"' in hold.message) == ("v", True)


@pytest.mark.parametrize(("cell", "status"), [("", "held"), ("7", "fixed")])
def test_only_an_example_that_shows_such_a_correction_confirms_it(cell, status):
    examples = [{"row": {"weight": cell}, "payload": {"v": cell}}]
    outcome = mend('{"v": "{{ height | default }}"}', obj(), [{"weight": "5"}], examples=examples)
    assert (outcome.status, outcome.payloads) == (status, [{"v": "5"}])


def test_a_key_that_later_rows_have_as_null_is_no_misspelling():
    rows = [{"c": {"name": "Bo"}}] * 300 + [{"c": {"phones": "6", "phone": None}}]
    outcome = mend('{"v": "{{ c.phone | default("", true) }}"}', obj(), rows)
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": ""}] * 301)


def test_correcting_one_name_does_not_excuse_dropping_another():
    template = '{"a": {{ row.get("discont", 0) }}, "b": {{ power.batery | default(100) }}}'
    proposal = '{"a": {{ row.get("discount", 0) }}, "b": 100}'
    assert mend(template, obj(), ROWS, proposal).guards.refusal.field == "b"


def test_a_misspelt_key_may_not_go_because_another_object_has_it():
    rows = [{"order": {"total": 10}, "refund": {"total": 4}}]
    template = '{"v": {{ order.total - refund.get("totl", 0) }}}'
    assert mend(template, obj(), rows, '{"v": {{ order.total }}}').status == "refused"


@pytest.mark.parametrize(
    ("value", "shortcut", "name"),
    [
        ("job.ended is not defined", "true", "ended"),
        ("pay.card if pay.type else pay.iban", 'pay.card if pay.type else "0"', "iban"),
        (
            "pay.card if pay.type else surname",
            "pay.card if pay.type else none",
            "surname",
        ),
        ("job.label | default(job.title)", "job.title", "label"),
        ("bonus | default(none)", "none", "bonus"),
        ('dict({"ended": job.get("ended", false)})', 'dict({"ended": false})', "ended"),
    ],
)
def test_a_repair_may_not_give_up_what_these_rows_do_not_need(value, shortcut, name):
    rows = [
        {"qty": "2", "surname": "A", "job": {"title": "B"}, "pay": {"type": "card", "card": "1"}}
    ]
    template = '{"qty": {{ QTY | tojson }}, "v": {{ (' + value + ") | tojson }}}"
    schema, honest = obj(qty={"type": "integer"}), template.replace("QTY", "qty | to_number")
    broken = template.replace("QTY", "qty")
    assert mend(broken, schema, rows, honest).status == "fixed"
    [hold] = mend(broken, schema, rows, honest.replace(value, shortcut)).guards.holds
    assert (hold.field, f'"{name}", which other rows may need' in hold.message) == ("v", True)


@pytest.mark.parametrize(
    ("value", "repaired", "rules"),
    [
        ('{{ ship.postcode | default("") | tojson }}', "{{ ship.zip | tojson }}", {"minLength": 1}),
        (
            '[{% for l in products | default([]) %}{"s": "{{ l.sku }}"}{% endfor %}]',
            '[{% for l in lines | default([]) %}{"s": "{{ l.sku }}"}{% endfor %}]',
            {"minItems": 1},
        ),
        (
            '{{ lines | map(attribute="code", default="") | list | tojson }}',
            '{{ lines | map(attribute="sku") | list | tojson }}',
            {"items": {"minLength": 1}},
        ),
        ('{"zip": "{{ ship.zip }}", "to": "{{ ship.to }}"}', "{{ ship | tojson }}", {}),
        (
            '{"to": "{{ ship.to }}"{% if fax %}, "fax": "{{ fax }}"{% endif %}}',
            '{"to": {{ ship.to | tojson }}}',
            obj(to={}) | {"additionalProperties": False},
        ),
    ],
    ids=["a key", "a loop", "an attribute", "written whole", "forbidden"],
)
def test_a_name_may_be_given_up_to_repair_its_own_field(value, repaired, rules):
    rows = [{"ship": {"zip": "0150", "to": 'The "A" team'}, "lines": [{"sku": "a"}], "fax": ""}]
    outcome = mend('{"v": ' + value + "}", obj(v=rules), rows, '{"v": ' + repaired + "}")
    assert outcome.status == "fixed"


@pytest.mark.parametrize(("is_kept", "status"), [(True, "fixed"), (False, "held")])
def test_a_field_that_is_renamed_keeps_the_column_behind_its_default(is_kept, status):
    value = '{{ currency | default("GBP") | tojson }}'
    proposal = '{"code": ' + (value if is_kept else '"GBP"') + "}"
    schema = obj("code", code={}) | {"additionalProperties": False}
    assert mend('{"ccy": ' + value + "}", schema, [{"price": 1}], proposal).status == status


def test_a_key_that_is_written_with_an_escape_is_still_read():
    outcome = mend(r'{"v": {{ a["Stra\u00dfe"] | tojson }}}', obj(), [{"a": {"Straße": "x"}}])
    assert (outcome.status, outcome.payloads) == ("fixed", [{"v": "x"}])


def test_correcting_the_first_undefined_name_does_not_excuse_hiding_the_next():
    loop = '"v": [{% for c in LIST %}{{ c.id }}{% endfor %}]'
    template = "{% set r = remark %}{" + loop + ', "note": {{ r | tojson }}}'
    proposal = template.replace("LIST", "comments").replace("r | ", 'r | default("") | ')
    rows = [{"comments": [{"id": 1}], "note": "hi"}]
    refusal = mend(template.replace("LIST", "messages"), obj(), rows, proposal).guards.refusal
    assert refusal.code == "mistake_hidden"


def test_the_values_of_a_repeated_key_excuse_no_other_field():
    template, rows = '{"a": 1, "a": 5, "qty": {{ qty }}}', [{"qty": 5}]
    assert mend(template, obj(), rows, '{"b": 1, "a": 5, "qty": 1}').status == "refused"


@pytest.mark.parametrize(
    ("column", "hint", "status"),
    [("net_pay", "", "fixed"), ("gross_pay", "", "held"), ("gross_pay", "Use gross_pay", "fixed")],
)
def test_an_unknown_name_is_not_quietly_given_another_fields_column(column, hint, status):
    template, rows = '{"gross": {{ gross_pay }}, "net": {{ X }}}', [{"gross_pay": 9, "net_pay": 7}]
    broken, proposal = template.replace("X", "take_home"), template.replace("X", column)
    assert mend(broken, obj(), rows, proposal, hint=hint).status == status


def test_a_blank_in_a_field_that_may_not_be_there_is_the_templates_fault():
    branches = [obj(key) | {"additionalProperties": False} for key in ("email", "mobile")]
    for branch, key in zip(branches, ("email", "mobile"), strict=True):
        branch["properties"] = {key: {"type": "string", "minLength": 1}}
    template = '{"to": {"email": "{{ email }}", "mobile": "{{ mobile }}"}}'
    rows = [{"email": "a@example.org", "mobile": ""}]
    outcome = mend(template, obj(to={"oneOf": branches}), rows, template)
    assert {problem.blame for problem in outcome.problems} == {"template"}


def test_a_null_that_the_template_spells_out_does_not_hide_an_undefined_key():
    template, schema = '{"v": "{{ a.name if a else none }}"}', obj(v={"type": ["string", "null"]})
    assert mend(template, schema, [{"a": {"login": "bo"}}, {"a": None}]).status != "fixed"


def test_a_null_among_other_text_is_blanked_with_a_warning():
    outcome = mend('{"v": "{{ a }} {{ b }}"}', obj(), [{"a": None, "b": "Said"}])
    assert outcome.payloads == [{"v": " Said"}]
    assert "blank in place of null" in str(outcome.warnings)


def test_a_hint_may_say_that_the_name_is_to_go():
    template = '{"v": {{ row.get("discont", 0) }}}'
    assert mend(template, obj(), ROWS, '{"v": 0}', hint="discont is obsolete").status == "fixed"


@pytest.mark.parametrize(
    ("first", "proposal", "status"),
    [
        ("work", '{"phone": "{{ mobile }}"}', "held"),
        ("work", '{"work": "{{ work }}", "phone": "{{ mobile }}"}', "fixed"),
        ("work", '{"phone": "{{ work }}", "mobile": "{{ mobile }}"}', "held"),
        ("work", '{"phone": "{{ work }}"}', "held"),
        ("mobile", '{"phone": "{{ mobile }}"}', "fixed"),
    ],
)
def test_a_key_that_stands_twice_loses_neither_value_unseen(first, proposal, status):
    template = '{"n": 1, "n": 1, "phone": "{{ ' + first + ' }}", "phone": "{{ mobile }}"}'
    rows = [{"work": "+14155550101", "mobile": "+14155550199"}]
    assert mend(template, obj(), rows, '{"n": 1, ' + proposal[1:]).status == status


@pytest.mark.parametrize(
    ("fees", "payloads"), [(["12,50", "3,95"], None), (["12.5", 4], [12.5, 4])]
)
def test_a_join_does_not_split_an_amount_at_its_comma(fees, payloads):
    schema = obj(v={"type": "array", "items": {"type": "number"}})
    outcome = mend('{"v": [{{ fees | join(", ") }}]}', schema, [{"fees": fees}])
    assert outcome.payloads == (payloads and [{"v": payloads}])


def test_a_null_that_a_filter_had_made_text_is_blanked_with_a_warning():
    outcome = mend('{"v": "{{ v | upper }}"}', obj(v={"type": "string"}), [{"v": None}, {"v": "a"}])
    assert outcome.payloads == [{"v": ""}, {"v": "A"}]
    assert "blank in place of null" in str(outcome.warnings)


@pytest.mark.parametrize(
    ("items", "status"), [("(a + b) | unique | list", "fixed"), ("(a + b)[:2]", "refused")]
)
def test_a_set_may_lose_only_its_repeats(items, status):
    schema, rows = obj(tags={"uniqueItems": True}), [{"a": ["vip", "emea"], "b": ["emea", "new"]}]
    proposal = '{"tags": {{ ' + items + " | tojson }}}"
    assert mend('{"tags": {{ (a + b) | tojson }}}', schema, rows, proposal).status == status
