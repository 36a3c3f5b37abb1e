"""Filters for addresses, postcodes, countries and states."""

import re
from collections.abc import Iterator

from mendloop_worker.kinds.templates.domains.cells import cell_text, is_empty_cell
from mendloop_worker.kinds.templates.domains.postal.places import (
    country_code,
    long_code,
    state_code,
)

_ZIP = re.compile(r"([0-9]{3,5})(?:[- ]([0-9]{4}))?")
_LOWEST_ZIP = 501
_ZIP_COUNTRIES = {"US", "PR", "VI", "GU", "AS", "MP"}
# The states whose ZIP codes start with a zero, each with its ranges.
_ZERO_ZIPS = {
    "NY": [(501, 544), (6390, 6390)],
    "PR": [(600, 799), (900, 999)],
    "VI": [(800, 899)],
    "MA": [(1000, 2799), (5500, 5599)],
    "RI": [(2800, 2999)],
    "NH": [(3000, 3899)],
    "ME": [(3900, 4999)],
    "VT": [(5000, 5499), (5600, 5999)],
    "CT": [(6000, 6999)],
    "NJ": [(7000, 8999)],
    "AE": [(9000, 9899)],
}
_POSTCODE_PUNCTUATION = re.compile(r"[\s.\-\u2010-\u2015]+")


def wrap_address(value: object, width: int = 35) -> list[object]:
    """Split an address into a list of lines of at most `width` characters, losing nothing."""
    if is_empty_cell(value):
        return []
    if not isinstance(value, str) or (len(value) <= width and "\n" not in value):
        return [value]
    return [*_wrapped(value, width)]


def format_us_zip(value: object, country: object = None) -> object:
    """Restore a ZIP's leading zeros (2134 is 02134). Pass the country if some rows are foreign."""
    if not is_empty_cell(country) and country_code(str(country)) not in _ZIP_COUNTRIES:
        return value
    match = _ZIP.fullmatch(cell_text(value))
    if not match or int(match[1]) < _LOWEST_ZIP:
        return value
    if not match[2]:
        return match[1].zfill(5)
    # Three digits and then four is a Japanese postcode.
    return f"{match[1].zfill(5)}-{match[2]}" if len(match[1]) > 3 else value


def restore_zip(value: object, state: object, country: object = None) -> object:
    """Restore a ZIP's leading zeros only if it then lies in its state: 2134 in MA is 02134."""
    match = _ZIP.fullmatch(cell_text(value))
    if not match or len(match[1]) == 5 or is_empty_cell(state):
        return value
    ranges = _ZERO_ZIPS.get(state_code(str(state), "US") or str(state).strip().upper(), [])
    is_inside = any(low <= int(match[1]) <= high for low, high in ranges)
    return format_us_zip(value, country) if is_inside else value


def compact_postcode(value: object) -> object:
    """Remove the spaces and hyphens of a postcode: 94117-1234 is 941171234."""
    return _POSTCODE_PUNCTUATION.sub("", cell_text(value)) or value


def to_country_code(value: object, letters: int = 2) -> object:
    """Give the ISO code of a country, of 2 or 3 letters: Germany is DE, UK is GB."""
    code = country_code(value) if isinstance(value, str) else None
    return (long_code(code) if letters == 3 else code) if code else value


def to_state_code(value: object, country: object = None) -> object:
    """Give the code of a state, province or county: Québec is QC. Pass its country, if known."""
    if not isinstance(value, str):
        return value
    return state_code(value, country if isinstance(country, str) else None) or value


def _wrapped(text: str, width: int) -> Iterator[str]:
    """Wrap at spaces only. `textwrap` is slow, and would split a long house number."""
    for rest in map(str.strip, text.splitlines()):
        while rest:
            end = len(rest) if len(rest) <= width else rest.rfind(" ", 0, width + 1)
            if end < 0:
                end = len(rest.partition(" ")[0])
            yield rest[:end].rstrip()
            rest = rest[end:].lstrip()
