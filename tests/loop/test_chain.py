"""The loop, driven through the real SDK against the loopback model."""

import json
import subprocess
import sys
import threading

import pytest
from celery.signals import task_prerun

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.errors import StoreUnavailable
from mendloop_worker.runtime.folders import Folders
from mendloop_worker.runtime.lease import Claim
from tests.support.idle_kind import idle_job
from tests.support.servers import fails, gives_template, says
from tests.support.templates import SIZES, agent_writing, sizes_job, sizes_mended


def test_the_second_attempt_knows_how_the_first_failed(run, model, receiver):
    model.script = [gives_template(sizes_mended(1)), gives_template(sizes_mended(3))]
    record = run(sizes_job())
    assert record.status == "fixed"
    assert [attempt.outcome for attempt in record.attempts] == ["retry", "success"]
    assert "Attempt 1 (model)" in model.prompt(1)
    assert "is not an allowed value in 2 rows" in model.prompt(1)
    usage = record.usage
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (2, 240, 60)
    assert '"small" → "1", "medium" → "2", "large" → "3"' in record.warnings[0].message
    assert receiver.received == []


def test_each_step_is_a_celery_task(run):
    tasks = []

    def note(task, args, **_):
        tasks.append((task.name, args[1]))

    task_prerun.connect(note)
    try:
        assert run(sizes_job()).status == "escalated"
    finally:
        task_prerun.disconnect(note)
    assert tasks == [("mendloop.check", 0), ("mendloop.attempt", 1), ("mendloop.escalate", 2)]


def test_a_fault_after_a_step_is_recorded_does_not_hold_up_the_next(monkeypatch, caplog):
    def unavailable(_):
        raise StoreUnavailable("the store is away")

    monkeypatch.setattr(Folders, "hand_on", unavailable)
    with Client(lease_seconds=600) as client:
        assert client.wait(client.submit(sizes_job()).id, 60).status == "escalated"
    assert "the store is away" in caplog.text


def test_a_renewal_does_not_wait_for_its_steps_own_write():
    with Client() as client:
        ledger, settings = dispatch_of(client).ledger, dispatch_of(client).settings
        ledger.create(job := idle_job("slow"))
        claim, renewed = Claim.take(ledger, settings, ledger.read(job.record.id)), []

        def slowly(state):
            (renewal := threading.Thread(target=lambda: renewed.append(claim.renew()))).start()
            renewal.join(10)
            return state.with_record(activity=f"{len(renewed)} passed by")

        claim.write(slowly)
        assert client.get(job.record.id).activity == "1 passed by"


def test_three_attempts_end_in_exactly_one_notification(run, model, receiver):
    replies = [sizes_mended(1), sizes_mended(2), sizes_mended(2) + " {# again #}"]
    model.script = [gives_template(reply) for reply in replies]
    record = run(sizes_job())
    assert (record.status, record.escalation.reason) == ("escalated", "attempts_exhausted")
    assert [attempt.outcome for attempt in record.attempts] == ["retry", "retry", "escalate"]
    [notification] = receiver.received
    assert notification["id"] == record.id
    assert notification["escalation"]["rows"] == [3]
    assert len(notification["text"]) <= 1_000
    assert record.notification.status == "delivered"


@pytest.mark.parametrize(
    "replies",
    [
        [SIZES + "{# one #}", SIZES + "{# two #}"],
        ['{"size": "1"}', '{"size": "2"}'],
        [sizes_mended(1), sizes_mended(1)],
    ],
    ids=["unchanged twice", "refused twice", "the same proposal"],
)
def test_the_loop_guard_stops_a_stuck_fixer(run, model, replies):
    model.script = [gives_template(reply) for reply in replies]
    record = run(sizes_job(max_attempts=5))
    assert (record.escalation.reason, len(record.attempts)) == ("no_progress", 2)


def test_a_change_that_breaks_a_row_is_rolled_back(run, model):
    broken = sizes_mended(3).replace("}}}", "}}{% if size == 'small' %},{% endif %}}")
    model.script = [gives_template(t) for t in (sizes_mended(1), broken, sizes_mended(3))]
    record = run(sizes_job())
    assert "1 row that passed" in record.attempts[1].rolled_back
    assert f"```jinja2\n{sizes_mended(1)}" in model.prompt(2)
    assert record.status == "fixed"


def test_overload_and_rate_limits_cost_no_attempt(run, model):
    model.script = [fails(529), fails(429, retry_after="0.2"), gives_template(sizes_mended(3))]
    record = run(sizes_job(max_attempts=1))
    assert (record.status, len(model.requests), record.usage.model_calls) == ("fixed", 3, 1)


