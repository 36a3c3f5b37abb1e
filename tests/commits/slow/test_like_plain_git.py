"""Beside unstaged work, a commit and its hooks come out as they do with plain `git commit`.

Each case is built twice at the same path and with the same dates, so even the hashes must agree.
"""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.commits import LINES, commit_by, hooked_repo, set_hooks, sh, sign_with_ssh, stage
from tests.support.tools import ROOT, commit_all, git, mendloop, needs, new_repo, write

BOTH = ["wrapper", "job"]
# What the job hides from hooks, and what shells and pytest set.
NOT_COMPARED = "ANTHROPIC_|MENDLOOP_|PYTEST_|PWD=|OLDPWD=|SHLVL=|_="
SEEN_BY_A_HOOK = """{
    echo "== $(basename "$0")"
    git branch --show-current; git log -1 --format=%H; git reflog -1; git diff --cached --raw
    git config user.email
} >> "$WORLD/seen" 2>/dev/null || true"""
STATE = """
git cat-file commit HEAD; git branch --show-current; git for-each-ref; git stash list
git reflog; git reflog --all; git ls-files --stage -t; git diff; git config --list --show-scope | sort
git status; git fsck --no-dangling 2>&1
find . -name .git -prune -o -type f -exec cksum {} + -o -type l -print | sort
cd "$(git rev-parse --git-dir)"; ls | grep -Ev 'mendloop-commit|logs|sharedindex|AUTO_MERGE|patch'
grep -s '' *HEAD *MSG MERGE_MODE sequencer/todo || true
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Build a case with `prepare(folder)`, which may return where to commit, and commit in it."""
    world = tmp_path / "world"
    monkeypatch.setenv("WORLD", str(world))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")

    def outcome(way, prepare, args):
        shutil.rmtree(world, ignore_errors=True)
        write(world, {"seen": ""})
        folder = prepare(world / "repo") or world / "repo"
        write(world, {"seen": ""})
        succeeded = commit_by(way, folder, *args)
        return succeeded, (world / "seen").read_text(), sh(folder, STATE)

    def compare(ways, prepare, *args, succeeds=True):
        expected = outcome("git", prepare, args)
        assert expected[0] == succeeds
        for way in ways:
            found = outcome(way, prepare, args)
            for ours, gits in zip(found, expected, strict=True):
                assert ours == gits, way
        return expected[1]

    return compare


def start(repo, files=None):
    return new_repo(repo, {"a.txt": LINES, "other.txt": "old\n"} | (files or {}))


def work(repo):
    """Stage one edit, and leave another unstaged."""
    stage(repo)
    write(repo, {"other.txt": "mine\n"})


def watch(repo):
    names = ("pre_commit", "prepare_commit_msg", "commit_msg", "post_commit", "post_rewrite")
    set_hooks(repo, **dict.fromkeys(names, SEEN_BY_A_HOOK))


