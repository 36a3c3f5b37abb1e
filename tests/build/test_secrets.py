"""Secrets stay out of prompts, records, artifacts and notifications, and code stays readable."""

import json
import os
from pathlib import Path

import pytest

from mendloop import BuildJob, Client
from mendloop_core.secrets import Secrets, secrets_in_commands
from tests.support.builds import BROKEN, FIXING, MENDED, agent_changing, contents, pytest_job, shell
from tests.support.servers import calls
from tests.support.tools import commit_all, write

IGNORED = {
    ".env": '\ufeff# Ours\r\nexport DB_PASSWORD="Zq7 dot#env"  # old\r\nSTRIPE=Zq7unnamed\r\nMODE=strict\r\n',
    "app/.env.local": "DATABASE_URL=postgres://app:Zq7inurl@db/app\n",
    "secrets/db_password": "Zq7alone\n",
    "secrets/prod.yaml": "billing:\n  account: Zq7nested\n",
    "local_settings.py": 'DEBUG = True\nSECRET_KEY = "Zq7settings"\n',
    "dump/customers.csv": "Zq7never printed\n",
    "node_modules/left-pad/index.js": "module.exports = pad\n",
}
VALUES = "Zq7 dot#env, Zq7unnamed, Zq7inurl, Zq7alone, Zq7nested, Zq7settings"


@pytest.fixture
def secretive(repo):
    ignore = ".env*\nsecrets/\nlocal_settings.py\ndump/\nnode_modules/\n"
    commit_all(repo, {".gitignore": ignore, "app/main.py": ""})
    write(repo, IGNORED)
    return repo


def shown(record, *more):
    artifacts = contents(Path(os.environ["MENDLOOP_HOME"], "artifacts")).values()
    return record.model_dump_json() + repr([*artifacts, *more])


def test_values_of_ignored_files_are_masked_everywhere(
    run, secretive, receiver, tmp_path, monkeypatch
):
    monkeypatch.setenv("PRINTED", VALUES)
    agent = f"cat - $MENDLOOP_CONTEXT > '{tmp_path}/prompt'; echo $PRINTED"
    record = run(
        shell(secretive, 'echo "error: strict $PRINTED"; exit 1', agent=agent, hint="Zq7alone")
    )
    assert record.failure.findings[0].message == "error: strict ***, ***, ***, ***, ***, ***"
    assert "Zq7" not in shown(record, receiver.received[0], (tmp_path / "prompt").read_text())


def test_the_model_reads_installed_packages_and_no_other_ignored_file(run, secretive, model):
    (secretive / "link").symlink_to("dump/customers.csv")
    private = [*(name for name in IGNORED if "node_" not in name), "secrets", "link", "app/../.env"]
    model.script = [
        *(calls("read_file", path=path) for path in private),
        calls("edit_file", path=".gitignore", old="dump/", new="!dump/"),
        calls("search", pattern="Zq."),
        calls("read_file", path="node_modules/left-pad/index.js"),
        calls("decline", reason="No."),
    ]
    run(pytest_job(secretive))
    results = [turn["content"][0]["content"] for turn in model.requests[-1]["messages"][2::2]]
    assert all("ignored by git" in result for result in results[: len(private)])
    assert (results[-2], "exports = pad" in results[-1]) == ("No match.", True)
    assert "Zq7" not in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("also", "refusal"),
    [
        ("echo \"key = '$(cat secrets/db_password)'\" >> rates.py", "writes a secret"),
        ("echo '!dump/' >> .gitignore", "adds dump/customers.csv"),
    ],
)
def test_a_patch_carries_no_secret_out(run, secretive, also, refusal):
    record = run(pytest_job(secretive, agent=f"{FIXING}; {also}", max_attempts=1))
    assert record.attempts[0].rejected.startswith(refusal)
    assert "Zq7" not in shown(record)


def test_a_producers_token_stays_out_on_a_worker_that_never_had_it(
    secretive, redis_server, receiver, start_worker, monkeypatch, tmp_path
):
    commit_all(secretive, {"login": '#!/bin/sh\necho "error: $*"; grep -q 3 rates.py\n'})
    start_worker()
    monkeypatch.setenv("DEPLOY_TOKEN", "Zq7it's mine")
    command = ["./login", "Zq7it's mine", "--api-key", "Zq7option"]
    agent = f"AGENT_TOKEN=Zq7agents; echo $AGENT_TOKEN; cat > '{tmp_path}/prompt'"
    with Client() as client:
        escalated = client.wait(
            client.submit(BuildJob(repo=secretive, command=command, agent=agent)).id
        )
        fixed = client.wait(client.resolve(escalated.id, "retry", agent=FIXING).id)
    assert fixed.evidence.command == ["./login", "***", "--api-key", "***"]
    prompt = (tmp_path / "prompt").read_text()
    assert "Zq7" not in shown(escalated, fixed.model_dump_json(), prompt, receiver.received)


def test_a_password_that_is_a_word_of_the_project_garbles_nothing(run, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("DB_PASSWORD", "weight")
    code = f"{BROKEN}# from sqlalchemy.dialects.postgresql import postgres\n"
    commit_all(repo, {"rates.py": code})
    agent = f"cat > '{tmp_path}/prompt'; {agent_changing({'rates.py': MENDED})}"
    record = run(shell(repo, "env | grep ^DB_PASSWORD; pytest -q", agent=agent))
    assert code in (tmp_path / "prompt").read_text()
    assert "DB_PASSWORD=***" in (tmp_path / "prompt").read_text()
    assert "+    return weight * 3" in record.attempts[0].diff


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("login with sunflower failed", "login with *** failed"),
        ("mysql -psunflower 'a\\nsunflower' sunflowers", "mysql -p*** 'a\\n***' sunflowers"),
        (
            "xZq7tokenvalue9x, 'Zq7tok[4 chars]e9', 'Zq7toke...'",
            "x***x, '***[4 chars]e9', '***...'",
        ),
        ("{'PASSWORD': 'postgres', 'USER': 'postgres'}", "{'PASSWORD': '***', 'USER': 'postgres'}"),
        ("postgres://postgres:postgres@db", "postgres://postgres:***@db"),
        ("https://0123456789abcdef0123456789@host/a.git", "https://***@host/a.git"),
        ("Authorization: Bearer abcdefghijklmnop", "Authorization: Bearer ***"),
        ("tests/postgres/test_a.py: import postgres", None),
        ("connect(password=password)", None),
        ('f"postgres://{user}:{password}@{host}"', None),
        ("authorization = request.headers.get(name)", None),
    ],
)
def test_masking(text, masked):
    secrets = Secrets().adding(["sunflower", "Zq7tokenvalue9", "postgres", "password"])
    assert secrets.mask(text) == (masked or text)


def test_what_a_command_calls_a_secret():
    line = "API_TOKEN=one make -Dsonar.token=two --password 'thr ee' --token $T --no-token x --sort-key y --token-file z"
    assert secrets_in_commands(["sh", "-c", line, "--api-key", "four"]) == {
        "one",
        "two",
        "thr ee",
        "four",
    }
