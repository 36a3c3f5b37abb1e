"""Corrects failing builds, templates and commits: a proved fix, or one short escalation."""

from mendloop import plugins as plugins
from mendloop._lazy import lazy_exports

# The names are listed in __init__.pyi.
__getattr__, __dir__ = lazy_exports(__name__, __file__)
