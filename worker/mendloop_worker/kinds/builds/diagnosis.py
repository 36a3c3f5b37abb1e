"""What the packet of an escalated build says of its cause, and what it offers."""

import shlex

from mendloop_core.concerns import Severity
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.records import JobRecord, Option
from mendloop_core.state import Check, JobState
from mendloop_core.text import one_line, some
from mendloop_worker.kinds.builds.guards import Rules, paths
from mendloop_worker.kinds.builds.guards.check.protected import PROTECTED_FILE
from mendloop_worker.kinds.builds.proposal_check import NOT_INSTALLED
from mendloop_worker.kinds.builds.results.check_facts import CheckFacts, facts_of
from mendloop_worker.protocols import Diagnosis

_UNPROVED = "Some failing tests have passed since, but it is not proved that a change mended them."


def diagnose_build(state: JobState, inputs: BuildInputs) -> Diagnosis:
    if not (state.first and state.latest and state.latest.failure):
        return Diagnosis("", (Option.RETRY, Option.ABORT))
    first, partial = facts_of(state.first), state.record.partial
    if first.setup_failed:
        return Diagnosis("", (Option.RETRY, Option.ABORT))
    lines = [
        f"The command {_ending(first)} on {first.head[:12]}.",
        *_findings(state.first, 1 if state.candidate else 2),
        _about_the_culprit(first, state.first),
        first.changed_versions,
        f"A partial fix mends {some(partial.mends, 2)}, and breaks no test that ran."
        if partial
        else None,
        _UNPROVED if not partial and any(lead.mends for lead in state.leads) else None,
        *_about_kept_changes(state),
        next((each.message for each in state.latest.warnings if each.code == NOT_INSTALLED), None),
        _about_protected_files(state.record, inputs),
    ]
    revert = [Option.REVERT] if first.revert or first.unproved_revert else []
    options = (Option.RETRY, Option.MANUAL_FIX, *revert, Option.ABORT)
    return Diagnosis("\n".join(filter(None, lines)), options, culprit=first.culprit)


def _ending(facts: CheckFacts) -> str:
    return "hangs" if facts.code is None else f"exits {facts.code}"


def _findings(check: Check, most: int) -> list[str]:
    findings = check.failure.findings if check.failure else ()
    return [f"{each.id}: {each.message}" for each in findings[:most]]


def _about_kept_changes(state: JobState) -> list[str]:
    """Kept apart from the base's failure, for which alone a commit can be blamed."""
    first, latest = state.first, state.latest
    if not (state.candidate and first and first.failure and latest and latest.failure):
        return []
    if latest.failure.signature == first.failure.signature:
        return ["After the changes that were kept, it fails in the same way."]
    what = "the set-up" if facts_of(latest).setup_failed else "it"
    said = "; ".join(one_line(each, 150) for each in _findings(latest, 2))
    return [f"After the changes that were kept, {what} {_ending(facts_of(latest))}: {said}"]


def _about_the_culprit(first: CheckFacts, check: Check) -> str | None:
    if not first.culprit:
        return first.no_culprit and f"The search of history named no commit: {first.no_culprit}."
    is_all = not check.failure or len(first.culprit_tests) in (0, len(check.failure.findings))
    what = "it" if is_all else some(first.culprit_tests, 2)
    revert = " Reverting it passes the check." if first.revert else ""
    if first.unproved_revert:
        revert = " The job ended before it could check the revert."
    return f'The commit {first.culprit[:12]} ("{first.culprit_subject}") broke {what}.{revert}'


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
