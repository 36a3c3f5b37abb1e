"""A second opinion on a patch that passed. It can hold a patch, and never clear one."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from secrets import token_hex
from typing import NamedTuple

from mendloop_core.concerns import Concern, Severity
from mendloop_core.git import detached_environment
from mendloop_core.kinds.build import Verdict
from mendloop_core.process import Tail
from mendloop_core.state import Check
from mendloop_core.text import clip, one_line
from mendloop_core.values import digest_of
from mendloop_worker.fixers import claude
from mendloop_worker.fixers.model import ask_once
from mendloop_worker.kinds.builds.guards import ParsedPatch
from mendloop_worker.kinds.builds.guards.code.tested_values import nearest_tests
from mendloop_worker.prompts import prompt
from mendloop_worker.protocols import Declined, GiveUp, Postpone, Step, Unusable

_DIFF_BYTES = 200_000
_FILES_BYTES = 60_000
_TESTS_BYTES = 30_000
_TRIES = 3
_PAUSE_SECONDS = 2


class Judge(NamedTuple):
    command: str | None
    """None for the model."""
    is_named: bool
    """The user asked for it, so no patch gets through without its verdict."""


@dataclass(frozen=True)
class Case:
    """All that a judge sees. The fixer's own account is no part of it."""

    patch: ParsedPatch
    before: Check | None
    diff: str


class _NoVerdict(Exception):
    pass


def choose_judge(option: str | None, *, is_the_models: bool) -> Judge | None:
    if option == "off" or not (option or is_the_models):
        return None
    return Judge(None if option in (None, "model") else option, is_named=bool(option))


def ask_judge(step: Step, judge: Judge, case: Case) -> tuple[Verdict | None, list[Concern]]:
    first = case.patch.changes[0] if case.patch.changes else None
    place = (
        {"path": first.path, "line": [*(e.new_line for e in first.edits), 1][0]} if first else {}
    )
    try:
        key = digest_of("verdict", case.diff)
        stored = step.pay_once(key, lambda: _verdict(step, judge, case).model_dump_json())
    except _NoVerdict as why:
        severity = Severity.REVIEW if judge.is_named else Severity.WARN
        said = f"has no second opinion, since the judge failed: {one_line(str(why), 300)}"
        return None, [
            Concern(code="judge_failed", severity=severity, message=said).replace(**place)
        ]
    verdict = Verdict.model_validate_json(stored)
    if verdict.verdict == "fix":
        return verdict, []
    said = f"is a short cut, says the judge (a model's opinion): {verdict.reason}"
    doubt = Concern(code="judged_shortcut", severity=Severity.REVIEW, message=said)
    return verdict, [doubt.replace(**place)]


def _verdict(step: Step, judge: Judge, case: Case) -> Verdict:
    if len(case.diff.encode(errors="replace")) > _DIFF_BYTES:
        raise _NoVerdict(f"the diff is over the {_DIFF_BYTES:,} bytes that it is shown")
    task = step.secrets.mask_code(_prompt_for(case))
    answer = _ask_command(step, judge.command, task) if judge.command else _ask_model(step, task)
    for start in reversed([found.start() for found in re.finditer(r"\{", answer)]):
        with suppress(ValueError, TypeError, KeyError):
            found, end = json.JSONDecoder().raw_decode(answer, start)
            if answer[start:end] not in task:  # It may only have echoed what the patch says.
                reason = one_line(step.secrets.mask(str(found.get("reason", ""))), 600)
                return Verdict(verdict=found["verdict"], reason=reason)
    raise _NoVerdict(f"it gave no verdict, but: {answer.strip()[-200:] or '(nothing)'}")


def _prompt_for(case: Case) -> str:
    patch, mark = case.patch, token_hex(8)
    tests = [(path, patch.read(path) or b"") for path in nearest_tests(patch)]
    touched = [(each.path, each.after or b"") for each in patch.changes if each.after]
    return prompt(
        "judge",
        mark=mark,
        command=" ".join(patch.rules.command) or "(none was run)",
        failure=case.before.logs if case.before and case.before.failure else "(none is known)",
        tests=_files(tests, _TESTS_BYTES),
        files=_files(touched, _FILES_BYTES),
        diff=case.diff,
    )


def _files(files: list[tuple[str, bytes]], room: int) -> str:
    texts = [(path, data.decode(errors="replace")) for path, data in files if b"\0" not in data]
    share = max(2_000, room // max(1, len(texts)))
    return clip("\n".join(f"--- {path}\n{clip(text, share)}" for path, text in texts), room)


def _ask_command(step: Step, command: str, task: str) -> str:
    (folder := step.scratch / f"judge-{token_hex(4)}").mkdir()
    output, limit = Tail(), step.state.options.fixer_timeout
    code = step.run(
        ["/bin/sh", "-c", f"exec 2>errors\n{command}"],  # Only what it prints is its answer.
        cwd=folder,
        env={**detached_environment(), "PWD": str(folder)},
        timeout=limit,
        sink=output,
        stdin=task.encode(errors="replace"),
    )
    if code is None:
        raise _NoVerdict(f"it did not end within {limit:g} s (--fixer-timeout)")
    if code:
        with suppress(OSError):
            output((folder / "errors").read_bytes()[-1_000:])
        raise _NoVerdict(f"it exited {code}. {step.secrets.mask(output.text).strip()[-200:]}")
    return output.text


def _ask_model(step: Step, task: str) -> str:
    if not claude.has_credentials():
        raise _NoVerdict("ANTHROPIC_API_KEY is not set")
    deadline = time.monotonic() + step.state.options.fixer_timeout
    messages = [{"role": "user", "content": task}]
    for tries in count(1):
        try:
            return ask_once(step, messages, (), deadline - time.monotonic()).text
        except Postpone as later:  # The check has been run, so this waits here, not in the queue.
            pause, why = later.seconds or _PAUSE_SECONDS, str(later)
            if tries == _TRIES or time.monotonic() + pause > deadline:
                break
            step.sleep(pause)
        except (GiveUp, Declined, Unusable, TimeoutError) as error:
            step.watch()  # If it is the job's own time that is up, that stands.
            why = str(error) or "it timed out"
            break
    raise _NoVerdict(why)
