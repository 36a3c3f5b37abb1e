"""The languages that the guards read. Each is a grammar, and the query files named here."""

import re
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from pathlib import PurePosixPath

import tree_sitter

from mendloop_core.caching import cached_property

Condition = tuple[str, re.Pattern[str]]
"""A role, and what a node's text must match to have it."""


@dataclass(frozen=True)
class Language:
    suffixes: str
    package: str
    queries: tuple[str, ...]
    loader: str = "language"

    @cached_property
    def grammar(self) -> tree_sitter.Language:
        return tree_sitter.Language(getattr(import_module(self.package), self.loader)())

    @cached_property
    def roles(self) -> tree_sitter.Query:
        folder = files(__package__) / "queries"
        texts = [(folder / f"{name}.scm").read_text(encoding="utf-8") for name in self.queries]
        return tree_sitter.Query(self.grammar, "\n".join(texts))

    @cached_property
    def conditions(self) -> list[list[Condition]]:
        """Those of each pattern of the query."""
        settings = map(self.roles.pattern_settings, range(self.roles.pattern_count))
        return [
            [(key.partition(".")[0], re.compile(pattern or "")) for key, pattern in each.items()]
            for each in settings
        ]

    @cached_property
    def comments(self) -> tree_sitter.Query:
        kinds = ("comment", "line_comment", "block_comment")
        known = [f"({kind})" for kind in kinds if self.grammar.id_for_node_kind(kind, True)]
        return tree_sitter.Query(self.grammar, f"[{' '.join(known)}] @comment")


_TYPESCRIPT = ("javascript", "typescript")
LANGUAGES = (
    Language(".py .pyi", "tree_sitter_python", ("python",)),
    Language(".js .jsx .mjs .cjs", "tree_sitter_javascript", ("javascript", "javascript_only")),
    Language(".ts .mts .cts", "tree_sitter_typescript", _TYPESCRIPT, "language_typescript"),
    Language(".tsx", "tree_sitter_typescript", _TYPESCRIPT, "language_tsx"),
    Language(".go", "tree_sitter_go", ("go",)),
    Language(".rs", "tree_sitter_rust", ("rust",)),
    Language(".c", "tree_sitter_c", ("c",)),
    # A header may be of either language, and the grammar of C++ reads both.
    Language(".h .cc .cpp .cxx .hh .hpp .hxx .ipp", "tree_sitter_cpp", ("c", "cpp")),
    Language(".java", "tree_sitter_java", ("java",)),
)
_BY_SUFFIX = {suffix: each for each in LANGUAGES for suffix in each.suffixes.split()}
_NO_CODE = {
    *("", ".md", ".rst", ".txt", ".adoc", ".png", ".jpg", ".gif", ".svg", ".ico", ".pdf"),
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".properties", ".xml"),
    *(".csv", ".tsv", ".lock", ".sum", ".mod", ".css", ".html"),
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)


def is_other_code(path: str) -> bool:
    """Whether it is a program in a language that the guards do not read."""
    return not language_of(path) and PurePosixPath(path).suffix.lower() not in _NO_CODE
