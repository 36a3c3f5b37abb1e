"""Text, numbers, booleans, dates and enums: what any payload has."""

from mendloop_worker.kinds.templates.domains.field_types import DATE, EMAIL, PHONE
from mendloop_worker.kinds.templates.domains.generic import (
    bad_data,
    dates,
    filters,
    guards,
    numbers,
    rules,
)
from mendloop_worker.kinds.templates.engine.hooks import BuiltInDomain, RuleStage

_TEXT_FILTERS = (filters.truncate_address, filters.split_name)
_OTHER_FILTERS = (
    filters.default_value,
    filters.to_number,
    filters.to_boolean,
    filters.match_choice,
)

DOMAIN = BuiltInDomain(
    is_fallback=True,
    filters={each.__name__: each for each in (*_TEXT_FILTERS, *_OTHER_FILTERS)},
    text_filters=_TEXT_FILTERS,
    field_types=[EMAIL, PHONE, DATE],
    staged_rules={
        RuleStage.JSON_TYPE: [rules.convert_type, rules.trim_spaces],
        RuleStage.CASE: [rules.match_case],
        RuleStage.LAST_RESORT: [rules.cut_long_text, rules.blank_to_null],
    },
    normal_forms=[guards.normal_forms],
    judges=[numbers.judge_number, guards.judge_punctuation, dates.judge_date],
    bad_data_causes=[
        bad_data.too_short,
        bad_data.too_long,
        bad_data.out_of_range,
        bad_data.not_a_number,
        dates.ambiguous_date,
    ],
)
