"""One call to Claude. Only this module knows the Anthropic SDK, which is slow to import."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mendloop_core.prices import Prices
from mendloop_core.records import Reason, Usage
from mendloop_core.settings import ProviderName, load_settings
from mendloop_core.text import one_line
from mendloop_worker.fixers.providers import (
    FOUNDRY_TOKEN,
    PROVIDERS,
    VARIABLE_PREFIXES,
    VERTEX_TOKEN,
    Provider,
)
from mendloop_worker.protocols import Declined, GiveUp, Postpone, Unusable

if TYPE_CHECKING:
    import anthropic

REPLY_TOKENS = 20_000
"""Thinking counts against this. Much above it, the SDK insists on streaming."""

# Only their words tell these from any other bad request.
_TOO_LONG = re.compile(r"(?i)(prompt|input) is too long|exceeds? .*context (limit|window|size)")
_UNKNOWN_TO_BEDROCK = re.compile(r"model identifier is invalid|on-demand throughput")
_SPEND_LIMITS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")
_UNREACHABLE_SECONDS = 45
_UNFINISHED = {
    "max_tokens": "was cut off at the limit of tokens",
    "model_context_window_exceeded": "did not fit the model's context window",
    "schema_enforcement_failed": "did not follow the tools' schemas",
}


class BadRequest(GiveUp):
    """The API refused this request, and found no fault with the account or the model."""


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    """Whole, thinking included, as it has to be sent back."""
    stop_reason: str | None
    usage: Usage

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [block for block in self.content if block["type"] == "tool_use"]

    def require_whole(self) -> None:
        if self.stop_reason is None:
            raise Postpone("The model's reply broke off.")
        if self.stop_reason == "refusal":
            raise Declined(f"(the model gave a refusal) {self.text}".strip())
        if self.stop_reason in _UNFINISHED:
            raise Unusable(_UNFINISHED[self.stop_reason])


def has_credentials(provider: ProviderName | None = None) -> bool:
    """Whether the provider may be asked. By default it is the one that the settings name."""
    return not PROVIDERS[provider or load_settings().provider].lacks()


def no_fixer(provider: ProviderName) -> GiveUp:
    lack = PROVIDERS[provider].lacks() or f"check {PROVIDERS[provider].credentials}"
    return GiveUp(
        Reason.NO_FIXER,
        f"No fixer has anything more to try. The model cannot be asked: {lack}. "
        "--agent would add a fixer of your own.",
    )


@cache
def load_in_background() -> None:
    def load() -> None:
        for module in ("anthropic", "genai_prices.data"):
            import_module(module)

    threading.Thread(target=load, daemon=True).start()


def ask(
    model: str,
    messages: Sequence[Any],
    *,
    provider: ProviderName | None = None,
    tools: Sequence[Any] = (),
    max_tokens: int = REPLY_TOKENS,
    timeout: float,
) -> Reply:
    """Raises `Postpone` for what waiting may cure, `Unusable` if too long, or else `GiveUp`."""
    import anthropic

    provider = provider or load_settings().provider
    request = {"messages": messages}
    if tools:  # A cache write costs extra, and only a conversation reads it back.
        request = {**_cached(messages, PROVIDERS[provider]), "tools": tools}
    variables = frozenset(
        item for item in os.environ.items() if item[0].startswith(VARIABLE_PREFIXES)
    )
    try:
        create: Callable[..., object] = _client(provider, variables).messages.create
        message = create(model=model, max_tokens=max_tokens, timeout=timeout, **request)
    except anthropic.APIStatusError as error:
        raise _meaning(error, PROVIDERS[provider], model) from None
    except anthropic.APITimeoutError:
        raise TimeoutError from None
    except anthropic.APIConnectionError as error:
        cause = f"The model's API cannot be reached: {error.__cause__ or error}."
        raise Postpone(cause, patience=_UNREACHABLE_SECONDS) from None
    except Exception as error:  # The clouds' libraries have errors of their own.
        if isinstance(error, TypeError) and "authentication" in str(error):
            raise no_fixer(provider) from None
        said, credentials = one_line(str(error)).rstrip("."), PROVIDERS[provider].credentials
        cause = f"The model cannot be asked: {said}. Check {credentials}."
        raise GiveUp(Reason.ENVIRONMENT, cause) from None
    if not isinstance(message, anthropic.types.Message) or None in (message.usage, message.content):
        cause = f"What answers at {PROVIDERS[provider].address} is no Messages API."
        raise GiveUp(Reason.ENVIRONMENT, cause)
    usage = Prices(provider, model).usage_of_a_call(
        uncached=message.usage.input_tokens,
        written=message.usage.cache_creation_input_tokens or 0,
        read=message.usage.cache_read_input_tokens or 0,
        output=message.usage.output_tokens,
    )
    return Reply([block.to_dict() for block in message.content], message.stop_reason, usage)


def _cached(messages: Sequence[Any], provider: Provider) -> dict[str, Any]:
    """The part of a request that holds the conversation, and asks for it to be cached."""
    mark = {"cache_control": {"type": "ephemeral"}}
    if provider.places_cache_mark:
        return {"messages": messages, **mark}
    *earlier, last = messages
    if last["role"] != "user":  # The model's own turn has to be sent back as it came.
        return {"messages": messages}
    content = last["content"]
    *blocks, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"messages": [*earlier, {**last, "content": [*blocks, end | mark]}]}


@lru_cache(maxsize=1)
def _client(
    provider: ProviderName, _variables: frozenset[tuple[str, str]]
) -> "anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex":
    import anthropic

    # The SDK would obey a Retry-After of an hour while holding the step. The queue waits instead.
    match provider:
        case ProviderName.ANTHROPIC:
            return anthropic.Anthropic(max_retries=0)
        case ProviderName.BEDROCK:
            bedrock = anthropic.AnthropicBedrock(max_retries=0)
            bedrock.api_key = bedrock.api_key or None  # CI leaves a secret that it lacks empty.
            return bedrock
        case ProviderName.VERTEX:
            token = os.environ.get(VERTEX_TOKEN) or None
            return anthropic.AnthropicVertex(max_retries=0, access_token=token)
        case ProviderName.FOUNDRY:
            bearer = os.environ.get(FOUNDRY_TOKEN)
            return anthropic.AnthropicFoundry(
                max_retries=0, azure_ad_token_provider=(lambda: bearer) if bearer else None
            )


def _meaning(error: "anthropic.APIStatusError", provider: Provider, model: str) -> Exception:
    status, message = error.status_code, _message_in(error.body) or error.message
    said = f"The API answered {status}: {one_line(message).rstrip('.')}."
    if status == 402 or error.error_code in _SPEND_LIMITS:
        return GiveUp(Reason.ENVIRONMENT, f"The account has reached its spend limit. {said}")
    if status in (200, 408, 409, 429) or status >= 500:
        wait = error.response.headers.get("retry-after", "")
        seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return Postpone(f"The model is rate limited or overloaded. {said}", seconds)
    if status == 413 or (status == 400 and _TOO_LONG.search(message)):
        return Unusable(_UNFINISHED["model_context_window_exceeded"])
    advice = {
        401: f"The credentials were refused: check {provider.credentials}.",
        403: f"The credentials lack a permission: check {provider.credentials}.",
        404: f"The model {model} is unknown or retired: set MENDLOOP_MODEL to {provider.models}.",
    }.get(404 if _UNKNOWN_TO_BEDROCK.search(message) else status)
    if advice:
        return GiveUp(Reason.ENVIRONMENT, f"{advice} {said}")
    return BadRequest(Reason.ENVIRONMENT, f"The request to the model was refused. {said}")


def _message_in(body: object) -> str:
    """Bedrock has it at the top, the others under `error`, and Vertex may put all in a list."""
    match body:
        case {"message": str(message)}:
            return message
        case {"error": inner} | [inner, *_]:
            return _message_in(inner)
    return ""
