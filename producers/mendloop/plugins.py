"""What a package needs to add a kind, a fixer, a guard, a reader or a domain to mendloop."""

from mendloop._lazy import lazy_exports

# The names are listed in plugins.pyi.
__getattr__, __dir__ = lazy_exports(__name__, __file__)
