"""What differs between the drafts of JSON Schema, for both sides of a template job."""


def checks_formats(schema: object) -> bool:
    """From draft 2019-09 on, `format` is a mere note. A schema that names no draft means it."""
    draft = schema.get("$schema") if isinstance(schema, dict) else None
    return "/draft/20" not in str(draft)
