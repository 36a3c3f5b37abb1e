"""Secrets stay out of prompts, records, artifacts and notifications, and code stays readable."""

import json
import os
from base64 import b64encode
from functools import partial
from pathlib import Path

import pytest

from mendloop import BuildJob, Client
from mendloop_core.git import git
from mendloop_core.secret_files import settings_files, with_secrets_of
from mendloop_core.secrets import Secrets, secrets_in_command
from tests.support.builds import BROKEN, FIXING, MENDED, agent_changing, contents, pytest_job, shell
from tests.support.servers import calls
from tests.support.tools import commit_all, write

IGNORED = {
    ".env": '\ufeff# Ours\r\nexport DB_PASSWORD="Zq7 dot#env"  # old\r\nSTRIPE=Zq7unnamed\r\nMODE=strict\r\n',
    "app/.env.local": "DATABASE_URL=postgres://app:Zq7inurl@db/app\n",
    "secrets/db_password": "Zq7alone8byitself\n",
    "secrets/prod.yaml": "billing:\n  account: Zq7nested\n",
    "local_settings.py": 'DEBUG = True\nSECRET_KEY = "Zq7settings"\n',
    "dump/customers.csv": "Zq7never printed\n",
    "node_modules/left-pad/index.js": "module.exports = pad\n",
}
VALUES = "Zq7 dot#env, Zq7unnamed, Zq7inurl, Zq7alone8byitself, Zq7nested, Zq7settings"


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
        shell(
            secretive,
            'echo "error: strict $PRINTED"; exit 1',
            agent=agent,
            hint="Zq7alone8byitself",
        )
    )
    assert record.failure.findings[0].message == "error: strict ***, ***, ***, ***, ***, ***"
    assert "Zq7" not in shown(record, receiver.received[0], (tmp_path / "prompt").read_text())


def test_the_model_reads_installed_packages_and_no_other_ignored_file(run, secretive, model):
    (secretive / "link").symlink_to("dump/customers.csv")
    private = [*(name for name in IGNORED if "node_" not in name), "secrets", "link", "app/../.env"]
    model.script = [
        *(calls("read_file", path=path) for path in private),
        calls("edit_file", path=".gitignore", old="dump/", new="!dump/"),
        calls("search", pattern="Zq[7]"),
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
        ("app_Xk9fT2qLm7", "app_***"),
        ("connect(password=password)", None),
        ('f"postgres://{user}:{password}@{host}"', None),
        ("authorization = request.headers.get(name)", None),
    ],
)
def test_masking(text, masked):
    secrets = Secrets().adding(
        ["sunflower", "Zq7tokenvalue9", "Xk9fT2qLm7", "postgres", "password"]
    )
    assert secrets.mask(text) == (masked or text)


def test_what_a_command_calls_a_secret():
    line = "API_TOKEN=one make -Dsonar.token=two --password 'thr ee' --token $T --no-token x --sort-key y --token-file z"
    assert secrets_in_command(["sh", "-c", line, "--api-key", "four"]) == {
        "one",
        "two",
        "thr ee",
        "four",
    }


def test_a_word_of_the_command_is_one_value():
    command = ["curl", "--password", "ab;cd ef", "--token=/x+y", "-u", "bob:hunter2"]
    assert secrets_in_command(command) >= {"ab;cd ef", "/x+y", "hunter2"}
    assert secrets_in_command(["python", "-u", "t.py::test_login", "--user=bob:pw"]) == {"pw"}


def test_an_env_file_that_travels_with_the_job_is_masked_there(repo, elsewhere):
    write(repo, {".env": "DB_PASSWORD=Zq7untracked\n"})
    [record] = elsewhere(shell(repo, 'echo "error: $(cat .env)"; exit 1'))
    assert record.failure.findings[0].message == "error: DB_PASSWORD=***"


def test_ordinary_code_and_patches_are_not_taken_for_secrets(run, repo, tmp_path):
    code = f"{BROKEN}# [...products], web3app, MyShopError\n"
    commit_all(repo, {".gitignore": ".env\nbuild/\n", "rates.py": code, "BUILD": "old"})
    env = "API=https://acme.example/products\nDB_PASSWORD=web3app\nADMIN_PASSWORD=MyShop\nREGION=eu-west-1\n"
    write(repo, {".env": env, "build/keys.js": "return;\n", "build/a.txt": "a:" * 50_000 + ","})
    changes = {"rates.py": f"{MENDED}# return; eu-west-1\n", "BUILD": "new"}
    record = run(pytest_job(repo, agent=f"cat > '{tmp_path}/prompt'; {agent_changing(changes)}"))
    assert record.status == "fixed", record.attempts
    assert code in (tmp_path / "prompt").read_text()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        (".env", "# OLD_TOKEN=Zq7value", "Zq7value"),
        (".env", "API_KEY=Zq7first\nAPI_KEY=other", "Zq7first"),
        (".env", "A_TOKEN: Zq7value", "Zq7value"),
        (".env", "A_TOKEN=${A_TOKEN:-Zq7value}", "Zq7value"),
        (".env", "export A_TOKEN=other B_TOKEN=Zq7value", "Zq7value"),
        (".env", "A_PASSWORD='It'\\''s Zq7'", "It's Zq7"),
        (".env", 'A_PASSWORD="Zq7\\$value"', "Zq7$value"),
        (".env", 'DB="Server=db;Password=Zq7value;"', "Zq7value"),
        (".env", "API_KEYS=Zq7first,Zq7second", "Zq7second"),
        (".env", """ACCOUNT='{"client_secret": "Zq7value"}'""", "Zq7value"),
        (".env", 'WORDS="lunar tiger marble"', "lunar tiger marble"),
        (".env.win", "A_TOKEN=Zq7value".encode("utf-16"), "Zq7value"),
        (".envs/.local/.django", "A_TOKEN=Zq7value", "Zq7value"),
        (".netrc", "machine a login b password Zq7value", "Zq7value"),
        (".pgpass", "db:5432:app:bob:Zq7value", "Zq7value"),
        ("settings.xml", "<server><password>Zq7value</password></server>", "Zq7value"),
        ("wp-config.php", "define('DB_PASSWORD', 'Zq7value');", "Zq7value"),
    ],
)
def test_files_as_people_write_them(repo, name, text, value):
    write(repo, {name: text})
    files = settings_files(repo, [name.partition("/")[0]])
    assert (
        with_secrets_of(files, Secrets(), partial(git, cwd=repo)).mask(f"got {value}.")
        == "got ***."
    )


@pytest.mark.parametrize("user", [b"al:", b"bob:", b"anna:"])
def test_a_password_within_base64_or_bytes(user):
    password = "Zq7p\u00e4ssword91"
    secrets, login = Secrets().adding([password]), user + password.encode()
    assert len(secrets.mask(b64encode(login + b"!").decode()).replace("***", "")) <= 12
    assert secrets.mask(repr(login)) == f"b'{user.decode()}***'"


@pytest.mark.parametrize(
    "path",
    ["/services/T01/B02/Zq7dLq8Pw7Zr5TnAb12Cd34", "/hook?key=ZqxKdLqPwZrTnABcdEfGhiJ&v=2"],
)
def test_the_token_in_a_secret_url_is_masked_without_its_host(path):
    secrets = Secrets().adding([f"https://chat.example.com{path}"])
    masked = secrets.mask(f"Max retries exceeded with url: {path} (in services/notifications)")
    assert ("Zq" in masked, masked.endswith("(in services/notifications)")) == (False, True)
