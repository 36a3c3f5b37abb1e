"""Finds the files that a command executes, as against those that it only reads."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from mendloop_worker.kinds.builds.guards.check.makefiles import recipes_for
from mendloop_worker.kinds.builds.guards.patch import Tree

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "source", ".")
_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|node|ruby|perl|php|lua|tsx|ts-node|deno|bun|Rscript"
)
_WRAPPER = re.compile(
    r"\w+=.*|-.*|\d+[sm]?|env|exec|time|timeout|nice|sudo|xvfb-run|npx|uv|poetry|pipenv|pdm|hatch"
    r"|coverage|run|if|then|else|do|while|!"
)
_ONLY_READS = {"-n", "--check", "py_compile", "compileall"}
_BUILD_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "gmake": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "invoke": ("tasks.py",),
    "cmake": ("CMakeLists.txt",),
    "ctest": ("CMakeLists.txt",),
    "meson": ("meson.build",),
}


class Executed:
    """`files` also holds names that do not exist yet, but would be run if they did."""

    def __init__(self, command: Sequence[str], folder: str, base: Tree) -> None:
        self._base, self.files = base, set[str]()
        self._goals = set[tuple[str, ...]]()
        self._command(list(command), folder)

    def _command(self, words: list[str], folder: str) -> None:
        while words and _WRAPPER.fullmatch(words[0]):
            words = words[1:]
        if not words:
            return
        program, arguments = posixpath.basename(words[0]), words[1:]
        if "/" in words[0] or words[0].endswith(".py"):
            self._script(words[0], folder, is_shell=None)
        if program in _BUILD_FILES:
            folder = _joined(folder, _value_of("-C", arguments) or "")
            for name in filter(None, [_value_of("-f", arguments), *_BUILD_FILES[program]]):
                if program.endswith("make") and program != "cmake":
                    self._makefile(name, folder, _goals_in(arguments))
                else:
                    self._script(name, folder, is_shell=True)
        elif program in ("npm", "yarn", "pnpm"):
            self._package_scripts(folder, arguments)
        elif (program in _SHELLS or _INTERPRETER.fullmatch(program)) and _ONLY_READS.isdisjoint(
            arguments[:2]
        ):
            self._interpreted(program, arguments, folder)

    def _interpreted(self, program: str, arguments: list[str], folder: str) -> None:
        for at, word in enumerate(arguments):
            following = "".join(arguments[at + 1 : at + 2])
            if re.fullmatch(r"-[a-z]*c", word) and program in _SHELLS:
                return self._shell(following, folder)
            if word in ("-c", "-e") and program not in _SHELLS:
                return None
            if word == "-m":
                module = following.replace(".", "/")
                self.files |= {_joined(folder, f"{module}{end}.py") for end in ("", "/__main__")}
                return self._command(arguments[at + 1 :], folder)
            if not word.startswith("-") and _joined(folder, word) in self._base.paths():
                return self._script(word, folder, is_shell=program in _SHELLS)
        return None

    def _makefile(self, name: str, folder: str, goals: list[str]) -> None:
        if (key := (_joined(folder, name), *goals)) not in self._goals:
            self._goals.add(key)
            text = self._with_includes(name, folder, set())
            for _ in range(2):  # A variable may be made of another.
                text = _expanded(text)
            self._shell("\n".join(recipes_for(goals, text)), folder)

    def _with_includes(self, name: str, folder: str, seen: set[str]) -> str:
        path = _joined(folder, name)
        if path in seen:
            return ""
        seen.add(path)
        self.files.add(path)
        return re.sub(
            r"(?m)^-?include +(\S+)",
            lambda included: self._with_includes(included[1], folder, seen),
            self._text(path),
        )

    def _text(self, path: str) -> str:
        return self._base.read(path).decode(errors="replace") if path in self._base.paths() else ""

    def _script(self, name: str, folder: str, *, is_shell: bool | None) -> None:
        path = _joined(folder, name)
        if path in self.files:
            return
        self.files.add(path)
        text = self._text(path)
        if is_shell or (is_shell is None and re.match(r"#!.*sh\b", text)):
            here = posixpath.dirname(name) or "."
            self._shell(re.sub(r"""["']?\$\(dirname [^)]*\)["']?""", here, _expanded(text)), folder)

    def _shell(self, text: str, folder: str) -> None:
        here = folder
        for words in _commands_in(text):
            if words[0] == "cd" and len(words) > 1:
                here = _joined(here, words[1])
            for place in {here, folder}:
                self._command(words, place)

    def _package_scripts(self, folder: str, arguments: list[str]) -> None:
        path = _joined(folder, "package.json")
        with suppress(ValueError, KeyError, AttributeError):
            scripts = json.loads(self._base.read(path))["scripts"]
            for name in (f"{stage}{word}" for word in arguments for stage in ("pre", "", "post")):
                if name in scripts and f"{path}#{name}" not in self.files:
                    self.files.add(f"{path}#{name}")
                    self._shell(scripts[name], folder)


def _commands_in(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):
            for word in [*lexer, ";"]:
                if word.strip(";&|()"):
                    words.append(word)
                elif words:
                    yield words
                    words = []


def _goals_in(arguments: list[str]) -> list[str]:
    words = [word for before, word in pairwise(["", *arguments]) if before not in ("-C", "-f")]
    return [word for word in words if not (word.startswith("-") or "=" in word or word.isdigit())]


def _expanded(text: str) -> str:
    return re.sub(r"\$[({](\w+)[)}]", lambda name: _variable(name[1], text), text)


def _variable(name: str, text: str) -> str:
    assigned = re.search(rf"(?m)^{name} *[:?]?= *(.*)", text)
    return assigned[1] if assigned else name.lower()


def _value_of(option: str, arguments: list[str]) -> str | None:
    return next((b for a, b in pairwise(arguments) if a == option), None)


def _joined(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path
