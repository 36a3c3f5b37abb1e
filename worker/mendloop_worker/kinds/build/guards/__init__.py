"""Judges a patch by reading it: its scope, what it touches, and what it adds."""

from collections.abc import Sequence

from mendloop_worker.kinds.build.guards.patch import BuildReview, Change, Rules, Tree

__all__ = ["BuildReview", "Change", "Rules", "Tree", "review"]


def review(changes: Sequence[Change], rules: Rules, base: Tree) -> BuildReview:
    if len(changes) > rules.max_files:
        return BuildReview(f"changes {len(changes)} files, and the limit is {rules.max_files}")
    for change in changes:
        if change.path.rpartition("/")[2].startswith("test_") and change.path not in rules.allow:
            return BuildReview(f"edits the test file {change.path}", needs_allow=(change.path,))
    return BuildReview()
