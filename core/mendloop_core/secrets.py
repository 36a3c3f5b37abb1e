"""Keeps secrets out of what is stored, shown to a fixer or sent to a person."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

MASK = "***"

# Masking a shorter value, such as "test", would shred the log and protect nothing.
_SHORTEST = 6

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|NOTIFY_URL|CONNECTION_?STRING"
    r"|(?:TOKEN|APIKEY|(?<![A-Z])(?:KEY|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN))S?(?![A-Z])|_PWD$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|METHOD|MODE|PROVIDER|BACKEND|HOST|REGION"
    r"|ENDPOINT|TTL|LIMIT|ENABLED)$|^GIT_CONFIG_KEY_|(?:MAX|NUM)_\w*TOKENS|PUBLIC_KEY"
)
_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]*:)([^\s/]{1,256})(?=@)")
_HEADER = re.compile(
    r"""((?:[Aa]uthorization|AUTHORIZATION|[Xx]-[Aa]pi-[Kk]ey)["']?\s?[:=]\s?["']?"""
    r"(?:(?i:bearer|basic|token) )?)[\w.~+/=-]{12,}"
)
_KNOWN_SHAPE = re.compile(
    r"\b(?:sk-(?:ant|proj)-[\w-]{16,}|sk-[A-Za-z0-9]{32,}|[sr]k_live_\w{16,}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}"
    r"|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
)
_PRIVATE_KEY = re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END |\Z)")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{20,}={0,2}")
_ABRIDGED = re.compile(r"(?<![\w+/=-])([\w+/=-]*)\.\.\.([\w+/=-]*)")


def secrets_in(environ: Mapping[str, str]) -> tuple[str, ...]:
    """The values in an environment that must not be shown."""
    found: set[str] = set()
    for name, value in environ.items():
        found.update(unquote(password) for _, password in _URL_PASSWORD.findall(value))
        if _SECRET_NAME.search(name.upper()) and not _ABOUT_A_SECRET.search(name.upper()):
            found.add(value.strip())
    return tuple(sorted(value for value in found if len(value) >= _SHORTEST))


def hide_secrets(text: str) -> str:
    """Mask by this process's environment."""
    return mask(text, secrets_in(os.environ))


def mask(text: str, secrets: Sequence[str]) -> str:
    """Hide these secrets, and whatever has the shape of a credential. Line breaks stay."""
    for form in _forms(tuple(secrets)):
        text = text.replace(form, MASK)
    if secrets and "..." in text:
        text = _ABRIDGED.sub(lambda cut: _mask_ends(cut[1], cut[2], secrets), text)
    text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_MATERIAL.sub(MASK, key[2]), text)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    text = _HEADER.sub(rf"\1{MASK}", text)
    return _KNOWN_SHAPE.sub(MASK, text)


@lru_cache(maxsize=8)
def _forms(secrets: tuple[str, ...]) -> list[str]:
    """Longest first, so that a secret which holds another goes whole."""
    forms = {form for secret in secrets for form in _spellings(secret) if len(form) >= _SHORTEST}
    return sorted(forms, key=lambda form: (-len(form), form))


def _spellings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    yield from (line.strip() for line in secret.splitlines())
    yield quote(raw, safe="")
    yield json.dumps(secret)[1:-1]
    yield repr(secret)[1:-1]
    yield b64encode(raw).decode().rstrip("=")


def _mask_ends(head: str, tail: str, secrets: Sequence[str]) -> str:
    """Test runners abridge a long value to its two ends, which no longer match the whole."""
    if len(head) >= _SHORTEST and any(head in secret for secret in secrets):
        head = MASK
    if len(tail) >= _SHORTEST and any(tail in secret for secret in secrets):
        tail = MASK
    return f"{head}...{tail}"
