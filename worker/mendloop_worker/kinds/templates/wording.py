"""For each rule that a payload can break: what was expected, and how to repair it."""

_UNKNOWN = ("a value that meets `{rule}`", "Change the value so that it meets the schema's rule.")
_WORDING = {
    "required": ("a value, since the field is required", "Add the field, from its column."),
    "type": ("type {limit}", "Convert the value to the right type, then write it with `tojson`."),
    "minLength": (
        "at least {limit} character{s}",
        "Map a column that holds the whole value, or leave an optional blank out; never pad it.",
    ),
    "maxLength": (
        "at most {limit} character{s}",
        "Shorten it with a filter: a code for a place, no punctuation in a phone or a postcode, "
        "`wrap_address` for an address, `truncate_address` for other text.",
    ),
    "pattern": ("text that matches {limit}", "Reformat the value to match, adding nothing to it."),
    "format": ("a valid {limit}", "Reformat the value, adding nothing to it."),
    "enum": ("one of {limit}", "Map each source value to the allowed value that means the same."),
    "const": ("exactly {limit}", "Write the one value that the schema allows."),
    "minimum": ("{limit} or more", "Check the column and its unit; never clamp the number."),
    "maximum": ("{limit} or less", "Check the column and its unit; never clamp the number."),
    "exclusiveMinimum": ("more than {limit}", "Check the column and its unit."),
    "exclusiveMaximum": ("less than {limit}", "Check the column and its unit."),
    "multipleOf": ("a multiple of {limit}", "Round the number."),
    "minItems": ("at least {limit} item{s}", "Fill the list from its columns."),
    "maxItems": ("at most {limit} item{s}", "Regroup the items into fewer, losing none."),
    "additionalProperties": ("no such field", "Give the field the schema's name, or remove it."),
    # Rendering checks these, and no schema does.
    "syntax": ("a valid Jinja2 template", "Correct the template's syntax."),
    "setup": ("a file that sets up Jinja", "Correct the file of `--jinja`. No template can."),
    "undefined": ("the name of a column", "Use the name of one of the columns."),
    "render": (
        "a template that renders",
        "Make the expression work for every row. Call a method, and `join` a list or write it "
        "with `tojson`.",
    ),
    "json": ("valid JSON", "Write each value with `tojson`, and put commas only between members."),
    "language": ("JSON", "Write JSON."),
    "quoting": ("the cell's text, unchanged", "Drop the quotes and write it with `tojson`."),
    "null": ("no text for a null", "Apply `default_value('')` first, or leave the field out."),
    "zero": ("the number in the cell", "Read the cell with `parse_number` first."),
    "letters": (
        "the cell's items",
        "Part the text at its separator: `.split(';') | select | list`.",
    ),
    "digits": (
        "a number that a float holds",
        "Write it as text if the schema allows that, or else apply `float`, which rounds it.",
    ),
    "empty": ("an empty list", "Write the whole list with `tojson`."),
    "zip": ("a ZIP code of its state", "Apply `restore_zip(state)`."),
    "limit": ("a template that ends quickly", "Remove the loop or the value that grows so large."),
    "duplicate": ("each key once", "Remove or rename one of the two keys."),
}


def expectation(rule: str, limit: str = "") -> str:
    """Say what the rule asks for. `limit` is its value in the schema, such as a length."""
    plural = "" if limit == "1" else "s"
    return _WORDING.get(rule, _UNKNOWN)[0].format(rule=rule, limit=limit, s=plural)


def fix_hint(rule: str) -> str:
    """Say in one sentence how to repair a field that breaks the rule."""
    return _WORDING.get(rule, _UNKNOWN)[1]
