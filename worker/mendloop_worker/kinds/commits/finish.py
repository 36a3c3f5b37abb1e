"""Updates the user's HEAD, index and files to match a commit that was made on a copy.

It needs only the journal, and each step can be repeated. So the run that made the commit and the
run after a `kill -9` use the same code.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from mendloop_core.files import write_whole
from mendloop_core.git import GitFailed
from mendloop_core.text import some
from mendloop_worker.kinds.commits.checkout import Checkout
from mendloop_worker.kinds.commits.copy import locate_copy
from mendloop_worker.kinds.commits.journal import (
    Journal,
    Plan,
    abandoned_journals,
    is_in_use,
    new_journal,
)
from mendloop_worker.kinds.commits.receipts import Receipt, add_receipt
from mendloop_worker.kinds.commits.rule import Say
from mendloop_worker.kinds.commits.sync_back import (
    Trees,
    changed_paths,
    staged_links,
    staged_reverts,
    sync_files,
    sync_index,
)

_MERGE_STATE_FILES = (
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_AUTOSTASH", "AUTO_MERGE", "SQUASH_MSG"),
    *("CHERRY_PICK_HEAD", "REVERT_HEAD"),
)


def merge_state(checkout: Checkout) -> dict[str, str]:
    """Return a digest of each state file, such as MERGE_HEAD, that a commit would remove."""
    files = (checkout.git_dir / name for name in _MERGE_STATE_FILES)
    return {file.name: sha256(file.read_bytes()).hexdigest() for file in files if file.exists()}


def finish_interrupted(checkout: Checkout, say: Say) -> None:
    """Finish each commit whose process was killed, and remove the journals that made no commit."""
    with abandoned_journals(checkout) as journals:
        for journal in journals:
            journal.clear_git_lock(checkout.index_file)
            journal.clear_git_lock(checkout.git_dir / "HEAD")
            plan = journal.load()
            if plan and (made := commit_made(checkout, journal, plan)):
                if finish(checkout, journal, plan, made, say):
                    say(f"Finished the commit {made[:12]}, which was interrupted.")
            elif plan and is_in_use(Path(plan.folder)):
                continue  # Its git outlived it, and may yet commit.
            journal.remove()


def finish_without_journal(checkout: Checkout, staged: str, made: str, say: Say) -> None:
    """Finish a job's commit that version 0.1 made. Its copy shared everything but the index."""
    if checkout.resolve("HEAD") == made:
        with new_journal(checkout) as journal:
            sync_files(checkout, staged, made, {}, say)
            sync_index(checkout, journal, Trees(staged, staged, made))
            journal.remove()


def commit_made(checkout: Checkout, journal: Journal, plan: Plan) -> str | None:
    """Return the commit that the copy's HEAD moved to, or None if it did not move."""
    if checkout.uses_reftable:
        return _find_commit_in_reftable(checkout, plan)
    entries = (line.split()[:2] for line in journal.new_log_entries())
    moves = [new.decode() for old, new in entries if old != new]
    # A hook may have amended the commit, or visited another branch.
    branch = f"refs/heads/{plan.branch}"
    on_branch = [commit for commit in moves if plan.branch and checkout.holds(commit, branch)]
    made = next(reversed(on_branch or moves), None)
    return made if made != plan.head else None


