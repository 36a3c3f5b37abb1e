"""A table that is spread over the cores gives the answers that one chunk gives."""

import json
import os
import signal
import subprocess
import sys
from collections import deque
from itertools import count

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendloop import BadInput, Client
from mendloop.client import dispatch_of
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_worker.kinds.templates import render_client
from mendloop_worker.kinds.templates.engine import parallel, sandbox
from mendloop_worker.kinds.templates.engine.check import table
from mendloop_worker.kinds.templates.engine.check.checker import RowChecker
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.conventions import number_filter
from mendloop_worker.kinds.templates.engine.limits import RENDERINGS, Runaway
from mendloop_worker.kinds.templates.engine.sandbox import Sandbox
from tests.support.templates import obj, sizes_job, text

COLUMNS = ["name", "state", "country", "size"]
PLACES = [("Texas", "USA"), ("Québec", "Canada"), ("Florida", "USA"), ("Florida", "Uruguay")]
ROWS = [
    [f"Ann {n}" + " Longname" * 3 * (n % 7 == 0), *PLACES[n % 4], "small" if n < 300 else "large"]
    for n in range(1, 451)
]
SCHEMA = obj("name", name=text(20), state=text(2), country=text(2), size=text(5))
AUTHOR = "{" + ", ".join(f'"{each}": {{{{ {each} | tojson }}}}' for each in COLUMNS) + "}"
MENDED = (
    AUTHOR.replace("name |", "name | truncate_address(20) |")
    .replace("state |", "state | to_state_code(country) |")
    .replace("country |", "country | to_country_code |")
)
COUNTER = """
from itertools import count
def configure(environment):
    environment.globals["serial"] = count().__next__
"""


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 3)


