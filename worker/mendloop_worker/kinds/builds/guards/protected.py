"""Keeps a patch away from the check's own definition."""

import configparser
import doctest
import json
import posixpath
import re
import shlex
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from mendloop_worker.kinds.builds.guards.executed import Executed
from mendloop_worker.kinds.builds.guards.patch import FileChange, Objection, Rules, Tree

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|e2e|__tests__|__mocks__|test_?data|\w+[_-]test(s|cases)|\w+\.Tests)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py|[^/]*[._-](tests?|spec)\.\w+"
    r"|[^/]*(Tests?|IT|Spec)\.(java|kt|scala|cs|php|swift)|Test[A-Z]\w*\.java)$"
)
_BY_NAME = {
    "snapshot": re.compile(
        r"(^|/)(__snapshots__|snapshots|golden)/|\.(snap|ambr|golden|expected)$"
    ),
    "CI file": re.compile(
        r"^\.(github|circleci|ci|buildkite|gitlab)/|(^|/)(\.gitlab-ci|\.travis|azure-pipelines)\.ya?ml$"
        r"|(^|/)Jenkinsfile$"
    ),
    "settings file": re.compile(
        r"(^|/)(\.?(pytest|tox|mypy|ruff|clippy|rustfmt|pyrightconfig|biome|ty)\.(ini|toml|jsonc?)"
        r"|\.(flake8|coveragerc|gitignore|ignore|gitattributes|editorconfig|clang-tidy|clang-format"
        r"|rspec|npmrc|swcrc|isort\.cfg)|\.?pylintrc|noxfile\.py|\.pre-commit-config\.ya?ml"
        r"|\.(eslint|prettier|stylelint|mocha|babel|nyc|c8|shellcheck)(rc|ignore)[.\w]*"
        r"|\.(golangci|rubocop|yamllint|markdownlint)[.\w]*|[jt]sconfig[.\w-]*\.json|setupTests\.\w+"
        r"|(jest|vitest|vite|eslint|prettier|babel|playwright|karma|cypress)\.(conf|setup|work)[.\w]*"
        r"|phpunit\.xml[.\w]*|checkstyle[\w-]*\.xml|junit-platform\.properties"
        r"|\.cargo/config[.\w]*|\.mvn/.*|\.config/nextest\.toml)$"
    ),
    "start-up file": re.compile(
        r"(^|/)((site|user)customize(\.py|/.*)|[^/]*\.pth|[^/]*\.(dist|egg)-info/.*|node_modules/.*)$"
    ),
}
_RUNNERS = {
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "doctest", "mypy", "ruff"),
    *("flake8", "pylint", "pyflakes", "black", "coverage", "hypothesis", "nose2", "tox", "xdist"),
}
_C_HEADERS = ("assert.h", "cassert", "stdlib.h", "stdio.h", "string.h")
_TOOLS = re.compile(
    r"pytest|mypy|ruff|flake8|pylint|coverage|pyright|tox|black|isort|pycodestyle|bandit|poe|^ty$"
)
_PACKAGE_KEYS = (
    "scripts",
    "jest",
    "mocha",
    "ava",
    "vitest",
    "eslintConfig",
    "eslintIgnore",
    "prettier",
)
_TEST_WORDS = re.compile(r"(?i).*(skip|exclude|ignore|surefire|failsafe|enabled|onlyIf|failOn).*")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_allowed(path: str, rules: Rules) -> bool:
    """A pattern is from the root or from the command's folder, or is a bare file name."""
    names = (path, posixpath.relpath(path, rules.folder or "."), posixpath.basename(path))
    patterns = [each.removeprefix("./").rstrip("/") for each in rules.allow]
    patterns += [each.replace("**/", "") for each in patterns] + [f"{each}/*" for each in patterns]
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def protected(changes: Sequence[FileChange], rules: Rules, base: Tree) -> Iterator[Objection]:
    if rules.by_user:
        return
    executed = Executed(rules.command, rules.folder, base).files
    for change in (change for change in changes if not is_allowed(change.path, rules)):
        verb = "adds" if change.before is None else "deletes" if change.after is None else "edits"
        found = (
            _by_name(change.path) or _by_contents(change, rules) or _as_shadow(change, rules, base)
        )
        if found or change.path in executed:
            what = found or f"{change.path}, which the command runs"
            yield Objection(f"{verb} {what} (--allow {shlex.quote(change.path)})")
        name = posixpath.basename(change.path).removesuffix(".py")
        if (
            change.before is None
            and name in sys.stdlib_module_names
            and _is_top(change.path, rules)
        ):
            yield Objection(
                f"adds {change.path}, which may shadow Python's own module", is_clear=False
            )


