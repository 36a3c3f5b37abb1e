"""Keeps secrets out of what is stored, shown to a fixer or sent to a person."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, pairwise
from urllib.parse import quote, unquote

from mendloop_core.caching import cached_property

MASK = "***"
SHORTEST = 6
"""Masking a shorter value, such as "test", would shred the log and protect nothing."""

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|NOTIFY_URL|CONNECTION_?STRING"
    r"|MNEMONIC|SEED_?PHRASE"
    r"|(?:TOKEN|APIKEY|(?<![A-Z])(?:KEY|PASS|PAT|SALT|AUTH|AUTHORIZATION|COOKIE|DSN))S?(?![A-Z])|_PWD?$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|METHOD|MODE|PROVIDER|BACKEND|HOST|REGION"
    r"|ENDPOINT|TTL|LIMIT|ENABLED|STDIN)$|^GIT_CONFIG_KEY_|(?:MAX|NUM)_\w*TOKENS|PUBLIC_KEY"
)
_SECRET_OPTION = re.compile(
    r"(?i)-(?!-no-)[\w.-]*(token|secret|passw(or)?d|passphrase|(api|access|secret|auth)[_.-]?key)"
)
_LOGIN = re.compile(r"(?:-u|--user=?)[\w.@+-]*:(?!:)(.+)")
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s;&|])+""")
_NO_VALUE = re.compile(
    r"$|--|[$`]|[.~]*/[\w./-]*$"
)  # The next option, what the shell fills in, or a file.
_WORD = re.compile(r"[A-Za-z][a-z_.-]{0,23}|[A-Z_]{1,24}|\d{1,12}")
_SHORT_NAME = re.compile(r"(?=.{1,12}$)(?:[A-Za-z][a-z]+[_-]?\d{0,2})+")  # web3app, MyShop
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{12})(?=[A-Za-z]*\d+[A-Za-z])")
# What development set-ups use for a password, and what logs and code are full of.
_EVERYDAY_WORDS = frozenset(
    {
        *("postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "elastic", "minioadmin"),
        *("password", "secret", "changeme", "example", "default", "testing", "docker", "django"),
        *("localhost", "development", "production", "staging", "required", "disabled", "enabled"),
    }
)

# In code, a URL has a placeholder where the password will go: {password}, $PASSWORD, %s.
_PLACEHOLDER = r"""[{<"'`]|[$#]\{|\$[A-Z_]+@|%[s(]"""
_URL_PASSWORD = re.compile(rf"(?<=://)([^\s/:@]*:)(?!{_PLACEHOLDER})([^\s/]{{1,256}})(?=@)")
_URL_TOKEN = re.compile(r"(?<=://)[\w-]{20,256}(?=@)")
_HEADER = re.compile(
    r"""((?:[Aa]uthorization|AUTHORIZATION|[Xx]-[Aa]pi-[Kk]ey)["']?\s?[:=]\s?["']?"""
    r"(?:(?i:bearer|basic|token) |(?=[\w~+/=-]*\d)))[\w.~+/=-]{12,}"
)
_KNOWN_SHAPE = re.compile(
    r"\b(?:sk-(?:ant|proj)-[\w-]{16,}|sk-[A-Za-z0-9]{32,}|[sr]k_live_\w{16,}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}"
    r"|(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{40,}={0,2}|ya29\.[\w.-]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
)
_PRIVATE_KEY = re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END |\Z)")
_URL_PART = re.compile(r"(?<=[/=])[^\s/?&#=]{12,}")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{20,}={0,2}")
_ABRIDGED = re.compile(r"(?<![\w+/=-])([\w+/=-]*)(\.\.\.|…|\[\d+ chars\])([\w+/=-]*)")


