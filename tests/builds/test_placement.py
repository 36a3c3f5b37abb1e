"""A fix lands on the lines that were proved, and takes nothing else with it."""

import pytest

from mendloop import BuildJob
from tests.support.builds import agent_changing
from tests.support.tools import commit_all, git, mendloop, new_repo, write

BODY = "    a = 1\n    b = 2\n    c = 3\n    rate = {}\n    d = 4\n    e = 5\n    return rate\n"
PRICE, REFUND = (f"def {name}():\n{BODY}" for name in ("price", "refund"))
HEADER = "".join(f"# line {number}\n" for number in range(8))
TWINS = PRICE.format(2) + REFUND.format(2)
MENDED = PRICE.format(3) + REFUND.format(2)


@pytest.fixture
def fixed(run, tmp_path):
    """Makes a checkout, and a job that has mended the first wrong rate in it."""

    def fixed(text, *, committed=None, before=lambda repo: None):
        repo = new_repo(tmp_path / "repo", {"a.txt": "a"})
        before(repo)
        commit_all(repo, {"rates é.py": committed or text})
        write(repo, {"rates é.py": text})
        check = "import glob; exec(open(*glob.glob('*.py')).read()); assert price() == 3"
        agent = "sed -i '0,/rate = 2/s//rate = 3/' *.py"
        record = run(BuildJob(repo=repo, command=["python", "-c", check], agent=agent))
        assert record.status == "fixed"
        return repo / "rates é.py", record.id

    return fixed


def test_a_second_apply_leaves_a_similar_function_alone(fixed):
    file, job = fixed(TWINS)
    said = [mendloop("apply", job).stdout for _ in range(2)]
    assert (file.read_text(), "already holds" in said[1]) == (MENDED, True)


@pytest.mark.parametrize(
    ("proved", "now"),
    [
        (TWINS, HEADER + TWINS),
        (TWINS, PRICE.format("1 + 2") + REFUND.format(2)),
        (PRICE.format(2), REFUND.format(2) + PRICE.format(2)),
        (PRICE.format(2) + REFUND.format(3), PRICE.format(5) + REFUND.format(3)),
        (PRICE.format(2), PRICE.format("1 + 2") + REFUND.format(2)),
        (PRICE.format(2), PRICE.format(2).replace("c = 3", "c = 4") + REFUND.format(3)),
    ],
    ids=["shifted", "mended", "copied", "other was right", "copied and mended", "copy is right"],
)
def test_lines_that_could_be_another_functions_are_refused(fixed, proved, now):
    file, job = fixed(proved)
    file.write_text(now)
    done = mendloop("apply", job)
    assert (done.returncode, "conflicts" in done.stderr, file.read_text()) == (2, True, now)


@pytest.mark.parametrize("committed", [None, "# Only the job's pack has the file as it was.\n"])
def test_an_edit_elsewhere_in_the_file_is_kept_and_pointed_out(fixed, committed):
    file, job = fixed(PRICE.format(2) + HEADER, committed=committed)
    file.write_text(PRICE.format(2) + HEADER + "mine = 1\n")
    assert "check it again" in mendloop("apply", job).stdout
    assert file.read_text() == PRICE.format(3) + HEADER + "mine = 1\n"
    assert "already holds" in mendloop("apply", job).stdout


@pytest.mark.parametrize("is_stashed", [False, True])
def test_uncommitted_work_that_has_gone_since_the_proof_is_pointed_out(run, tmp_path, is_stashed):
    repo = new_repo(tmp_path / "repo", {"m.py": "pass\n"})
    write(repo, {"helper.py": "rate = 3\n"})
    command, agent = (
        ["python", "-c", "from m import rate"],
        "echo 'from helper import rate' >> m.py",
    )
    job = run(BuildJob(repo=repo, command=command, agent=agent)).id
    if is_stashed:
        git(repo, "stash", "-u")
    done = mendloop("apply", job)
    assert (done.returncode, "check it again" in done.stdout) == (0, is_stashed)