def test_hooks_get_the_same_environment(compare, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/some/venv")

    def prepare(repo):
        work(start(repo))
        dump = f'{{ echo "$0 $*"; env | grep -Ev "^({NOT_COMPARED})" | sort; }} >> "$WORLD/seen"'
        set_hooks(repo, pre_commit=dump, commit_msg=dump, post_commit=dump)

    assert "GIT_INDEX_FILE=.git/index" in compare(BOTH, prepare)


def test_hooks_learn_the_subfolder(compare):
    def prepare(repo):
        work(start(repo, {"sub/b.txt": ""}))
        set_hooks(repo, pre_commit='echo "$GIT_PREFIX" >> "$WORLD/seen"')
        return repo / "sub"

    assert compare(["wrapper"], prepare) == "sub/\n"


CONFLICT = """git switch -qc side; echo side > a.txt; git commit -qam Side
echo b > b.txt; git add b.txt; git commit -qm More
git switch -q main; echo main > a.txt; git commit -qam Main
"""
SITUATIONS = {
    "on a branch": "true",
    "detached": "git switch -q --detach",
    "unborn": "rm -rf .git; git init -q; git add .",
    "packed refs": "git gc -q",
    "split index": "git config core.splitIndex true; git config splitIndex.sharedIndexExpire now",
    "merge": f"{CONFLICT} ! git merge side",
    "squash": f"{CONFLICT} ! git merge --squash side",
    "cherry-pick": f"{CONFLICT} ! git cherry-pick side~",
    "first of two picks": f"{CONFLICT} ! git cherry-pick side~ side",
    "last of two picks": f"{CONFLICT} ! git cherry-pick side side~",
    "revert": f"{CONFLICT} echo again > a.txt; git commit -qam Again; ! git revert HEAD~",
    "rebase": f"{CONFLICT} ! git rebase side",
    "autostash": f"{CONFLICT} echo kept >> far/c.txt; ! git merge --autostash side",
    "sparse": "git sparse-checkout set --sparse-index near",
}


@pytest.mark.parametrize("script", SITUATIONS.values(), ids=SITUATIONS)
def test_a_repository_in_any_state(compare, script):
    def prepare(repo):
        sh(start(repo, {"far/c.txt": "c\n"}), script)
        watch(repo)
        work(repo)

    assert "== post-commit" in compare(["wrapper"], prepare)


def test_a_repository_that_keeps_no_reflog(compare):
    def prepare(repo):
        sh(start(repo), "git config core.logAllRefUpdates false; rm -rf .git/logs")
        work(repo)

    compare(BOTH, prepare)


@pytest.mark.parametrize("script", ["true", "git switch -q --detach"])
def test_amend(compare, script):
    def prepare(repo):
        sh(
            start(repo),
            f"git notes add -m Note; git config notes.rewriteRef 'refs/notes/*'; {script}",
        )
        watch(repo)
        work(repo)

    assert "== post-rewrite" in compare(["wrapper"], prepare, "--amend", "--no-edit")


LAYOUTS = {
    "linked worktree": """git worktree add -q ../there; git config extensions.worktreeConfig true
        git -C ../there config --worktree user.email there@example.com""",
    "detached worktree of a bare repository": """git clone -q --bare . ../bare
        git -C ../bare worktree add -q --detach ../there""",
    "submodule": """git init -q ../top; cd ../top; git submodule -q add ../repo lib
        git -C lib config extensions.worktreeConfig true; ln -s top/lib ../there""",
    "core.worktree": 'git clone -q . ../there; git -C ../there config core.worktree "$WORLD/there"',
    "shallow clone": 'git commit -q --allow-empty -m More; git clone -q --depth 1 "file://$PWD" ../there',
}


@pytest.mark.parametrize("script", LAYOUTS.values(), ids=LAYOUTS)
def test_a_repository_of_any_layout(compare, script):
    def prepare(repo):
        sh(start(repo), script)
        watch(there := repo.with_name("there"))
        work(there)
        return there

    assert "== post-commit" in compare(BOTH, prepare)


def test_a_users_own_git_dir_and_work_tree(compare, monkeypatch):
    def prepare(repo):
        for name in ("GIT_DIR", "GIT_WORK_TREE"):
            monkeypatch.delenv(name, raising=False)
        watch(start(repo))
        (repo / ".git").rename(repo.with_name("dotfiles"))
        monkeypatch.setenv("GIT_DIR", "../dotfiles")
        monkeypatch.setenv("GIT_WORK_TREE", ".")
        work(repo)

    assert "== post-commit" in compare(["wrapper"], prepare)


def test_a_git_directory_outside_the_checkout(compare):
    def prepare(repo):
        watch(start(repo))
        work(repo)
        sh(repo, 'mkdir ../meta; mv .git ../meta; git -C ../meta config core.worktree "$PWD"')
        return repo.with_name("meta")

    assert "== post-commit" in compare(["wrapper"], prepare)


@pytest.mark.parametrize("condition", ["gitdir:{}/", "gitdir:{}/.git", "onbranch:main"])
def test_conditional_config_gives_the_identity_and_the_key(compare, tmp_path, condition):
    write(tmp_path, {"work": sign_with_ssh(tmp_path) + "[user]\nemail = work@example.com\n"})
    with Path(os.environ["GIT_CONFIG_GLOBAL"]).open("a") as config:
        condition = condition.format(tmp_path / "world/repo")
        config.write(f'[includeIf "{condition}"]\npath = {tmp_path}/work\n')

    def prepare(repo):
        watch(start(repo))
        work(repo)

    assert "work@example.com" in compare(BOTH, prepare)
    assert "gpgsig" in git(tmp_path / "world/repo", "cat-file", "commit", "HEAD")


@pytest.mark.parametrize("folder", ["tracked", "../outside", "{}/absolute"])
def test_hooks_path(compare, folder):
    def prepare(repo):
        git(start(repo), "config", "core.hooksPath", folder.format(repo.parent))
        watch(repo)
        commit_all(repo, {})
        work(repo)

    assert "== pre-commit" in compare(BOTH, prepare)


HOOKS = {
    "makes a scratch repository": """cd "$(mktemp -d "$WORLD/XXXXXX")"; git init -q
        git config user.email fixture@example.com; touch x; git add x; git commit -qm Fixture
        git config --list >> "$WORLD/seen" """,
    "reads .git": 'cat .git/HEAD .git/refs/heads/main .git/hooks/pre-commit .git/info/exclude >> "$WORLD/seen"',
    "writes to .git": r"""mkdir .git/cache; echo x > .git/cache/x; git tag hooked
        git config 'hook."a b".said' 'a "b" \ #c'; git config --unset core.filemode""",
    "stashes": """git stash -q; git stash list >> "$WORLD/seen"
        git stash pop -q --index""",
    "stages files": """echo fixed >> a.txt; echo '#!' > new.sh; chmod +x new.sh; ln -s a.txt link
        git rm -q far/c.txt; git add a.txt new.sh link""",
    "finds the root from its path": 'cd "$(dirname "$(realpath "$0")")/../.."; echo x >> a.txt; git add a.txt',
    "packs refs and prunes": "git -c gc.reflogExpire=never -c gc.reflogExpireUnreachable=never gc -q --prune=now",
}


@pytest.mark.parametrize("script", HOOKS.values(), ids=HOOKS)
def test_a_hook_that(compare, script):
    def prepare(repo):
        sh(start(repo, {"far/c.txt": "c\n"}), "echo stashed > a.txt; git stash -q")
        set_hooks(repo, pre_commit=f"set -e; {script}")
        work(repo)

    compare(["wrapper"], prepare)


def test_a_hook_that_is_a_link_into_the_checkout(compare):
    script = '#!/bin/sh\ncd "$(dirname "$(realpath "$0")")"; echo x >> a.txt; git add a.txt'

    def prepare(repo):
        work(start(repo, {"hook.sh": script}))
        (repo / ".git/hooks/pre-commit").symlink_to("../../hook.sh")

    compare(["wrapper"], prepare)


HOOK_FOLDERS = {
    "linked": "ln -s ../githooks .git/hooks",
    "linked and untracked": "git rm -qr --cached githooks; ln -s ../githooks .git/hooks",
    "linked and ignored": """git rm -qr --cached githooks; echo githooks > .gitignore
        ln -s "$PWD/githooks" .git/hooks""",
    "absolute hooksPath": 'git config core.hooksPath "$PWD/githooks"',
}


@pytest.mark.parametrize("script", HOOK_FOLDERS.values(), ids=HOOK_FOLDERS)
def test_a_folder_of_hooks_in_the_checkout_checks_what_is_committed(compare, script):
    hook = """#!/bin/sh
        cd "$(dirname "$(realpath "$0")")/.."; [ . -ef "$OLDPWD" ] && echo root >> "$WORLD/seen"
        ! grep -q ' $' a.txt"""

    def prepare(repo):
        start(repo, {"githooks/pre-commit": hook})
        sh(repo, f"rm -r .git/hooks; {script}")
        work(repo)

    assert compare(["wrapper"], prepare, succeeds=False) == "root\n"


def test_a_linked_folder_of_hooks_elsewhere_stays_as_it_is(compare):
    def prepare(repo):
        work(start(repo, {"hook.sh": "#!/bin/sh\n"}))
        sh(
            repo,
            "mv .git/hooks ..; ln -s ../../hooks .git; ln -s ../repo/hook.sh ../hooks/commit-msg",
        )
        set_hooks(
            repo,
            pre_commit='{ realpath "$0"; readlink "$WORLD/hooks/commit-msg"; } >> "$WORLD/seen"',
        )

    compare(["wrapper"], prepare)


def with_untracked_files(repo, hook):
    start(repo, {".gitignore": "dist/\n*.log\nnode_modules/\n"})
    write(
        repo,
        dict.fromkeys(("dist/v", "dist/deep/old", "run.log", "notes", "node_modules/p/i"), "old\n"),
    )
    write(repo, {"large": b"x" * 2_000_000, "dist/bundle": b"x" * 2_000_000})
    sh(repo, 'ln -s v dist/latest; ln -s "$PWD/notes" shortcut')
    set_hooks(repo, pre_commit=f"set -e; {hook}")
    work(repo)


BUILDS = {
    "stages an ignored file": "echo new > dist/v; git add -f dist/v",
    "stages an ignored folder": "echo new > dist/v; git add -f dist/",
    "rebuilds and stages": "rm -r dist; mkdir dist; echo new | tee dist/v > dist/w; git add -f dist",
    "rebuilds": "rm -r dist; mkdir dist; echo new | tee dist/v > dist/w",
    "stages an untracked file": "echo new > notes; git add notes; echo newer >> notes",
    "stages the user's link": "git add shortcut",
    "replaces a large file": "rm large; echo new > large; git add -f large",
    "edits": "echo new | tee -a notes run.log node_modules/p/i >> dist/bundle",
    "fails": "echo new | tee notes > run.log; git add notes; exit 1",
}


@pytest.mark.parametrize("hook", BUILDS.values(), ids=BUILDS)
def test_beside_untracked_and_ignored_files_a_hook(compare, capsys, hook):
    compare(["wrapper"], lambda repo: with_untracked_files(repo, hook), succeeds="exit" not in hook)
    assert "as it was" not in capsys.readouterr().out


def test_a_job_whose_hook_builds_and_stages(compare):
    compare(["job"], lambda repo: with_untracked_files(repo, BUILDS["stages an ignored folder"]))


@pytest.mark.parametrize("then", ["true", "git add notes"])
def test_an_untracked_file_that_the_user_saves_meanwhile_is_kept(tmp_path, capsys, then):
    repo = tmp_path / "repo"
    with_untracked_files(repo, f"echo new > notes; {then}; echo mine > {repo}/notes")
    assert commit_by("wrapper", repo)
    assert (repo / "notes").read_text() == "mine\n"
    assert capsys.readouterr().out.count("A hook wrote notes") == 1


@pytest.mark.parametrize(
    ("way", "script", "hook"),
    [
        ("wrapper", "true", "git add -f large"),
        ("job", "true", "git add -f node_modules"),
        ("wrapper", "true", "cp -P large moved; git add moved"),
        ("wrapper", "true", "git add -f large; exit 1"),
        ("wrapper", "git switch -q --detach", "git add -f large"),
        ("wrapper", "git update-ref -d HEAD", "git add -f large"),
        ("wrapper", "cd dist; seq 1001 | xargs touch", "git add -f dist/v"),
    ],
)
def test_a_link_that_stands_in_for_a_file_is_never_committed(tmp_path, way, script, hook):
    with_untracked_files(repo := tmp_path / "repo", hook)
    sh(repo, script)
    state = "cat .git/HEAD; git for-each-ref; git ls-files --stage; git status --short"
    before = sh(repo, state)
    assert not commit_by(way, repo)
    assert sh(repo, state) == before


def test_a_post_commit_hook_that_amends_and_edits(compare):
    amend = (
        "echo v2 >> a.txt; git add a.txt; AGAIN=1 git commit -q --amend --no-edit; echo v3 >> a.txt"
    )

    def prepare(repo):
        work(start(repo))
        set_hooks(repo, post_commit=f'[ "$AGAIN" ] || {{ {amend}; }}')

    compare(BOTH, prepare)


def test_a_refusal_keeps_the_merge_and_the_message(compare):
    def prepare(repo):
        sh(start(repo), SITUATIONS["merge"])
        work(repo)
        set_hooks(repo, commit_msg="exit 1")

    compare(BOTH, prepare, succeeds=False)


def test_hooks_can_use_submodules(compare):
    def prepare(repo):
        git(start(repo), "submodule", "add", "-q", start(repo.with_name("lib")), "lib")
        commit_all(repo, {})
        script = "git submodule -q update --init; git submodule status | cut -c-45; git -C lib log; cat lib/a.txt"
        set_hooks(repo, pre_commit=f'set -e; {{ {script}; }} >> "$WORLD/seen"')
        work(repo)

    assert "line 20" in compare(BOTH, prepare)


def test_git_lfs(compare, tmp_path):
    needs("git-lfs")

    def prepare(repo):
        sh(start(repo), "git lfs install --local; git lfs track '*.bin'")
        commit_all(repo, {"old.bin": "old content\n"})
        set_hooks(repo, pre_commit='cat *.bin >> "$WORLD/seen"; echo made > z.bin; git add z.bin')
        stage(repo, "new.bin", "new content\n")
        work(repo)

    assert compare(BOTH, prepare) == "new content\nold content\n"
    assert "OK" in git(tmp_path / "world/repo", "lfs", "fsck")


def test_pre_commit(compare):
    def prepare(repo):
        hooked_repo(repo, tell='echo "$@" >> "$WORLD/seen"')
        stage(repo, text="clean\n")
        write(repo, {"other.txt": "mine\n"})

    assert compare(BOTH, prepare) == "a.txt\n"


@pytest.fixture
def node_project(monkeypatch):
    """Starts a repository with the npm tools in an ignored node_modules."""
    modules = ROOT / ".tools/npm/node_modules"
    needs("node", *(str(modules / ".bin" / name) for name in ("husky", "lefthook", "lint-staged")))

    def node_project(repo, files):
        fix = '#!/bin/sh\necho ran >> "$WORLD/seen"; for f; do sed -i.b "s/ *$//" "$f"; rm "$f.b"; done'
        start(repo, {".gitignore": "node_modules\n", "package.json": "{}", "fix.sh": fix} | files)
        (repo / "node_modules").symlink_to(modules)
        sh(repo, "echo stashed > a.txt; git stash -q")
        work(repo)
        write(repo, {"a.txt": (repo / "a.txt").read_text() + "unstaged\n"})
        return repo

    return node_project


@pytest.mark.parametrize(("ways", "message"), [(BOTH, "feat: work"), (["wrapper"], "No type")])
def test_husky_with_lint_staged_and_commitlint(compare, node_project, ways, message):
    files = {
        ".husky/pre-commit": "lint-staged",
        ".husky/commit-msg": 'commitlint --edit "$1"',
        ".lintstagedrc.json": '{"*.txt": "./fix.sh"}',
        ".commitlintrc.json": '{"rules": {"type-empty": [2, "never"]}}',
    }

    def prepare(repo):
        sh(node_project(repo, files), "node_modules/.bin/husky")

    assert compare(ways, prepare, "-m", message, succeeds=":" in message) == "ran\n"


def test_lefthook(compare, node_project):
    config = "pre-commit:\n  commands:\n    fix:\n      run: ./fix.sh {staged_files}\n      stage_fixed: true\n"

    def prepare(repo):
        sh(node_project(repo, {"lefthook.yml": config}), "node_modules/.bin/lefthook install")

    assert compare(BOTH, prepare) == "ran\n"


@pytest.mark.parametrize(
    "hook", ["git add --all -- . ':!.gitignore' ':!other.txt'", "git clean -fdq private"]
)
def test_what_an_unstaged_gitignore_hides_is_neither_committed_nor_cleaned(tmp_path, hook):
    start(repo := tmp_path / "repo", {".gitignore": ""})
    write(repo, {".gitignore": "private/\n", "private/key": "mine"})
    set_hooks(repo, pre_commit=hook)
    work(repo)
    assert commit_by("wrapper", repo)
    assert (sh(repo, "git ls-files private"), (repo / "private/key").read_text()) == ("", "mine")


def test_a_file_that_a_hook_moves_or_points_at_the_copy_is_not_lost(tmp_path):
    with_untracked_files(repo := tmp_path / "repo", "mkdir to; mv large to; pwd > dist/v")
    assert commit_by("wrapper", repo)
    assert ((repo / "large").stat().st_size, (repo / "dist/v").read_text()) == (2_000_000, "old\n")


def test_a_hook_that_is_executable_only_on_disk_is_not_skipped(tmp_path):
    start(repo := tmp_path / "repo", {"githooks/pre-commit": "exit 1"})
    sh(repo, "git config core.hooksPath githooks; chmod +x githooks/pre-commit")
    work(repo)
    assert "would not run" in mendloop("commit", "-m", "Work", cwd=repo).stderr
    assert sh(repo, "git rev-list --count HEAD").strip() == "1"
