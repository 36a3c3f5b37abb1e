"""The installed program does its work, from outside the checkout."""

import asyncio
import json
import os
import re
import shutil
from pathlib import Path

import httpx2
import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from tests.support.installed import output_of, submit
from tests.support.servers import calls, judges, says
from tests.support.templates import obj, text
from tests.support.tools import ORDERS, ROOT, git, new_repo, shared_data, until, write

ADDING = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": """import unittest
from calc import add

class Adding(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
""",
}
BUILD = {"kind": "build", "repo": "calc", "command": ["python", "-m", "unittest"]}
TEMPLATE = {
    "template": "orders/ship_to.j2",
    "schema": "orders/ship_to.schema.yaml",
    "rows": "orders/orders.csv",
}
TRIMMING_HOOK = """#!/bin/sh
grep -q ' $' notes.txt || exit 0
echo note > notes.txt
echo '- files were modified by this hook'
exit 1
"""


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    shutil.copytree(ORDERS, tmp_path / "orders")
    new_repo(tmp_path / "calc", ADDING)


@pytest.mark.parametrize("installed", ["plain", "git", "server", "mcp"])
def test_each_kind_of_job_is_repaired(backend, tmp_path):
    notes = new_repo(tmp_path / "notes", {"notes.txt": "old\n"})
    write(notes, {".git/hooks/pre-commit": TRIMMING_HOOK, "notes.txt": "note \n"})
    git(notes, "add", "notes.txt")
    records = submit(
        {"kind": "template", **TEMPLATE},
        {**BUILD, "agent": "printf 'def add(a, b):\\n    return a + b\\n' > calc.py"},
        {"kind": "commit", "repo": "notes", "message": "Note"},
    )
    assert [record["status"] for record in records] == ["fixed"] * 3
    assert git(notes, "show", "HEAD:notes.txt") == "note"


def test_an_outdated_test_goes_through_review_to_the_checkout(backend):
    [held] = submit({**BUILD, "agent": "sed -i 's/3), 5/3), -1/' test_calc.py"}, status=1)
    assert held["escalation"]["reason"] == "needs_review"
    assert held["id"] in output_of("mendloop", "list", "--open")
    fixed = json.loads(output_of("mendloop", "approve", held["id"], "--json", "--exit-zero"))
    output_of("mendloop", "apply", fixed["id"])
    assert "add(2, 3), -1" in Path("calc/test_calc.py").read_text()
    assert held["id"] not in output_of("mendloop", "list", "--open")


def test_an_audit_reads_a_change_with_the_installed_grammars():
    stubs = {
        "calc.py": "def add(a, b):\n    return 5\n",
        "a.go": "package a\n",
        "a.rs": "fn a() {}\n",
    }
    write("calc", stubs | {f"a.{suffix}": "// A\n" for suffix in ("js", "ts", "c", "cpp", "java")})
    audit = ("mendloop", "audit", "--repo", "calc", "--base", "HEAD", "--json")
    record = json.loads(output_of(*audit, status=1))
    assert record["escalation"]["reason"] == "needs_review"
    assert {each["path"] for each in record["concerns"]} == {"calc.py"}
    assert "plugin_failed" not in [each["code"] for each in record["concerns"]]


@pytest.mark.parametrize("installed", ["plain", "git"])
def test_two_workers_repair_northwinds_orders_and_a_build(redis_server, model, start_worker):
    orders = {
        "kind": "template",
        "template": shared_data("rows/northwind_orders.j2"),
        "schema": f"{shared_data('ups/Shipping.yaml')}#/components/schemas/Shipment_ShipTo",
        "rows": shared_data("rows/northwind_orders.csv"),
        "out": "payloads.jsonl",
    }
    model.script = [
        calls("edit_file", path="calc.py", old="a - b", new="a + b"),
        says("Done."),
        judges("fix"),
    ]
    workers = [start_worker("--concurrency", "1") for _ in range(2)]
    template, build = submit(orders, BUILD)
    assert (template["status"], build["status"]) == ("fixed", "fixed")
    assert len(Path("payloads.jsonl").read_text().splitlines()) == 830
    output_of("mendloop", "apply", build["id"])
    assert "a + b" in Path("calc/calc.py").read_text()
    until(lambda: all("step recorded" in worker.log.read_text() for worker in workers))


def test_doctor_passes_on_a_host_with_no_time_zones(redis_server, monkeypatch):
    job = 'kind = "build"\ncommand = ["true"]\nschedule = "0 2 * * *"\ntimezone = "Europe/Oslo"'
    Path("mendloop.toml").write_text(f"[jobs.nightly]\n{job}\n")
    monkeypatch.setenv("PYTHONTZPATH", "")
    assert "ok    broker" in output_of("mendloop", "doctor")


@pytest.mark.parametrize("installed", ["server"])
def test_serve_takes_a_job_and_shows_it(backend, spawn):
    server = spawn("serve", "--port", "0", MENDLOOP_SERVER_TOKEN="server0token")
    url = until(lambda: re.search(r"Serving on (\S+)\n", server.log.read_text()))[1]
    job = {"template": '{"country": "{{ c }}"}', "schema": obj(country=text(2))}
    headers = {"Authorization": "Bearer server0token"}
    with httpx2.Client(base_url=url, headers=headers, timeout=90) as client:
        job_id = client.post("/v1/jobs", json=job | {"rows": [{"c": "Peru"}]}).json()["id"]
        assert client.get(f"/v1/jobs/{job_id}?wait=80").json()["status"] == "fixed"
        assert job_id in client.get("/?status=fixed").text


@pytest.mark.parametrize("installed", ["mcp"])
def test_mcp_takes_a_job(backend):
    async def repair():
        server = StdioServerParameters(command="mendloop", args=["mcp"], env=dict(os.environ))
        async with McpClient(server) as client:
            return await client.call_tool("repair_template", TEMPLATE)

    assert json.loads(asyncio.run(repair()).content[0].text)["status"] == "fixed"


@pytest.mark.parametrize(("command", "extra"), [("serve", "server"), ("mcp", "mcp")])
def test_a_missing_extra_is_named(command, extra):
    assert f"pip install 'mendloop[{extra}]'" in output_of("mendloop", command, status=3)


def test_the_demo_runs():
    shown = output_of("sh", ROOT / "examples/demo.sh")
    assert "held for review: it edits the test file test_rates.py" in shown
    assert "tests: 2 passed" in shown


@pytest.mark.parametrize("installed", ["plain", "git"])
def test_the_development_environment_is_out_of_reach(mendloop_command):
    find = "from importlib.util import find_spec as f; print(f('pytest'), f('mendloop').origin)"
    tool, origin = output_of("python", "-c", find).split()
    assert (tool, Path(origin).is_relative_to(mendloop_command[0].parents[1])) == ("None", True)