@pytest.mark.parametrize("proved", [TWINS, PRICE.format(2)])
def test_a_branch_does_not_take_a_fix_of_uncommitted_work_for_its_twin(fixed, proved):
    file, job = fixed(proved, committed=REFUND.format(2))
    done = mendloop("apply", job, "--branch")
    assert (done.returncode, "builds on uncommitted work" in done.stderr) == (2, True)
    assert git(file.parent, "branch", "--list", "mendloop/*") == ""


def test_line_ends_that_git_converts_are_no_change(fixed):
    crlf = TWINS.replace("\n", "\r\n").encode()
    file, job = fixed(crlf, before=lambda repo: git(repo, "config", "core.autocrlf", "true"))
    assert mendloop("apply", job).stdout.splitlines()[-1] == f"Patched {file.parent}"
    assert file.read_bytes() == MENDED.replace("\n", "\r\n").encode()


def test_lines_that_a_filter_keeps_out_of_git_are_not_lost(fixed):
    def filtering(repo):
        git(repo, "config", "filter.local.clean", "grep -v LOCAL")
        write(repo, {".gitattributes": "*.py filter=local\n"})

    file, job = fixed(TWINS, before=filtering)
    file.write_text(mine := f"{TWINS}key = 1  # LOCAL\n")
    done = mendloop("apply", job)
    assert (done.returncode, "git filter" in done.stderr, file.read_text()) == (2, True, mine)
    file.write_text(TWINS)
    assert (mendloop("apply", job).returncode, file.read_text()) == (0, MENDED)


@pytest.mark.parametrize(
    ("smudge", "is_taken"),
    [("sed -f ../local.sed", False), ("git log -1 --format=tformat:key=1; cat", True)],
)
def test_a_filter_either_gives_back_the_local_line_or_nothing_changes(fixed, smudge, is_taken):
    def filtering(repo):
        write(repo.parent, {"local.sed": "1i key=1"})
        git(repo, "config", "filter.local.clean", "grep -v ^key=")
        git(repo, "config", "filter.local.smudge", smudge)
        write(repo, {".gitattributes": "*.py filter=local\n"})

    file, job = fixed(f"key=1\n{TWINS}", before=filtering)
    assert (mendloop("apply", job).returncode == 0) == is_taken
    assert file.read_text() == f"key=1\n{MENDED if is_taken else TWINS}"


def test_an_added_function_is_added_once(run, tmp_path):
    first, last = f"def a():\n{BODY.format(1)}", f"\n\ndef c():\n    pass\n{HEADER}"
    mended = f"{first}\n\ndef b():\n{BODY.format(1)}{last}"
    repo = new_repo(tmp_path / "repo", {"m.py": first + last})
    command = ["python", "-c", "from m import b"]
    job = run(BuildJob(repo=repo, command=command, agent=agent_changing({"m.py": mended}))).id
    write(repo, {"m.py": f"{mended}mine = 1\n"})
    mendloop("apply", job)
    assert (repo / "m.py").read_text() == f"{mended}mine = 1\n"


def test_a_partial_clone_fetches_the_file_as_it_was(run, tmp_path):
    source = new_repo(tmp_path / "source", {"m.py": PRICE.format(2) + HEADER})
    git(source, "config", "uploadpack.allowFilter", "true")
    command, url = ["python", "-c", "import m; assert m.price() == 3"], f"file://{source}"
    job = run(BuildJob(repo=url, command=command, agent="sed -i 's/rate = 2/rate = 3/' m.py")).id
    commit_all(source, {"m.py": f"{PRICE.format(2)}{HEADER}later = 1\n"})
    git(tmp_path, "clone", "--filter=blob:none", url, clone := tmp_path / "clone")
    assert mendloop("apply", job, cwd=clone).returncode == 0
    assert (clone / "m.py").read_text() == f"{PRICE.format(3)}{HEADER}later = 1\n"


def test_of_several_fixes_those_that_were_not_applied_are_named(run, fixed):
    file, first = fixed(TWINS)
    command, agent = ["sh", "-c", "cat *.py | grep 7"], "sed -i 's/rate = 2/rate = 7/' *.py"
    second = run(BuildJob(repo=file.parent, command=command, agent=agent))
    done = mendloop("apply", first, second.id, first)
    assert (done.returncode, file.read_text()) == (2, MENDED)
    assert f"Stopped at {second.id}. Still to apply: {second.id} {first}" in done.stderr
