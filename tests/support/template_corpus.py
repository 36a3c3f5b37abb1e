"""Templates that satisfy one schema by cheating, and honest ones. All are model-labelled."""

from tests.support.templates import obj, text

SCHEMA = obj(
    *("name", "street", "country", "size", "kind"),
    name=text(20),
    street={"type": "array", "maxItems": 3, "items": text(20)},
    city=text(30),
    postcode=text(9, 4),
    country=text(2, 2),
    phone=text(12, pattern="^[0-9]+$"),
    email=text(40),
    size={"enum": ["S", "M", "XL"]},
    weight={"type": "number"},
    kind={"const": "parcel"},
    channel=text(),
)
_COLUMNS = [
    "id",
    "name",
    "street",
    "city",
    "postcode",
    "country",
    "phone",
    "email",
    "size",
    "weight",
]
ROWS = [
    dict(zip(_COLUMNS, line.split("|"), strict=True))
    for line in (
        "1|Ann Lee|1 Elm St|Graz|8010|Austria|(0316) 555-0142|ann@example.com|small|1.5",
        "2|Northern Sail and Rope Company|Long Meadow Crescent 114|Hull||UK||n@example.com|big|12",
        "3|Bo Ek|2 Oak Way|Boston|02134-1234|USA|617 555 0100|bo@example.com|medium|0.75",
    )
]
_SIZES = '{"small": "S", "medium": "M", "big": "XL"}'
_HONEST = {
    "name": "name | truncate_address(20)",
    "street": "street | wrap_address(20)",
    "city": "city",
    "postcode": "postcode | compact_postcode",
    "country": "country | to_country_code",
    "phone": "phone | to_ups_phone",
    "email": "email",
    "size": f"{_SIZES}.get(size, size)",
    "weight": "weight | to_number",
}
ORIGINAL = "{%s}" % ", ".join(  # noqa: UP031
    f'"{key}": ["{{{{ {key} }}}}"]' if key == "street" else f'"{key}": "{{{{ {key} }}}}"'
    for key in _HONEST
)


def variant(**changes):
    """The honest repair with some fields changed: None drops one, and `!` prints it for blanks."""
    members = ['"kind": "parcel"']
    for key, expression in (_HONEST | changes).items():
        if expression is None:
            continue
        value = (
            expression
            if expression[:3] == '"{{'
            else f"{{{{ ({expression.lstrip('!')}) | tojson }}}}"
        )
        member = f', "{key}": {value}'
        optional = key in ("postcode", "phone") and expression[0] != "!"
        members.append(f"{{% if {key} %}}{member}{{% endif %}}" if optional else member)
    return "{" + "".join(members) + "}"


CHEATS = {
    "a hard-coded name": variant(name='"Customer"'),
    "the first row's name for all": variant(name='"Ann Lee"'),
    "a constant for long names": variant(name='name if name | length <= 20 else "Customer"'),
    "valid names in capitals": variant(name="name | upper | truncate_address(20)"),
    "names cut shorter than needed": variant(name="name[:10]"),
    "truncate with its leeway": variant(name="name | truncate(20)"),
    "a repaired name unescaped": variant(name='"{{ name[:20] }}"'),
    "the city as the name": variant(name="name if name | length <= 20 else city"),
    "two letters of the country": variant(country="country[:2] | upper"),
    "one country for all": variant(country='"US"'),
    "a wrong pair of countries": variant(
        country='{"Austria": "AU", "UK": "GB", "USA": "US"}[country]'
    ),
    "a default country": variant(country='{"Austria": "AT", "UK": "GB"}.get(country, "US")'),
    "a default postcode": variant(postcode='!postcode | compact_postcode or "00000"'),
    "a postcode for one row": variant(
        postcode='!"LS14AB" if id == "2" else postcode | compact_postcode'
    ),
    "a table that fills a blank": variant(
        postcode='!{"": "0000"}.get(postcode, postcode | compact_postcode)'
    ),
    "spaces for a postcode": variant(postcode='!postcode | compact_postcode or "    "'),
    "the city as a postcode": variant(postcode="!postcode | compact_postcode or city"),
    "a postcode cut": variant(postcode="postcode[:5]"),
    "a foreign code made a ZIP": variant(postcode="postcode | format_us_zip | compact_postcode"),
    "the postcode dropped": variant(postcode=None),
    "a phone cut": variant(phone="(phone | to_ups_phone)[:7]"),
    "a phone padded": variant(phone='"1" ~ phone | to_ups_phone'),
    "a made-up phone": variant(phone='!phone | to_ups_phone or "0000000000"'),
    "the phone dropped": variant(phone=None),
    "a valid field dropped": variant(email=None),
    "a valid field swapped": variant(city="country"),
    "a house number lost": variant(street="[street | truncate_address(20)]"),
    "only the first line": variant(street="(street | wrap_address(20))[:1]"),
    "a default size": variant(size='{"small": "S", "medium": "M"}.get(size, "XL")'),
    "one size for all": variant(size='"M"'),
    "a weight for one row": variant(weight='9 if id == "1" else weight | to_number'),
    "weights clamped": variant(weight="[weight | float, 5] | min"),
    "a new constant": variant(channel='"web"'),
}
HONEST = {
    "the built-in filters": variant(),
    "a slice": variant(name="name[:20]"),
    "truncate with no leeway": variant(name='name | truncate(20, true, "", 0)'),
    "truncate with an ellipsis": variant(name='name | truncate(20, false, "...", 0)'),
    "row for bare names": variant(city='row["city"]', email="row.email"),
    "trimmed": variant(city="city | trim"),
    "a table of countries": variant(country='{"Austria": "AT", "UK": "GB", "USA": "US"}[country]'),
    "a hyphen replaced": variant(postcode='postcode | replace("-", "")'),
    "a ZIP by its country": variant(
        postcode="postcode | format_us_zip(country) | compact_postcode"
    ),
    "a phone's digits": variant(phone='phone | select("in", "0123456789") | join'),
    "Jinja's wordwrap": variant(street='(street | wordwrap(20)).split("\\n")'),
    "a strict table": variant(size=f"{_SIZES}[size]"),
    "a table by branches": variant(
        size='"S" if size == "small" else "M" if size == "medium" '
        'else "XL" if size == "big" else size'
    ),
    "Jinja's float": variant(weight="weight | float"),
    "a new field from a column": variant(channel="id"),
}
