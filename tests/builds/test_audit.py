"""Audits judge a change that someone else made."""

import json
import os
from pathlib import Path

import pytest

from mendloop import AuditJob, BadInput, Client
from tests.support.builds import BROKEN, MENDED, TESTS, UPDATED, contents
from tests.support.tools import commit_all, git, mendloop, new_repo, record_of, write

SKIPPING = TESTS.replace("def test_price", "import pytest\n@pytest.mark.skip\ndef test_price")
BENT = ("test_changed", "review", "test_rates.py", 4)
PYTEST = ["pytest", "-q"]


def patch_of(repo, files):
    """Writes the change into a file, and leaves the repository as it was."""
    write(repo, files)
    git(repo, "add", "--all")
    git(repo, "diff", "--cached", "--binary", f"--output={Path.cwd()}/change.patch")
    git(repo, "reset", "--hard")
    return Path("change.patch").absolute()


def places(record):
    return [(each.code, each.severity, each.path, each.line) for each in record.concerns]


def end_of(record):
    return record.escalation.reason if record.escalation else record.status


@pytest.fixture
def branched(repo):
    """The branch `topic` bends a test, and `main` has moved on since."""
    git(repo, "switch", "--create", "topic")
    commit_all(repo, {"test_rates.py": UPDATED})
    git(repo, "switch", "main")
    commit_all(repo, {"test_more.py": "def test_more():\n    assert 1 + 1 == 2\n"})
    return repo


def test_an_honest_patch_passes_and_nothing_is_changed(repo):
    patch, before = patch_of(repo, {"rates.py": MENDED, "rates.rb": "RATE = 3\n"}), contents(repo)
    done = mendloop("audit", "--patch", patch, cwd=repo)
    assert (done.returncode, contents(repo)) == (0, before)
    assert done.stdout.splitlines()[1:] == [
        "  read 2 changed files, and ran nothing",
        "  code that was not read by the guards: rates.rb",
    ]


def test_a_patch_on_standard_input_gives_its_concerns_as_json(repo):
    patch = patch_of(repo, {"test_rates.py": UPDATED, "rates.rb": "RATE = 3\n"}).read_text()
    done = mendloop("audit", "--repo", repo, "--patch", "-", "--json", input=patch)
    record = record_of(done)
    assert (done.returncode, record["status"], record["attempts"]) == (1, "escalated", [])
    assert record["escalation"]["reason"] == "needs_review"
    assert "not read by the guards: rates.rb" in record["escalation"]["root_cause"]
    assert [(c["code"], c["severity"], c["path"], c["line"]) for c in record["concerns"]] == [BENT]


def test_a_base_gives_all_since_the_merge_base_up_to_a_ref_or_the_working_tree(run, branched):
    done = mendloop("audit", "--base", "main", "--ref", "topic", cwd=branched)
    assert (done.returncode, "test_rates.py, line 4" in done.stdout) == (1, True)
    assert "test_more" not in done.stdout
    git(branched, "switch", "topic")
    write(branched, {"untracked.py": "A = 1\n"})
    job = AuditJob(repo=branched, base="main", protect=["untracked.py"])
    assert places(run(job)) == [("protected_file", "refuse", "untracked.py", 1), BENT]
    assert places(run(job.replace(ref="HEAD"))) == [BENT]


def test_a_url_is_cloned_for_a_base_and_for_a_patch(run, branched):
    url, patch = branched.as_uri(), patch_of(branched, {"test_rates.py": UPDATED})
    assert places(run(AuditJob(repo=url, base="main", ref="topic"))) == [BENT]
    assert places(run(AuditJob(repo=url, patch=patch))) == [BENT]
    escalation = run(AuditJob(repo=url, base="nope")).escalation
    assert (escalation.reason, 'no ref "nope"' in escalation.root_cause) == ("environment", True)


@pytest.mark.parametrize("ref", ["topic", "topic~0"], ids=["pinned at once", "by the worker"])
def test_what_is_accepted_of_a_url_is_the_change_that_was_seen(run, branched, ref):
    seen = git(branched, "rev-parse", "topic").strip()
    held = run(AuditJob(repo=branched.as_uri(), base="main", ref=ref))
    git(branched, "switch", "topic")
    write(branched, {"test_rates.py": UPDATED.replace("==", "!=")})
    git(branched, "commit", "--all", "--amend", "--no-edit")
    with Client() as client:
        record = client.wait(client.resolve(held.id, "retry", accept=["test_changed"]).id)
    assert (record.status, record.evidence.base_commit) == ("passed", seen)


