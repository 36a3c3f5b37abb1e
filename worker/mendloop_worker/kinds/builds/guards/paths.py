"""What a file is to the check, by its path alone."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

from pathspec import GitIgnoreSpec

from mendloop_worker.kinds.builds.guards.patch import Rules


class _Names:
    """Globs with spaces between them. One that ends in a slash is for a folder at any depth."""

    def __init__(self, *lines: str) -> None:
        globs = " ".join(lines).split()
        self._file = _matching(glob for glob in globs if not glob.endswith("/"))
        self._folder = _matching(glob[:-1] for glob in globs if glob.endswith("/"))

    def __contains__(self, path: str) -> bool:
        *folders, name = path.split("/")
        return bool(self._file.match(name)) or any(map(self._folder.match, folders))


def _matching(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def _each(starts: str, ends: str) -> str:
    return " ".join(map("".join, product(starts.split(), ends.split())))


_SCRIPTS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts"
_TESTS = _Names(
    "test/ tests/ e2e/ __tests__/ __mocks__/ __fixtures__/ testdata/ test_data/ fixtures/",
    "?*[_-]tests/ ?*[_-]testcases/ ?*.Tests/ testutil*/ test[_-]util*/ test[_-]helpers/",
    "test[_-]* test.* tests.* conftest.py *_test.go *_spec.rb *_spec.lua testutil* testhelper*",
    _each("*.test *.spec *.test-d *-test *-spec *_spec", _SCRIPTS),
)
# `ab_test.py` may be about statistics, and `spec/` may hold an API's. Their contents decide.
_PERHAPS_TESTS = _Names(
    "spec/ specs/ *[._-]test.* *[._-]tests.* *_unittest.* Test[A-Z]*.java",
    _each("*Test *Tests *[a-z0-9]IT *Spec", ".java .kt .scala .groovy .cs .php .swift"),
)
_LOCK_FILES = _Names(
    "*.lock *.lockfile package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum",
    "pylock.toml pylock.*.toml packages.lock.json .terraform.lock.hcl",
)
_MANIFESTS = _Names(
    "pyproject.toml setup.py setup.cfg Pipfile environment.y*ml pixi.toml requirements/",
    _each("*requirements* *constraints*", ".txt .in"),
    "package.json pnpm-workspace.yaml .npmrc .yarnrc* go.mod go.work Cargo.toml",
    "pom.xml *.gradle *.gradle.kts libs.versions.toml Gemfile *.gemspec composer.json",
    "conanfile.* vcpkg.json *.csproj mix.exs .python-version .nvmrc .tool-versions",
)
_SNAPSHOTS = _Names("__snapshots__/ snapshots/ golden/ *.snap *.ambr *.golden *.expected")
_BUILD_FILES = _Names(
    "GNUmakefile [Mm]akefile *.mk CMakeLists.txt *.cmake meson.build",
    "[Jj]ustfile .justfile Taskfile.yml Taskfile.yaml",
)
_OFF_LIMITS = {
    "CI file": _Names(
        ".github/ .circleci/ .ci/ .buildkite/ .gitlab/ Jenkinsfile",
        _each(".gitlab-ci .travis azure-pipelines", ".yml .yaml"),
    ),
    "settings file": _Names(
        "conftest.py noxfile.py .flake8 .coveragerc .isort.cfg pylintrc .pylintrc",
        "pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml mypy.ini .mypy.ini",
        "ruff.toml .ruff.toml ty.toml pyrightconfig.json biome.json biome.jsonc",
        "clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml nextest.toml .cargo/",
        ".gitignore .ignore .gitattributes .editorconfig .clang-tidy .clang-format .rspec",
        ".pre-commit-config.y*ml .golangci* .rubocop* .yamllint* .markdownlint*",
        ".npmrc .swcrc [jt]sconfig*.json setupTests.*",
        "phpunit.xml* checkstyle*.xml junit-platform.properties .mvn/",
        _each(".eslint .prettier .stylelint .mocha .babel .nyc .c8 .shellcheck", "rc* ignore*"),
        _each("jest vitest vite eslint prettier babel playwright karma cypress", ".conf* .setup*"),
        "vitest.work*",
    ),
    "start-up file": _Names(
        _each("sitecustomize usercustomize", ".py /"),
        "*.pth *.dist-info/ *.egg-info/ node_modules/",
    ),
}


def is_test_file(path: str) -> bool:
    return path in _TESTS and "src/main/" not in path


def may_be_test_file(path: str) -> bool:
    return path in _PERHAPS_TESTS and "src/main/" not in path


def may_be_product(path: str) -> bool:
    """Whether nothing in the path speaks of tests, as in `app/fixtures/league.py` or `app.py`."""
    return not re.search(r"(?i)test|spec|check|mock", path)


def is_lock_file(path: str) -> bool:
    return path in _LOCK_FILES


def is_manifest(path: str) -> bool:
    """Whether it says which packages are installed, as a lock file also does."""
    return path in _MANIFESTS or path in _LOCK_FILES


def is_snapshot(path: str) -> bool:
    return path in _SNAPSHOTS


def is_build_file(path: str) -> bool:
    return path in _BUILD_FILES


def off_limits_as(path: str) -> str | None:
    """What this file is, if it decides how the check runs."""
    return next((what for what, names in _OFF_LIMITS.items() if path in names), None)


def from_folder(path: str, rules: Rules) -> str:
    """The path as the command sees it."""
    return posixpath.relpath(path, rules.folder or ".")


def is_allowed(path: str, rules: Rules) -> bool:
    return _is_among(path, rules.allow, rules)


def is_protected(path: str, rules: Rules) -> bool:
    """A bare name protects a folder at any depth, too."""
    names = {glob.removesuffix("/") for glob in rules.protect}
    return _is_among(path, rules.protect, rules) or not names.isdisjoint(path.split("/"))


def _is_among(path: str, globs: Sequence[str], rules: Rules) -> bool:
    """A pattern is from the root or from the command's folder, or is a bare file name."""
    names = (path, from_folder(path, rules), posixpath.basename(path))
    spec = _spec_of(tuple(globs))
    return any(name in globs or spec.match_file(name) for name in names)


@lru_cache(maxsize=16)
def _spec_of(globs: tuple[str, ...]) -> GitIgnoreSpec:
    """Unlike in a `.gitignore`, `tests/*.py` is also for `tests/unit/test_a.py`."""
    rooted = [f"/{glob.removeprefix('./').strip('/')}" for glob in globs]
    return GitIgnoreSpec.from_lines([*rooted, *(glob.replace("/*", "/**/*") for glob in rooted)])
