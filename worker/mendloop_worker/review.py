"""What follows from the guards' concerns, for every kind: refuse, hold for a person, or accept."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from mendloop_core.concerns import Concern, Severity
from mendloop_core.secrets import Secrets
from mendloop_core.text import one_line, printable, shorten
from mendloop_core.values import Notice

_LISTED_FOR_A_CODE = 25
_EXCERPT_CHARACTERS = 1_000


@dataclass(frozen=True)
class Review:
    """The concerns about one proposal, the gravest first, fit to be stored and shown."""

    concerns: tuple[Concern, ...] = ()

    @classmethod
    def of(
        cls,
        found: Iterable[Concern],
        secrets: Secrets,
        accepted: Collection[str] = (),
        most_for_a_code: int = _LISTED_FOR_A_CODE,
    ) -> Self:
        """A concern for review whose code is `accepted` only warns. A refusal always stands."""
        concerns = (
            each.replace(severity=Severity.WARN)
            if each.severity is Severity.REVIEW and each.code in accepted
            else each
            for each in dict.fromkeys(found)
        )
        listed = _bounded(concerns, most_for_a_code)
        ranked = sorted(listed, key=lambda each: list(Severity).index(each.severity))
        return cls(tuple(_shortened(masked(each, secrets)) for each in ranked))

    @property
    def refusal(self) -> str | None:
        """Why the proposal is refused. It completes "it ...", as does `doubt`."""
        return self._first(Severity.REFUSE)

    @property
    def doubt(self) -> str | None:
        """Why the proposal is held if it passes."""
        return self._first(Severity.REVIEW)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return tuple(each.as_warning() for each in self.concerns if each.severity is Severity.WARN)

    def _first(self, severity: Severity) -> str | None:
        return next((each.describe() for each in self.concerns if each.severity is severity), None)


def as_warnings(concerns: Iterable[Concern]) -> list[Concern]:
    """A person who writes or approves a fix may decide what a fixer may not, so each only warns."""
    return [
        each.replace(
            severity=Severity.WARN,
            code="manual_fix" if each.severity is Severity.REFUSE else each.code,
        )
        for each in concerns
    ]


def in_lines(concerns: Iterable[Concern], room: int) -> list[str]:
    """For a packet. Warnings come last, and each code stands once before any stands twice."""
    seen: Counter[str] = Counter()
    ranks = {}
    for concern in concerns:
        seen[concern.code] += 1
        ranks[concern] = (concern.severity is Severity.WARN, seen[concern.code] > 1)
    lines = [f"{each.code}: it {each.describe()}" for each in sorted(ranks, key=ranks.__getitem__)]
    if len(lines) > room:
        lines[room - 1 :] = [f"and {len(lines) - room + 1} more, which `mendloop show` lists"]
    return lines


def _bounded(concerns: Iterable[Concern], most: int) -> list[Concern]:
    """A rewritten snapshot has thousands. No code is dropped, and the rest are counted."""
    listed, alike = [], defaultdict[tuple[str, Severity], list[Concern]](list)
    for concern in concerns:
        (group := alike[concern.code, concern.severity]).append(concern)
        if len(group) <= most:
            listed.append(concern)
    for group in alike.values():
        if rest := group[most:]:
            message = f"makes {len(rest):,} more such changes, as its diff shows"
            listed.append(rest[0].replace(message=message, before=None, after=None))
    return listed


def masked(concern: Concern, secrets: Secrets) -> Concern:
    before, after = (text and secrets.mask_code(text) for text in (concern.before, concern.after))
    return concern.replace(message=secrets.mask(concern.message), before=before, after=after)


def _shortened(concern: Concern) -> Concern:
    sides = concern.sides(_EXCERPT_CHARACTERS)
    before, after = (text and shorten(printable(text), _EXCERPT_CHARACTERS) for text in sides)
    return concern.replace(
        message=one_line(concern.message, _EXCERPT_CHARACTERS),
        path=concern.path and printable(concern.path),
        before=before,
        after=after,
    )