@dataclass(frozen=True)
class Secrets:
    """The values that must not be shown."""

    values: frozenset[str] = frozenset()
    public: frozenset[str] = _EVERYDAY_WORDS
    """Words that code also uses as names. They are masked only where given as a password."""
    suspected: frozenset[str] = frozenset()
    """Values that no name marks as secret, and that are masked for the file that they are in."""

    @classmethod
    def of_process(cls) -> "Secrets":
        return cls().adding(secrets_in(os.environ))

    def adding(self, values: Iterable[str]) -> "Secrets":
        return replace(self, values=self.values | {v for v in values if len(v) >= SHORTEST})

    def adding_from(self, code: str) -> "Secrets":
        """With the secrets that show only by what stands around them, for quoting a part of it."""
        keys = (
            line for _, key in _PRIVATE_KEY.findall(code) for line in _KEY_MATERIAL.findall(key)
        )
        return self.adding([*keys, *(password for _, password in _URL_PASSWORD.findall(code))])

    def is_certain(self, value: str) -> bool:
        """Return whether `value` is surely a secret, and not one that code may hold anyway."""
        return bool(_RANDOM.search(value)) or not (
            value in self.suspected or _WORD.fullmatch(value)
        )

    def mask(self, text: str) -> str:
        """Mask the secrets in output or a message, keeping its line breaks."""
        for word in self.values & self.public:
            if word in text:
                text = _mask_where_named(word, text)
        text = self.mask_code(text)
        if self._forms and any(cut in text for cut in ("...", "…", " chars]")):
            text = _ABRIDGED.sub(self._mask_ends, text)
        return text

    def mask_code(self, text: str) -> str:
        """Mask the secrets in source code, but not `public` words, which a fixer must see as is."""
        for form in self._forms:
            text = _mask_form(form, text)
        text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_MATERIAL.sub(MASK, key[2]), text)
        # Looking for a pattern's fixed part first is many times quicker on a long log.
        has_urls = "://" in text
        text = _URL_PASSWORD.sub(self._mask_url, text) if has_urls else text
        if any(part in text for part in ("uthorization", "UTHORIZATION", "pi-Key", "pi-key")):
            text = _HEADER.sub(rf"\1{MASK}", text)
        return _KNOWN_SHAPE.sub(MASK, _URL_TOKEN.sub(MASK, text) if has_urls else text)

    def unmask_code(self, edited: str, original: str) -> str | None:
        """Put back what `mask_code(original)` hid. None if the edit added or lost a mask."""
        kept, pieces = self.mask_code(original).split(MASK), edited.split(MASK)
        if MASK.join(kept) == original:
            return edited
        hidden = re.fullmatch("(.+?)".join(map(re.escape, kept)), original, re.S)
        if not hidden or len(pieces) != len(kept):
            return None
        return "".join(chain(*zip(pieces, (*hidden.groups(), ""), strict=True)))

    def found_in(self, text: str) -> set[str]:
        """Return the secret values that occur in `text`, in any spelling."""
        return {
            value
            for value in self.values - self.public
            if any(_mask_form(form, text) != text for form in _spellings(value))
        }

    @cached_property
    def _forms(self) -> list[str]:
        """Every spelling, longest first, so that a secret which holds another is masked whole."""
        forms = {form for value in self.values - self.public for form in _spellings(value)}
        return sorted(forms, key=lambda form: (-len(form), form))

    def _mask_ends(self, cut: re.Match[str]) -> str:
        """Mask the two ends of a secret that a test runner has shortened with an ellipsis."""

        def masked(end: str) -> str:
            is_telling = len(end) >= SHORTEST and not _WORD.fullmatch(end)  # Not `[...items]`.
            return MASK if is_telling and any(end in form for form in self._forms) else end

        return masked(cut[1]) + cut[2] + masked(cut[3])

    def _mask_url(self, url: re.Match[str]) -> str:
        return url[0] if url[2] in self.public else url[1] + MASK


def hide_secrets(text: str) -> str:
    """Mask the secrets of this process's environment, and whatever is shaped like one."""
    return Secrets.of_process().mask(text)


def is_word(value: str) -> bool:
    """Whether a value could be a name or a number in a program."""
    return bool(_WORD.fullmatch(value) or _SHORT_NAME.fullmatch(value))


