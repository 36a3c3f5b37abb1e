"""Patches that pass, and that only a person can accept."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mendloop import BadInput, BuildJob, Client
from tests.support.builds import (
    FIXING,
    MENDED,
    TESTS,
    UPDATED,
    UPDATING,
    agent_changing,
    agent_in_turns,
    pytest_job,
    shell,
)
from tests.support.tools import commit_all, mendloop, needs, new_repo, record_of, write

THE_LINES = "`assert price(5) == 15` becomes `assert price(5) == 10`"


def expectations_in(record):
    return [each.message for each in record.warnings if each.code == "test_changed"]


def quick_job(repo, **options):
    """Its check only looks at what the test expects."""
    return shell(repo, "grep -q '== 10' test_rates.py", **options)


@pytest.mark.parametrize("backend", ["embedded", "redis"])
def test_an_outdated_test_goes_through_review_to_the_checkout(backend, repo, request, receiver):
    if backend == "redis":
        request.getfixturevalue("redis_server")
        request.getfixturevalue("start_worker")()
    agent = f"echo >> '{Path.cwd()}/asked'; {UPDATING}"
    done = mendloop("build", "--json", "--agent", agent, "--", "pytest", "-q", cwd=repo)
    held = record_of(done)
    assert (done.returncode, held["escalation"]["reason"], held["fix"]) == (1, "needs_review", None)
    assert [(a["held"], bool(a["rejected"])) for a in held["attempts"]] == [
        (True, True),
        (False, True),
    ]
    assert held["concerns"] == [
        {
            "code": "test_changed",
            "severity": "review",
            "message": "edits the test file test_rates.py",
            "path": "test_rates.py",
            "line": 4,
            "before": "    assert price(5) == 15",
            "after": "    assert price(5) == 10",
        }
    ]
    shown = mendloop("show", held["id"]).stdout
    assert (THE_LINES in shown, f"mendloop approve {held['id']}" in shown) == (True, True)
    assert held["id"] in mendloop("list", "--open").stdout
    assert "mendloop approve" in mendloop("apply", held["id"]).stderr

    done = mendloop("approve", "--json", held["id"])
    fixed = record_of(done)
    assert (done.returncode, fixed["fix"], fixed["parent"]) == (4, held["held"], held["id"])
    assert THE_LINES in fixed["warnings"][0]["message"]
    assert record_of(mendloop("resolve", "--json", held["id"], "approve"))["id"] == fixed["id"]
    assert record_of(mendloop("show", "--json", held["id"]))["resolved_by"] == fixed["id"]
    assert mendloop("list", "--open", "--json").stdout == ""
    assert (Path("asked").read_text(), (repo / "test_rates.py").read_text()) == ("\n\n", TESTS)
    assert mendloop("apply", fixed["id"]).returncode == 0
    assert (repo / "test_rates.py").read_text() == UPDATED


def test_one_more_attempt_is_told_why_and_may_find_a_clean_fix(run, repo, tmp_path):
    turns = agent_in_turns({"test_rates.py": UPDATED}, {"rates.py": MENDED})
    record = run(pytest_job(repo, agent=f"cat > '{tmp_path}/prompt'; {turns}"))
    assert (record.status, record.held, record.concerns) == ("fixed", None, ())
    assert ("test_rates" in record.fix.patch, expectations_in(record)) == (False, [])
    assert THE_LINES in (tmp_path / "prompt").read_text()


@pytest.mark.parametrize("second", ["true", "exit 9", "echo 1 > other"])
def test_however_the_second_attempt_ends_the_proposal_waits_for_review(run, repo, second):
    agent = f'if grep -q \'"attempt": 1\' "$MENDLOOP_CONTEXT"; then {UPDATING}; else {second}; fi'
    record = run(quick_job(repo, agent=agent, max_attempts=5))
    assert (record.escalation.reason, len(record.attempts) <= 2) == ("needs_review", True)
    assert "other" not in record.held.patch


@pytest.mark.parametrize(
    "how",
    [
        {"agent": UPDATING, "accept": ["test_changed"]},
        {"agent": UPDATING, "allow": ["test_*.py"]},
        {"fix_with": [UPDATING]},
    ],
    ids=lambda how: list(how)[-1],
)
def test_what_the_user_permits_is_fixed_with_a_warning_of_each_line(run, repo, how):
    for _ in range(2):  # The second job remembers the first one's fix.
        record = run(quick_job(repo, **how))
        assert (record.status, len(record.attempts)) == ("fixed", 1)
        assert [THE_LINES in message for message in expectations_in(record)] == [True]


def test_the_warning_of_a_users_command_outlasts_a_later_attempt(run, repo):
    line = "grep -q '== 10' test_rates.py && grep -q 3 rates.py"
    record = run(shell(repo, line, fix_with=[UPDATING], agent=FIXING))
    assert (len(record.attempts), len(expectations_in(record))) == (2, 1)


def test_a_users_command_does_not_vouch_for_what_a_fixer_changed_before_it(run, repo, tmp_path):
    line = "grep -q '== 10' test_rates.py && test -e tidy"
    tidying = f"! test -e '{tmp_path}/ready' || touch tidy"
    failed = run(
        shell(repo, line, agent=UPDATING, fix_with=[tidying], max_attempts=1, sandbox="off")
    )
    (tmp_path / "ready").touch()
    with Client() as client:
        assert (
            client.wait(client.resolve(failed.id, "retry").id).escalation.reason == "needs_review"
        )


def test_a_manual_fix_warns_and_a_repeated_job_can_be_approved(run, repo):
    first, again = (run(quick_job(repo, agent=UPDATING)) for _ in range(2))
    assert (again.duplicate_of, again.held, again.concerns) == (
        first.id,
        first.held,
        first.concerns,
    )
    write(".", {"mine.patch": first.held.patch})
    with Client() as client:
        for answer in (
            client.resolve(first.id, "manual_fix", "mine.patch"),
            client.approve(again.id),
        ):
            record = client.wait(answer.id)
            assert (record.status, len(expectations_in(record))) == ("fixed", 1)


def test_a_skipped_test_cannot_be_approved_or_accepted(run, repo):
    skipping = TESTS.replace("def test_price", "import pytest\n@pytest.mark.skip\ndef test_price")
    agent, codes = agent_changing({"test_rates.py": skipping}), ["check_disabled", "check_evaded"]
    for allow in ([], ["test_rates.py"]):
        record = run(pytest_job(repo, agent=agent, accept=codes, allow=allow, max_attempts=1))
        assert (record.held, record.attempts[0].concerns[0].severity) == (None, "refuse")
        with pytest.raises(BadInput, match="holds no proposal"):
            Client().approve(record.id)


def test_a_missing_library_is_held_and_approved_with_others(run, repo, tmp_path):
    needs("cc", "make")
    makefile = "check:\n\tcc -o app app.c\n\t./app\n"
    source = "#include <math.h>\nint main(int n, char **v) { return cbrt(n) != 1; }\n"
    c = new_repo(tmp_path / "c", {"Makefile": makefile, "app.c": source})
    agent = agent_changing({"Makefile": makefile.replace("app.c", "app.c -lm")})
    linked = run(BuildJob(repo=c, command=["make"], agent=agent, max_attempts=1))
    assert [(each.code, each.after) for each in linked.concerns] == [
        ("build_file_changed", "\tcc -o app app.c -lm")
    ]
    other, unheld = run(quick_job(repo, agent=UPDATING)), run(quick_job(repo))
    assert mendloop("approve", linked.id, unheld.id).returncode == 2
    assert len(Client().list(open=True)) == 3
    lines = mendloop("approve", "--json", linked.id, other.id).stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["fixed", "fixed"]


def test_an_approval_is_proved_again(run, repo, tmp_path):
    line = f"grep -q '== 10' test_rates.py && ! test -e '{tmp_path}/broken'"
    held = run(shell(repo, line, agent=UPDATING, sandbox="off"))
    (tmp_path / "broken").touch()
    with Client() as client:
        record = client.wait(client.approve(held.id).id)
    assert (record.status, record.fix, len(record.attempts)) == ("escalated", None, 1)
    assert "no longer passes" in record.escalation.root_cause


def test_many_concerns_leave_the_packet_short(run, repo):
    lines = "".join(f"assert f({n}) == {n}\n" for n in range(60))
    commit_all(repo, {"test_many.py": lines})
    agent = agent_changing({"test_many.py": lines.replace("==", "== -")})
    record = run(shell(repo, "grep -q -e - test_many.py", agent=agent, artifacts="kept"))
    assert "35 more such changes" in record.concerns[-1].message
    assert len(Path(f"kept/escalations/{record.id}.md").read_text().splitlines()) <= 40
    assert Path(f"kept/held/{record.id}.patch").read_text() == record.held.patch


@pytest.mark.parametrize("backend", ["embedded", "redis"])
def test_the_same_answer_starts_one_job_and_another_answer_another(backend, repo, run, request):
    held = run(quick_job(repo, agent=UPDATING)) if backend == "embedded" else None
    if backend == "redis":
        request.getfixturevalue("redis_server")
        worker = request.getfixturevalue("start_worker")()
        held = run(quick_job(repo, agent=UPDATING))
        worker.kill()

    def answer(option, **more):
        with Client() as client:
            return client.resolve(held.id, option, detach=True, **more).id

    with ThreadPoolExecutor(6) as pool, Client() as client:
        [retry] = set(pool.map(answer, ["retry"] * 6))
        hinted = answer("retry", hint="Look again")
        assert (answer("retry"), client.get(held.id).resolved_by) == (retry, hinted)
        client.cancel(retry)
        assert answer("retry") not in (retry, hinted)
        for option in ("approve", "abort"):
            [once] = set(pool.map(answer, [option] * 6))
            client.cancel(once)
            assert answer(option) == once == client.get(held.id).resolved_by
        assert len(client.list()) == 6


def test_a_concern_shows_no_line_of_a_private_key(run, repo):
    material = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    key = f'KEY = """\n-----BEGIN PRIVATE KEY-----\n{material}\n-----END PRIVATE KEY-----"""\n'
    commit_all(repo, {"test_rates.py": key + TESTS})
    agent = "sed -i 's/^MII/ MII/; s/== 15/== 10/' test_rates.py"
    record = run(quick_job(repo, agent=agent, max_attempts=1))
    assert record.concerns
    assert material not in record.model_dump_json(exclude={"held"})


def test_a_change_far_along_a_line_is_shown(run, repo):
    commit_all(repo, {"a.snap": "a," * 900 + "old value"})
    job = shell(repo, "grep -q new a.snap", agent="sed -i s/old/new/ a.snap", max_attempts=1)
    [concern] = run(job).concerns
    assert (concern.before[-9:], concern.after[-9:]) == ("old value", "new value")


@pytest.mark.parametrize("path", ["a.snap", "conftest.py"])
def test_an_allowed_file_of_any_sort_gets_its_warning(run, repo, path):
    commit_all(repo, {path: "total = 1 2\n" if path == "a.snap" else "total = 15\n"})
    job = shell(repo, f"grep -q 12 {path}", agent=f"echo 'total = 12' > {path}", allow=[path])
    assert "becomes `total = 12`" in run(job).warnings[0].message


def test_an_answer_that_cannot_work_does_not_use_up_the_approval(run, repo):
    first, again = (run(quick_job(repo, agent=UPDATING)) for _ in range(2))
    with Client() as client:
        with pytest.raises(BadInput, match="--out is for templates"):
            client.approve(again.id, out="payloads")
        assert client.wait(client.approve(again.id).id).status == "fixed"
        assert (again.duplicate_of, client.list(open=True)) == (first.id, [])