@pytest.mark.parametrize(
    ("reply", "reason", "cause"),
    [
        (fails(401), "environment", "ANTHROPIC_API_KEY"),
        (fails(404), "environment", "MENDLOOP_MODEL"),
        (fails(429, code="enforced_spend_limit_reached"), "environment", "spend limit"),
        (fails(429, retry_after="3600"), "environment", "rate limited"),
        (says("", "refusal"), "declined", "refusal"),
        (says("DECLINE: sizes have no order."), "declined", "sizes have no order"),
    ],
)
def test_what_waiting_cannot_cure_escalates_at_once(run, model, reply, reason, cause):
    model.script = [reply]
    record = run(sizes_job())
    assert (record.escalation.reason, len(model.requests), record.attempts) == (reason, 1, ())
    assert cause in record.escalation.root_cause


def test_a_reply_that_was_cut_off_is_never_taken_for_a_template(run, model):
    model.script = [says(f"```jinja2\n{sizes_mended(3)}\n```", "max_tokens")]
    record = run(sizes_job(max_attempts=1))
    assert "cut off" in record.attempts[0].rejected


def test_tokens_are_capped_for_the_job(run, model):
    model.always = gives_template(sizes_mended(1))
    record = run(sizes_job(max_tokens=140))
    assert (record.escalation.reason, len(model.requests)) == ("budget", 1)
    assert model.requests[0]["max_tokens"] == 140


def test_with_no_credentials_the_escalation_says_how_to_add_the_model(run):
    escalation = run(sizes_job()).escalation
    assert escalation.reason == "no_fixer"
    assert "ANTHROPIC_API_KEY" in escalation.root_cause


def test_an_agent_gets_the_prompt_and_the_context(run, tmp_path):
    spy = f'cat > {tmp_path}/prompt; cp "$MENDLOOP_CONTEXT" {tmp_path}/context; '
    record = run(sizes_job(agent=spy + agent_writing(sizes_mended(3)), hint="Sizes count up."))
    context = json.loads((tmp_path / "context").read_text())
    assert list(context) == [
        "attempt",
        "command",
        "failure_signature",
        "logs",
        "prior_patch_summary",
    ]
    assert context["failure_signature"] == record.failure.signature
    assert "Sizes count up." in (tmp_path / "prompt").read_text()
    assert (record.status, record.attempts[0].fixer) == ("fixed", "agent")


@pytest.mark.parametrize(
    ("agent", "reason"), [("echo I cannot", "declined"), ("echo I cannot; exit 1", "environment")]
)
def test_an_agent_that_changes_nothing(run, agent, reason):
    escalation = run(sizes_job(agent=agent)).escalation
    assert escalation.reason == reason
    assert "I cannot" in escalation.root_cause


def test_a_job_ends_at_its_time_limit(run):
    assert run(sizes_job(agent="sleep 60", job_timeout=2)).escalation.reason == "budget"


def test_waiting_for_the_model_ends_at_the_jobs_time_limit(run, model):
    model.always = fails(429, retry_after="600")
    assert run(sizes_job(job_timeout=3)).escalation.reason == "budget"


def test_a_proved_fix_is_remembered_unless_the_job_is_fresh(run, model):
    model.always = gives_template(sizes_mended(3))
    fixers = [run(sizes_job(fresh=fresh)).attempts[0].fixer for fresh in (False, False, True)]
    assert fixers == ["model", "memory", "model"]


def test_a_repeated_escalation_costs_nothing_and_tells_no_one(run, model, receiver):
    model.always = says("DECLINE: no.")
    first, repeat = run(sizes_job()), run(sizes_job())
    assert (repeat.duplicate_of, repeat.usage.model_calls) == (first.id, 0)
    assert repeat.id in repeat.escalation.next_options[0].command
    assert len(receiver.received) == 1
    assert run(sizes_job(fresh=True)).duplicate_of is None
    assert len(receiver.received) == 2


def test_an_escalation_with_a_cause_outside_the_job_is_tried_again(run, model):
    model.script = [fails(401), gives_template(sizes_mended(3))]
    assert [run(sizes_job()).status for _ in range(2)] == ["escalated", "fixed"]


def test_a_retry_starts_from_the_repairs_so_far_with_all_its_attempts(run, model):
    model.script = [gives_template(sizes_mended(2)), gives_template(sizes_mended(3))]
    parent = run(sizes_job(max_attempts=1))
    with Client() as client:
        child = client.wait(client.resolve(parent.id, "retry", hint="Large is last.").id)
    assert (child.status, child.parent, len(child.attempts)) == ("fixed", parent.id, 1)
    assert sizes_mended(2) in model.prompt(1)
    assert "Large is last." in model.prompt(1)


def test_celerys_events_are_loaded_before_two_threads_can_race_for_them():
    program = "import sys, mendloop_worker.runtime.worker; print('celery.events.dispatcher' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"
