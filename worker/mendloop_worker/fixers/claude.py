"""One call to Claude. Only this module knows the Anthropic SDK, which is slow to import."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mendloop_core.records import Reason, Usage
from mendloop_core.text import one_line
from mendloop_worker.protocols import Declined, GiveUp, Postpone, Unusable

if TYPE_CHECKING:
    import anthropic

NO_CREDENTIALS = (
    "No fixer has anything more to try. "
    "Setting ANTHROPIC_API_KEY would add the model, and --agent a fixer of your own."
)
REPLY_TOKENS = 20_000
"""Thinking counts against this. Much above it, the SDK insists on streaming."""

_CREDENTIALS = ("API_KEY", "AUTH_TOKEN", "PROFILE", "IDENTITY_TOKEN", "IDENTITY_TOKEN_FILE")
_SPEND_LIMITS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")
_UNREACHABLE_SECONDS = 45
_UNFINISHED = {
    "max_tokens": "was cut off at the limit of tokens",
    "model_context_window_exceeded": "did not fit the model's context window",
    "schema_enforcement_failed": "did not follow the tools' schemas",
}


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


def has_credentials() -> bool:
    """Whether the SDK has anywhere to take them from, found out without importing it."""
    if any(os.environ.get(f"ANTHROPIC_{name}") for name in _CREDENTIALS):
        return True
    profiles = os.environ.get("ANTHROPIC_CONFIG_DIR") or "~/.config/anthropic"
    return Path(profiles).expanduser().is_dir()


@cache
def load_in_background() -> None:
    threading.Thread(target=import_module, args=["anthropic"], daemon=True).start()


def ask(
    model: str,
    messages: Sequence[Any],
    *,
    tools: Sequence[Any] = (),
    max_tokens: int = REPLY_TOKENS,
    timeout: float,
) -> Reply:
    """Raises `Postpone` for what waiting may cure, and `GiveUp` for the rest."""
    import anthropic

    # A cache write costs extra, and only a conversation reads it back.
    extras: Mapping[str, Any] = {"tools": tools, "cache_control": {"type": "ephemeral"}}
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("ANTHROPIC_"))
    try:
        message = _client(settings).messages.create(
            model=model,
            messages=messages,
            max_tokens=max_tokens,
            timeout=timeout,
            **(extras if tools else {}),
        )
    except anthropic.APIStatusError as error:
        raise _meaning(error, model) from None
    except anthropic.APITimeoutError:
        raise TimeoutError from None
    except anthropic.APIConnectionError as error:
        cause = f"The model's API cannot be reached: {error.__cause__ or error}."
        raise Postpone(cause, patience=_UNREACHABLE_SECONDS) from None
    except anthropic.AnthropicError as error:
        raise GiveUp(Reason.ENVIRONMENT, f"The model cannot be asked: {error}") from None
    except TypeError as error:
        if "authentication" not in str(error):
            raise
        raise GiveUp(Reason.NO_FIXER, NO_CREDENTIALS) from None
    if not isinstance(message, anthropic.types.Message) or message.usage is None:
        raise GiveUp(Reason.ENVIRONMENT, "What answers at ANTHROPIC_BASE_URL is no Messages API.")
    used = message.usage
    cached = (used.cache_creation_input_tokens or 0) + (used.cache_read_input_tokens or 0)
    usage = Usage(
        model_calls=1, input_tokens=used.input_tokens + cached, output_tokens=used.output_tokens
    )
    return Reply([block.to_dict() for block in message.content], message.stop_reason, usage)


@lru_cache(maxsize=1)
def _client(_settings: frozenset[tuple[str, str]]) -> "anthropic.Anthropic":
    import anthropic

    # The SDK would obey a Retry-After of an hour while holding the step. The queue waits instead.
    return anthropic.Anthropic(max_retries=0)


def _meaning(error: "anthropic.APIStatusError", model: str) -> Exception:
    status, body = error.status_code, error.body
    detail = body.get("error") if isinstance(body, dict) else None
    message = detail.get("message") if isinstance(detail, dict) else None
    said = f"The API answered {status}: {one_line(str(message or error.message)).rstrip('.')}."
    if status == 402 or error.error_code in _SPEND_LIMITS:
        return GiveUp(Reason.ENVIRONMENT, f"The account has reached its spend limit. {said}")
    if status in (200, 408, 409, 429) or status >= 500:
        wait = error.response.headers.get("retry-after", "")
        seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return Postpone(f"The model is rate limited or overloaded. {said}", seconds)
    advice = {
        401: "The credentials were refused: check ANTHROPIC_API_KEY.",
        403: "The credentials lack a permission: check ANTHROPIC_API_KEY.",
        404: f"The model {model} is unknown or retired: set MENDLOOP_MODEL to a current one.",
    }.get(status, "The request to the model was refused.")
    return GiveUp(Reason.ENVIRONMENT, f"{advice} {said}")
