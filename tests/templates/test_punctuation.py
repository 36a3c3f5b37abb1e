"""A repair may take out the marks that lay a value out, and not those that are part of it."""

import json
import re

import pytest

from tests.support.template_engine import mend

JOINED, SPLIT = "digits run together", "number split in two"


def replacing(key, cells, marks, by="", **options):
    """A proposal that replaces each of the marks, which the schema forbids."""
    rules = {"type": "string", "not": {"pattern": f"[{re.escape(marks)}]"}}
    filters = "".join(f" | replace({json.dumps(m, ensure_ascii=False)}, '{by}')" for m in marks)
    template = f'{{"{key}": {{{{ cell%s | tojson }}}}}}'
    schema = {"type": "object", "properties": {key: rules}}
    rows = [{"cell": cell} for cell in cells]
    return mend(template % "", schema, rows, template % filters, **options)


@pytest.mark.parametrize(
    ("key", "cell", "marks", "why"),
    [
        ("quantity", "1 1/2", " /", JOINED),
        ("size", "12 15/16", " /", JOINED),
        ("size", "10-20", "-", JOINED),
        ("size", "10.5-12.5", ".", JOINED),
        ("size", "100-250.5", ".", JOINED),
        ("salary", "1000-2000", "-", JOINED),
        ("salary", "1500-2250", "-", JOINED),
        ("years_exp", "3-5", "-", JOINED),
        ("box", "120\u00d760\u00d775", "\u00d7", JOINED),
        ("ratio", "16:9", ":", JOINED),
        ("sizes", "10,20,30", ",", JOINED),
        ("dose", "2.5mg", ".", JOINED),
        ("dose", "1,250 mg", ",", JOINED),
        ("lead_time", "3-5 days", "-", JOINED),
        ("address", "3/45 Main St", "/", JOINED),
        ("house_number", "12-14", "-", JOINED),
        ("order_id", "12345.0", ".", JOINED),
        ("phone", "4155550100.0", ".", JOINED),
        ("zip", "2134.0", ".", JOINED),
        ("amount", "(1250)", "()", "the minus"),
        ("amount", "$(1,250.00)", "()", "the minus"),
        ("amount", "1250-", "-", "the minus"),
        ("order_id", "-1250", "-", "the minus"),
        ("description", "Store at \u22125 C", "\u2212", "the minus"),
        ("blood_type", "O-", "-", "the minus"),
        ("skills", "C++, Java", "+", 'the "+"'),
        ("result", "nitrite (-)", "()-", "the minus"),
        ("pack", "2+1", "+", 'the "+"'),
        ("weight", "500±5 g", "±", 'the "+/-"'),
        ("card", "4111****1111", "*", 'the "****"'),
        ("rule", "!fragile", "!", 'the "!"'),
        ("profit", "△1200", "△", 'the "△"'),
        ("description", "Cable 6' black", "'", 'the "\'"'),
        ("phone", "2125550143 #204", " #", "two numbers, joined"),
        ("phone", "555-0143, 555-0144", " ,-", "two numbers, joined"),
        ("phone", "030/1234567/89", "/", "two numbers, joined"),
        ("skill", "C#", "#", 'the "#"'),
        ("result", "<5", "<", 'the "<"'),
        ("result", "≥ 60", "≥", 'the ">="'),
        ("dose", ".5mg", ".", 'the "."'),
        ("description", "Save 20% now", "%", 'the "%"'),
        ("description", "Gift card $25", "$", 'the "$"'),
    ],
)
def test_a_mark_that_is_part_of_the_value_is_not_lost_unseen(key, cell, marks, why):
    outcome = replacing(key, [cell], marks)

    assert outcome.status == "held"
    assert why in outcome.guards.holds[0].message


@pytest.mark.parametrize(("cell", "mark"), [("Bolt 1/2 in", "/"), ("2.5 mg", "."), ("2,5 mg", ",")])
def test_a_space_does_not_stand_for_the_mark_within_a_number(cell, mark):
    outcome = replacing("description", [cell], mark, " ")

    assert outcome.status == "held"
    assert SPLIT in outcome.guards.holds[0].message


