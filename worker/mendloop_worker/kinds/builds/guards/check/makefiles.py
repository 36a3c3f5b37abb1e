"""Reads a makefile's rules, well enough to tell which of them a goal needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?!=)([^;]*)(?:;(.*))?")


def recipes_for(goals: Sequence[str], text: str) -> Iterator[str]:
    """The commands that make these goals, or the default one. Every pattern rule is counted in."""
    needs: dict[str, list[str]] = defaultdict(list)
    recipes: dict[str, list[str]] = defaultdict(list)
    targets: list[str] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").splitlines():
        rule = None if line.startswith("\t") else _RULE.fullmatch(line)
        targets = rule[1].split() if rule else targets
        for target in targets:
            if rule:
                needs[target] += rule[2].partition("#")[0].split()
            if rule or line.startswith("\t"):
                recipes[target].append(((rule[3] or "") if rule else line).strip().lstrip("@+-"))
    default = re.findall(r"(?m)^\.DEFAULT_GOAL *[:?]?= *(\S+)", text)
    first = [target for target in needs if not target.startswith(".")][:1]
    waiting, seen = [*(goals or default or first), *(each for each in needs if "%" in each)], set()
    while waiting:
        if (target := waiting.pop()) not in seen:
            seen.add(target)
            waiting += needs[target]
            yield from recipes[target]