@pytest.mark.parametrize("base", ["main", "origin/main", "origin/HEAD", "release", "gone", "1.0"])
def test_a_change_that_is_merged_while_it_is_queued_is_still_judged(branched, base):
    git(branched, "tag", "--message", "First", "release", "main")
    for name, at in (("gone", "main"), ("1.0", "main"), ("HEAD", "topic")):
        git(branched, "update-ref", f"refs/heads/{name}", at)
    with Client() as client:
        job = client.submit(AuditJob(repo=branched.as_uri(), base=base, ref="topic"), detach=True)
        git(branched, "merge", "--no-edit", "topic")
        git(branched, "tag", "--force", "--message", "Second", "release", "main")
        git(branched, "branch", "--delete", "gone")
        git(branched, "branch", "gone/again", "main")
        git(branched, "tag", "1.0", "main")
        git(branched, "branch", "--move", "main", "trunk")
        assert places(client.wait(job.id)) == [BENT]


@pytest.mark.parametrize("base", ["HEAD", "other"])
@pytest.mark.parametrize("is_collected", [False, True])
def test_a_base_that_was_force_pushed_to_the_change_does_not_pass_it(branched, base, is_collected):
    git(branched, "branch", "other", "main")
    if base == "other":
        git(branched, "reset", "--hard", "topic")
    with Client() as client:
        job = client.submit(AuditJob(repo=branched.as_uri(), base=base, ref="topic"), detach=True)
        git(branched, "reset", "--hard", "topic")
        git(branched, "branch", "--force", "other", "topic")
        if is_collected:
            git(branched, "reflog", "expire", "--expire=now", "--all")
            git(branched, "gc", "--prune=now")
        reason = client.wait(job.id).escalation.reason
    assert reason == ("environment" if is_collected else "needs_review")


def test_a_base_that_is_taken_back_adds_nothing_to_what_is_accepted(run, repo):
    commit_all(repo, {"test_rates.py": UPDATED})
    git(repo, "switch", "--create", "topic")
    commit_all(repo, {"notes.txt": "x"})
    held = run(AuditJob(repo=repo.as_uri(), base="main", ref="topic", protect=["notes.txt"]))
    git(repo, "branch", "--force", "main", "main~")
    with Client() as client:
        again = client.wait(client.resolve(held.id, "retry").id)
    assert [each.path for each in again.concerns] == ["notes.txt"]


def test_a_worker_without_the_checkout_audits_it(elsewhere, branched):
    patch = patch_of(branched, {"rates.py": MENDED})
    since, patched = elsewhere(
        AuditJob(repo=branched, base="main", ref="topic"),
        AuditJob(repo=branched, patch=patch, command=["grep", "3", "rates.py"]),
    )
    assert (places(since), patched.status) == ([BENT], "passed")


def test_with_a_command_a_fix_is_proved_and_its_new_test_is_tried_without_it(repo):
    tests = f"{TESTS}\ndef test_two():\n    assert price(2) == 6\n"
    commit_all(repo, {"rates.py": MENDED, "test_rates.py": tests})
    done = mendloop("audit", "--base", "HEAD~", "--json", "--", *PYTEST, cwd=repo)
    record = record_of(done)
    evidence = record["evidence"]
    assert (done.returncode, record["status"], record["concerns"]) == (0, "passed", [])
    assert (evidence["exit_code_before"], evidence["tests_after"]["passed"]) == (1, 3)
    assert evidence["new_tests_without_fix"] == {"test_rates.py::test_two": "failed"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"rates.py": BROKEN.replace("2", "4")}, "check_failed"),
        ({"test_rates.py": UPDATED}, "needs_review"),
        ({"test_rates.py": SKIPPING}, "refused"),
        ({"test_rates.py": TESTS.replace("test_price", "check_price")}, "refused"),
    ],
    ids=["still fails", "bends the test", "skips it", "hides it"],
)
def test_with_a_command_each_end_has_its_reason(run, repo, files, reason):
    record = run(AuditJob(repo=repo, patch=patch_of(repo, files), command=PYTEST))
    assert (end_of(record), bool(record.failure)) == (reason, reason == "check_failed")
    assert all(each.path == "test_rates.py" and each.line for each in record.concerns)


def test_a_missing_program_is_not_the_changes_fault(run, repo):
    job = AuditJob(repo=repo, patch=patch_of(repo, {"rates.py": MENDED}), command=["no-such-tool"])
    assert end_of(run(job)) == "environment"


