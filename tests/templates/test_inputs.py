"""Rows and schemas as people save them."""

import json
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import openpyxl
import pytest

from mendloop import BadInput, TemplateJob
from mendloop.kinds.templates.documents import read_document
from mendloop.kinds.templates.rows import store_rows
from mendloop.kinds.templates.schemas import load_schema
from mendloop.kinds.templates.weaknesses import weaknesses
from mendloop_worker.kinds.templates.engine.check.violations import violations
from tests.support.template_engine import mend
from tests.support.templates import obj, text
from tests.support.tools import write

TEMPLATE = '{"n": {{ name | tojson }}, "z": {{ row["zip code"] | tojson }}}'
CLEAN = 'name,zip code\n"Zoë, Inc",02134\nBo,10001\n'
ROWS = [{"name": "Zoë, Inc", "zip code": "02134"}, {"name": "Bo", "zip code": "10001"}]
SEMICOLONS = "name;zip code\nZoë, Inc;02134\nBo;10001\n"


class MemoryBlobs(dict):
    def put(self, data):
        self[sha256(data).hexdigest()] = data
        return sha256(data).hexdigest()


def read(content=None):
    write(".", {"rows": content} if content is not None else {})
    blobs = MemoryBlobs()
    stored = store_rows(Path("rows"), TEMPLATE, blobs, [])
    rows = [row for digest in stored.chunks for row in json.loads(blobs[digest])]
    return [r if isinstance(r, dict) else dict(zip(stored.columns, r, strict=True)) for r in rows]


FORMS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep": f"sep=;\r\n{SEMICOLONS}",
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16 tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "title": f"Orders, December\n\n{CLEAN}",
    "padded title": f"Orders;\n;\n{SEMICOLONS}",
    "empty rows": CLEAN.replace("\nBo", "\n\n,\n \nBo") + ",\n",
    "padded headers": CLEAN.replace("name,zip code", " name ,zip code ,"),
    "spaced": 'name, zip code\n"Zoë, Inc", 02134\nBo, 10001\n',
    "text formulas": CLEAN.replace("02134", '="02134"'),
    "json": json.dumps(ROWS, indent=2),
    "wrapped json": json.dumps({"orders": ROWS}),
    "json lines": "\n\n".join(map(json.dumps, ROWS)).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_rows(form):
    assert read(FORMS[form]) == ROWS


