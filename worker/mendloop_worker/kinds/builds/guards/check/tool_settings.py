"""Some files hold both the project's affairs, which a fix may change, and the check's settings."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

from mendloop_worker.kinds.builds.guards.patch import FileChange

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
_CARGO_SWITCHES = ("autotests", "test", "doctest", "harness")
_TEST_WORDS = re.compile(r"(?i).*(skip|exclude|ignore|surefire|failsafe|enabled|onlyIf|failOn).*")


def changes_the_settings(change: FileChange) -> bool:
    read = _SETTINGS_IN.get(posixpath.basename(change.path))
    return bool(read and _parsed(read, change.old) != _parsed(read, change.new))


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
    """Which crates and tests are built, and how strictly."""
    document = tomllib.loads(text)
    workspace = document.get("workspace", {})
    targets = [document.get("package", {}), document.get("lib", {}), *document.get("bin", [])]
    switches = [
        (key, target[key]) for target in targets for key in _CARGO_SWITCHES if key in target
    ]
    tables = [document.get(key) for key in ("test", "lints", "profile")]
    members = [workspace.get(key) for key in ("members", "default-members", "exclude", "lints")]
    return switches, tables, members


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
    except (ValueError, AttributeError, TypeError, configparser.Error):
        return text
