"""What the packet of an escalated build says of its cause, and what it offers."""

import shlex

from mendloop_core.concerns import Severity
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import JobRecord, Option
from mendloop_core.state import JobState
from mendloop_worker.kinds.builds.guards import Rules, paths
from mendloop_worker.kinds.builds.guards.check.protected import PROTECTED_FILE
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.protocols import Diagnosis


def diagnose_build(state: JobState, inputs: BuildInputs) -> Diagnosis:
    if not (state.first and state.latest and state.latest.failure):
        return Diagnosis("", (Option.RETRY, Option.ABORT))
    first, code = facts_of(state.first), facts_of(state.latest).code
    lines = [
        f"The command {'hangs' if code is None else f'exits {code}'} on {first.head[:12]}.",
        *(f"{each.id}: {each.message}" for each in state.latest.failure.findings[:2]),
        _about_the_culprit(first),
        _about_protected_files(state.record, inputs),
    ]
    revert = [Option.REVERT] if first.revert else []
    options = (Option.RETRY, Option.MANUAL_FIX, *revert, Option.ABORT)
    return Diagnosis("\n".join(filter(None, lines)), options, culprit=first.culprit)


def _about_the_culprit(first: CheckFacts) -> str | None:
    if first.culprit:
        revert = " Reverting it passes the check." if first.revert else ""
        return f'The commit {first.culprit[:12]} ("{first.culprit_subject}") broke it.{revert}'
    return first.no_culprit and f"The search of history named no commit: {first.no_culprit}."


def _about_protected_files(record: JobRecord, inputs: BuildInputs) -> str | None:
    """`--allow` does not lift `--protect`, so the files that the user protects are left out."""
    rules = Rules(inputs.command, inputs.origin.folder, protect=inputs.protect)
    files = dict.fromkeys(
        each.path
        for attempt in record.attempts
        for each in attempt.concerns
        if each.code == PROTECTED_FILE and each.severity is Severity.REFUSE
        if not paths.is_protected(str(each.path), rules)
    )
    wanted = " ".join(f"--allow {shlex.quote(str(path))}" for path in files)
    return f"If that file is what is wrong, build again with {wanted}" if files else None
