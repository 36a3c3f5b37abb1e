PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# A sandbox cannot write bytecode, so it depends on what the tests' own process has written.
unexport PYTHONDONTWRITEBYTECODE

# One more than the cores, since many tests wait for a lease or a timeout.
PYTEST = $(VENV)/bin/pytest -q --dist worksteal -n $$(($$(getconf _NPROCESSORS_ONLN) + 1))

# First those that mostly wait, so that they run beside those that compute.
SLOW = tests/reliability/ tests/services/ tests/runners/ tests/nightlies/ $(wildcard tests/*/slow/)

.PHONY: demo test test-slow test-nightlies test-services test-install test-runners hook-tools runner-tools lint chaos bench

demo: $(VENV)/.installed
	@sh examples/demo.sh

test: $(VENV)/.installed-dev
	$(PYTEST)

test-nightlies: $(VENV)/.installed-dev
	$(PYTEST) tests/nightlies

test-services: $(VENV)/.installed-dev
	$(PYTEST) tests/reliability tests/services

# All of test-runners, test-nightlies and test-services, and each area's slow/, in one pool.
test-slow: $(VENV)/.installed-dev
	$(PYTEST) $(SLOW)

test-install: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -q --timeout 600 tests/install

test-runners: $(VENV)/.installed-dev
	$(PYTEST) tests/runners

# Jest, Vitest, pnpm, Go and Gradle, for the tests of inventories.
runner-tools:
	mkdir -p .tools/runners && cp tests/runners/tools/package.json .tools/runners/
	npm install --prefix .tools/runners --ignore-scripts --no-audit --no-fund --no-package-lock
	test -x .tools/toolchains/bin/gradle || { command -v go && command -v gradle; } || \
		micromamba create -y -q -p "$(CURDIR)/.tools/toolchains" -c conda-forge go gradle

# husky, lint-staged, commitlint and lefthook, for the tests of commits.
hook-tools:
	mkdir -p .tools/npm && cp tests/commits/hook_tools/package.json .tools/npm/
	npm install --prefix .tools/npm --ignore-scripts --no-audit --no-fund --no-package-lock

lint: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/deptry core worker producers

chaos: $(VENV)/.installed-dev
	$(VENV)/bin/python -m benchmarks.chaos

bench: $(VENV)/.installed-dev
	$(VENV)/bin/python -m benchmarks

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --compile-bytecode --editable '.[dev]'
	$(VENV)/bin/python -m compileall -q core worker producers
	@touch $@ $(VENV)/.installed
