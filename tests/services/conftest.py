import json
import re

import httpx2
import pytest

from tests.support.builds import FIXING, RATES, UPDATING
from tests.support.tools import ORDERS, new_repo, until, write


@pytest.fixture
def configured(tmp_path):
    """A config file with builds that are fixed, held, slow or print markup, an audit, and rows with a gap."""
    new_repo(tmp_path / "repo", RATES)
    shout = ["sh", "-c", "echo 'error: <script>document.title=\"owned\"</script>'; exit 1"]
    config = f"""
[jobs.rates]
kind = "build"
repo = "repo"
command = ["pytest", "-q"]
agent = {json.dumps(FIXING)}

[jobs.outdated]
kind = "build"
repo = "repo"
command = ["pytest", "-q"]
agent = {json.dumps(UPDATING)}
max_attempts = 1
fresh = true

[jobs.review]
kind = "audit"
repo = "repo"
base = "HEAD"

[jobs.shout]
kind = "build"
repo = "repo"
command = {json.dumps(shout)}

[jobs.slow]
kind = "build"
repo = "repo"
command = ["sleep", "100"]

[jobs.gap]
kind = "template"
template = "{ORDERS}/ship_to.j2"
schema = "{ORDERS}/ship_to.schema.yaml"
rows = "{ORDERS}/orders_with_a_gap.csv"
out = "payloads.jsonl"
"""
    write(tmp_path, {"mendloop.toml": config})


@pytest.fixture
def server(configured, spawn):
    """An HTTP client of the real server, with the token that the server made."""
    process = spawn("serve", "--port", "0")
    url, token = until(
        lambda: re.search(r"at (\S+)/\?token=(\S+)\n", process.log.read_text())
    ).groups()
    with httpx2.Client(
        base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=90
    ) as client:
        client.token = token
        yield client
