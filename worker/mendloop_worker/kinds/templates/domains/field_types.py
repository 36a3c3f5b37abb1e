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
    [r"\w*phone\w*", "tel", r"telefon\w*", "fax", "mobile", "cell", "msisdn"],
    precedence=20,
    traits=Traits(is_exact=True, may_be_quantity=False),
)
POSTCODE: FieldType = BuiltInFieldType(
    "a postcode",
    ["post(al)? ?code", "postal", r"zip\w*", "plz", "cep", "pin ?code"],
    precedence=30,
    traits=Traits(is_exact=True, may_be_quantity=False),
)
COUNTRY: FieldType = BuiltInFieldType(
    "a country", [r"country\w*", "nation", "land", "pays", "pais"], precedence=40
)
STATE: FieldType = BuiltInFieldType(
    "a state",
    [r"state\w*", r"province\w*", r"region\w*", "county", "territory", "subdivision"],
    precedence=50,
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
    [r"addr\w*", r"street\w*", "strasse", r"lines?( \d)?$"],
    precedence=80,
    traits=Traits(is_prose=True, wrap=Offer("wrap_address", "long addresses wrapped")),
)
# ID is 90, and CODE is 100.
