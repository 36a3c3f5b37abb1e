"""A place is the steps that lead from a row to a value. An expression may have several, or none."""

from enum import Enum, auto


class Step(Enum):
    ITEM = auto()
    """To any item of a list."""
    MEMBER = auto()
    """To any item of a list, or any value of an object."""
    LISTED = auto()
    """The template has put the value into a list of its own."""
    PAIRED = auto()
    """The value is the second of a pair, as `items()` gives it."""


Place = tuple[str | Step, ...]
Places = frozenset[Place]

ROW: Place = ()
NOWHERE: Places = frozenset()


def is_in_the_row(place: Place) -> bool:
    return Step.LISTED not in place and Step.PAIRED not in place


def written(place: Place) -> str:
    return ".".join(step if isinstance(step, str) else "*" for step in place)


def inside(places: Places, step: Step = Step.ITEM) -> Places:
    return frozenset((*at, step) if is_in_the_row(at) else at[:-1] for at in places)


def listed(places: Places) -> Places:
    return frozenset((*at, Step.LISTED) for at in places)


def listed_in_pairs(places: Places) -> Places:
    return listed(frozenset((*at, Step.PAIRED) for at in places))


def unpacked(places: Places, position: int) -> Places:
    """What one of the variables of `for a, b in …` gets of an item."""
    return inside(frozenset(at for at in places if position or at[-1:] != (Step.PAIRED,)))