@pytest.mark.parametrize(
    ("key", "cell", "marks", "by", "value"),
    [
        ("ssn", "123-45-6789", "-", "", "123456789"),
        ("cnpj", "12.345.678/0001-95", "./-", "", "12345678000195"),
        ("card", "4111 1111 1111 1111", " ", "", "4111111111111111"),
        ("sort_code", "12-34-56", "-", "", "123456"),
        ("diagnosis_code", "E11.9", ".", "", "E119"),
        ("shelf", "B-12-07", "-", "", "B1207"),
        ("device", "00:1B:44:11:3A:B7", ":", "", "001B44113AB7"),
        ("descriptor", "SQ *COFFEE, thanks!", "*!", "", "SQ COFFEE, thanks"),
        ("sku", "AB-12/3", "-/", "", "AB123"),
        ("order_id", "12-345", "-", "", "12345"),
        ("expiry", "11/27", "/", "", "1127"),
        ("ready", "14:30", ":", "", "1430"),
        ("period", "2026-03", "-", "", "202603"),
        ("price", "1,250.50 USD", ",", "", "1250.50 USD"),
        ("description", "Apt# 4, PO# 12", "#,", "", "Apt 4 PO 12"),
        ("dose", "2,5 mg", ",", ".", "2.5 mg"),
        ("size", "10\u201320", "\u2013", "-", "10-20"),
        ("result", "≤5", "≤", "<=", "<=5"),
        ("sizes", "3,4,5", ",", " ", "3 4 5"),
        ("phone", "212-555-0143 #204", "-", "", "2125550143 #204"),
        ("phone", "+1/212/555/0143", "/", "", "+12125550143"),
        ("phone", "212-555-0143,", "-,", "", "2125550143"),
        ("phone", "212-555-0143,212-555-0144", ",", ";", "212-555-0143;212-555-0144"),
        ("groups", "O-,A-", ",", " ", "O- A-"),
        ("time", "09:30", ":", ".", "09.30"),
        ("period", "03/2026", "/", " ", "03 2026"),
        ("description", "*NEW* Widget", "*", "", "NEW Widget"),
        ("description", "Pipe 1½ in", "½", " 1/2", "Pipe 1 1/2 in"),
    ],
)
def test_a_mark_that_only_lays_the_value_out_may_go(key, cell, marks, by, value):
    outcome = replacing(key, [cell], marks, by)

    assert (outcome.status, outcome.payloads) == ("fixed", [{key: value}])


@pytest.mark.parametrize(("cell", "mark"), [("1:30", ":"), ("1/2", "/"), ("10-20 kg", "-")])
def test_a_point_does_not_make_a_decimal_of_two_numbers(cell, mark):
    outcome = replacing("overtime", [cell], mark, ".")

    assert outcome.status == "held"
    assert "two numbers as one decimal" in outcome.guards.holds[0].message


@pytest.mark.parametrize(("cell", "mark", "by"), [("1½ in", "½", "1/2"), ("10³ cfu", "³", "3")])
def test_a_raised_digit_is_not_run_into_the_number_before_it(cell, mark, by):
    outcome = replacing("description", [cell], mark, by)

    assert outcome.status == "held"
    assert JOINED in outcome.guards.holds[0].message


@pytest.mark.parametrize(
    ("cells", "phones"),
    [
        (["030.123456", "089.654321"], ["030123456", "089654321"]),
        (["415-555-0100", "11-88", "(112)"], ["4155550100", "1188", "112"]),
        (["4155550100.0"], ["4155550100"]),
    ],
)
def test_rules_still_take_the_marks_out_of_phones(cells, phones):
    schema = {"properties": {"phone": {"type": "string", "pattern": "^[0-9]+$"}}}

    outcome = mend('{"phone": {{ cell | tojson }}}', schema, [{"cell": cell} for cell in cells])

    assert (outcome.status, outcome.payloads) == ("fixed", [{"phone": each} for each in phones])


@pytest.mark.parametrize(("locale", "status"), [("en_US", "fixed"), ("de_DE", "held")])
def test_the_locale_says_whether_a_comma_groups_thousands(locale, status):
    assert replacing("dose", ["1,250 mg"], ",", locale=locale).status == status


def test_an_example_shows_that_digits_are_meant_to_be_joined():
    example = {"row": {"cell": "10-20"}, "payload": {"size": "1020"}}

    outcome = replacing("size", ["10-20", "30-40"], "-", examples=[example])

    assert (outcome.status, outcome.payloads) == ("fixed", [{"size": "1020"}, {"size": "3040"}])


def test_an_example_does_not_vouch_for_the_loss_of_another_mark():
    example = {"row": {"cell": "10-20"}, "payload": {"size": "1020"}}

    assert replacing("size", ["10-20", "2.5mm"], "-.", examples=[example]).status == "held"


def test_a_valid_value_that_loses_a_mark_is_refused_and_not_only_held():
    template = '{"dose": {{ cell%s | tojson }}}'
    schema = {"properties": {"dose": {"not": {"pattern": "!"}}}}
    rows = [{"cell": "none!"}, {"cell": "2.5 mg"}]

    outcome = mend(template % "", schema, rows, template % '|replace("!", "")|replace(".", "")')

    assert outcome.guards.refusal.code == "valid_value_changed"


def test_the_first_of_two_phones_is_not_dropped():
    template = '{"phone": {{ cell%s | tojson }}}'
    schema = {"properties": {"phone": {"pattern": "^[0-9]+$"}}}
    rows = [{"cell": "2125550143,2125550144"}]

    outcome = mend(template % "", schema, rows, template % '.split(",")[-1]')

    assert outcome.guards.refusal.code == "value_cut"