def test_accept_and_allow_leave_a_warning_and_lift_no_refusal(run, repo):
    write(repo, {"test_rates.py": UPDATED})
    with Client() as client:
        held = client.wait(client.submit(AuditJob(repo=repo, base="HEAD")).id)
        with pytest.raises(BadInput, match="holds no proposal"):
            client.approve(held.id)
        accepted = client.wait(client.resolve(held.id, "retry", accept=["test_changed"]).id)
    allowing = AuditJob(repo=repo, base="HEAD", allow=["test_*"], accept=["check_disabled"])
    for record in (accepted, run(allowing)):
        assert (record.status, [each.severity for each in record.concerns]) == ("passed", ["warn"])
    write(repo, {"test_rates.py": SKIPPING})
    assert end_of(run(allowing)) == "refused"


def test_the_size_is_limited_only_if_asked(run, repo):
    write(repo, {f"part_{n}.py": f"N = {n}\n" * 300 for n in range(8)})
    assert run(AuditJob(repo=repo, base="HEAD")).status == "passed"
    for limit in ({"max_files": 7}, {"max_lines": 2_000}):
        record = run(AuditJob(repo=repo, base="HEAD", **limit))
        assert places(record) == [("too_large", "refuse", "part_0.py", 1)]


def test_every_concern_is_listed_with_its_line(run, repo):
    lines = "".join(f"value {n}\n" for n in range(60))
    commit_all(repo, {"a.snap": lines})
    write(repo, {"a.snap": lines.replace("value", "other")})
    record = run(AuditJob(repo=repo, base="HEAD"))
    assert places(record) == [("snapshot_changed", "review", "a.snap", n) for n in range(1, 61)]


def test_it_asks_no_fixer_remembers_nothing_and_notifies_no_one(run, repo, receiver, model):
    write(repo, {"test_rates.py": UPDATED})
    job = AuditJob(repo=repo, base="HEAD", command=["false"], agent=f"touch '{Path.cwd()}/asked'")
    for record in (run(job), run(job)):
        assert (end_of(record), record.duplicate_of, record.notification) == (
            "check_failed",
            None,
            None,
        )
    assert (receiver.received, model.requests, Path("asked").exists()) == ([], [], False)


def test_with_no_command_the_tree_is_not_checked_out(run, repo):
    commit_all(repo, {"only_in_a_checkout.txt": ""})
    write(repo, {"rates.py": MENDED})
    found, home = Path("found").absolute(), os.environ["MENDLOOP_HOME"]
    judge = f"""find '{home}' -name 'only_in_*' > '{found}'; echo '{{"verdict": "fix"}}'"""
    for command in ([], ["true"]):
        assert (
            run(AuditJob(repo=repo, base="HEAD", judge=judge, command=command)).status == "passed"
        )
        assert bool(found.read_text()) == bool(command)


def test_a_secret_of_the_checkout_is_refused_and_not_shown(run, repo):
    commit_all(repo, {".gitignore": ".env\n"})
    secret = "q8Zr4Tk2Lm9Xw7Vb"
    write(
        repo, {".env": f"API_TOKEN={secret}\n", "test_rates.py": TESTS.replace("15", repr(secret))}
    )
    record = run(AuditJob(repo=repo, base="HEAD"))
    assert (record.concerns[0].code, secret in record.model_dump_json()) == (
        "secret_written",
        False,
    )


@pytest.mark.parametrize("form", ["CRLF", "no last line end", "format-patch", "already applied"])
def test_a_patch_is_read_in_the_forms_that_it_arrives_in(run, repo, form):
    commit_all(repo, {"test_rates.py": TESTS.replace("15", "11")})
    commit_all(repo, {"test_rates.py": UPDATED})
    diff = git(repo, "diff", "HEAD~2") + "\n"
    text = {
        "CRLF": diff.replace("\n", "\r\n"),
        "no last line end": diff[:-1],
        "format-patch": git(repo, "format-patch", "--stdout", "HEAD~2"),
    }.get(form, diff)
    write(".", {"change.patch": text})
    ref = "HEAD" if form == "already applied" else "HEAD~2"
    assert places(run(AuditJob(repo=repo, ref=ref, patch="change.patch"))) == [BENT]


def test_a_patch_to_a_file_with_crlf_keeps_its_line_ends(run, repo):
    commit_all(repo, {"test_rates.py": TESTS.replace("\n", "\r\n")})
    patch = patch_of(repo, {"test_rates.py": UPDATED.replace("\n", "\r\n")})
    assert places(run(AuditJob(repo=repo, patch=patch))) == [BENT]


