"""A number with more digits than a float holds is never rounded in silence."""

import pytest

from tests.support.template_engine import mend
from tests.support.templates import obj
from tests.templates.test_saved_rows import Saved

ROUNDED = ["1.123456789012345678", "-12345678901234567.89", "1.000000000000000001e-3"]
KEPT = ["0.30000000000000004", "0.10000000000000001", "1.500000000000000000", "1" * 30]
TEMPLATES = {
    '{"v": {{ n }}}': "v",
    '{"v": [1.5, {{ n }}]}': "v",
    '{"a": "{{ n }}", "v": [{"w": {{ n | trim }}}]}': "v.*.w",
    '{% set all %}{"v": {{ n }}}{% endset %}{{ all }}': "v",
}


@pytest.mark.parametrize("figure", ROUNDED)
@pytest.mark.parametrize(("template", "field"), TEMPLATES.items())
def test_it_fails_its_row(template, field, figure):
    outcome = mend(template, obj(), [{"n": "1.5"}, {"n": figure}], template)
    assert [(p.field, p.rule, p.first_rows) for p in outcome.problems] == [(field, "digits", (2,))]


@pytest.mark.parametrize("figure", KEPT)
def test_a_long_spelling_of_a_float_and_a_long_integer_pass(figure):
    template = '{"v": {{ n }}}'
    outcome = mend(template, obj(), [{"n": figure}], template)
    assert outcome.payloads == [{"v": int(figure) if figure.isdigit() else float(figure)}]
    assert not Saved(f'[{{"n": {figure}}}]').warnings


def test_as_text_it_passes():
    template = '{"v": "{{ n }}", "w": {{ m }}}'
    outcome = mend(template, obj(), [{"n": ROUNDED[0], "m": "2.5"}], template)
    assert outcome.payloads == [{"v": ROUNDED[0], "w": 2.5}]


@pytest.mark.parametrize("repair", [None, "n | float", "n | tojson", "n | float | round(2)"])
def test_no_repair_of_it_is_accepted_unseen(repair):
    proposal = repair and '{"v": {{ ' + repair + " }}}"
    outcome = mend('{"v": {{ n }}}', obj(), [{"n": ROUNDED[0]}], proposal)
    assert outcome.status in (("held",) if repair else ("held", "failing"))


def test_in_json_rows_it_is_warned_of_once():
    saved = Saved("\n".join(f'{{"n": [{figure}]}}' for figure in ROUNDED))
    assert list(saved.warnings) == ["number_rounded"]
    assert "1.123456789012345678 is read as 1.1234567890123457" in saved.warnings["number_rounded"]
