"""With no sandbox, nothing that names the checkout leads back to it."""

import subprocess
from pathlib import Path

import pytest

from mendloop_worker.kinds.builds.workspace.checkout_paths import CheckoutPaths
from tests.support.builds import BROKEN, FIXING, MENDED, agent_changing, contents, shell
from tests.support.tools import commit_all, needs, new_repo, write

CMAKE = {
    ".gitignore": "build/\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nenable_testing()\n"
    "add_library(add SHARED add.c)\nadd_executable(t tests/t.c)\ntarget_link_libraries(t add)\n"
    "add_test(NAME t COMMAND t)\n",
    "tests/t.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
}
ADDING = "int add(int a, int b) { return a + b; }\n"


def sh(folder, line):
    subprocess.run(["sh", "-ec", line], cwd=folder, check=True, capture_output=True)


def built_and_then_broken(folder, through=None, ignore="build/\n"):
    needs("cmake", "cc", "make")
    repo = new_repo(folder, CMAKE | {"add.c": ADDING, ".gitignore": ignore})
    sh(
        repo,
        f"cd '{through or repo}'; cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build",
    )
    write(repo, {"add.c": ADDING.replace("+", "-")})
    return repo


@pytest.mark.parametrize("name", ["plain", "with space", "linked", "not ignored"])
def test_a_copied_build_folder_builds_the_copy(run, tmp_path, name):
    (tmp_path / "link").symlink_to(tmp_path / name)
    through = tmp_path / "link" if "link" in name else None
    repo = built_and_then_broken(tmp_path / name, through, "" if "ignored" in name else "build/\n")
    before, line = contents(repo), "cmake --build build && ctest --test-dir build"
    agent = agent_changing({"add.c": ADDING}) + ("" if "ignored" in name else f"; {line}")
    record = run(shell(repo, line, agent=agent, sandbox="off"))
    assert record.status == "fixed", record.escalation
    assert record.fix.patch.count("diff --git") == 1
    assert contents(repo) == before


def test_an_agent_builds_the_copy_even_when_checks_have_a_sandbox(run, tmp_path, bubblewrap):
    repo = built_and_then_broken(tmp_path / "repo")
    before, line = contents(repo), "cmake --build build && ctest --test-dir build"
    assert (
        run(shell(repo, line, agent=f"{agent_changing({'add.c': ADDING})}; {line}")).status
        == "fixed"
    )
    assert contents(repo) == before


def test_a_home_with_a_space_that_breaks_a_build_file_is_named(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MENDLOOP_HOME", str(tmp_path / "My Data"))
    repo = built_and_then_broken(tmp_path / "plain")
    escalation = run(shell(repo, "cmake --build build", agent=FIXING, sandbox="off")).escalation
    assert (escalation.reason, "at a space" in escalation.root_cause) == ("environment", True)


def test_untracked_build_products_are_as_stale_as_in_the_checkout(run, repo, sandbox):
    commit_all(repo, {"rates.py": MENDED, "Makefile": "z.out: rates.py\n\tcp $< $@\n"})
    sh(repo, "make; touch -t 202001010000 z.out")
    write(repo, {"rates.py": BROKEN})
    record = run(shell(repo, "make && grep -q 3 z.out", agent=FIXING, sandbox=sandbox))
    assert record.status == "fixed"


def test_an_old_binary_that_would_load_the_checkouts_library_is_not_run(run, tmp_path):
    repo = built_and_then_broken(tmp_path / "repo")
    line = "cmake --build build --target add && { build/t 2>/dev/null || true; }"
    escalation = run(shell(repo, line, sandbox="off")).escalation
    assert (escalation.reason, "uses build/t," in escalation.root_cause) == ("environment", True)


def test_a_binary_with_the_path_only_in_its_debugging_information_is_kept(run, repo):
    needs("cc")
    commit_all(repo, {".gitignore": "tool\n", "tool.c": "int main(void) { return 0; }\n"})
    sh(repo, "cc -g tool.c -o tool")
    assert bytes(repo) in (repo / "tool").read_bytes()
    record = run(shell(repo, "./tool", sandbox="off"))
    assert (record.status, record.warnings) == ("passed", ())


def test_binary_data_that_holds_the_path_is_left_out_and_named(run, repo):
    commit_all(repo, {".gitignore": "paths.db\n"})
    write(repo, {"paths.db": b"\0\x20" + bytes(repo)})
    assert "paths.db" in run(shell(repo, "true", sandbox="off")).warnings[0].message
    escalation = run(
        shell(repo, "cat paths.db; rm paths.db; touch paths.db", sandbox="off", agent=FIXING)
    ).escalation
    assert (escalation.reason, escalation.attempted_fixes) == ("environment", ())


def test_scripts_links_packages_and_variables_lead_to_the_copy(run, repo, monkeypatch):
    commit_all(repo, {".gitignore": "local/\nnode_modules\n"})
    write(
        repo,
        {
            "local/check": f"#!/bin/sh\ncd '{repo}' && touch ran && grep -q 3 rates.py\n",
            "local/neighbour": f"{repo}-old /mnt{repo}",
            "node_modules/p/where": f"file://{repo}/rates.py",
        },
    )
    (repo / "local/link").symlink_to(repo / "rates.py")
    monkeypatch.setenv("PROJECT_DIR", str(repo))
    before = contents(repo)
    line = (
        'local/check && grep -q 3 local/link "$PROJECT_DIR/rates.py" && grep -q 3 "$PROJECT_DIR/rates.py"'
        f" && grep -q 3 \"$(cut -c8- node_modules/p/where)\" && grep -qxF '{repo}-old /mnt{repo}' local/neighbour"
    )
    assert run(shell(repo, line, agent=FIXING, sandbox="off")).status == "fixed"
    assert contents(repo) == before


def test_a_fixers_edit_to_an_untracked_file_keeps_the_users_path(run, repo):
    write(repo, {"new.py": f"# {repo}/notes\n{BROKEN}"})
    record = run(
        shell(repo, "grep -q 't . 3' new.py", agent="sed -i '$s/2/3/' new.py", sandbox="off")
    )
    assert f"\n # {repo}/notes\n" in record.fix.patch
    assert MENDED.splitlines()[1] in record.fix.patch


@pytest.mark.parametrize(
    ("holds", "reason"), [("__FILE__", "no_fixer"), ('"{repo}/data"', "environment")]
)
def test_a_library_that_the_check_could_do_without_is_not_missed_in_silence(
    run, repo, holds, reason
):
    needs("cc")
    code = f"const char *place = {holds.format(repo=repo)};\nint fast(void) {{ return 1; }}\n"
    optional = "import ctypes\ntry: exit(ctypes.CDLL('./fast.so').fast())\nexcept OSError: pass\n"
    commit_all(repo, {".gitignore": "*.so\n", "fast.c": code, "check.py": optional})
    sh(repo, 'cc -shared -fPIC "$PWD/fast.c" -o fast.so')
    assert run(shell(repo, "python check.py", sandbox="off")).escalation.reason == reason


def test_a_path_of_one_name_is_rewritten_only_where_it_means_the_checkout():
    paths = CheckoutPaths(Path("/usr"), [], Path("/copy"))
    others = b' "@/usr/bin" $(DIR)/usr/bin get("/usr/login") ./usr /usr-old'
    assert paths.moved(b"cd /usr; -I/usr/bin/new" + others) == b"cd /copy; -I/copy/bin/new" + others