def test_a_spreadsheet_gives_what_its_cells_show():
    book = openpyxl.Workbook()
    for row in (["Orders"], [], ["name", "zip code", "on"], ["Bo", 2134, datetime(2026, 4, 3)]):
        book.active.append(row)
    book.active["B4"].number_format = "00000"
    book.save("rows")
    assert read() == [{"name": "Bo", "zip code": "02134", "on": "2026-04-03"}]
    book.active["A4"] = "=C1"
    book.save("rows")
    with pytest.raises(BadInput, match="cell A4: a formula with no saved value"):
        read()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,name\na,b", 'line 1: duplicate header "name"'),
        ("name,zip code\nZoë, Inc,02134", "line 2: 3 cells under 2 headers"),
        ('name,zip code\n"Bo,1\nAl,2', "line 2: a quote is never closed"),
        ("name,zip code\n", "there are no rows"),
        ("", "empty"),
        ('{"a": 1}\n{"a": }\n', "line 2, column 7"),
        ('[{"a": 1, "a": 2}]', 'the key "a" stands twice'),
        ('[{"a": NaN}]', "row 1: holds nan"),
        ('[{"a": ' + "[" * 99_999, "nested deeper"),
        (b"PK\x03\x04 damaged", "not a readable xlsx"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_what_is_ambiguous_or_damaged_is_refused_with_its_cause(content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_headers_in_another_case_need_no_repair(run):
    write(".", {"t.j2": TEMPLATE, "s.json": "{}", "r.csv": "NAME,Zip_Code\nBo,02134"})
    record = run(TemplateJob(template="t.j2", schema="s.json", rows="r.csv", out="out"))
    assert record.status == "passed"
    assert json.loads(Path("out").read_text()) == {"n": "Bo", "z": "02134"}


def test_a_long_integer_is_not_rounded(run):
    write(".", {"t.j2": '{"n": {{ n }}}', "s.json": "{}", "r.csv": f"n\n{10**25 + 1}"})
    run(TemplateJob(template="t.j2", schema="s.json", rows="r.csv", out="out"))
    assert json.loads(Path("out").read_text()) == {"n": 10**25 + 1}


def test_a_pointer_keeps_its_references_and_yaml_keeps_its_codes():
    api = """
openapi: 3.0.3
components:
  schemas:
    Order:
      properties:
        country: {$ref: "#/components/schemas/Country"}
        service: {$ref: "codes.yaml"}
        note: {type: string, nullable: true}
    Country: {enum: [NO, SE]}
"""
    write(".", {"api.yaml": api, "codes.yaml": "enum: [01, 03]"})
    schema = load_schema("api.yaml#/components/schemas/Order")
    assert violations({"country": "NO", "service": "03", "note": None}, schema) == []
    assert [each.path for each in violations({"country": "DK", "service": 3}, schema)] == [
        "country",
        "service",
    ]
    assert "accepts anything" in next(weaknesses(load_schema("api.yaml"))).message


def test_a_remote_reference_is_never_fetched(receiver):
    write(".", {"s.json": json.dumps({"$ref": f"{receiver.url}/s.json"})})
    with pytest.raises(BadInput, match="never fetched"):
        load_schema("s.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("type: strnig", "not a valid JSON Schema"),
        ("a: [1\nb: 2", "line 2"),
        ("[" * 50_000, "nest"),
        ("&a [*a]", "nested deeper"),
        ("$ref: '#/$defs/gone'", "not a valid JSON Schema"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_schema_is_refused(content, cause):
    write(".", {"s.yaml": content})
    with pytest.raises(BadInput, match=cause):
        load_schema("s.yaml")


def test_keywords_that_check_nothing_are_named():
    parts = {"lines": {"type": "array", "maxLength": 35}, "name": {"maxlength": 5}}
    first, second = weaknesses({"properties": parts})
    assert first.message == "maxLength on an array, and not on its items, checks nothing: lines."
    assert second.message == '"maxlength" checks nothing, where "maxLength" would: name.'


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"pattern": r"^\d+$"}, "12\n"), ({"pattern": r"^\d+$"}, "١٢"), ({"pattern": r"^\W$"}, "é")],
)
def test_a_value_on_which_the_two_validators_differ_never_passes(schema, value):
    assert violations(value, schema)


def test_nor_does_it_pass_after_a_row_that_failed():
    rows = [{"a": "x1"}, {"a": "é"}, {"a": "-"}]
    [problem] = mend('{"a": {{ a | tojson }}}', obj(a=text(pattern=r"^\W$")), rows).problems
    assert problem.first_rows == (1, 2)


def test_a_pattern_that_takes_too_long_is_named_beside_other_faults():
    pattern = r"^(a+)+(?=b)\1$"
    schema = obj(a=text(1), b={"pattern": pattern})
    _, found = violations({"a": "xx", "b": "a" * 20 + "!"}, schema)
    assert (found.path, found.rule, pattern in found.expected) == ("b", "pattern", True)


def test_short_lines_are_counted_and_the_first_is_named():
    write(".", {"rows": "name,zip code\nAl,1\nBo\nCy,2,\nDi\n"})
    notices = []
    assert store_rows(Path("rows"), TEMPLATE, MemoryBlobs(), notices).count == 4
    assert [each.message for each in notices] == [
        "2 lines had too few cells, so the last were read as blank: first line 3."
    ]


def test_yaml_keeps_codes_and_dates_as_text_and_takes_a_trailing_tab():
    write(".", {"s.yaml": "text: [03, NO, on, 1_000, 2026-01-02]\t\nother: [3, 1.5, true, ~]\n"})
    assert read_document(Path("s.yaml")) == {
        "text": ["03", "NO", "on", "1_000", "2026-01-02"],
        "other": [3, 1.5, True, None],
    }
