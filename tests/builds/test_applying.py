"""`apply` writes all of a fix or none of it."""

import _thread
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from mendloop import BadInput, MendloopError
from mendloop.kinds.builds import applying
from mendloop_core.git import GitFailed
from mendloop_core.kinds.build import Origin
from tests.support.tools import ROOT, commit_all, git, new_repo, on_a_small_disk, write

LINES = "".join(f"line {number}\n" for number in range(20_000))
BEFORE = {
    "a.txt": LINES,
    "b\tc é.txt": LINES,
    "old/name.txt": f"moves\n{LINES}",
    "gone.txt": "gone\n",
    "file": "becomes a folder\n",
    "folder/inner": "its folder becomes a file\n",
    "run.sh": "true\n",
    "real/inner": f"behind a link\n{LINES}",
}


def contents(root):
    def content(path):
        if path.is_symlink():
            return path.readlink()
        return (path.read_bytes(), path.stat().st_mode) if path.is_file() else path.stat().st_mode

    found = (path for path in Path(root).rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(root)): content(path) for path in found}


@pytest.fixture
def fix(tmp_path):
    """A checkout with uncommitted work, a patch with every sort of change, and its result."""
    root = new_repo(tmp_path / "repo", BEFORE)
    (root / "link").symlink_to("real")
    write(root, {"a.txt": f"uncommitted\n{LINES}"})
    mended = shutil.copytree(root, tmp_path / "mended", symlinks=True)
    git(mended, "add", "-A")
    base = git(mended, "write-tree")
    git(mended, "rm", "-rfq", "gone.txt", "file", "folder", "link", "old")
    changes = {"a.txt": f"uncommitted\n{LINES}more\n", "b\tc é.txt": LINES * 2, "file/inner": "x\n"}
    write(mended, changes | {"folder": "y\n", "link/inner": "z\n", "real/inner": LINES * 2})
    write(mended, {"new/deep/name.txt": BEFORE["old/name.txt"]})
    (mended / "run.sh").chmod(0o755)
    git(mended, "add", "-A")
    patch = f"{git(mended, 'diff', '--cached', '--no-renames', base)}\n".encode()
    return root, patch, contents(mended)


def applied(root, patch):
    origin = Origin(location=str(root), head=git(root, "rev-parse", "HEAD"))
    return applying.patch_working_tree(root, origin, patch, (), is_its_own=True)


def test_every_sort_of_change_is_applied_and_nothing_else_is_left(fix):
    root, patch, after = fix
    assert (applied(root, patch), contents(root)) == (f"Patched {root}", after)


def test_a_second_apply_of_every_sort_of_change_does_nothing(fix):
    root, patch, after = fix
    applied(root, patch)
    assert (applied(root, patch), contents(root)) == (f"{root} already holds the fix.", after)


@pytest.mark.parametrize("name", ["a.txt", "b\tc é.txt"])
def test_a_fix_that_is_partly_in_place_is_finished(fix, name):
    root, patch, after = fix
    write(root, {name: after[name][0]})
    assert ("check it again" in applied(root, patch), contents(root)) == (True, after)