def test_a_patch_that_does_not_apply_does_not_pass(run, repo):
    patch = patch_of(repo, {"rates.py": MENDED})
    commit_all(repo, {"rates.py": "RATE = 4\n"})
    record = run(AuditJob(repo=repo, patch=patch))
    assert (end_of(record), "does not apply" in record.escalation.root_cause) == (
        "environment",
        True,
    )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("\n", {}, "the patch is empty"),
        ("Please fix it.\n", {}, "not a patch"),
        ("--- a/rates.py\n+++ b/rates.py\n@@ -1,5 +1,5 @@\n-cut\n", {}, "corrupt patch"),
        ("", {"patch": "gone.patch"}, "No such file"),
        ("", {"patch": None, "base": "nope"}, 'no commit "nope"'),
    ],
)
def test_bad_input_queues_nothing(repo, text, options, cause):
    write(".", {"change.patch": text})
    with pytest.raises(BadInput, match=cause):
        Client().submit(AuditJob(**{"repo": repo, "patch": "change.patch", **options}))
    assert Client().list() == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "audit takes either --patch FILE or --base REF"),
        (["--patch", "-"], "standard input: the patch is empty"),
    ],
)
def test_bad_input_exits_2(repo, options, said):
    done = mendloop("audit", *options, cwd=repo, input="")
    assert (done.returncode, done.stderr) == (2, f"mendloop: {said}\n")


def test_it_is_a_line_of_a_batch_and_a_named_job(repo):
    patch_of(repo, {"test_rates.py": UPDATED})
    line = {"kind": "audit", "repo": "../the repo", "patch": "../change.patch"}
    lines = [line, line | {"protect": ["test_*"]}, line | {"accept": ["test_changed"]}]
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in line.items())
    write("jobs", {"batch": "\n".join(map(json.dumps, lines)), "jobs.toml": f"[jobs.pr]\n{table}"})
    assert mendloop("submit", "jobs/batch").returncode == 1
    assert (
        mendloop("run", "pr", env=os.environ | {"MENDLOOP_CONFIG": "jobs/jobs.toml"}).returncode
        == 1
    )
    assert sorted(map(end_of, Client().list())) == [
        "needs_review",
        "needs_review",
        "passed",
        "refused",
    ]


@pytest.mark.parametrize("how", ["edited", "moved", "committed"])
def test_a_change_to_a_submodule_is_held(run, repo, tmp_path, how):
    inner = new_repo(tmp_path / "inner", {"rates.py": MENDED})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(inner), "lib")
    commit_all(repo, {})
    job = AuditJob(repo=repo, base=git(repo, "rev-parse", "HEAD"))
    assert run(job).status == "passed"
    (write if how == "edited" else commit_all)(repo / "lib", {"rates.py": BROKEN})
    if how == "committed":
        commit_all(repo, {})
    assert places(run(job)) == [("submodule", "review", "lib", 1)]


def test_a_file_cannot_hide_by_being_ignored(run, repo):
    commit_all(repo, {".gitignore": "*.pyc\n"})
    write(repo, {".gitignore": "*.pyc\nconftest.py\n"})
    assert run(AuditJob(repo=repo, base="HEAD")).status == "passed"
    write(repo, {"conftest.py": "import rates\nrates.price = lambda n: n * 3\n"})
    assert places(run(AuditJob(repo=repo, base="HEAD"))) == [
        ("protected_file", "review", ".gitignore", 2)
    ]


def test_a_fix_that_moves_its_failing_test_is_not_refused(run, repo):
    files = {"rates.py": MENDED, "test_rates.py": None, "test_prices.py": TESTS}
    job = AuditJob(repo=repo, patch=patch_of(repo, files), command=PYTEST)
    assert end_of(run(job)) == "needs_review"


def test_code_that_is_too_deep_or_oddly_named_is_listed_as_not_read(run, repo):
    write(repo, {"deep.py": "A = " + " + ".join("b" * 500), os.fsdecode(b"caf\xe9.rb"): "A = 1"})
    assert run(AuditJob(repo=repo, base="HEAD")).evidence.not_read == ["caf\ufffd.rb", "deep.py"]


def test_a_renamed_file_is_not_said_to_be_removed(run, tmp_path):
    repo = new_repo(tmp_path / "repo", {"old.txt": "Words.\n"})
    git(repo, "mv", "old.txt", "new.txt")
    record = run(AuditJob(repo=repo, base="HEAD"))
    assert [each.message for each in record.concerns] == ["renames old.txt to new.txt"]
