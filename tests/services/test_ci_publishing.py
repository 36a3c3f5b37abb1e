"""Publishing on both forges: from whatever state an earlier run, a person or an outage left."""

import json
import os
import re
from contextlib import closing
from hashlib import sha256
from secrets import token_hex

import pytest

from mendloop.ci import steps
from mendloop.ci.runs import current_run
from mendloop_core.errors import MendloopError
from tests.support.builds import BROKEN, MENDED, RATES
from tests.support.forges import GitHub, GitLab
from tests.support.tools import commit_all, git, new_repo, write

FIX = {"rates.py": MENDED}
on_both = pytest.mark.parametrize("kind", [GitHub, GitLab])


class Project:
    """A repository on a forge, whose reports are made up here to spare a build for each."""

    def __init__(self, kind, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.repo = new_repo(folder / "repo", RATES)
        self.forge = kind(folder / "forge", self.repo)
        self.head, self.token = self.forge.tip("main"), self.forge.token()

    def push(self, files, branch="main"):
        self.head = commit_all(self.repo, files)
        git(self.repo, "push", "--quiet", self.forge.remote, f"HEAD:refs/heads/{branch}")

    def patch(self, files):
        write(self.repo, files)
        git(self.repo, "add", "--all")
        patch = git(self.repo, "diff", "--cached", "--binary") + "\n"
        git(self.repo, "reset", "--quiet", "--hard")
        return patch

    def record(self, status, **fields):
        named = {"id": token_hex(6), "kind": "build", "title": "pytest -q in rates"}
        return named | {"created_at": "2027-01-01T00:00:00Z", "status": status, **fields}

    def green(self, files=None):
        patch = files and self.patch(files)
        evidence = {
            "seconds": 1,
            "base_commit": self.head,
            "command": ["pytest", "-q"],
            "exit_code_before": 1,
            "exit_code_after": 0,
            "tests_before": None,
            "tests_after": None,
            "patch_sha256": patch and sha256(patch.encode()).hexdigest(),
        }
        fix = patch and {"patch": patch}
        return self.record("fixed" if patch else "passed", evidence=evidence, fix=fix)

    def escalated(self, failing="test_price", reason="no_progress", **fields):
        failure = {"signature": failing, "findings": [{"id": failing, "message": "10 != 15"}]}
        packet = {"reason": reason, "root_cause": "?", "attempted_fixes": [], "next_options": []}
        return self.record("escalated", failure=failure, escalation=packet, **fields)

    def publish(self, record, pull=None, commit=None, report=None, **how):
        """Gives the error's message, or None. `forge.writes` then holds this run's."""
        variables = self.forge.environment(self.folder / "event.json", self.head, pull)
        for name, value in (variables | {"MENDLOOP_CI_TOKEN": self.token}).items():
            self.monkeypatch.setenv(name, value)
        report = report or json.dumps({"commit": commit or self.head, "record": record})
        write(self.folder, {"report/report.json": report})
        if isinstance(self.forge, GitLab):
            self.forge.add_job(variables["CI_PIPELINE_ID"], "repair", self.folder)
        known = (record.get("evidence") or {}).get("patch_sha256") or ""
        how = {"name": "build", "push": True, "patch_sha256": known, "job": "repair"} | how
        self.forge.writes.clear()
        try:
            steps.publish(current_run(), (self.folder / "report").relative_to(self.folder), **how)
        except MendloopError as error:
            assert self.token not in str(error)
            return str(error)
        return None


@pytest.fixture
def kind():
    return GitHub


@pytest.fixture
def project(kind, tmp_path, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITLAB_CI", "CI_MERGE_REQUEST_IID"):
        monkeypatch.delenv(name, raising=False)
    project = Project(kind, tmp_path, monkeypatch)
    with closing(project.forge):
        yield project


def test_a_forbidden_pull_request_fails_each_night_until_it_is_allowed(project):
    forge = project.forge
    forge.actions_may_open_pulls = False
    for _ in range(2):
        said = project.publish(project.green(FIX))
        assert "Allow GitHub Actions to create and approve pull requests" in said
    [branch], [comment] = set(forge.branches) - {"main"}, forge.comments
    assert (forge.pulls, len(forge.writes), "Allow GitHub Actions" in comment.body) == ([], 1, True)

    git(project.repo, "pull", "--quiet", forge.remote, branch)
    theirs = commit_all(project.repo, {"notes.txt": "A person's.\n"})
    git(project.repo, "push", "--quiet", forge.remote, f"HEAD:{branch}")
    git(project.repo, "reset", "--quiet", "--hard", project.head)
    forge.actions_may_open_pulls = True
    assert project.publish(project.green(FIX)) is None
    [pull] = forge.pulls
    assert (pull.head, forge.tip(branch), forge.comments) == (branch, theirs, [comment])
    assert "other commits" in pull.body and f"The fix is in #{pull.number}" in comment.body


@on_both
def test_a_closed_fix_is_not_offered_again_and_one_that_was_undone_is(project):
    forge = project.forge
    project.publish(project.green(FIX))
    [pull] = forge.pulls
    pull.state = "closed"
    git(forge.remote, "branch", "--delete", "--force", pull.head)
    project.push({"rates.py": f"import os\n\n{BROKEN}"})
    again = project.green({"rates.py": f"import os\n\n{MENDED}"})
    assert (project.publish(again), forge.writes) == (None, [])

    pull.state = "merged"
    assert project.publish(again) is None
    assert [each.head for each in forge.pulls] == [pull.head, f"{pull.head}-2"]

    # An old run that is repeated after the merge has nothing to add.
    forge.pulls[1].state, old = "merged", project.head
    project.push({"rates.py": MENDED})
    project.head = old
    assert (project.publish(again), forge.writes) == (None, [])


@on_both
def test_the_same_edit_in_another_function_or_on_a_rewritten_pull_request_is_another_fix(project):
    both = "def a():\n    return {}\n\n\ndef b():\n    return {}\n".format
    project.push({"both.py": both(1, 1)})
    for fixed in both(2, 1), both(1, 2):
        assert project.publish(project.green({"both.py": fixed})) is None
    assert len(project.forge.pulls) == 2

    project.push({"dropped.txt": "A secret.\n"}, "feature")
    pull = project.forge.add("author", "A feature", head="feature", base="main")
    project.publish(project.green(FIX), pull)
    git(project.repo, "reset", "--quiet", "--hard", "HEAD^")
    git(project.forge.remote, "branch", "--force", "feature", "main")
    project.push({"kept.txt": "Work.\n"}, "feature")
    project.publish(project.green(FIX), pull)
    fix = project.forge.pulls[-1]
    assert project.forge.tip(f"{fix.head}^") == project.head
    assert re.search(rf"The fix is in [#!]{fix.number}\.", pull.comments[0].body)


def test_a_forks_branch_of_the_same_name_does_not_stand_in_for_ours(project):
    project.publish(project.green(FIX))
    [theirs] = project.forge.pulls
    theirs.is_from_fork, theirs.state = True, "closed"
    assert project.publish(project.green(FIX)) is None
    assert [(each.head, each.state) for each in project.forge.pulls[1:]] == [(theirs.head, "open")]


@on_both
def test_an_issue_follows_a_branch_from_red_to_green(project):
    forge = project.forge
    assert (project.publish(project.green()), forge.writes) == (None, [])
    project.publish(project.escalated())
    [issue], [comment] = forge.issues, forge.comments
    project.push({"notes.txt": "Newer.\n"})
    assert (project.publish(project.escalated()), forge.writes) == (None, [])

    project.publish(project.green(FIX), push=False)
    assert "+    return weight * 3" in comment.body and "git apply fix.patch" in comment.body
    held = {"patch": project.patch({"test_rates.py": "pass\n"})}
    project.publish(project.escalated(reason="needs_review", held=held))
    assert "held for review" in comment.body and "+pass" in comment.body
    project.publish(project.green())
    assert (issue.state, "the check passes" in comment.body) == ("closed", True)
    assert (forge.issues, forge.comments, forge.branches) == ([issue], [comment], ["main"])

    project.publish(project.escalated())
    forge.issues[1].state = "closed"  # By a person, who has seen it.
    assert (project.publish(project.escalated()), forge.writes) == (None, [])
    project.publish(project.escalated("test_other"))
    assert [each.state for each in forge.issues] == ["closed", "closed", "open"]


@on_both
def test_a_failure_that_returns_after_a_person_mended_it_is_news(project):
    forge = project.forge
    project.publish(project.escalated())
    forge.issues[0].state = "closed"
    project.publish(project.green())
    assert (project.publish(project.green()), forge.writes) == (None, [])
    project.publish(project.escalated())
    assert [each.state for each in forge.issues] == ["closed", "open"]


@pytest.mark.parametrize("kind", [GitHub])
@pytest.mark.parametrize(
    ("is_locked", "said"), [(False, "#1 is updated"), (True, "not be noted on the last closed")]
)
def test_a_green_run_says_what_came_of_a_closed_issue(project, capsys, is_locked, said):
    project.publish(project.escalated())
    [issue] = project.forge.issues
    issue.state, issue.is_locked = "closed", is_locked
    assert project.publish(project.green()) is None
    printed = capsys.readouterr().out
    assert said in printed and "nothing new" not in printed


@on_both
def test_the_comment_is_found_past_pages_of_others_and_their_copies_of_it(project):
    forge = project.forge
    project.push({"notes.txt": "New.\n"}, "feature")
    pull = forge.add("author", "A feature", head="feature", base="main")
    project.publish(project.escalated(), pull)
    ours = pull.comments.pop()
    copy, first = forge.say(pull, "stranger", ours.body), ours.body
    forge.say(pull, forge.bot, f"Another tool quotes it: {first}")
    for _ in range(210):
        forge.say(pull, None, "+1")
    pull.comments.insert(150, ours)
    assert (project.publish(project.escalated(), pull), forge.writes) == (None, [])
    project.publish(project.escalated("test_other"), pull)
    assert (len(forge.writes), copy.body, "test_other" in ours.body) == (1, first, True)
    project.publish(project.escalated(), pull, name="lint")
    assert len(pull.comments) == 214

    fixed, asked = project.green(FIX), project.head
    project.push({"notes.txt": "Newer.\n"}, "feature")
    project.head = asked
    assert project.publish(fixed, pull) is None
    assert ("has moved on" in ours.body, forge.branches) == (True, ["feature", "main"])


@on_both
def test_a_report_that_does_not_fit_the_run_publishes_nothing(project):
    fixed, other = project.green(FIX), project.green({"rates.py": "other\n"})
    moved = fixed["evidence"] | {"base_commit": "f" * 40}
    for said, record, how in [
        ("no report of mendloop's", fixed, {"report": "<html>"}),
        ("no report of mendloop's", fixed | {"status": "splendid"}, {}),
        ("another commit", project.escalated(), {"commit": "f" * 40}),
        ("another commit", fixed | {"evidence": moved}, {}),
        ("that its evidence names", fixed | {"fix": other["fix"]}, {}),
        ("given as patch-sha256", other, {"patch_sha256": fixed["evidence"]["patch_sha256"]}),
        ("what a build that is fixed has", fixed | {"evidence": None}, {}),
        ("what a build that is fixed has", fixed | {"held": fixed["fix"]}, {}),
        ("what a build that is escalated has", fixed | {"status": "escalated"}, {}),
        ("a build that has ended", fixed | {"kind": "template"}, {}),
        ("should be a short word", fixed, {"name": "a --> b"}),
    ]:
        assert (said in project.publish(record, **how), project.forge.writes) == (True, [])


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        (GitHub, {".github/workflows/é.yml": "on: push\n"}),
        (GitHub, {"tools/Action.yml": "runs: {}\n"}),
        (GitHub, {".github/dependabot.yml": None, "moved.txt": "version: 2\n"}),
        (GitLab, {"ci/included.yaml": "job: {}\n"}),
    ],
)
def test_a_fix_that_touches_ci_is_shown_and_not_pushed(project, files):
    project.push({".github/dependabot.yml": "version: 2\n"})
    said = project.publish(project.green(FIX | files))
    assert "may define CI" in said and next(iter(files)) in said
    [comment] = project.forge.comments
    assert (project.forge.branches, "may define CI" in comment.body) == (["main"], True)