def after_the_copies_are_patched(monkeypatch, happen):
    real = applying.git

    def hooked(*args, **how):
        output = real(*args, **how)
        if "--work-tree=." in args:
            happen()
        return output

    monkeypatch.setattr(applying, "git", hooked)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(GitFailed("No space"), MendloopError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_of_git_changes_nothing(fix, monkeypatch, fault, raised):
    root, patch, _ = fix
    before = contents(root)
    after_the_copies_are_patched(monkeypatch, Mock(side_effect=fault))
    with pytest.raises(raised):
        applied(root, patch)
    assert contents(root) == before


@pytest.mark.parametrize("name", ["a.txt", "gone.txt", "new/deep/name.txt"])
def test_a_file_that_is_saved_meanwhile_is_kept(fix, monkeypatch, name):
    root, patch, _ = fix
    after_the_copies_are_patched(monkeypatch, lambda: write(root, {name: "mine"}))
    with pytest.raises(BadInput, match="was saved just now"):
        applied(root, patch)
    assert ((root / name).read_text(), (root / "old/name.txt").exists()) == ("mine", True)


def test_a_kill_at_any_rename_leaves_every_edit_in_the_checkout(fix, monkeypatch):
    root, patch, _ = fix
    real, seen = os.replace, []

    def looking(*paths):
        has_the_renamed = (root / "old/name.txt").exists() or (root / "new/deep/name.txt").exists()
        seen.append(has_the_renamed and (root / "a.txt").read_text().startswith("uncommitted"))
        real(*paths)

    monkeypatch.setattr(os, "replace", looking)
    applied(root, patch)
    assert set(seen) == {True}


@pytest.mark.parametrize(
    "change",
    [
        "echo three >> src/deep/a.txt; echo new > src/deep/b.txt; echo new > src/c.up",
        "echo three >> src/deep/a.txt; echo '*.bat eol=crlf' >> .gitattributes",
        "rm -r src",
        "rm src/link; ln -s .. src/link",
        "rm src/link; cp -r src/deep src/link",
        "mkdir -p a/b; echo new > a/b/c",
        "cp src/deep/a.txt src/copy.txt",
        "echo new > src/by_info.cfg; echo new > src/named.c; echo new > src/top.sh",
        "rm src/link; echo new > src/link; rm -r src/deep; ln -s link src/deep",
        "echo new > top; echo new > src/deep/b; mkdir src/deep/c; echo new > src/deep/c/d",
    ],
)
def test_the_result_is_that_of_git_apply(tmp_path, change):
    attributes = "/src/*/** text eol=crlf\n*.up filter=up\n*.c filter=named\n"
    root = new_repo(tmp_path / "repo", {".gitattributes": attributes, "up": "tr a-z A-Z"})
    git(root, "config", "filter.up.smudge", "sh ./up")
    git(root, "config", "filter.named.smudge", "echo %f; cat")
    write(root, {".git/info/attributes": "src/*.cfg eol=crlf\n"})
    write(root, {"src/deep/a.txt": b"one\r\ntwo\r\n"})
    (root / "src/link").symlink_to("deep")
    (root / "src/deep").chmod(0o2775)
    commit_all(root, {})
    edited, plain = (shutil.copytree(root, tmp_path / n, symlinks=True) for n in ("e", "p"))
    subprocess.run(["sh", "-ec", change], cwd=edited, check=True)
    git(edited, "add", "-A")
    patch = f"{git(edited, 'diff', '--cached', '--no-renames')}\n".encode()
    subprocess.run(["git", "apply"], cwd=plain, input=patch, check=True)
    applied(root, patch)
    assert contents(root) == contents(plain)


@pytest.mark.parametrize("change", ["rm link; cp a link", "echo more >> a; chmod +x b"])
def test_a_change_of_type_or_mode_is_applied_once(tmp_path, change):
    root = new_repo(tmp_path / "repo", {"a": "a\n", "b": "b\n"})
    (root / "link").symlink_to("a")
    commit_all(root, {})
    subprocess.run(["sh", "-ec", change], cwd=root, check=True)
    patch = f"{git(root, 'diff')}\n".encode()
    git(root, "checkout", ".")
    said = [applied(root, patch) for _ in range(2)]
    assert said == [f"Patched {root}", f"{root} already holds the fix."]


def test_an_interrupt_waits_for_the_last_rename(fix, monkeypatch, request):
    root, patch, after = fix
    # A suite that runs as a background job starts with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    real = os.replace

    def interrupted_through_another_thread(*paths):
        real(*paths)
        _thread.interrupt_main(signal.SIGINT)

    monkeypatch.setattr(os, "replace", interrupted_through_another_thread)
    with pytest.raises(KeyboardInterrupt):
        applied(root, patch)
    assert contents(root) == after


def test_a_private_file_stays_private_and_counts_as_newer(fix):
    root, patch, _ = fix
    for name, mode in {"a.txt": 0o600, "run.sh": 0o640}.items():
        (root / name).chmod(mode)
        os.utime(root / name, (1, 1))
    applied(root, patch)
    found = [(root / name).stat() for name in ("a.txt", "run.sh")]
    assert [(s.st_mode & 0o777, s.st_mtime > 1) for s in found] == [(0o600, True), (0o750, True)]


def test_a_mode_that_git_overlooks_is_kept(fix):
    root, patch, _ = fix
    git(root, "config", "core.fileMode", "false")
    (root / "a.txt").chmod(0o755)
    applied(root, patch)
    assert (root / "a.txt").stat().st_mode & 0o777 == 0o755


def test_a_save_before_the_copies_are_made_is_noticed(fix, monkeypatch):
    root, patch, _ = fix

    def save(*_):
        write(root, {"a.txt": f"mine\n{LINES}"})

    monkeypatch.setattr(applying, "_ambiguity", save)
    with pytest.raises(BadInput, match="was saved just now"):
        applied(root, patch)


def test_a_folder_that_still_holds_a_file_is_not_half_replaced(fix):
    root, patch, _ = fix
    write(root, {"folder/mine": "untracked"})
    before = contents(root)
    with pytest.raises(MendloopError, match="nothing changed"):
        applied(root, patch)
    assert contents(root) == before


def test_a_linked_worktree_is_patched_and_the_main_one_is_not(fix, tmp_path):
    root = fix[0]
    git(root, "worktree", "add", "--detach", linked := tmp_path / "linked")
    before = contents(root)
    header = b"diff --git a/gone.txt b/gone.txt\n--- a/gone.txt\n+++ b/gone.txt\n"
    applied(linked, header + b"@@ -1 +1 @@\n-gone\n+back\n")
    assert ((linked / "gone.txt").read_text(), contents(root)) == ("back\n", before)


def test_a_repository_that_names_its_working_tree_is_staged_too(fix, monkeypatch):
    root, patch, after = fix
    git(root, "config", "core.worktree", root)  # As a submodule's does.
    before, seen = contents(root), []
    after_the_copies_are_patched(monkeypatch, lambda: seen.append(contents(root)))
    applied(root, patch)
    assert (seen, contents(root)) == ([before], after)


WITH_EVER_MORE_ROOM = """
import os, pickle, shutil, sys, tempfile
from pathlib import Path
from mendloop import MendloopError
from tests.builds.test_applying import applied, contents

source, root, disk = map(Path, sys.argv[1:])
shutil.copytree(source, root, symlinks=True, dirs_exist_ok=True)
patch = sys.stdin.buffer.read()
before, ends = contents(root), []
tempfile.gettempdir()  # Or it would pass over a full one.
with tempfile.TemporaryFile(dir=disk) as junk:
    os.posix_fallocate(junk.fileno(), 0, shutil.disk_usage(disk).free)
    while contents(root) == before:
        try:
            ends.append(applied(root, patch))
        except MendloopError as error:
            ends.append(f"{type(error).__name__}: {error}")
        junk.truncate(max(0, os.fstat(junk.fileno()).st_size - 40_000))
sys.stdout.buffer.write(pickle.dumps((ends, contents(root))))
"""


@pytest.mark.parametrize("full", ["there", "there/real", "temporary"])
def test_a_full_disk_loses_no_uncommitted_work(fix, bubblewrap, tmp_path, full):
    root, patch, after = fix
    (disk := tmp_path / full).mkdir(parents=True)
    (tmp_path / "temporary").mkdir(exist_ok=True)
    small_disk = on_a_small_disk(disk, 8)
    done = subprocess.run(
        [*small_disk, sys.executable, "-c", WITH_EVER_MORE_ROOM, root, tmp_path / "there", disk],
        env=os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path / "temporary")},
        input=patch,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    (*refusals, last), found = pickle.loads(done.stdout)
    assert (last, found) == (f"Patched {tmp_path}/there", after)
    assert all(said.startswith("MendloopError: cannot write to") for said in refusals)
    assert all("No space left" in said for said in refusals)
    assert refusals
