"""The tests that stand in Python's docstrings and in Rust's doc comments."""

import re

from mendloop_worker.kinds.builds.guards.patch import FileChange, Rules
from mendloop_worker.kinds.builds.guards.paths import from_folder

_RUST_EXAMPLE = re.compile(r"(?ms)^\s*//[/!] *```(.*?)^\s*//[/!] *```")


def changed_examples(change: FileChange, rules: Rules) -> list[str]:
    """Those that the patch changes or removes, if the check runs them. Each is one line."""
    if not _are_run(change, rules):
        return []
    kept = examples_in(change.new, change.suffix)
    return [each for each in examples_in(change.old, change.suffix) if each not in kept]


def is_switched_off(change: FileChange) -> bool:
    old, new = (examples_in(text, change.suffix) for text in (change.old, change.new))
    return sum(map(_is_run, new)) < sum(map(_is_run, old))


def examples_in(text: str, suffix: str) -> list[str]:
    if suffix == ".rs":
        return [" ".join(each.split()) for each in _RUST_EXAMPLE.findall(text)]
    if ">>>" not in text:
        return []
    import doctest  # It brings unittest and pdb, and few files have an example.

    try:
        examples = doctest.DocTestParser().get_examples(re.sub(r'"""|\'\'\'', "\n\n", text))
    except ValueError:
        return [line.strip() for line in text.splitlines() if ">>>" in line]
    return [" ".join(f">>> {each.source} {each.want}".split()) for each in examples]


def _is_run(example: str) -> bool:
    return not re.search(r"doctest: *\+SKIP|^(?:rust,)?(?:ignore|no_run|text)\b", example)


def _are_run(change: FileChange, rules: Rules) -> bool:
    is_named = from_folder(change.path, rules) in rules.failure
    if change.suffix == ".rs":
        return f"{from_folder(change.path, rules)} - " in rules.failure
    return ">>>" in change.old and (
        (is_named and rules.only_tests) or "doctest" in " ".join(rules.command)
    )