def test_nothing_of_a_patch_runs_and_no_process_is_given_the_token(project, tmp_path, monkeypatch):
    real = os.popen("command -v git").read().strip()
    trap = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    spy = f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {real} "$@"\n'
    hooks = {f"hooks/{name}": trap for name in ("pre-push", "reference-transaction")}
    write(tmp_path, {"bin/git": spy, "trap": trap, **hooks})
    files = {".gitattributes": "* filter=trap diff=trap\n", "data.bin": b"\0\xff", "a.sh": trap}
    fixed = project.green(FIX | files) | {"title": "Closes #1", "branch": "main"}
    git(tmp_path, "config", "--global", "core.hooksPath", tmp_path / "hooks")
    for key in ("filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv"):
        git(tmp_path, "config", "--global", key, tmp_path / "trap")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert project.publish(fixed) is None
    arguments, [pull] = (tmp_path / "arguments").read_text(), project.forge.pulls
    assert "push" in arguments and project.token not in arguments and "Basic" not in arguments
    assert not (tmp_path / "ran").exists()
    assert git(project.forge.remote, "ls-tree", pull.head, "a.sh").startswith("100755")
    assert "#1" not in git(project.forge.remote, "log", pull.head) + pull.title + pull.body


@on_both
def test_a_forges_errors_say_what_to_do_and_add_nothing(project):
    forge, fixed = project.forge, project.green(FIX)
    project.publish(fixed)
    limit = {"message": "API rate limit exceeded"}
    for said, reply in [
        ("The token is wrong", (401, {"message": f"Bad credentials: {project.token}"}, {})),
        ("answered 403", (403, {"message": "Forbidden"}, {})),
        ("may not see it", (404, {"message": "Not Found"}, {})),
        ("is invalid", (422, {"message": "Failed", "errors": [{"message": "is invalid"}]}, {})),
        ("again later", (403, limit, {"x-ratelimit-remaining": "0"})),
        ("again in 60 s", (429, b"Retry later", {"Retry-After": "60"})),
        ("safe to run this job again", (502, b"<html>Bad Gateway</html>", {})),
        ("redirect is not followed", (301, b"", {"Location": f"{forge.url}/moved"})),
        ("is not what", (200, b"<html>Sign in</html>", {})),
    ]:
        forge.faults = {"GET .*/(pulls|merge_requests)$": reply}
        assert (said in project.publish(fixed), forge.writes) == (True, [])
    forge.faults = {r"\.git/": (503, b"", {})}
    assert ("git fetch failed" in project.publish(fixed), forge.writes) == (True, [])
    forge.close()
    assert "cannot reach" in project.publish(fixed)
    project.token = "two\nlines"
    assert "a character that no token has" in project.publish(fixed)


