"""The formats of UPS's shipping API: phones, dates, weights and service codes."""

from mendloop_worker.kinds.templates.domains.ups import filters, guards, rules
from mendloop_worker.kinds.templates.engine.hooks import BuiltInDomain, RuleStage

_TEXT_FILTERS = (filters.to_ups_phone, filters.to_ups_date, filters.lookup_service_code)
_WEIGHT_FILTERS = (filters.convert_weight, filters.round_weight)

DOMAIN = BuiltInDomain(
    filters={each.__name__: each for each in (*_TEXT_FILTERS, *_WEIGHT_FILTERS)},
    text_filters=_TEXT_FILTERS,
    staged_rules={
        RuleStage.NORMAL_FORM: [rules.phones],
        RuleStage.TARGET_FORMAT: [rules.dates, rules.services],
    },
    normal_forms=[guards.normal_forms],
)