@pytest.fixture
def ask(tmp_path):
    folders = (tmp_path / str(number) for number in count())

    def ask(operation, template, size, rows=ROWS, *, skip=False, jinja=None):
        """The answer, what else it has found out, and the files that it wrote."""
        (folder := next(folders)).mkdir()
        (folder / "schema.json").write_text(json.dumps(SCHEMA))
        if jinja:
            (folder / "team_jinja.py").write_text(jinja)
        chunks = range(-(-len(rows) // size))
        for n in chunks:
            (folder / f"rows-{n}").write_text(json.dumps(rows[n * size : (n + 1) * size]))
        request = {"columns": COLUMNS, "chunks": len(chunks), "template": template, "skip": skip}
        engine = Sandbox(
            folder, request | {"reference": AUTHOR, "reference_renders": True, "hint": ""}
        )
        answer = getattr(engine, operation)()
        known = engine.known_about(answer.get("template", template))
        has_output = skip or "check" in known or answer.get("groups") == []
        names = [f"{kind}-{n}" for kind in ("payloads", "skipped") for n in chunks if has_output]
        names += ["failed"] if has_output or operation == "check" else []
        return answer, known, b"".join((folder / name).read_bytes() for name in names)

    return ask


@pytest.mark.parametrize(
    ("operation", "template", "skip", "shows"),
    [
        ("check", AUTHOR, False, "'first_rows': [7, 14, 21, 28, 35, 42, 49, 56, 63, 70]"),
        ("check", MENDED.replace("truncate_address(20)", "trim"), True, '{"row":448,'),
        ("guard", MENDED, False, "cuts name in 64 rows"),
        ("guard", MENDED.replace("size |", "size | replace('large', 'x') |"), False, "row 300"),
        ("repair", AUTHOR, False, '{"name":"Ann 450","state":"FL","country":"US"'),
    ],
)
def test_many_chunks_give_what_one_gives(ask, operation, template, skip, shows):
    whole = ask(operation, template, len(ROWS), skip=skip)
    assert ask(operation, template, 40, skip=skip) == whole
    assert shows in str(whole)


def test_from_the_first_long_payload_on_rows_go_one_by_one(ask, monkeypatch):
    rows, validated = [*ROWS[:3], ["A" * 60_000, *ROWS[0][1:]], *ROWS[3:20]], RowChecker._validated
    monkeypatch.setattr(RENDERINGS, "longest", 0)
    render, stages = Renderer.__call__, []
    monkeypatch.setattr(Renderer, "__call__", lambda *a: stages.append("r") or render(*a))
    monkeypatch.setattr(RowChecker, "_validated", lambda *a: stages.append("v") or validated(*a))
    ask("check", AUTHOR, len(rows), rows)
    assert "rrrrvvvv" + "rv" * 17 in "".join(stages)
    one_by_one = ask("guard", MENDED, len(ROWS))
    monkeypatch.setattr(RENDERINGS, "longest", 0)
    assert ask("guard", MENDED, len(ROWS)) == one_by_one


def test_a_review_gives_the_answer_and_the_payloads_of_a_check(ask):
    _, known, written = ask("guard", MENDED, 40)
    assert ask("check", MENDED, 40) == (known["check"], {}, written)


@pytest.mark.parametrize("last", [ROWS[0], ["Bo", "", "UK", "small"]])
def test_a_repair_from_a_sample_is_that_from_all_rows(ask, monkeypatch, last):
    whole = ask("repair", AUTHOR, 40, [*ROWS, last])
    monkeypatch.setattr(sandbox, "SAMPLE_ROWS", 50)
    assert ask("repair", AUTHOR, 40, [*ROWS, last]) == whole
    assert whole[1]["check"]["groups"] == []


def test_a_change_is_judged_again_where_its_country_differs(ask):
    template = MENDED.replace("state | to_state_code(country)", "state | to_state_code('US')")
    answer, _, _ = ask("guard", template, len(ROWS), [ROWS[1], ROWS[1], ROWS[2]])
    assert "row 3" in answer["refusal"].message


def test_a_teams_counter_runs_on_through_the_chunks(ask):
    _, _, written = ask("check", '{"name": "{{ serial() }}"}', 40, jinja=COUNTER)
    assert len(set(written.splitlines()[: len(ROWS)])) == len(ROWS)


def test_a_column_with_many_texts_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_MOST_TEXTS", 2)
    chunks = [["1.000", "2.000", "3.000"], ["1.000"], ["4,5"]]
    for number, cells in enumerate(chunks):
        (tmp_path / f"rows-{number}").write_text(json.dumps([[cell] for cell in cells]))
    rows = table.Table(["amount"], sorted(tmp_path.glob("rows-*")))
    assert number_filter(rows, ("amount",)) == 'parse_number(",")'
    assert sorted(rows.distinct_texts(("amount",))) == ["1.000", "2.000", "3.000", "4,5"]


def test_the_rendering_process_starts_while_rows_are_read_and_only_once(monkeypatch):
    monkeypatch.setattr(render_client, "_idle", idle := deque())
    with Client() as client:
        client.submit(sizes_job(), detach=True)
        assert not idle
        with pytest.raises(BadInput, match="no rows"):
            client.submit(sizes_job().replace(rows=[]))
        [process] = idle
        assert client.wait(client.submit(sizes_job()).id).failure.findings[0].id == "size"
    assert list(idle) == [process]
    process.close()


def test_a_slow_row_in_a_later_chunk_meets_the_limit(run):
    loops = "{% for _ in range(n | int) %}" * 3 + "{% endfor %}" * 3
    rows = [{"n": "0", "note": "x" * 20_000}] * 500 + [{"n": "99999", "note": ""}]
    record = run(InlineTemplateJob(template=loops + "{}", schema=obj(), rows=rows))
    assert "takes more than 5 s for one row" in record.failure.findings[0].message


def test_narrow_rows_with_wide_payloads_are_stored_in_pieces_of_whole_lines():
    template = json.dumps({"n": "{{ n }}", "sizes": [0] * 1_000})
    rows = [{"n": str(n)} for n in range(6_000)]
    with Client() as client:
        job = InlineTemplateJob(template=template, schema={"type": "object"}, rows=rows)
        ledger = dispatch_of(client).ledger
        state = ledger.state_of(client.wait(client.submit(job).id).id)
        pieces = [*map(ledger.blobs(state.record.id).get, state.latest.output["payloads"])]
    assert state.record.status == "passed"
    assert max(map(len, pieces)) < 9 << 20 < sum(map(len, pieces[1:]))
    assert [{"n": json.loads(line)["n"]} for each in pieces for line in each.splitlines()] == rows


def test_merging_many_chunks_is_no_slow_row():
    program = """
import time
from mendloop_worker.kinds.templates.engine import limits, parallel
limits.MAX_ROW_SECONDS, parallel._cores = 0.2, lambda: 2
limits._limit = lambda *_: None
limits.impose_limits()
for _ in parallel.in_order(str, 40, may_fork=True):
    end = time.process_time() + 0.04
    while time.process_time() < end:
        sum(range(10_000))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_first_error_is_raised_and_no_fork_is_left(tmp_path):
    def work(number):
        (tmp_path / str(os.getpid())).touch()
        if number == 3:
            signal.pause()
        if number == 2:
            raise KeyError(number)
        return number

    with pytest.raises(KeyError, match="2"):
        list(parallel.in_order(work, 9, may_fork=True))
    forks = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert len(forks) >= 2
    for pid in forks:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def in_forks_that_die(of):
    parent = os.getpid()

    def work(number):
        return number if os.getpid() == parent else os.kill(os.getpid(), of)

    return list(parallel.in_order(work, 4, may_fork=True))


def test_a_fork_that_uses_up_its_time_counts_as_a_limit():
    with pytest.raises(Runaway, match="ran out of time or memory"):
        in_forks_that_die(of=signal.SIGXCPU)


def test_the_work_of_a_fork_that_is_killed_is_done_again():
    assert in_forks_that_die(of=signal.SIGKILL) == [0, 1, 2, 3]


@settings(max_examples=100)
@given(
    st.lists(
        st.lists(st.tuples(*[st.text('\\"[],a\n')] * 2), min_size=1, max_size=3),
        min_size=2,
        max_size=3,
    )
)
def test_rows_keep_their_numbers_whatever_their_cells_hold(tmp_path_factory, chunks):
    folder = tmp_path_factory.mktemp("rows")
    for number, rows in enumerate(chunks):
        (folder / f"rows-{number}").write_bytes(orjson.dumps(rows))
    numbered = table.Table(["a", "b"], sorted(folder.iterdir())).numbered(range(1, 10))
    expected = enumerate((row for rows in chunks for row in rows), 1)
    assert numbered == [(number, {"a": a, "b": b}) for number, (a, b) in expected]
