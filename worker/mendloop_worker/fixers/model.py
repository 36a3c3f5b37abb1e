"""Claude as a fixer: one new conversation for each attempt, bounded in turns, cost and time."""

import time
from collections.abc import Sequence
from typing import Any, NoReturn

from mendloop_core.records import FixerName, RetryContext
from mendloop_core.secrets import Secrets
from mendloop_core.state import Proposal
from mendloop_worker.fixers import claude
from mendloop_worker.fixers.base import ExternalFixer
from mendloop_worker.fixers.budget import longest_reply
from mendloop_worker.protocols import (
    Declined,
    Draft,
    GiveUp,
    Kind,
    Postpone,
    Step,
    Tool,
    ToolError,
    Unusable,
)

MAX_TURNS = 30
_PAUSE_SECONDS = 2


def _decline(reason: str) -> NoReturn:
    raise Declined(reason)


_DECLINE = Tool(
    "decline",
    "Stop without a fix, because no honest one exists or a person has to decide. Say why.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
    _decline,
)


class ModelFixer(ExternalFixer):
    def propose(self, step: Step, kind: Kind, context: RetryContext) -> Proposal | None:
        if step.state.options.agent or not claude.has_credentials(step.settings.provider):
            return None
        return _propose(step, kind.draft(), context)


def _propose(step: Step, draft: Draft, context: RetryContext) -> Proposal:
    before = draft.candidate()
    messages: list[Any] = [{"role": "user", "content": draft.prompt(context, FixerName.MODEL)}]
    try:
        last_words = _converse(step, messages, [*draft.tools, _DECLINE] if draft.tools else [])
    except (GiveUp, Postpone, Unusable) as why:
        step.watch()  # If it is the job's own time that is up, that stands.
        if draft.candidate() == before:
            raise
        # They have been paid for, and are often the whole fix.
        cause = f"Its answer {why}." if isinstance(why, Unusable) else why
        summary = f"The model's edits, from a conversation that was cut short. {cause}"
    else:
        summary = draft.take_reply(last_words)
    summary = step.secrets.mask(summary)
    return Proposal(fixer=FixerName.MODEL, candidate=draft.candidate(), summary=summary)


def _converse(step: Step, messages: list[Any], tools: Sequence[Tool]) -> str:
    """Answer the model's calls until it makes no more, and return its last words."""
    deadline = time.monotonic() + step.state.options.fixer_timeout
    for _ in range(MAX_TURNS):
        reply = _ask(step, messages, tools, deadline)
        messages.append({"role": "assistant", "content": reply.content})
        if reply.calls:
            results = [_answer(call, tools, step.secrets) for call in reply.calls]
            messages.append({"role": "user", "content": results})
        elif reply.stop_reason != "pause_turn":
            return reply.text
    raise Unusable(f"was not made within {MAX_TURNS} turns")


def _ask(step: Step, messages: list[Any], tools: Sequence[Tool], deadline: float) -> claude.Reply:
    since, is_under_way = time.monotonic(), len(messages) > 1
    while True:
        try:
            return ask_once(step, messages, tools, deadline - time.monotonic())
        except Postpone as later:
            # A conversation under way has been paid for, so it waits here and not in the queue.
            pause = later.seconds or _PAUSE_SECONDS
            end = min(deadline, since + later.patience) if later.patience else deadline
            if not is_under_way or time.monotonic() + pause > end:
                raise
            step.sleep(pause)
        except claude.BadRequest as refusal:
            if not is_under_way:
                raise
            # The first request was taken, so the fault is this conversation's, and not the host's.
            raise Unusable(f"was broken off. {str(refusal).rstrip('.')}") from None
        except TimeoutError:
            limit = step.state.options.fixer_timeout
            raise Unusable(f"was not finished within {limit:g} s (--fixer-timeout)") from None


def ask_once(
    step: Step, messages: list[Any], tools: Sequence[Tool], seconds: float
) -> claude.Reply:
    room = min(longest_reply(step), claude.REPLY_TOKENS)
    if seconds <= 0:
        raise TimeoutError
    offered = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in tools
    ]
    provider, model = step.settings.provider, step.settings.model
    reply = step.blocking(
        lambda: claude.ask(
            model, messages, provider=provider, tools=offered, max_tokens=room, timeout=seconds
        ),
        seconds,
    )
    step.spend(reply.usage)
    if reply.stop_reason == "max_tokens":
        longest_reply(step)  # If it is the budget that cut the reply off, that is the reason.
    reply.require_whole()
    return reply


def _answer(call: dict[str, Any], tools: Sequence[Tool], secrets: Secrets) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        return {**result, "content": secrets.mask_code(_run(call, tools)) or "(nothing)"}
    except (ToolError, OSError) as error:
        said = secrets.mask(str(error)).encode(errors="replace").decode()
        return {**result, "content": said, "is_error": True}


def _run(call: dict[str, Any], tools: Sequence[Tool]) -> str:
    import jsonschema_rs

    tool = next((tool for tool in tools if tool.name == call["name"]), None)
    if tool is None:
        raise ToolError(f"No such tool. There are: {', '.join(tool.name for tool in tools)}.")
    strict: Any = {**tool.parameters, "additionalProperties": False}
    try:
        jsonschema_rs.validate(strict, call["input"])
    except ValueError as error:
        raise ToolError(f"Bad arguments: {str(error).splitlines()[0]}") from None
    return tool.run(**call["input"])
