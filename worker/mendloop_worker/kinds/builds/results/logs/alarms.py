"""Tells what a line of any tool's output is: an error, a passing test, or how a step ended."""

import re


def any_of(*rows: str, flags: int = 0) -> re.Pattern[str]:
    """A match's `lastindex` tells which row it was."""
    return re.compile("|".join(f"({row})" for row in rows), flags)


def _words(*words: str) -> str:
    """Whole words in any case, and not as parts of a path or an option."""
    return rf"(?<![\w/.-])(?i:{'|'.join(words)})(?![\w/-])"


ALARM = any_of(
    _words(
        *("errors?", "fail(?:s|ed|ing|ures?)?", "fatal", "panic(?:ked)?", "exception", "aborted"),
        *("assertion", "mismatch", "denied", "timed out", "invalid", "cannot", "could not"),
        *("unable to", "undefined", "not found", "segmentation fault", "unexpected"),
    ),
    r"(?<![\w/.-])(?:not ok\b|Traceback|ERR!|ERR_PNPM)",  # TAP, Python, npm and pnpm
    r"\w(?:Error|Exception)\b(?!\.[a-z]{1,4}\b)",  # An exception, but no file named for one
    r"^E  |^_{3,} .* _{3,}$",  # pytest
    r"^\s*[●✕✗✖\u00d7\u2a2f] ",  # JavaScript's runners
    r"(?:^|: |\.)\*\*\*",  # make and ctest, but no masked secret in mid-sentence
)
"""A line that speaks of an error."""

HINT = any_of(
    _words(
        *("time ?out", "killed", "crash(?:ed)?", "core dumped", "out of memory", "data race"),
        *("deadlock", "refused", "rejected", "forbidden", "unauthori[sz]ed", "not permitted"),
        *("no such", "missing", "conflicts?", "violations?", "exceeded", "unknown", "unsupported"),
        *("does not (?:exist|match)", "can't", "couldn't", r"no \w+ found", "would reformat"),
    ),
    r"(?i:exit(?:ed|ing)?(?: with)? (?:code|status)):? -?[1-9]",  # A process that failed
)
"""A line that may tell of trouble: worth showing if there is room, but no finding."""

LOUD = any_of(
    r"\b(?:ERROR|FAIL|FATAL)|\[error",  # A level or a verdict
    r"(?i:error|fatal)(?:\[\w*\]|\]| \w+\d)?:",  # `error:`, `error[E0308]:`, `error TS2304:`
    r"\wException(?::|$)|^Traceback |panic",  # A stack
    r"^E  |^_{3}(?=_* .* _{3,}$)|not ok|●",  # pytest, TAP and jest
)
"""Of the alarms, those that a tool prints as its verdict, and not in passing."""

CALM = any_of(
    r"^\s*(?:PASS|ok\b|[✓✔√] |--- PASS|=== RUN|# Subtest: )",  # Tests that start or pass
    r"\bPASSED\b|\.\.\. ok$",  # The same, with the verdict last
    r"^\d+\.\d+ +(?:PASS|ok\b|[✓✔√] )",  # The same, as docker build repeats a failed step's end
    r"^\s*(?:\[INFO\](?!.*FAIL)|Download|Compiling |##\[(?:end)?group)",  # Progress
    r"Failures: 0, Errors: 0",  # Maven
    r"(?<!\d)0 (?:errors?|fail\w*)\b(?!.*[1-9]\d* (?:err|fail))",  # Counts with nothing wrong
)
"""A line that is good news, whatever words it holds."""

COMPILER_ERROR = any_of(
    r"\.\w+(?::\d+(?::\d+)?(?::| -)| ?\(\d+,\d+\):) +(?:fatal )?error\b",  # gcc, mypy, tsc, javac
    r"^\[ERROR\] \S+:\[\d+,\d+\]|\.\w+:\[\d+,\d+\] error\b",  # Maven
    r"^error\[E\d+\]",  # rustc
    r"^\S+\.go:\d+:\d+: ",  # go
    r"^e: \S+\.kts?\b",  # Kotlin
    r"undefined reference to|undefined symbol: ",  # The linker
)

SUMMARY = any_of(
    r".*(?<![\w.:/#-])[1-9]\d* (?:\w+ ){0,2}(?:failed|failing|failures?)\b",  # Most runners
    r"(?:.*(?:Found |due to |generated |[,(] ?))?[1-9]\d* (?:\w+ )?(?:error|problem)s?\b",  # Lint
    r"(?:\[\w+\] )?Tests run: \d+, (?!Failures: 0, Errors: 0)[\w:, ]+$",  # Maven
    r"Ran \d+ tests? in |FAILED \(",  # unittest
    r"[#\u2139] (?:fail|cancelled) [1-9]",  # node
    r"(?i:failed|failures?|errors?)[:!] +(?:- \w+: +)?[1-9]|Tests: .*Failures: ",  # .NET, PHP
    r".*\bBUILD FAIL|(?:Tests )?[Rr]esult: FAIL",  # Maven, Gradle, prove and CPython
)
"""A runner's closing count. It is matched from the line's start."""

FAILED_STEP = any_of(
    r"##\[error\](?:Process completed|The (?:operation|job|action))",  # GitHub Actions
    r"ERROR: Job failed|The command .* exited with [1-9]",  # GitLab and Travis
    r".*\.{3}Failed$|- hook id: ",  # pre-commit
    r"g?make(?:\[\d+\])?: \*\*\* |FAILED: |ninja: build stopped",  # make and ninja
    r"> Task \S+ FAILED|Execution failed for task|\* What went wrong",  # Gradle
    r"\[ERROR\] Failed to execute goal|.*\.{3} FAILURE \[",  # Maven
    r" *\S+: (?:FAIL code|exit -?[1-9])|nox > .* failed",  # tox and nox
    r"npm (?:error|ERR!) (?:Lifecycle|workspace|command)|error Command failed",  # npm and yarn
    r"\s*(?:ERR_PNPM_\w+|ELIFECYCLE)\s|\sERROR\s+\S+@|Failed$",  # pnpm
    r"\s*Failed: +\S+#|\s*ERROR\s+run failed|lerna ERR! .* exited",  # turbo and lerna
    r"\s*(?:>\s+)?NX\s.* failed|\s*Failed tasks:",  # nx
    r"ERROR: failed to (?:solve|build)| > \[.*\] .*:$",  # docker build
    r".* exited with code (?!0)\w+$",  # docker compose and concurrently
    r"error: (?:[Rr]ecipe .* failed|could not compile|test failed)",  # just and cargo
    r"FAIL\t\S+|The following tests FAILED",  # go and ctest
)
"""A line in which a wrapper says that a step failed, and mostly which. Matched likewise."""

STEP_START = re.compile(r"##\[group\]Run |> \S+@\S* \S+")
"""GitHub Actions and npm name a step only as it starts."""
