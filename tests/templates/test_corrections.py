"""Every bad cell is named, and the CSVs of bad and of skipped rows can be given back as they are."""

import csv
import io
import json
from pathlib import Path

import pytest
from openpyxl import Workbook

from mendloop import BadInput, Client, TemplateJob
from mendloop.client import dispatch_of
from mendloop.kinds.templates.bad_rows import bad_cells
from mendloop.kinds.templates.resaved import Change, Form, change_of
from tests.support.templates import obj, text
from tests.support.tools import mendloop, write

TEMPLATE = '{"row": {{ row | tojson }}, "zip": {{ zip | tojson }}}'
SCHEMA = obj("zip", zip=text())
NAMES = ["=1+1", "'t Hooft", "'=real", "Łódź", "-5", "a\nb"]
ROWS = [
    {"id": f"0{n}", "name": NAMES[n % 6], "day": "2026-01-02", "zip": "" if n % 5 < 4 else f"Z{n}"}
    for n in range(15)
]
CORRECTED = [row | {"zip": row["zip"] or f"N{int(row['id'])}"} for row in ROWS]


def as_csv(rows, encoding="utf-8", **dialect):
    writer = csv.DictWriter(buffer := io.StringIO(), rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue().encode(encoding, "replace")


def as_xlsx(rows):
    book = Workbook()
    for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(cells)
    for cell in (cell for row in book.active.rows for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def codes(record):
    return {warning.code for warning in record.warnings}


class Desk:
    """Runs jobs whose payloads repeat their rows."""

    def __init__(self, client):
        self.client = client

    def run(self, data, template=TEMPLATE, schema=SCHEMA, **options):
        write(".", {"t.j2": template, "s.json": json.dumps(schema)})
        if data:
            Path("rows").write_bytes(data)
        options = {"rows": "rows", "out": "out.jsonl", "artifacts": "kept"} | options
        job = TemplateJob(template="t.j2", schema="s.json", **options)
        return self.client.wait(self.client.submit(job).id)

    def answer(self, parent, option, data=None):
        if data:
            Path("given.csv").write_bytes(data)
        return self.client.wait(self.client.resolve(parent.id, option, data and "given.csv").id)

    def cells(self, record, change=lambda state: state):
        ledger = dispatch_of(self.client).ledger
        return list(bad_cells(change(ledger.find(record.id).state), ledger.blobs(record.id)))

    def bad_rows(self, record):
        return read_csv(f"kept/bad-rows/{record.id}.csv")

    def corrected(self, record):
        return [row | {"zip": f"N{int(row['id'])}"} for row in self.bad_rows(record)]

    def payloads(self, key="row", out="out.jsonl"):
        return [json.loads(line)[key] for line in Path(out).read_bytes().splitlines()]


@pytest.fixture
def desk():
    with Client() as client:
        yield Desk(client)


def test_all_bad_cells_are_named_and_none_is_a_formula(desk):
    record = desk.run(b"Orders\n\n" + as_csv(ROWS))
    cells = desk.cells(record)
    assert tuple(cell.row for cell in cells) == record.escalation.rows
    assert (len(cells), cells[0][:4], cells[-1].line) == (12, (1, 4, "zip", ""), 19)
    assert cells[0].problem == "zip is blank. Expected at least 1 character."
    names = [row["name"] for row in desk.bad_rows(record)]
    assert names[:4] == ["'=1+1", "'t Hooft", "''=real", "Łódź"]
    assert f"kept/bad-rows/{record.id}.csv" in mendloop("show", record.id).stdout

    def as_stored_before(state):
        notes = {name: state.latest.notes[name] for name in ("failed", "problems")}
        return state.replace(latest=state.latest.replace(notes=notes))

    old = desk.cells(record, as_stored_before)
    assert (old[:10], [cell[:3] for cell in old[10:]]) == (cells[:10], [(13, 18, ""), (14, 19, "")])
    assert "earlier release" in old[-1].problem


def as_excel_shows(row):
    name = row["name"].removeprefix("'")
    return row | {"id": int(row["id"]), "name": name, "day": "1/2/2026"}


SAVED = {
    "as it is": as_csv,
    "with semicolons": lambda rows: as_csv(rows, "utf-8-sig", delimiter=";"),
    "as Unicode text": lambda rows: as_csv(rows, "utf-16", delimiter="\t"),
    "in a code page that lacks a letter": lambda rows: as_csv(rows, "cp1252"),
    "in another code page": lambda rows: as_csv(rows, "cp1250"),
    "sorted, with a row twice": lambda rows: as_csv([*reversed(rows), rows[0]]),
    "with two columns": lambda rows: as_csv(
        [{"ZIP": row["zip"], "mendloop_row": row["mendloop_row"]} for row in rows]
    ),
    "with remarks, under other headers": lambda rows: as_csv(
        [{name.upper(): cell for name, cell in row.items()} | {"Remarks": "asked"} for row in rows]
    ),
    "as JSON": lambda rows: json.dumps(rows).encode(),
    "as JSON Lines, with keys that some rows lack": lambda rows: "\n".join(
        map(
            json.dumps,
            [rows[0], *({k: row[k] for k in ("zip", "mendloop_row")} for row in rows[1:])],
        )
    ).encode(),
    "with zeros and apostrophes eaten": lambda rows: as_csv(list(map(as_excel_shows, rows))),
    "as a workbook": lambda rows: as_xlsx(list(map(as_excel_shows, rows))),
}


def test_corrected_bad_rows_give_all_payloads_however_they_are_saved(desk):
    parent = desk.run(b"Orders\n" + as_csv(ROWS, delimiter="|"), delimiter="|", header_row=2)
    for how, save in SAVED.items():
        record = desk.answer(parent, "correct_source", save(desk.corrected(parent)))
        assert (how, record.status, desk.payloads()) == (how, "passed", CORRECTED)
        assert not codes(record) & {"fewer_rows", "other_cells_changed"}
    assert "cells_restored" in codes(record)
    assert (record.title, record.answer.file_name) == ("t.j2 on given.csv", "given.csv")


def test_corrected_json_keeps_a_null_and_is_refused_by_its_rows_number(desk):
    rows = [{"zip": "", "n": 1, "note": "n/a"}, {"zip": "Z", "n": 2, "note": "a"}]
    parent = desk.run(json.dumps(rows).encode())
    [bad] = desk.bad_rows(parent)
    given = bad | {"zip": "N", "n": 1.5, "note": None}
    assert desk.answer(parent, "correct_source", json.dumps([given]).encode()).status == "passed"
    assert desk.payloads() == [{"zip": "N", "n": 1.5, "note": None}, rows[1]]
    for tag, said in (("row-1-00000000", "names no row"), (None, "is blank")):
        with pytest.raises(BadInput, match=f"row 2: .* {said}"):
            wrong = json.dumps([given, given | {"mendloop_row": tag}])
            desk.answer(parent, "correct_source", wrong.encode())


def test_skipped_rows_are_merged_from_json_too(desk):
    parent = desk.run(as_csv(ROWS))
    desk.answer(parent, "skip_problematic")
    given = [row | {"zip": f"N{int(row['id'])}"} for row in read_csv("out.skipped.csv")]
    record = desk.answer(parent, "correct_source", json.dumps(given).encode())
    assert (record.status, desk.payloads()) == ("passed", CORRECTED)


def test_a_corrected_number_is_not_rounded(desk):
    parent = desk.run(b'[{"zip": "", "n": 1, "all": [1]}]')
    [bad] = desk.bad_rows(parent)
    for cell in ({"n": "1.123456789012345678"}, {"all": "[1.123456789012345678]"}):
        with pytest.raises(BadInput, match="5678, which has more digits than a float"):
            desk.answer(parent, "correct_source", as_csv([bad | cell]))


def test_a_json_value_that_corrects_json_rows_keeps_its_type(desk):
    row = {"zip": "5", "gift": None, "tags": None, "count": "7", "note": ""}
    parent = desk.run(json.dumps([row]).encode(), schema=obj("zip", zip={"type": "null"}))
    [bad] = desk.bad_rows(parent)
    edits = {"zip": None, "gift": False, "tags": ["a"]}
    given = bad | edits | {"count": 7, "note": None}
    record = desk.answer(parent, "correct_source", json.dumps([given]).encode())
    assert desk.payloads() == [row | edits]
    assert "types_kept" in codes(record)


def test_a_data_frames_null_does_not_correct_a_bad_blank(desk):
    schema = obj(row=obj(n={"type": ["string", "null"], "minLength": 1}))
    parent = desk.run(b'[{"n": ""}]', '{"row": {{ row | tojson }}}', schema)
    given = [row | {"n": None} for row in desk.bad_rows(parent)]
    record = desk.answer(parent, "correct_source", json.dumps(given).encode())
    assert (record.status, "types_kept" in codes(record)) == ("escalated", True)


def test_what_a_data_frame_does_to_good_cells_is_undone(desk):
    row = {"zip": "", "n": 4711, "code": "02134", "sum": "310.00", "id": 1234567890123456789}
    row |= {"fee": "99999999999999.99", "more": {"z": 1, "a": "é"}}
    parent = desk.run(json.dumps([row]).encode())
    [bad] = desk.bad_rows(parent)
    floats = {name: float(row[name]) for name in ("n", "code", "sum", "id", "fee")}
    given = bad | floats | {"zip": "Z", "more": row["more"]}
    record = desk.answer(parent, "correct_source", json.dumps([given], sort_keys=True).encode())
    assert json.dumps(desk.payloads(), sort_keys=True) == json.dumps(
        [row | {"zip": "Z"}], sort_keys=True
    )
    assert "other_cells_changed" not in codes(record)


def test_a_small_json_number_is_not_taken_for_a_spreadsheets(desk):
    parent = desk.run(b'[{"zip": "", "a": 0.000015, "b": 0.000015}]')
    given = [row | {"zip": "Z", "a": 0.000015, "b": 0.000016} for row in desk.bad_rows(parent)]
    record = desk.answer(parent, "correct_source", json.dumps(given).encode())
    assert desk.payloads() == [{"zip": "Z", "a": 0.000015, "b": 0.000016}]
    assert not codes(record) & {"cells_restored", "types_kept"}


def test_json_carries_on_in_a_column_with_decimal_commas(desk):
    parent = desk.run(as_csv([{"id": "a", "zip": zip_code} for zip_code in ("2,5", "", "")]))
    first, second = desk.bad_rows(parent)
    for given in ([first | {"zip": 1.5}], [first | {"zip": 1.5}, second | {"zip": 3.5}]):
        parent = desk.answer(parent, "correct_source", json.dumps(given).encode())
    assert desk.payloads("zip") == ["2,5", "1,5", "3,5"]


def test_a_json_number_undoes_no_correction_and_is_not_itself_undone(desk):
    parent = desk.run(as_csv([{"zip": "", "a": "2,5", "kg": "1.125"}]))
    [bad] = desk.bad_rows(parent)
    child = desk.answer(parent, "correct_source", json.dumps([bad | {"a": 3.5}]).encode())
    for edit, said in (({"a": 2.5}, "undo an earlier"), ({"a": 3.5, "kg": 1125}, "not clear")):
        with pytest.raises(BadInput, match=said):
            desk.answer(child, "correct_source", json.dumps([bad | edit]).encode())


def test_a_json_number_that_corrects_text_has_no_exponent(desk):
    parent = desk.run(as_csv([{"id": "a", "zip": ""}]))
    given = [row | {"zip": 0.00001} for row in desk.bad_rows(parent)]
    desk.answer(parent, "correct_source", json.dumps(given).encode())
    assert desk.payloads("zip") == ["0.00001"]


def test_a_jobs_own_rows_are_known_as_json_too(desk):
    parent = desk.run(as_csv(ROWS))
    with pytest.raises(BadInput, match="only the bad rows of a job"):
        desk.run(json.dumps(desk.corrected(parent)).encode())
    desk.answer(parent, "skip_problematic")
    given = [row | {"zip": f"exactly:N{int(row['id'])}"} for row in read_csv("out.skipped.csv")]
    assert "only_skipped_rows" in codes(desk.run(json.dumps(given).encode()))
    assert desk.payloads() == [row for row in CORRECTED if row["zip"].startswith("N")]
    del given[-1]["name"]
    with pytest.raises(BadInput, match='"name" is missing'):
        desk.answer(parent, "correct_source", json.dumps(given).encode())


def test_rows_that_are_left_out_stay_bad_and_other_edits_are_told(desk):
    parent = desk.run(as_csv(ROWS))
    first, *others, last = desk.corrected(parent)
    begun = [first | {"name": "'2"}, *others]
    child = desk.answer(parent, "correct_source", as_csv(begun))
    assert [(cell.row, cell.line) for cell in desk.cells(child)] == [(14, 17)]
    record = desk.answer(child, "correct_source", as_csv(desk.corrected(child)))
    assert desk.payloads() == [CORRECTED[0] | {"name": "2"}, *CORRECTED[1:]]
    [told] = [each.message for each in record.warnings if each.code == "other_cells_changed"]
    assert 'line 2, name: "=1+1" → "2"' in told

    desk.answer(child, "correct_source", as_csv([*begun, last | {"zip": "Y"}]))
    assert [desk.payloads()[at] for at in (0, 13)] == [
        CORRECTED[0] | {"name": "2"},
        ROWS[13] | {"zip": "Y"},
    ]
    with pytest.raises(BadInput, match='undo an earlier correction: line 2, name: "2" → "=1'):
        desk.answer(child, "correct_source", as_csv([first, last]))


def test_a_correction_that_is_unclear_is_refused(desk):
    other = desk.corrected(desk.run(as_csv(ROWS[:-1])))
    parent = desk.run(as_csv(ROWS))
    first, second, *_ = rows = desk.corrected(parent)
    unclear = {
        "another job's bad rows": other,
        "lines 2 and 3 correct the same row": [first, first | {"zip": "X"}],
        "line 3: mendloop_row is blank": [first, second | {"mendloop_row": ""}],
        "names no row": [first | {"mendloop_row": first["mendloop_row"].replace("1", "5", 1)}],
        "Put that column back": [dict(list(row.items())[1:]) for row in rows],
        '"post" is none of the job': [{"mendloop_row": first["mendloop_row"], "post": "X"}],
        "only some of the columns were sorted": [
            as_excel_shows(second) | {"mendloop_row": first["mendloop_row"], "name": "B"},
            as_excel_shows(first) | {"mendloop_row": second["mendloop_row"], "name": "A"},
        ],
        'changed this: line 2, day: "2026-01-02" → "1/2/2026", line 3': [
            first | {"day": "1/2/2026"},
            second | {"day": "2/1/2026"},
        ],
        "still starts with the apostrophe": [first | {"name": "'Acme"}],
        'changed this: line 2, name: "Łódź"': [rows[3] | {"name": "?ód? 2"}],
        'lost letters when the file was saved: line 2, zip: "" → ': [first | {"zip": "??"}],
    }
    for said, given in unclear.items():
        with pytest.raises(BadInput, match=said):
            desk.answer(parent, "correct_source", as_csv(given))
    with pytest.raises(BadInput, match="only the bad rows of a job"):
        desk.run(as_csv(rows))
    with pytest.raises(BadInput, match=r"given.csv: not CSV, [^-]*(UTF-8 or xlsx\.)?$"):
        desk.answer(parent, "correct_source", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4)


def test_what_was_typed_is_taken_and_what_was_damaged_is_not(desk):
    typed = {"東京": "大阪", "Омск": "Тула", "1/12/2026": "12/1/2026", "1.500": "1,500", "CA": "US"}
    damaged = {"a\r\nb": "a\nb", "0.0000001": "1e-07", "(12)": "-12", "1.10": "1.1", "US": "US"}
    rows = [{"v": old, "zip": ""} for old in typed | damaged]
    parent = desk.run(as_csv([*rows, {"v": "", "zip": "Z"}]))
    given = [row | {"v": (typed | damaged)[row["v"]], "zip": "Z"} for row in desk.bad_rows(parent)]
    record = desk.answer(parent, "correct_source", as_csv(given))
    assert [row["v"] for row in desk.payloads()] == [*typed.values(), *damaged, ""]
    assert r'v: "a\r\nb" → "a\nb"' in " ".join(each.message for each in record.warnings)


def test_a_change_that_may_be_either_is_refused_until_it_is_insisted_on(desk):
    rows = [{"sum": "1.500", "n": "01", "zip": "007"}, {"sum": "2", "n": "02", "zip": "5"}]
    parent = desk.run(as_csv(rows), schema=obj("zip", zip=text(pattern="^[1-9]")))
    [row] = desk.bad_rows(parent)
    said = 'line 2, sum: "1.500" → "1500", line 2, zip: "007" → "7". .* "exactly:1500"'
    with pytest.raises(BadInput, match=said):
        desk.answer(parent, "correct_source", as_csv([row | {"sum": "1500", "zip": "7"}]))
    meant = {"sum": "exactly:1.500", "n": "exactly:1", "zip": "Exactly: 7"}
    desk.answer(parent, "correct_source", as_csv([row | meant]))
    assert desk.payloads() == [{"sum": "1.500", "n": "1", "zip": "7"}, rows[1]]


def test_a_correction_is_refused_only_if_the_encoding_spoils_it(desk):
    parent = desk.run(as_csv(ROWS[3:5]))
    [row] = desk.bad_rows(parent)
    for page in ("cp1252", "cp1250"):
        desk.answer(parent, "correct_source", as_csv([row | {"zip": "Köln"}], page))
        assert desk.payloads() == [ROWS[3] | {"zip": "Köln"}, ROWS[4]]
        with pytest.raises(BadInput, match=r"lost letters .*: line 2, zip: "):
            desk.answer(parent, "correct_source", as_csv([row | {"zip": "Łeba"}], page))


def test_any_other_file_replaces_the_rows_as_it_is(desk):
    own = {"mendloop_row": "7", "skipped_row": "no", "skipped_reason": "none at all"}
    parent = desk.run(as_csv([own | row for row in ROWS]))
    whole = [own | row for row in CORRECTED]
    desk.answer(parent, "correct_source", as_csv(desk.corrected(parent)))
    assert desk.payloads() == whole
    record = desk.answer(parent, "correct_source", as_csv(whole[:3]))
    assert (desk.payloads(), codes(record)) == (whole[:3], {"fewer_rows", "possible_escapes"})
    assert "given.csv has 3 rows, and replaces 15" in record.warnings[-1].message
    desk.answer(parent, "skip_problematic")
    skipped = as_csv([row | {"zip": "X"} for row in read_csv("out.skipped.csv")])
    desk.answer(parent, "correct_source", skipped)
    assert desk.payloads() == [own | row | {"zip": row["zip"] or "X"} for row in ROWS]
    desk.run(skipped)
    assert desk.payloads() == [own | row | {"zip": "X"} for row in ROWS if not row["zip"]]


def test_skipped_rows_are_merged_into_their_job_or_run_alone(desk):
    parent = desk.run(as_csv(ROWS, delimiter=";"), delimiter=";")
    desk.answer(parent, "skip_problematic")
    given = [row | {"zip": f"N{int(row['id'])}"} for row in read_csv("out.skipped.csv")]
    assert list(given[0]) == ["skipped_row", "skipped_reason", *ROWS[0]]
    Path("out.skipped.csv").write_bytes(as_csv(given))
    [warning] = desk.run(None, rows="out.skipped.csv", out="few.jsonl").warnings
    assert desk.payloads(out="few.jsonl") == [row for row in CORRECTED if row["zip"][0] == "N"]
    assert all(
        said in warning.message for said in ("only these", "as they stand", "correct_source")
    )
    assert read_csv("out.skipped.csv") == given

    shown = [as_excel_shows(row) for row in reversed(given)]
    child = desk.answer(parent, "correct_source", as_csv(shown[:5], "cp1252"))
    record = desk.answer(child, "correct_source", as_xlsx(shown))
    assert (desk.payloads(), "cells_restored" in codes(record)) == (CORRECTED, True)

    first = given[0]
    foreign = {
        'may not be this job.*line 2, id: "00" → "B7"': first | {"id": "B7"},
        'may not be this job.*line 2, id: "04" → "00"': first | {"skipped_row": "5"},
        '"16", which names no row': first | {"skipped_row": "16"},
        '"day" is missing': {column: first[column] for column in first if column != "day"},
        "without their skipped_row": dict(list(first.items())[1:]),
    }
    for said, row in foreign.items():
        with pytest.raises(BadInput, match=said):
            desk.answer(parent, "correct_source", as_csv([row]))


def test_json_rows_keep_their_types_through_both_files(desk):
    rest = {"n": -1.5, "big": 2**70, "s": "5", "no": None, "ok": True, "deep": {"a": ["é", 1]}}
    rows = [{"qty": 1, "items": [{"n": 1}]}, {"qty": None} | rest, {"qty": "many", "items": []}]
    template = '{"row": {{ row | tojson }}, "qty": {{ qty | tojson }}}'
    how = {"template": template, "schema": obj("qty", qty={"type": "integer"})}
    parent = desk.run(json.dumps(rows).encode(), **how)
    assert [cell[:4] for cell in desk.cells(parent)] == [
        (2, None, "qty", ""),
        (3, None, "qty", "many"),
    ]
    expected = [rows[0], *(row | {"qty": 7} for row in rows[1:])]
    given = [row | {"qty": "7"} for row in desk.bad_rows(parent)]
    desk.answer(parent, "correct_source", as_csv([given[0] | {"ok": "TRUE"}, given[1]]))
    assert desk.payloads() == expected
    with pytest.raises(BadInput, match='line 2: "items" is no list in JSON'):
        desk.answer(parent, "correct_source", as_csv([given[1] | {"items": "[{"}]))
    desk.answer(parent, "skip_problematic")
    given = [row | {"qty": "7"} for row in read_csv("out.skipped.csv")]
    assert list(given[0]) == ["skipped_row", "skipped_reason", "qty", "items", *rest]
    desk.answer(parent, "correct_source", as_csv(given))
    assert desk.payloads() == expected


def test_a_bad_row_of_a_group_is_found_and_may_move_to_another(desk):
    rows = [("A", "b"), ("B", "c"), ("A", ""), ("B", "d"), ("A", "a")]
    template = """{"zips": [{% for r in rows | reverse %}
        {"zip": {{ r.zip | tojson }}}{{ "," if not loop.last }}{% endfor %}]}"""
    schema = obj("zips", zips={"type": "array", "items": SCHEMA})
    data = as_xlsx([{"order": order, "zip": code} for order, code in [*rows, ("A", "e")]])
    parent = desk.run(data, template, schema, group_by="order")
    assert [cell[:4] for cell in desk.cells(parent)] == [(1, 4, "zip", "")]
    given = desk.bad_rows(parent)
    assert [row["mendloop_line"] for row in given] == ["2", "4", "6", "7"]
    desk.answer(parent, "correct_source", as_csv([given[1] | {"order": "B", "zip": "x"}]))
    assert ["".join(each["zip"] for each in zips) for zips in desk.payloads("zips")] == [
        "eab",
        "dxc",
    ]
    desk.answer(parent, "skip_problematic")
    given = [row | {"zip": row["zip"] or "x"} for row in read_csv("out.skipped.csv")]
    with pytest.raises(BadInput, match="group 1 has 3 rows here, and 4 in the job"):
        desk.answer(parent, "correct_source", as_csv(given[1:]))
    desk.answer(parent, "correct_source", as_csv(given))
    assert ["".join(each["zip"] for each in z) for z in desk.payloads("zips")] == ["eaxb", "dc"]

    rows = [{"order": "A", "zip": "" if n < 1_000 else "Z"} for n in range(2_000)]
    large = desk.run(as_csv([*rows, rows[-1] | {"order": "B"}]), template, schema, group_by="order")
    assert [cell.line for cell in desk.cells(large)] == list(range(2, 1_002))


def test_a_secret_in_a_cell_is_masked_and_comes_back(desk):
    link = "https://me:Zq7LmQ29xZk41Rw@example.com/a"
    parent = desk.run(as_csv([row | {"name": link} for row in ROWS]))
    assert "Zq7L" not in json.dumps(desk.bad_rows(parent))
    desk.answer(parent, "correct_source", as_csv(desk.corrected(parent)))
    assert desk.payloads() == [row | {"name": link} for row in CORRECTED]


def test_many_bad_rows_leave_the_job_small(desk):
    rows = "".join(f"{n},{'' if n % 9 else 'Z'}\n" for n in range(27_000))
    record = desk.run(f"id,zip\n{rows}".encode())
    assert [cell.line for cell in desk.cells(record)] == [n + 2 for n in range(27_000) if n % 9]
    assert len(dispatch_of(desk.client).ledger.store.read(record.id).body) < 80_000


CHANGES = {
    Change.GARBLED: "4315550199123>4,31555E+12|-foo>#NAME?|Müller>MÃ¼ller|Łódź>?ód?|ok 😀>ok ??",
    Change.LOSS: (
        "02134>2134|1234567890123456789>1234567890123450000|2026-01-02>46024|12E3>1.20E+04|"
        "0.0000001>1E-07|3-4>04-Mar|1.10>01. Okt|2026-03>Mar-26|1.500>1.5"
    ),
    Change.RESPELLING: (
        "Łódź>Lódz|+4315550199>4315550199|1.50>1,5|(12)>-12|$5>$5.00|12.5%>12.50%|1,200.50>1200.5|"
        "0.1234567890123>0.123456789|0.30000000000000004>0.3|01/02/2026>1/2/26|09:30:00>9:30 AM|"
        "2026-01-02 09:30:00>02.01.2026 09:30|January 5, 2026>5-Jan-26"
    ),
    Change.TIDYING: "1,5>1.5|$5>5| a >a|03/04/2026>2026-04-03",
    Change.GUESS: "1.500>1500|1.234>1,234|x>#NAME?|>4.31555E+12",
    None: (
        "2134>02134|1.5>15|1.5>1.50|1500>1,500|$5>€5|-12>12|3.14159>3.14|Müller>Möller|Омск>Omsk|"
        "2026-01-02>2026-02-01|1/2/1926>01/02/2026|2026-01-02>2026-01-02 09:00|10:30>10:30:15|"
        "555-1234>212-555-1234|1-2>2-1|a  b>a b|a\nb>a b"
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_spreadsheet_does_is_told_from_an_edit(change):
    pairs = CHANGES[change].split("|")
    found = {pair: change_of(*pair.split(">"), Form.CODE_PAGE) for pair in pairs}
    assert found == dict.fromkeys(pairs, change)


def test_the_form_of_the_file_says_what_a_spreadsheet_can_have_done():
    assert change_of("Łódź", "Lódz", Form.UNICODE) is None
    assert change_of("12,5", "12.5", Form.WORKBOOK) is Change.RESPELLING
    assert change_of("03/04/2026", "2026-03-04", Form.WORKBOOK) is Change.LOSS


@pytest.mark.parametrize(
    ("cells", "typed", "locale", "is_refused"),
    [
        (["1.500", "2.375"], "12,5", None, True),
        (["1.500", "2.375"], "12.5", "de-DE", True),
        (["01/02/2026"], "12/25/2026", "en-GB", True),
        (["1.500", "2.375"], "12.5", None, False),
        (["1.500", "2,25"], "12,5", None, False),
        (["1.500", "2.375"], "exactly:12,5", None, False),
    ],
)
def test_a_correction_does_not_change_how_other_rows_are_read(
    desk, cells, typed, locale, is_refused
):
    parent = desk.run(as_csv([{"id": "a", "zip": cell} for cell in [*cells, ""]]), locale=locale)
    [row] = read_csv(f"kept/bad-rows/{parent.id}.csv")
    corrected = as_csv([row | {"zip": typed}])
    if is_refused:
        with pytest.raises(BadInput, match=f'"{cells[0]}" in another row would be read as another'):
            desk.answer(parent, "correct_source", corrected)
    else:
        assert desk.answer(parent, "correct_source", corrected).outcome == "success"


def test_a_time_cut_to_its_seconds_and_a_translated_truth_are_a_spreadsheets():
    assert change_of("2026-01-02 08:05:09.123", "05:09.1", Form.UNICODE) is Change.GARBLED
    assert change_of("TRUE", "WAHR", Form.UNICODE) is Change.RESPELLING
    assert change_of("TRUE", "FALSCH", Form.UNICODE) is None


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("5", "5.0", Change.RESPELLING),
        ("02134", "2134.0", Change.LOSS),
        ("2,0", "2.0", None),
        ("1234567890.4", "1234567890.0", None),
    ],
)
def test_only_the_same_whole_number_is_a_data_frames(old, new, change):
    assert change_of(old, new, Form.UNICODE) is change
