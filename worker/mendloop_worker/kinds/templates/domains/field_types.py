"""The field types of the built-in domains, in one table because their keys compete.

The lowest precedence wins: `email_address` is an e-mail address, and `street_name` is text.
"""

from mendloop_worker.kinds.templates.domain import FieldType, Offer
from mendloop_worker.kinds.templates.engine.field_types import CODE, ID, TEXT
from mendloop_worker.kinds.templates.engine.hooks import BuiltInFieldType, Traits

__all__ = [
    "ADDRESS",
    "CODE",
    "COUNTRY",
    "DATE",
    "EMAIL",
    "ID",
    "LANGUAGE",
    "PHONE",
    "POSTCODE",
    "STATE",
    "TEXT",
]

EMAIL: FieldType = BuiltInFieldType(
    "an e-mail address", ["e ?mail", "mail$"], precedence=10, traits=Traits(is_exact=True)
)
PHONE: FieldType = BuiltInFieldType(
    "a phone number",
    [
        "(tele|cell|mobile)?phones?(number)?",
        "tel",
        r"telefon\w*",
        "fax",
        "mobile",
        "cell",
        "msisdn",
    ],
    precedence=20,
    traits=Traits(is_exact=True, may_be_quantity=False, must_end_key=True),
)
POSTCODE: FieldType = BuiltInFieldType(
    "a postcode",
    ["post(al)? ?code", "postal", "zip(code)?", "plz", "cep", "pin ?code"],
    precedence=30,
    traits=Traits(is_exact=True, may_be_quantity=False, must_end_key=True, has_codes=True),
)
LANGUAGE: FieldType = BuiltInFieldType(
    "a language",
    ["languages?", "lang", "locale", "sprache"],
    precedence=35,
    traits=Traits(must_end_key=True),
)
COUNTRY: FieldType = BuiltInFieldType(
    "a country",
    ["country(code)?", "countries", "nation", "land", "pays", "pais"],
    precedence=40,
    traits=Traits(has_codes=True, must_end_key=True),
)
STATE: FieldType = BuiltInFieldType(
    "a state",
    ["(state|province|region)(code)?", "state ?prov", "county", "territory", "subdivision"],
    precedence=50,
    traits=Traits(has_codes=True, must_end_key=True),
)
DATE: FieldType = BuiltInFieldType(
    "a date",
    ["date", "day", "time", "timestamp"],
    precedence=60,
    traits=Traits(may_be_quantity=False),
)
# TEXT is 70.
ADDRESS: FieldType = BuiltInFieldType(
    "an address",
    [r"addr\w*", r"street\w*", "strasse", "adresse", "calle", "direccion", "rue", r"lines?( \d)?$"],
    precedence=80,
    traits=Traits(is_prose=True, wrap=Offer("wrap_address", "long addresses wrapped")),
)
# ID is 90, and CODE is 100.
