"""A template domain: account numbers as people write them, and as banks take them."""

import re
from collections.abc import Iterator

from mendloop.plugins import Domain, FailingField, FieldType, Offer

IBAN = FieldType("an IBAN", keys=["iban"])


def to_iban(value: object) -> object:
    """Give an IBAN in capitals and without spaces, if its check digits are right."""
    iban = "".join(str(value).split()).upper()
    if not re.fullmatch(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", iban):
        return value
    number = int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4]))
    return iban if number % 97 == 1 else value


def ibans(field: FailingField) -> Iterator[Offer]:
    if field.type is IBAN:
        yield Offer("to_iban", "IBANs without spaces")


DOMAIN = Domain(filters={"to_iban": to_iban}, field_types=[IBAN], rules=[ibans])
