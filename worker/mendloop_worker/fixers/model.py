"""Claude as a fixer: one new conversation for each attempt, bounded in turns, tokens and time."""

import time
from collections.abc import Sequence
from typing import Any, NoReturn

from mendloop_core.records import FixerName, Reason, RetryContext
from mendloop_core.secrets import Secrets
from mendloop_core.state import Proposal
from mendloop_worker.fixers import claude
from mendloop_worker.fixers.base import ExternalFixer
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
        if step.state.options.agent or not claude.has_credentials():
            return None
        return _converse(step, kind.draft(), context)


def _converse(step: Step, draft: Draft, context: RetryContext) -> Proposal:
    tools = [*draft.tools, _DECLINE] if draft.tools else []
    messages: list[Any] = [{"role": "user", "content": draft.prompt(context, FixerName.MODEL)}]
    deadline = time.monotonic() + step.state.options.fixer_timeout
    before = draft.candidate()
    for _ in range(MAX_TURNS):
        reply = _ask(step, messages, tools, deadline)
        messages.append({"role": "assistant", "content": reply.content})
        if reply.calls:
            results = [_answer(call, tools, step.secrets) for call in reply.calls]
            messages.append({"role": "user", "content": results})
        elif reply.stop_reason != "pause_turn":
            summary = draft.take_reply(reply.text)
            break
        if reply.calls and _tokens_left(step) <= 0 and draft.candidate() != before:
            summary = "The model's edits when its tokens ran out"
            break
    else:
        if draft.candidate() == before:
            raise Unusable(f"was not made within {MAX_TURNS} turns")
        summary = f"The model's edits after {MAX_TURNS} turns"
    summary = step.secrets.mask(summary)
    return Proposal(fixer=FixerName.MODEL, candidate=draft.candidate(), summary=summary)


def _tokens_left(step: Step) -> int:
    return step.state.options.max_tokens - step.state.record.usage.tokens


def _ask(step: Step, messages: list[Any], tools: Sequence[Tool], deadline: float) -> claude.Reply:
    while True:
        try:
            return ask_once(step, messages, tools, deadline - time.monotonic())
        except Postpone as later:
            # A conversation under way has been paid for, so it waits here and not in the queue.
            pause = later.seconds or _PAUSE_SECONDS
            if len(messages) == 1 or time.monotonic() + pause > deadline:
                raise
            step.sleep(pause)
        except TimeoutError:
            limit = step.state.options.fixer_timeout
            raise Unusable(f"was not finished within {limit:g} s (--fixer-timeout)") from None


def ask_once(
    step: Step, messages: list[Any], tools: Sequence[Tool], seconds: float
) -> claude.Reply:
    cap = step.state.options.max_tokens
    spent = GiveUp(Reason.BUDGET, f"The job used up its {cap:,} tokens (--max-tokens).")
    room = min(_tokens_left(step), claude.REPLY_TOKENS)
    if room <= 0:
        raise spent
    if seconds <= 0:
        raise TimeoutError
    offered = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in tools
    ]
    model = step.settings.model
    reply = step.blocking(
        lambda: claude.ask(model, messages, tools=offered, max_tokens=room, timeout=seconds),
        seconds,
    )
    step.spend(reply.usage)
    if reply.stop_reason == "max_tokens" and _tokens_left(step) <= 0:
        raise spent
    reply.require_whole()
    return reply


def _answer(call: dict[str, Any], tools: Sequence[Tool], secrets: Secrets) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        return {**result, "content": secrets.mask_code(_run(call, tools)) or "(nothing)"}
    except ToolError as error:
        return {**result, "content": secrets.mask(str(error)), "is_error": True}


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