def names_a_secret(name: str) -> bool:
    """Return whether a name suggests a secret, as DB_PASSWORD, `apiKey` and `--auth-token` do."""
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper()
    return bool(_SECRET_NAME.search(spelt)) and not _ABOUT_A_SECRET.search(spelt)


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    """The values in an environment that must not be shown."""
    return {secret for variable in environ.items() for secret in _secrets_of(*variable)}


@lru_cache(maxsize=1_024)
def _secrets_of(name: str, value: str) -> tuple[str, ...]:
    passwords = (unquote(password) for _, password in _URL_PASSWORD.findall(value))
    return (*passwords, value.strip()) if names_a_secret(name) else tuple(passwords)


def secrets_in_command(command: Sequence[str]) -> set[str]:
    """Return the values of `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE`, `--user NAME:VALUE`.

    A word of the command may be a whole line for a shell.
    """
    lines = [_SHELL_WORD.findall(word) for word in command]
    given = []
    for words in (command, *([word.strip("\"'") for word in line] for line in lines)):
        is_line = words is not command
        given += [value for name, value in pairwise(words) if _SECRET_OPTION.fullmatch(name)]
        logins = [
            *words,
            *(name + value for name, value in pairwise(words) if name in ("-u", "--user")),
        ]
        given += [found[1] for word in logins if (found := _LOGIN.fullmatch(word))]
        for name, _, value in (word.partition("=") for word in words):
            is_variable = name.isupper() and name.isidentifier() and (is_line or " " not in value)
            if _SECRET_OPTION.fullmatch(name) or (is_variable and names_a_secret(name)):
                given.append(value.strip("\"'") if is_line else value)
    return {value for value in given if not _NO_VALUE.match(value)}


def _spellings(secret: str) -> Iterator[str]:
    """Yield the forms in which a secret may be printed: quoted, escaped, URL-encoded, base64."""
    raw = secret.encode(errors="replace")
    forms = (
        *(line.strip() for line in secret.splitlines()),
        quote(raw, safe=""),
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        secret.replace("'", "'\"'\"'"),  # As a quoted word of the shell.
        repr(raw)[2:-1],
        *_tokens_in_url(secret),
        b64encode(raw).decode().rstrip("="),
        # Within longer base64, such as that of `user:password`, it has one of three alignments.
        *(b64encode(raw[skip:][: (len(raw) - skip) // 3 * 3]).decode() for skip in range(3)),
    )
    return (form for form in forms if len(form) >= SHORTEST)


def _tokens_in_url(secret: str) -> list[str]:
    """Return the random-looking parts of a secret URL.

    HTTP clients print a URL without its host, and a webhook's path is its whole credential.
    """
    path = secret.partition("://")[2]
    return [
        part
        for part in _URL_PART.findall(path)
        if _RANDOM.search(part) or (len(part) >= 20 and re.search("[a-z][A-Z].*[A-Z]{2}", part))
    ]


def _mask_form(form: str, text: str) -> str:
    """Mask one spelling of a secret.

    A word is masked only where it stands alone, so that `postgres` leaves `postgresql` whole.
    """
    if form not in text or not is_word(form):
        return text.replace(form, MASK)
    start = r"(?:(?<!\w)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\s-p))"
    return re.sub(rf"{start}{re.escape(form)}(?!\w)", MASK, text)


def _mask_where_named(word: str, text: str) -> str:
    """Mask `word` only where it is given as a secret.

    That is in `PASSWORD=word`, `"password": "word"`, `--password word` and `//user:word@`.
    """

    def masked(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        is_given = names_a_secret(name) and name != word  # Not so in `connect(password=password)`.
        return found[0].removesuffix(word) + MASK if is_given else found[0]

    named = r"""(?<![\w.-])(?:([\w.-]{1,80})["']? ?[:=] ?|(--[\w-]{1,80}) )["']?"""
    text = re.sub(rf"{named}{re.escape(word)}(?![\w.(/-])", masked, text)
    return re.sub(rf"(://[^\s/:@]*:){re.escape(word)}(?=@)", rf"\1{MASK}", text)
