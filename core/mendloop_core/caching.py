"""A cached property that lets a worker's jobs run side by side."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class cached_property(functools.cached_property[_Value]):  # noqa: TID251
    """As from Python 3.12 on. In 3.11, all objects of a class share one lock for a property.

    There, one job's slow clone or hung blob store would hold up the others, past their time limits.
    """

    def __init__(self, func: Callable[[Any], _Value]) -> None:
        super().__init__(func)
        self.lock = nullcontext()
