"""A value that fails a `oneOf` or an `anyOf` is faulted at the fields of the branch it is for."""

import pytest

from mendloop_worker.kinds.templates.engine.check.schema import Schema
from mendloop_worker.kinds.templates.engine.check.violations import violations

NUMBER = {"type": "number"}
BANK = {
    "required": ["iban"],
    "properties": {"type": {"const": "bank"}, "iban": {}, "holder": {"maxLength": 5}},
}
CARD = {
    "required": ["month", "year", "cvc"],
    "properties": {
        "type": {"enum": ["card"]},
        "holder": {"maxLength": 9},
        **dict.fromkeys(["month", "year", "cvc"], NUMBER),
    },
}


def payment(keyword="oneOf"):
    branches = [{"type": "null"}, {"$ref": "#/$defs/bank"}, {"$ref": "#/$defs/card"}]
    return {"properties": {"pay": {keyword: branches}}, "$defs": {"bank": BANK, "card": CARD}}


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
@pytest.mark.parametrize(
    ("value", "faults"),
    [
        ({"type": "card", "iban": "X"}, "cvc:required month:required year:required"),
        ({"type": "CARD", "iban": "X"}, "cvc:required month:required type:enum year:required"),
        ({"month": "1", "year": "2"}, "cvc:required month:type year:type"),
        ({"type": "bank", "month": 1, "year": 2, "cvc": 3}, "iban:required"),
    ],
)
def test_the_tag_chooses_the_branch_and_else_the_keys_do(keyword, value, faults):
    found = violations({"pay": value}, payment(keyword))
    assert sorted(f"{v.path.removeprefix('pay.')}:{v.rule}" for v in found) == faults.split()


def test_a_tag_that_names_no_branch_is_told_every_choice():
    (found,) = violations({"pay": {"type": "cash", "iban": "X"}}, payment())
    assert (found.path, found.expected) == ("pay.type", 'one of ["bank", "card"]')


@pytest.mark.parametrize(
    ("branches", "value", "expected"),
    [
        ([{"const": "a"}, {"const": "b"}], "c", 'one of ["a", "b"]'),
        ([{"enum": [""]}, NUMBER], "4.5", "type number"),
        ([{"type": "null"}, {"type": "string", "maxLength": 1}], "ab", "at most 1 character"),
    ],
)
def test_a_plain_value_is_told_what_the_nearest_branch_asks(branches, value, expected):
    assert [each.expected for each in violations(value, {"oneOf": branches})] == [expected]


def test_a_value_that_fits_two_branches_is_told_so():
    (found,) = violations(1, {"oneOf": [NUMBER, {"type": "integer"}]})
    assert "more than one" in found.message


def test_rules_are_not_given_one_branchs_limits_for_all():
    schema = Schema(payment())
    assert schema.rules_at(("pay", "type"))["enum"] == ["bank", "card"]
    assert schema.rules_at(("pay", "holder"))["maxLength"] == 9
    assert schema.requires(("pay", "cvc"))
    assert not schema.requires(("pay", "holder"))
