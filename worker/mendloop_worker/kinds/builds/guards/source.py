"""Tells code from its comments and strings, roughly and in any language."""

import re

_STRING = r'''"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*\''''
_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".toml", ".yaml", ".yml", ".pl")


def code_of(text: str, suffix: str, *, strings: bool = True, comments: bool = False) -> str:
    """The text with its comments or the insides of its strings blanked, and its lines in place."""
    comment = r"#.*" if suffix in _HASH_COMMENTS else r"//.*|/\*[\s\S]*?\*/"

    def blanked(found: re.Match[str]) -> str:
        is_docstring = found[0].startswith('"""')
        keep = (strings and not is_docstring) if found["string"] else comments
        blank = '""' if found["string"] else ""
        return found[0] if keep else blank + "\n" * found[0].count("\n")

    return re.sub(rf"(?P<string>{_STRING})|{comment}", blanked, text)