def _by_name(path: str) -> str | None:
    if is_test_file(path):
        return f"the test file {path}"
    return next(
        (f"the {what} {path}" for what, name in _BY_NAME.items() if name.search(path)), None
    )


def _by_contents(change: FileChange, rules: Rules) -> str | None:
    """Some files hold both the project's affairs, which a fix may change, and the check's."""
    name = posixpath.basename(change.path)
    settings = _SETTINGS_IN.get(name)
    if settings and _parsed(settings, change.old) != _parsed(settings, change.new):
        return f"the check's settings in {change.path}"
    if change.suffix == ".rs" and not set(_rust_tests(change.old)) <= set(_rust_tests(change.new)):
        return f"a test inside {change.path}"
    tests = [
        f.id.partition("::") for f in rules.findings if f.id.startswith(f"{_near(change, rules)}::")
    ]
    doctests = "doctest" in " ".join(rules.command) or any(
        "." in test[2] or not re.search("(?i)test", test[2]) for test in tests
    )
    if doctests and not _examples(change.old) <= _examples(change.new):
        return f"a doctest in {change.path}"
    return f"the test file {change.path}" if tests and not doctests else None


def _as_shadow(change: FileChange, rules: Rules, base: Tree) -> str | None:
    if change.before is not None:
        return None
    top = change.path.removesuffix("/__init__.py").removesuffix("/__main__.py").removesuffix(".py")
    is_module = top != change.path and f"{posixpath.dirname(top)}/__init__.py" not in base.paths()
    name = posixpath.basename(top)
    if (is_module and name in _RUNNERS and _is_top(top, rules)) or name in _C_HEADERS:
        return f"{change.path}, which would shadow part of the runner"
    return None


def _is_top(path: str, rules: Rules) -> bool:
    return posixpath.dirname(path) in ("", "src", rules.folder, f"{rules.folder}/src")


def _near(change: FileChange, rules: Rules) -> str:
    return posixpath.relpath(change.path, rules.folder or ".")


def _pyproject(text: str) -> Any:
    document = tomllib.loads(text)
    tools = {name: table for name, table in document.get("tool", {}).items() if _TOOLS.search(name)}
    return tools, document.get("project", {}).get("entry-points", {}).get("pytest11")


def _setup_cfg(text: str) -> Any:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items() if _TOOLS.search(name)}


def _package_json(text: str) -> Any:
    return [json.loads(text or "{}").get(key) for key in _PACKAGE_KEYS]


def _cargo_toml(text: str) -> Any:
    return re.findall(
        r"(?m)^(?:\[(?:\[test|lints|profile)[^\[]*|(?:\w*tests?|harness|\w*members) *=.*)", text
    )


_SETTINGS_IN: dict[str, Callable[[str], Any]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "package.json": _package_json,
    "Cargo.toml": _cargo_toml,
    **dict.fromkeys(["pom.xml", "build.gradle", "build.gradle.kts"], _TEST_WORDS.findall),
}


def _parsed(read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text)
    except (ValueError, AttributeError, configparser.Error):
        return text


def _rust_tests(text: str) -> Iterator[str]:
    for found in re.finditer(r"((?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?test\][^{]*)\{", text):
        depth, end = 1, found.end()
        while depth and end < len(text):
            depth, end = depth + {"{": 1, "}": -1}.get(text[end], 0), end + 1
        yield " ".join(text[found.start() : end].split())


def _examples(text: str) -> set[tuple[str, str]]:
    try:
        examples = doctest.DocTestParser().get_examples(re.sub(r'"""|\'\'\'', "\n\n", text))
    except ValueError:
        return {(line.strip(), "") for line in text.splitlines() if ">>>" in line}
    return {(example.source, example.want) for example in examples}
