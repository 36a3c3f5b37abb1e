"""Imports a module's public names on first use, so that a command loads only what it needs."""

import sys
from collections.abc import Callable


def lazy_exports(name: str, file: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a module that lists its exports in its `.pyi` file.

    That file holds only comments and lines of the form `from module import Name as Name`.
    `__getattr__` also serves `__all__`.
    """

    def exports() -> object:
        # Imported late: the library loads `inspect`, which would slow every `mendloop commit`.
        from pathlib import Path

        from lazy_imports import LazyModule

        # A new one each time: a shared one raises if two threads ask for a name at once.
        return LazyModule(Path(file).with_suffix(".pyi").read_text(encoding="utf-8"), name=name)

    def names() -> list[str]:
        return [each for each in dir(exports()) if not each.startswith("_")]

    def get(attribute: str) -> object:
        if attribute != "__all__" and attribute not in names():
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        value = names() if attribute == "__all__" else getattr(exports(), attribute)
        setattr(sys.modules[name], attribute, value)
        return value

    return get, names
