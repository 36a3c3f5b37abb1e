"""Readers for compilers and linters, and the general one for any other tool."""

import re
from collections.abc import Callable, Iterator

from mendloop_worker.kinds.builds.results.logs.alarms import ALARM, CALM
from mendloop_worker.kinds.builds.results.logs.log import Fault
from mendloop_worker.kinds.builds.results.logs.noise import without_noise
from mendloop_worker.kinds.builds.results.logs.runners import CODE_FRAME, python_exception

_FILE = r"([^\s:()\[\]]+\.[A-Za-z]\w{0,5})"
_PLACE = r"(?::\d+(?::\d+)?:| ?\(\d+,\d+\):|:\[\d+,\d+\]|:\d+:\d+ -)"
_LOCATED = re.compile(rf"^(?:\[ERROR\] )?{_FILE}{_PLACE} +(.+)((?:\n  +[A-Za-z][\w ]*: .*)*)", re.M)
_IS_AN_ERROR = re.compile(r"(?i:(?:fatal )?error)\b|[A-Z]{1,4}\d{3,4}\b")
_IS_AN_ASIDE = re.compile(r"(?i:note|warning|info|hint)\b|in \S+$|\w*Warning\b|[\w.]+$")
_BENEATH = re.compile(
    rf"^(?!warning|note|help)(\S.*)\n *--> {_FILE}:\d+.*((?:\n[ \d]*[|=].*)*)", re.M
)
_LINKER = re.compile(
    r"(?:undefined reference to|multiple definition of|undefined symbol:|duplicate symbol:?"
    r"|cannot find -l) ?[`'\"]?[\w:~<>.]+|\"\w+\", referenced from"
)
_NUMBERED_CODE = re.compile(r"^\s*(?:=>|>)?\s*\d+[:\t ]\s|^\s*[.FEsSx*]+\s*$")
_BEFORE, _AFTER, _LAST = 2, 10, 30


def _located(text: str) -> Iterator[Fault]:
    """`file:line: message`, as from gcc, clang, mypy, tsc, javac, go and most linters."""
    found = _LOCATED.findall(text)
    errors = [each for each in found if _IS_AN_ERROR.match(each[1])]
    for file, message, more in errors or [f for f in found if not _IS_AN_ASIDE.match(f[1])]:
        yield Fault.of(file, [message.removeprefix("error: "), *more.split("\n")])


def _beneath(text: str) -> Iterator[Fault]:
    """A message and then `--> file:line`, as from rustc and ruff."""
    for message, file, frame in _BENEATH.findall(text):
        yield Fault.of(file, [message, *re.findall(r"\| +\^+ (.+)", frame)])


def _linker(text: str) -> Iterator[Fault]:
    return (Fault("link", found) for found in dict.fromkeys(_LINKER.findall(text)))


COMPILERS: tuple[Callable[[str], Iterator[Fault]], ...] = (_located, _beneath, _linker)


def general(lines: list[str]) -> list[Fault]:
    """For a tool that no reader knows: each alarming line with those around it, or the end."""
    starts = [n for n, line in enumerate(lines) if line.startswith("Traceback (most recent")]
    if starts:
        return [Fault.of("exception", python_exception(lines[starts[-1] + 1 :][:500])[:12])]
    lines = [
        line
        for line in lines
        if line.strip()
        and not (CALM.search(line) or CODE_FRAME.match(line) or _NUMBERED_CODE.match(line))
    ]
    alarms = [n for n, line in enumerate(lines) if ALARM.search(line)][:200]
    near = {n for at in alarms for n in range(max(0, at - _BEFORE), at + _AFTER)}
    if len(lines) <= _LAST or not alarms:
        near = set(range(max(0, len(lines) - _LAST), len(lines)))
    # As a set, because tools that work in parallel print in any order.
    detail = tuple(sorted({without_noise(lines[n]) for n in near if n < len(lines)}))
    said = {without_noise(line): line.strip() for line in [lines[n] for n in alarms] or lines[-1:]}
    return [Fault("output", line, detail) for line in said.values()]