def finish(checkout: Checkout, journal: Journal, plan: Plan, made: str, say: Say) -> bool:
    """Update the user's HEAD, index and files to `made`, except what they have changed since.

    Returns False if the commit was undone, or is on no branch.
    """
    if links := staged_links(checkout, plan.wanted, made):
        more = f" and {len(links) - 1} more" if links[1:] else ""
        say(f"The commit {made[:12]} holds a link in place of {links[0]}{more}.")
        _undo_commit(checkout, plan, made, say)
        return False
    if not plan.branch and not checkout.uses_reftable:
        _move_detached_head(checkout, journal, f"{plan.head}\n", f"{made}\n")
    is_checked_out = checkout.holds(made)
    if not is_checked_out and not checkout.holds(made, f"refs/heads/{plan.branch}"):
        say(f"The commit {made[:12]} is on no branch, since HEAD has moved.")
        if fixed := sorted(changed_paths(checkout, plan.wanted, made)):
            say(f"Your index and files may lack the hooks' fixes to {some(fixed, 3)}.")
        return False
    if plan.job:
        add_receipt(checkout, plan.job, Receipt(made, plan.tries))
    if not is_checked_out:
        say(f"The commit is on {plan.branch}, which you have left. Your files are as they were.")
        return True
    if checkout.resolve("HEAD") == made:
        _append_to_reflog(checkout, b"".join(journal.new_log_entries()))
    committed_since = changed_paths(checkout, made, "HEAD")
    sync_files(checkout, plan.wanted, made, plan.untracked, say, skip=committed_since)
    sync_index(
        checkout, journal, Trees(plan.staged, plan.wanted, made), plan.named, committed_since
    )
    if plan.head and (reverts := staged_reverts(checkout, plan.head, "HEAD")):
        said = f"Meanwhile your index got {some(reverts, 3)} as before the commit"
        say(f"{said}, so a next commit would undo it. See `git diff --cached`.")
    _end_merge(checkout, plan, say)
    return True


def _undo_commit(checkout: Checkout, plan: Plan, made: str, say: Say) -> None:
    """Reset the branch to where it started, unless it has moved past `made`."""
    ref = f"refs/heads/{plan.branch}" if plan.branch else "HEAD"
    move = (ref, plan.head, made) if plan.head else ("-d", ref, made)
    with suppress(GitFailed):
        checkout.git("update-ref", "--no-deref", "-m", "mendloop: undo a commit of links", *move)
    if checkout.holds(made, ref):
        say(f"It could not be taken off {plan.branch or ref}. Revert it before you push.")
    else:
        say("It is undone, and what you staged is still staged.")


def _find_commit_in_reftable(checkout: Checkout, plan: Plan) -> str | None:
    """Find the new commit by the copy's tree and message, in a repository with reftable.

    A reftable also holds HEAD and its reflog, so the copy shares them and has no log of its own.
    """
    copy = locate_copy(checkout, Path(plan.folder))
    tips = {checkout.resolve("HEAD"), checkout.resolve(f"refs/heads/{plan.branch}")}
    for commit in filter(None, tips - {plan.head}):
        with suppress(GitFailed, OSError):  # The copy is gone, or git had not got that far.
            drafted = (copy.git_dir / "COMMIT_EDITMSG").read_bytes()
            message = checkout.git("cat-file", "commit", commit).partition(b"\n\n")[2]
            has_our_message = set(message.split()) <= set(drafted.split())
            if has_our_message and checkout.resolve(f"{commit}^{{tree}}") == copy.staged_tree():
                return commit
    return None


def _move_detached_head(checkout: Checkout, journal: Journal, old: str, new: str) -> None:
    """Write a detached HEAD directly, if it still holds `old`.

    `git update-ref` would also move, or detach from, a branch at the same commit.
    """
    head = checkout.git_dir / "HEAD"
    with journal.git_lock(head):
        write_whole(head, [new.encode()], only_if=old.encode())


def _append_to_reflog(checkout: Checkout, lines: bytes) -> None:
    log = checkout.git_dir / "logs/HEAD"
    setting = ("config", "--type=bool-or-str", "--default=true", "core.logAllRefUpdates")
    is_due = lines not in log.read_bytes() if log.exists() else checkout.text(*setting) != "false"
    if lines and is_due:
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as file:
            file.write(lines)


def _end_merge(checkout: Checkout, plan: Plan, say: Say) -> None:
    for name, digest in merge_state(checkout).items():
        if plan.merge_state.get(name) == digest:
            if name == "MERGE_AUTOSTASH":
                _apply_autostash(checkout, (checkout.git_dir / name).read_text().strip(), say)
            (checkout.git_dir / name).unlink()


def _apply_autostash(checkout: Checkout, stash: str, say: Say) -> None:
    try:
        checkout.git("stash", "apply", "--quiet", stash)
    except GitFailed:
        checkout.git("stash", "store", "--message=autostash", stash)
        say("The merge's autostash conflicts with your files. It is safe in `git stash list`.")
