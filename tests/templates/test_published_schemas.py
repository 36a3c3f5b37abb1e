"""OpenAPI's keywords, references to other files, and what a fixer is shown and answers."""

import json

import pytest

from mendloop import BadInput, extract_template_from_response
from mendloop.kinds.templates.schemas import load_schema
from mendloop.kinds.templates.weaknesses import weaknesses
from mendloop_worker.kinds.templates.engine.check.violations import violations
from mendloop_worker.kinds.templates.schema_excerpt import schema_text
from tests.support.tools import write


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def api(root, version="3.0.3", **others):
    document = {"openapi": version, "components": {"schemas": {"Root": root, **others}}}
    write(".", {"api.json": json.dumps(document)})
    return load_schema("api.json#/components/schemas/Root")


def saved(**files):
    write(".", {f"{name}.json": json.dumps(schema) for name, schema in files.items()})
    return load_schema("root.json")


def faults(payload, schema):
    return [f"{each.path}:{each.rule}" for each in violations(payload, schema)]


@pytest.mark.parametrize(
    "part",
    [{"type": "string", "enum": ["a"]}, ref("A"), {"allOf": [ref("A")]}, {"oneOf": [ref("A")]}],
)
def test_nullable_allows_null_and_nothing_else(part):
    schema = api({"properties": {"x": part | {"nullable": True}}}, A={"enum": ["a"]})
    assert [faults({"x": x}, schema) for x in (None, "a", "b")] == [[], [], ["x:enum"]]
    warned = [each.code for each in weaknesses(schema)]
    assert warned == (["schema_nullable_enum"] if "enum" in part else [])


def test_a_request_needs_no_read_only_property():
    base = {"properties": {"id": ref("Id"), "at": ref("Text") | {"readOnly": True}, "name": {}}}
    root = {"allOf": [ref("Base"), {"required": ["id", "at", "name"]}]}
    assert faults({}, api(root, Base=base, Id={"readOnly": True}, Text={})) == ["name:required"]


def test_a_plain_schema_still_requires_what_is_read_only():
    schema = saved(root={"required": ["id"], "properties": {"id": {"readOnly": True}}})
    assert faults({}, schema) == ["id:required"]


def test_a_keyword_beside_a_reference_counts_only_from_openapi_3_1():
    root = {"properties": {"x": ref("A") | {"maxLength": 1}}}
    assert faults({"x": "ab"}, api(root, "3.1.0", A={})) == ["x:maxLength"]
    assert faults({"x": "ab"}, schema := api(root, A={})) == []
    assert "maxLength beside a $ref" in next(weaknesses(schema)).message


@pytest.mark.parametrize("mapping", [{}, {"Cat": "Cat", "Dog": ref("Dog")["$ref"]}])
def test_a_discriminator_decides_between_branches_that_overlap(mapping):
    discriminator = {"propertyName": "pet", "mapping": mapping}
    root = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": discriminator}
    schema = api(root, Cat={}, Dog={"properties": {"age": {"type": "integer"}}})
    assert faults({"pet": "Dog", "age": 3}, schema) == []
    assert faults({"pet": "Dog", "age": "3"}, schema) == ["age:type"]


def test_a_remote_reference_is_found_by_its_id_in_a_file_of_any_name():
    site = "https://schemas.invalid"
    files = {
        "root": {"properties": {"to": {"$ref": f"{site}/v1/address#street"}}},
        "a": {"$id": f"{site}/v1/address", "$defs": {"s": {"$anchor": "street", "$ref": "../t"}}},
        "b": {"$id": f"{site}/t#", "$ref": "#/$defs/s", "$defs": {"s": {"maxLength": 2}}},
    }
    write(".", {"broken.json": "{ address"})
    assert faults({"to": "abc"}, saved(**files)) == ["to:maxLength"]
    with pytest.raises(BadInput, match=r"b\.json and c\.json differ"):
        saved(c={"$id": f"{site}/t"})


def test_a_file_with_no_id_stands_for_one_address_of_its_name_with_a_warning():
    one, other = ({"$ref": f"https://schemas.invalid/{version}/n.json"} for version in "12")
    schema = saved(root={"items": one}, n={"type": "number"})
    assert faults(["1"], schema) == ["0:type"]
    assert [each.code for each in weaknesses(schema)] == ["schema_ref_assumed"]
    with pytest.raises(BadInput, match=r"2/n\.json is never fetched"):
        saved(root={"allOf": [one, other]})
    with pytest.raises(BadInput, match=r"1/n\.json is never fetched"):
        saved(root=one, n={"$id": other["$ref"]})


def test_draft_4_keeps_its_exclusive_bounds_across_files():
    root = {"$schema": "http://json-schema.org/draft-04/schema#", "items": {"$ref": "n.json"}}
    schema = saved(root=root, n={"minimum": 0, "exclusiveMinimum": True})
    assert faults([1, 0], schema) == ["1:exclusiveMinimum"]


def test_failing_fields_are_shown_with_their_descriptions_however_large_the_rest():
    others = {f"other{n}": {"type": "string", "maxLength": 35} for n in range(500)}
    line = {"properties": {"net.value": {"type": "integer", "description": "In cents."}}}
    lines = {"items": {"oneOf": [{"type": "null"}, {"$ref": "#/$defs/line"}]}}
    schema = {"properties": others | {"lines": lines}, "$defs": {"line": line}}
    text = schema_text(schema, ["lines.*.net.value", "lines.*.gross"])
    assert '- lines.*.net.value: {"type":"integer"}\n  Description: In cents.' in text
    assert "lines.*.gross is not in the schema. Its place has: net.value" in text


@pytest.mark.parametrize(
    "template",
    [
        '{% set a %}\n```\n{{ x }}\n```\n{% endset %}\n{"a": {{ a | tojson }} }',
        '{%- macro a() -%}\n```\n{%- endmacro %}{% set b = 1 %}\n{"a": {{ a() | tojson }}}',
        '{% set a = "}} %}\n```\n" %}\n{"a": {{ {"b": a} | tojson }}}',
        '{# } it\'s\n```\n#}\n{"a": {{ a }}}',
    ],
)
@pytest.mark.parametrize("reply", ["```jinja2\n%s\n```\nIt gives:\n```\n{}\n```", "%s"])
def test_a_fence_inside_a_template_does_not_cut_it(template, reply):
    assert extract_template_from_response(reply % template) == template
