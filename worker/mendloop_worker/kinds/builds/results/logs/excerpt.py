"""Picks the lines of a long log that a fixer needs. The cause is often far from the end.

Every line gets a rank, and the lowest are taken until the room is full. A rank is roughly a
distance in lines from something that must be shown.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mendloop_worker.kinds.builds.results.logs import alarms
from mendloop_worker.kinds.builds.results.logs.prefixes import Line, without_prefixes

EXCERPT_BYTES = 24_000
_GAP = "[...]"
_LINE_CHARACTERS = 400
_LONG_LINE_CHARACTERS = 1_000
_FOREMOST = 5
"""Up to this rank, a line is cut later."""
_LOUD_REACH, _QUIET_REACH, _REACH_BACK = 120, 30, 8
_QUIET_RANK, _HINT_RANK, _REPEAT_RANK = 30, 45, 25
_LANDMARKS = 12
"""Of each sort, this many come before all else."""
_END_LINES = 100
_NUMBERS = re.compile(r"\d+")

Ranked = Iterator[tuple[float, int]]
"""Ranks, each with the index of a line."""


def excerpt(printed: Sequence[str], lines: Sequence[Line], room: int) -> dict[int, str]:
    """The lines to show, by number. `lines` are those of `printed` without their prefixes."""
    if sum(len(line.encode()) + 1 for line in printed) <= room:
        return dict(enumerate(printed))
    lines = [line for line in lines if line.text.strip()]
    texts = [line.text[:_LONG_LINE_CHARACTERS] for line in lines]
    calm = [bool(alarms.CALM.search(text)) for text in texts]
    last = sorted(range(len(lines)), key=lambda index: lines[index].number)[-_END_LINES:]
    ranks = [*_landmarks(texts, calm), *_errors(texts, calm), *_leading_up_to(last, calm)]
    chosen: dict[int, str] = {}
    said: set[str] = set()
    for rank, index in sorted(ranks):
        number = lines[index].number
        line = printed[number][: _LINE_CHARACTERS if rank > _FOREMOST else _LONG_LINE_CHARACTERS]
        # A line that has been shown says nothing new, unless it is short enough to be a value.
        if number in chosen or (line in said and len(line) > 30):
            continue
        neighbours = sum(_is_beside(printed, chosen, number, side) for side in (-1, 1))
        room -= len(line.encode()) + 1 + (1 - neighbours) * (len(_GAP) + 1)
        if room <= len(_GAP):
            break
        chosen[number] = line
        said.add(line)
    return chosen


def joined(printed: Sequence[str], chosen: dict[int, str]) -> str:
    """In the order of the output, with a mark where something is left out."""
    shown: list[str] = []
    for number in sorted(chosen):
        if not _is_beside(printed, chosen, number, -1):
            shown.append(_GAP)
        shown.append(chosen[number])
    return "\n".join(shown).strip("\n")


def shortened(text: str, room: int) -> str:
    """An excerpt for a prompt that has less room. Cutting its middle could lose the cause."""
    printed = text.split("\n")
    lines = [line for line in without_prefixes(printed) if line.text != _GAP]
    return joined(printed, excerpt(printed, lines, room))


def _is_beside(printed: Sequence[str], chosen: dict[int, str], number: int, side: int) -> bool:
    """Whether only blank lines part this one from a chosen line, or from the start."""
    number += side
    while 0 <= number < len(printed) and number not in chosen and not printed[number].strip():
        number += side
    return number < 0 or number in chosen


def _landmarks(texts: Sequence[str], calm: Sequence[bool]) -> Ranked:
    """Closing counts and failed steps, with the lines around each."""
    for pattern in (alarms.SUMMARY, alarms.FAILED_STEP):
        for turn, index in enumerate(_in_turns(pattern, texts, calm)):
            if turn >= _LANDMARKS:
                yield 2 * turn, index
                continue
            yield -1, index
            before = range(max(0, index - _QUIET_REACH), index)
            yield from ((rank + 6 * turn, i) for rank, i in _leading_up_to(before, calm))
            after = range(index + 1, min(index + 5, len(texts)))
            yield from ((10 + 4 * turn + 8 * (i - index), i) for i in after)
            if pattern is alarms.FAILED_STEP:
                starts = (i for i in range(index, -1, -1) if alarms.STEP_START.match(texts[i]))
                yield turn, next(starts, index)


def _in_turns(pattern: re.Pattern[str], texts: Sequence[str], calm: Sequence[bool]) -> list[int]:
    """The lines that match: the latest of each row of the pattern, then the latest but one."""
    latest = {text: index for index, text in enumerate(texts) if not calm[index]}
    taken: Counter[int | None] = Counter()
    turns = []
    for index in sorted(latest.values(), reverse=True):
        if found := pattern.match(texts[index]):
            taken[found.lastindex] += 1
            turns.append((taken[found.lastindex], -index))
    return [-negated for _, negated in sorted(turns)]


def _leading_up_to(indexes: Sequence[int], calm: Sequence[bool]) -> Ranked:
    """The last of these lines first. Good news is shown only just before the end."""
    for back, index in enumerate(reversed(indexes)):
        if back < 10 or not calm[index]:
            yield 2.5 * back, index


def _errors(texts: Sequence[str], calm: Sequence[bool]) -> Ranked:
    """Each alarm, the lines that follow it, and a few before it."""
    anchors = _anchors(texts, calm)
    rank, reach = 0.0, 0
    for index in range(len(texts)):
        rank, reach = rank + 1, min(reach - 1, 3) if calm[index] else reach - 1
        if index in anchors:
            own, own_reach = anchors[index]
            rank, reach = min(own, rank) if reach > 0 else own, max(reach, own_reach)
            for back in range(1, min(index, _REACH_BACK) + 1):
                if back < 3 or not calm[index - back]:
                    yield own + 4 + 6 * back, index - back
        if reach > 0:
            yield rank, index


def _anchors(texts: Sequence[str], calm: Sequence[bool]) -> dict[int, tuple[float, int]]:
    """The rank of each alarm, and how many lines after it may belong to it.

    Alarms of different sorts take turns, so that one tool's flood cannot drown another's error.
    Within a sort the first ones matter most, as later ones are often echoes, and then the last.
    """
    sorts: dict[tuple[str, int], list[int]] = defaultdict(list)
    anchors: dict[int, tuple[float, int]] = {}
    seen: Counter[str] = Counter()
    first_of: dict[str, int] = {}
    repeats: list[tuple[int, int, int]] = []
    for index, text in enumerate(texts):
        if not calm[index] and (sort := _sort_of(text)):
            shape = _NUMBERS.sub("", text)
            if first_of.setdefault(shape, index) == index:
                sorts[sort].append(index)
            else:
                repeats.append((index, first_of[shape], seen[shape]))
            seen[shape] += 1
    for (_, base), indexes in sorts.items():
        for place, index in enumerate(indexes):
            turn = min(place, 2 * (len(indexes) - place))
            anchors[index] = base + 3 * turn, _QUIET_REACH if base else _LOUD_REACH
    for index, first, count in repeats:
        rank, reach = anchors[first]
        anchors[index] = rank + _REPEAT_RANK + 3 * count, reach
    return anchors


def _sort_of(text: str) -> tuple[str, int] | None:
    """What stands for the tool that raised this alarm, and the rank of the first of that sort."""
    if found := alarms.COMPILER_ERROR.search(text):
        return _NUMBERS.sub("", found[0].rpartition(".")[2]), 0
    if found := alarms.ALARM.search(text):
        if loud := alarms.LOUD.search(text):
            return _NUMBERS.sub("", loud[0])[-6:], 0
        return found[0].lower(), _QUIET_RANK
    return ("hint", _HINT_RANK) if alarms.HINT.search(text) else None
