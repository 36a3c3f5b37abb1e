"""Who serves Claude, and what each needs. All is told without the SDK, and with no request."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from mendloop_core.settings import ProviderName

# The SDK takes these two tokens only as arguments, so the names are ours.
VERTEX_TOKEN = "ANTHROPIC_VERTEX_ACCESS_TOKEN"
FOUNDRY_TOKEN = "ANTHROPIC_FOUNDRY_AUTH_TOKEN"
VARIABLE_PREFIXES = ("ANTHROPIC_", "AWS_", "CLOUD_ML_", "GOOGLE_")
"""Those of all the variables that a client is made from."""

_BEDROCK_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"
_ANTHROPIC_KEYS = ("API_KEY", "AUTH_TOKEN", "PROFILE", "IDENTITY_TOKEN", "IDENTITY_TOKEN_FILE")


@dataclass(frozen=True)
class Provider:
    lacks: Callable[[], str | None]
    """Says what keeps this host from asking it, if anything is known to."""
    credentials: str
    """What to check when they are refused."""
    address: str
    """The variable that names another address for its API."""
    models: str = "a current one"
    """What MENDLOOP_MODEL should be."""
    places_cache_mark: bool = True
    """Whether `cache_control` may stand on the request, and not only on a block of it."""
    token: str | None = None
    """The variable without which the cloud's own library looks for credentials."""

    @property
    def looks_for_credentials(self) -> bool:
        return self.token is not None and not _any_is_set(self.token)


def _anthropic_lacks() -> str | None:
    profiles = os.environ.get("ANTHROPIC_CONFIG_DIR") or "~/.config/anthropic"
    has_a_key = _any_is_set(*(f"ANTHROPIC_{name}" for name in _ANTHROPIC_KEYS))
    if has_a_key or Path(profiles).expanduser().is_dir():
        return None
    return "ANTHROPIC_API_KEY is not set"


def _bedrock_lacks() -> str | None:
    if _is_installed("boto3"):  # It may find a region and a role that no variable tells of.
        return None
    if not _any_is_set(_BEDROCK_TOKEN):
        return _needs_extra(_BEDROCK_TOKEN, "AWS", ProviderName.BEDROCK)
    return _unset("AWS_REGION", "AWS_DEFAULT_REGION")


def _vertex_lacks() -> str | None:
    if not _any_is_set(VERTEX_TOKEN) and not _is_installed("google.auth"):
        return _needs_extra(VERTEX_TOKEN, "Google", ProviderName.VERTEX)
    return _unset("CLOUD_ML_REGION") or _unset("ANTHROPIC_VERTEX_PROJECT_ID")


def _foundry_lacks() -> str | None:
    address = _unset("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL")
    return _unset("ANTHROPIC_FOUNDRY_API_KEY", FOUNDRY_TOKEN) or address


PROVIDERS = {
    ProviderName.ANTHROPIC: Provider(_anthropic_lacks, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ProviderName.BEDROCK: Provider(
        _bedrock_lacks,
        f"{_BEDROCK_TOKEN} or the AWS credentials, and AWS_REGION",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "the ID of an inference profile, which starts as us.anthropic.claude- does",
        places_cache_mark=False,
        token=_BEDROCK_TOKEN,
    ),
    ProviderName.VERTEX: Provider(
        _vertex_lacks,
        f"{VERTEX_TOKEN} or the Google credentials, and ANTHROPIC_VERTEX_PROJECT_ID",
        "ANTHROPIC_VERTEX_BASE_URL",
        "one that the project has enabled in CLOUD_ML_REGION",
        places_cache_mark=False,
        token=VERTEX_TOKEN,
    ),
    ProviderName.FOUNDRY: Provider(
        _foundry_lacks,
        f"ANTHROPIC_FOUNDRY_API_KEY or {FOUNDRY_TOKEN}",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "the name of a deployment",
    ),
}


def _any_is_set(*names: str) -> bool:
    return any(os.environ.get(name) for name in names)


def _unset(name: str, *alternatives: str) -> str | None:
    return None if _any_is_set(name, *alternatives) else f"{name} is not set"


def _needs_extra(token: str, cloud: str, extra: str) -> str:
    return f"{token} is not set, and other {cloud} credentials need pip install 'mendloop[{extra}]'"


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # The package that would hold it is missing too.
        return False
