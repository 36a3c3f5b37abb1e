import pytest

import mendloop
from mendloop import (
    TEMPLATE_FILTERS,
    ColumnInfo,
    CorrectionAttempt,
    CorrectionOptions,
    MaxCorrectionsExceeded,
    ValidationError,
    attempt_correction,
    extract_template_from_response,
    format_errors_for_llm,
    format_user_feedback,
    self_correction_loop,
    validate_template_output,
)
from tests.support.servers import gives_template
from tests.support.templates import SIZE_SCHEMA, SIZES, sizes_mended

PHONE = ValidationError(
    "ShipTo.Phone.Number", "invalid format", "10-digit US phone number", "555-1234", "pattern"
)
SHIPMENT = """{"ShipTo": {"Name": "{{ name }}", "Phone": {"Number": "{{ phone }}"},
"Address": {"AddressLine": ["1 Elm St"], "City": "Boston", "CountryCode": "{{ country }}"}}}"""


def test_every_export_loads():
    assert all(getattr(mendloop, name) for name in mendloop.__all__)


def test_the_default_schema_is_a_ups_shipment():
    address = {"AddressLine": ["x" * 36], "City": "Boston", "CountryCode": "US"}
    ship_to = {"Name": "Bo", "Phone": {"Number": "5551234"}, "Address": address}
    result = validate_template_output(
        {"ShipTo": ship_to, "Service": {}, "Package": [{"Packaging": {}}]}
    )
    assert not result.valid
    assert {(error.path, error.schema_rule) for error in result.errors} == {
        ("ShipTo.Phone.Number", "minLength"),
        ("ShipTo.Address.AddressLine.0", "maxLength"),
        ("Service.Code", "required"),
        ("Package.0.Packaging.Code", "required"),
    }


def test_feedback_for_a_person_and_for_a_model():
    attempt = CorrectionAttempt(attempt_number=2, original_template="", validation_errors=[PHONE])
    assert format_user_feedback(attempt, 3).splitlines() == [
        "Template validation failed (attempt 2 of 3)",
        "Error: Field 'ShipTo.Phone.Number' invalid format",
        "Expected: 10-digit US phone number",
        'Got: "555-1234" (missing area code)',
        "Attempting correction...",
    ]
    labels = [line.partition(":")[0] for line in format_errors_for_llm([PHONE]).splitlines()]
    assert labels[1:] == ["Field", "Expected", "Got", "Fix"]


@pytest.mark.parametrize("template", ['{"a": 1}', '{"a": "\n```python\nx\n```\n"}'])
@pytest.mark.parametrize("reply", ["Here:\n```jinja2\n%s\n```\nDone.", "```\n%s\n```", " %s\n"])
def test_a_template_is_taken_from_its_fence(template, reply):
    assert extract_template_from_response(reply % template) == template


def test_one_correction_is_one_call(model):
    model.script = [gives_template('{"a": 2}')]
    attempt = attempt_correction('{"a": 1}', [PHONE], [ColumnInfo("phone", "string")])
    assert attempt.corrected_template == '{"a": 2}'
    assert 'Added: {"a": 2}' in attempt.changes_made
    assert all(name in model.prompt(0) for name in [*TEMPLATE_FILTERS, "only what is needed"])


def test_the_loop_checks_rows_else_samples_else_made_samples():
    made = [ColumnInfo(name, "string") for name in ("name", "phone", "country")]
    assert self_correction_loop(SHIPMENT, made).final_template == SHIPMENT
    sampled = [*made[:2], ColumnInfo("country", "string", sample_values=["US", "Germany"])]
    result = self_correction_loop(SHIPMENT, sampled)
    assert (result.success, result.total_attempts) == (True, 1)
    assert result.attempts[0].validation_errors[0].actual == "Germany"
    assert result.attempts[0].corrected_template == result.final_template
    with pytest.raises(MaxCorrectionsExceeded, match="missing area code"):
        self_correction_loop(
            SHIPMENT, made, rows=[{"name": "Bo", "phone": "5551234", "country": "US"}]
        )


def test_an_escalation_carries_the_attempts_and_the_options(model):
    model.script = [gives_template(sizes_mended(count)) for count in (1, 2)]
    columns = [ColumnInfo("size", "string", sample_values=["small", "medium", "large"])]
    with pytest.raises(MaxCorrectionsExceeded) as raised:
        self_correction_loop(SIZES, columns, SIZE_SCHEMA, 2)
    attempts = raised.value.result.attempts
    assert [attempt.original_template for attempt in attempts] == [SIZES, sizes_mended(1)]
    assert raised.value.options == list(CorrectionOptions)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("truncate_address", ("12 Long Meadow Road", 16), "12 Long Meadow"),
        ("format_us_zip", (2134,), "02134"),
        ("format_us_zip", ("",), ""),
        ("format_us_zip", ("H3B 4W8",), "H3B 4W8"),
        ("format_us_zip", ("8010", "Austria"), "8010"),
        ("to_ups_phone", ("+44 (0)20 7946 0000",), "442079460000"),
        ("to_ups_phone", ("555-0100 ext 2",), "555-0100 ext 2"),
        ("to_ups_date", ("2026-04-03",), "20260403"),
        ("to_ups_date", ("03/04/2026",), "03/04/2026"),
        ("convert_weight", (16, "oz", "lbs"), 1.0),
        ("round_weight", (0.01,), 0.1),
        ("split_name", ("Lee, Ann", "last"), "Lee"),
        ("lookup_service_code", ("UPS Ground",), "03"),
        ("default_value", (0, 5), 0),
        ("to_number", ("02134",), "02134"),
        ("to_country_code", ("Germany", 3), "DEU"),
        ("to_state_code", ("Florida",), "Florida"),
        ("to_state_code", ("Florida", "USA"), "FL"),
    ],
)
def test_filters(name, arguments, expected):
    assert TEMPLATE_FILTERS[name](*arguments) == expected


def test_the_released_filters_are_all_there():
    assert set(TEMPLATE_FILTERS) >= {
        *("truncate_address", "wrap_address", "format_us_zip", "compact_postcode", "split_name"),
        *("to_ups_phone", "to_ups_date", "convert_weight", "round_weight", "lookup_service_code"),
        *("default_value", "to_number", "to_boolean", "match_choice"),
        *("to_country_code", "to_state_code"),
    }
