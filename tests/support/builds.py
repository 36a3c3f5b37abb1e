"""Build jobs for tests and benchmarks."""

import shlex

from mendloop import BuildJob

BROKEN = "def price(weight):\n    return weight * 2\n"
MENDED = "def price(weight):\n    return weight * 3\n"
IS_MENDED = "grep -q '[*] 3' rates.py"
TESTS = """from rates import price

def test_price():
    assert price(5) == 15

def test_nothing_is_free():
    assert price(1) > 0
"""
RATES = {"rates.py": BROKEN, "test_rates.py": TESTS}


def agent_changing(files):
    """A shell command that writes these files. None removes one."""
    commands = []
    for name, content in files.items():
        path = shlex.quote(name)
        writing = f'mkdir -p "$(dirname {path})" && printf %s {shlex.quote(content or "")} > {path}'
        commands.append(f"rm {path}" if content is None else writing)
    return "; ".join(commands)


def agent_in_turns(*turns):
    """An agent that makes the next of these changes in each attempt."""
    cases = "".join(f"{n}) {agent_changing(files)};; " for n, files in enumerate(turns, 1))
    return f"""case $(sed -n 's/.*"attempt": \\(.\\).*/\\1/p' "$MENDLOOP_CONTEXT") in {cases}esac"""


FIXING = agent_changing({"rates.py": MENDED})
UPDATED = TESTS.replace("== 15", "== 10")
UPDATING = agent_changing({"test_rates.py": UPDATED})


def pytest_job(repo, **options):
    return BuildJob(repo=repo, **{"command": ["pytest", "-q"], **options})


def shell(repo, line, **options):
    return BuildJob(repo=repo, command=["sh", "-c", line], **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