def test_a_token_that_may_not_push_still_shows_the_fix(project):
    permissions = {"contents": "read", "issues": "write", "pull-requests": "write"}
    project.token = project.forge.token(permissions)
    assert "contents: write" in project.publish(project.green(FIX))
    assert "+    return weight * 3" in project.forge.comments[0].body


@on_both
def test_with_issues_turned_off_a_fix_is_published_and_an_escalation_says_why_not(project):
    project.forge.has_issues = False
    assert (project.publish(project.green(FIX)), len(project.forge.comments)) == (None, 1)
    assert "issues" in project.publish(project.escalated()).lower()


@on_both
def test_a_pull_request_that_another_run_has_just_opened_is_taken(project):
    forge = project.forge
    project.publish(project.green(FIX))

    def not_yet(_):
        forge.faults = {}
        return 200, [], {}

    forge.faults = {"GET .*/(pulls|merge_requests)$": not_yet}
    assert project.publish(project.green(FIX)) is None
    assert (len(forge.writes), len(forge.pulls), len(forge.comments)) == (1, 1, 1)


@pytest.mark.parametrize("kind", [GitLab])
def test_an_artifact_is_followed_to_another_host_without_the_token(project, tmp_path):
    given = []

    def send(request):
        given.append(request.headers.get("Authorization"))
        return 200, (tmp_path / "report/report.json").read_bytes(), {}

    with closing(GitLab(tmp_path / "storage", project.repo)) as storage:
        storage.faults = {"GET /file": send}
        project.forge.faults = {"/artifacts/": (302, b"", {"Location": f"{storage.url}/file"})}
        assert project.publish(project.escalated()) is None
    assert (given, len(project.forge.comments)) == ([None], 1)
