"""Compose's services as plain processes, the workflow, doctor, and the package as installed."""

import json
import os
import subprocess
import sys
import venv
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from tests.support.templates import EXAMPLE, obj, text
from tests.support.tools import ROOT, commit_all, free_port, git, mendloop, needs, until


def test_composes_services_run_and_pass_their_health_checks(tmp_path):
    needs("docker-compose", "redis-server")
    secrets = {"REDIS_PASSWORD": "redis0password", "MENDLOOP_SERVER_TOKEN": "server0token"}
    command = ["docker-compose", "-f", ROOT / "docker-compose.yml", "config", "--format", "json"]
    config = subprocess.run(
        command, env=os.environ | secrets, check=True, capture_output=True, text=True
    ).stdout
    assert "ports" not in json.loads(config)["services"]["redis"]

    redis_port, port = free_port(), free_port()
    on_this_host = {
        "@redis:": "@127.0.0.1:",
        "0.0.0.0": "127.0.0.1",
        "6379": str(redis_port),
        '"8377"': f'"{port}"',
        ":8377": f":{port}",
        '"/etc/redis.conf"': f'"{ROOT}/config/redis.conf"',
        '"/etc/mendloop.toml"': f'"{ROOT}/config/jobs.toml"',
        "$$": "$",
    }
    for inside, outside in on_this_host.items():
        config = config.replace(inside, outside)
    services = json.loads(config)["services"]
    services["redis"]["command"] += ["--port", str(redis_port)]
    with ExitStack() as running:
        for name in ("redis", "worker", "server"):
            service, quiet = (
                services[name],
                {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
            )
            env = os.environ | service["environment"]
            process = running.enter_context(subprocess.Popen(service["command"], env=env, **quiet))
            running.callback(process.kill)
            how, *check = service["healthcheck"]["test"]
            until(lambda: subprocess.call(check, shell=how == "CMD-SHELL", env=env, **quiet) == 0)  # noqa: B023
        headers = {"Authorization": "Bearer server0token"}
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=90
        ) as client:
            job = {
                "template": '{"country": "{{ c }}"}',
                "schema": obj(country=text(2)),
                "rows": [{"c": "Peru"}],
            }
            job_id = client.post("/v1/jobs", json=job).json()["id"]
            assert client.get(f"/v1/jobs/{job_id}?wait=80").json()["status"] == "fixed"


def test_the_workflow_is_clean():
    needs("actionlint")
    done = subprocess.run(
        ["actionlint", ROOT / "examples/github-nightly.yml"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_doctor_says_how_to_mend(redis_server):
    redis_server.client.config_set("appendfsync", "everysec")
    report = mendloop("doctor").stdout
    assert all(
        said in report
        for said in ("appendfsync is everysec", "mendloop worker", "ANTHROPIC_API_KEY")
    )
    redis_server.kill()
    done = mendloop("doctor")
    assert (done.returncode, "Start Redis" in done.stdout) == (3, True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_demo_outside_the_checkout(source, tmp_path):
    """The dependencies are borrowed from this environment, which keeps the test quick."""
    names = git(
        ROOT,
        "-c",
        "safe.directory=*",
        "ls-files",
        "-co",
        "--exclude-standard",
        "core",
        "worker",
        "producers",
        "README.md",
        "LICENSE",
        "pyproject.toml",
    )
    (copy := tmp_path / "source").mkdir()
    git(copy, "init", "--quiet")
    commit_all(copy, {name: (ROOT / name).read_bytes() for name in names.splitlines()})
    pip, quick = (
        [sys.executable, "-m", "pip", "--quiet"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    wanted = copy if source == "wheel" else f"git+file://{copy}"
    subprocess.run([*pip, "wheel", *quick, wanted], check=True)
    venv.create(environment := tmp_path / "environment", symlinks=True)
    python = environment / "bin/python"
    subprocess.run(
        [*pip, "--python", python, "install", *quick, *tmp_path.glob("*.whl")], check=True
    )
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))

    env = os.environ | {"PATH": f"{environment}/bin:{os.environ['PATH']}"}
    where = subprocess.check_output(
        [python, "-c", "import mendloop_worker as w; print(w.__file__)"], text=True
    )
    assert where.startswith(str(environment))
    demo = subprocess.run(
        ["sh", ROOT / "examples/demo.sh"], env=env, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stdout
    assert "refused: it edits the test file test_rates.py" in demo.stdout
    assert "tests: 2 passed" in demo.stdout
    assert (
        subprocess.run(
            [environment / "bin/mendloop", "template", *EXAMPLE], capture_output=True
        ).returncode
        == 0
    )
