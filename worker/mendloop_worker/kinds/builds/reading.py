"""Puts a patch through the guards, with what the job knows, and without showing a secret."""

from collections.abc import Iterable, Iterator

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.kinds.build import BuildInputs
from mendloop_core.secrets import Secrets
from mendloop_core.state import Check
from mendloop_worker.kinds.builds.guards import ParsedPatch, Rules, concerns_about, edits_in
from mendloop_worker.kinds.builds.guards.check.edits import WEAKENED
from mendloop_worker.kinds.builds.prover import HalfRuns
from mendloop_worker.kinds.builds.results.check_facts import facts_of
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.review import masked


def rules_for(inputs: BuildInputs, repository: Repository, before: Check | None) -> Rules:
    failure = before.failure if before else None
    return Rules(
        command=inputs.command,
        setup=inputs.setup,
        folder=inputs.origin.folder,
        allow=inputs.allow,
        protect=inputs.protect,
        max_files=inputs.max_files,
        max_lines=inputs.max_lines,
        mends_failure=bool(failure),
        findings=failure.findings if failure else (),
        only_tests=bool(failure) and facts_of(before).only_tests,
        submodules=repository.origin.submodules,
    )


def read_patch(patch: ParsedPatch, secrets: Secrets) -> list[Concern]:
    """The concerns that need no run."""
    return _masked([*_leaks_in(patch, secrets), *concerns_about(patch)], patch, secrets)


def read_edits(patch: ParsedPatch, halves: HalfRuns, secrets: Secrets) -> list[Concern]:
    """The concerns about edits to the check, once it is known whether the fix needs them."""
    concerns = list(edits_in(patch, halves.need))
    is_told = any(c.code == WEAKENED and c.severity is not Severity.WARN for c in concerns)
    if halves.dropped and not is_told and (edited := [*patch.parts, *patch.revisions]):
        dropped = Concern(code=WEAKENED, severity=Severity.REVIEW, message=halves.dropped)
        concerns.append(dropped.replace(path=edited[0], line=1))
    return _masked(concerns, patch, secrets)


def located(concern: Concern, patch: ParsedPatch) -> Concern:
    """One that is about the whole patch, or a whole file, points to its first changed line."""
    changes = [each for each in patch.changes if concern.path in (None, each.path)]
    path = concern.path or next((each.path for each in changes), None)
    line = concern.line or next((edit.new_line for each in changes[:1] for edit in each.edits), 1)
    return concern.replace(path=path, line=line)


def _masked(concerns: Iterable[Concern], patch: ParsedPatch, secrets: Secrets) -> list[Concern]:
    """One line of a private key does not look like one, so the whole files are looked at."""
    concerns = list(concerns)
    quoted = {each.path for each in concerns if each.before or each.after}
    for change in (each for each in patch.changes if each.path in quoted):
        secrets = secrets.adding_from(change.old).adding_from(change.new)
    return [masked(each, secrets) for each in concerns]


def _leaks_in(patch: ParsedPatch, secrets: Secrets) -> Iterator[Concern]:
    """A patch is recorded as it is, so masking cannot keep a secret out of it."""
    for change in patch.changes:
        added = secrets.found_in(change.new) - secrets.found_in(change.old)
        if any(map(secrets.is_certain, added)):
            said, line = f"writes a secret into {change.path}", change.edits[0].new_line
            yield refusal("secret_written", said, change.path, line)
