"""The example plugin, installed from its wheel beside mendloop's."""

import json
from pathlib import Path

import pytest

from tests.support.builds import agent_changing
from tests.support.installed import output_of, submit
from tests.support.templates import obj, text
from tests.support.tools import needs, new_repo, write


@pytest.fixture
def installed():
    return "plugin"


def test_doctor_names_what_it_adds():
    [line] = [each for each in output_of("mendloop", "doctor").splitlines() if "plugins" in each]
    for name in ("json", "commas", "migrations", "automake", "banking"):
        assert f"{name} (mendloop." in line


def test_its_fixer_mends_a_job_of_its_kind(backend):
    Path("app.json").write_bytes(b'{"hosts": ["a,]", "b",],\r\n}')
    [record] = submit({"kind": "json", "file": "app.json"})
    assert (record["status"], record["attempts"][0]["fixer"]) == ("fixed", "plugin")
    output_of("mendloop", "apply", record["id"])
    assert Path("app.json").read_bytes() == b'{"hosts": ["a,]", "b"]\r\n}'


def test_its_guard_holds_an_edited_migration(tmp_path):
    new_repo(tmp_path / "app", {"migrations/1.sql": "CREATE TABEL a (b);\n"})
    agent = agent_changing({"migrations/1.sql": "CREATE TABLE a (b);\n"})
    job = {"kind": "build", "repo": "app", "command": ["grep", "-r", "TABLE", "migrations"]}
    [record] = submit(job | {"agent": agent}, status=1)
    assert [concern["code"] for concern in record["concerns"]] == ["migration_changed"]


def test_its_reader_sees_that_a_test_of_automake_is_skipped(tmp_path):
    needs("automake", "make")
    files = {
        "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "TESTS = greets\n",
        "greets": "#!/bin/sh\n. ./greet\n",
        "greet": "false\n",
    }
    new_repo(tmp_path / "app", files)
    command = ["sh", "-c", "autoreconf -i && ./configure -q && make check"]
    job = {"kind": "build", "repo": "app", "command": command, "max_attempts": 1}
    [record] = submit(job | {"agent": "echo 'exit 77' > greet"}, status=1)
    assert [finding["id"] for finding in record["failure"]["findings"]] == ["greets"]
    assert "greets" in record["attempts"][0]["rejected"]


def test_its_domain_repairs_a_template():
    files = {
        "t.j2": '{"iban": "{{ account }}"}',
        "schema.json": json.dumps(obj("iban", iban=text(pattern="^[A-Z0-9]+$"))),
        "rows.csv": "account\nde89 3704 0044 0532 0130 00\n",
    }
    write(".", files)
    job = {"template": "t.j2", "schema": "schema.json", "rows": "rows.csv", "out": "out.jsonl"}
    submit({"kind": "template", **job})
    assert json.loads(Path("out.jsonl").read_text()) == {"iban": "DE89370400440532013000"}
