"""Finds the secrets that a checkout keeps out of git: in `.env`, `secrets/` and local settings."""

import io
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from mendloop_core.git import GitFailed
from mendloop_core.ignored import is_among_packages, is_environment
from mendloop_core.secrets import SHORTEST, Secrets, is_word, secrets_in

# It would report each line of shell in an `.envrc`.
logging.getLogger("dotenv").addHandler(logging.NullHandler())

_LARGEST_FILE = 256 << 10
_MOST_FILES = 300
_MOST_LISTED = 5_000
_MOST_SUSPECTS = 500
_DOTENV = re.compile(r"(?i)\.env(rc)?([._-].+)?|.+\.env|\.flaskenv|\.dev\.vars")
_NOT_DOTENV = (":(exclude,glob)**/*.env", ":(exclude,glob)**/.env*")
_SAMPLE = re.compile(r"(?i)example|sample|template|\.dist$|defaults")
_PRIVATE_PLACE = re.compile(
    r"(?i)secret|credential|passw|private|(?<![a-z])(token|key|cred)s?(?![a-z])"
)
_SETTINGS = re.compile(
    r"(?i)\.\w+rc|.+\.(json|ya?ml|toml|ini|cfg|conf|properties|tfvars|txt|sh|mk)"
    r"|.*(settings|config|local|secret|credential).*\.(py|[cm]?js|ts|rb|php)"
)
_PAIR = re.compile(
    r"""(?mx) (?<![\w.-]) ([\w.-]+) ["']? [ \t]* (?:=>|[:=]) [ \t]*    # a key, and its value:
    (?: "([^"\n]*)" | '([^'\n]*)'                                   # quoted,
      | ([^\s"'(){}\[\],;]+) [ \t\r]* (?:\#.*)? $ )                 # or bare to the line's end"""
)
# Values that tell nothing and fill logs, unless their name says that they are secret.
_PLAIN = re.compile(
    r"""(?x) [\d.]+ | [A-Za-z][a-z_]{0,10} | [A-Z_]{1,11}    # a number, or a short word
    | \.{0,2}/[\w./ -]* | ~.* | .*\s.*                    # a path, or a sentence
    | \w+://(localhost|127\.0\.0\.1)\b[\w:/.-]*           # an address on this host"""
)


def is_dotenv(path: PurePath) -> bool:
    """Not `.env.example`, which is there to be read."""
    return bool(_DOTENV.fullmatch(path.name)) and not _SAMPLE.search(path.name)


def with_secrets_of(
    root: Path,
    entries: Sequence[str],
    known: Secrets,
    git: Callable[..., bytes],
    project: Sequence[str] = ("--",),
) -> Secrets:
    """Add the secrets in these files and folders to those that are known.

    Masking a value that the project's own files hold would only garble its code. `project` tells
    `git grep` where those are: by default, the tracked files of the working tree.
    """
    certain, suspected = _read(root, entries)
    words = {value for value in known.values | certain if is_word(value) and len(value) >= SHORTEST}
    public = set(known.public)
    if doubtful := [value for value in (words | suspected) - public if value.isprintable()]:
        search = ("grep", "-hoIwF", "--no-color", "--no-line-number", "-f", "-")
        with suppress(GitFailed):  # Also for no match.
            found = git(*search, *project, *_NOT_DOTENV, stdin=os.fsencode("\n".join(doubtful)))
            public.update(os.fsdecode(found).splitlines())
    return known.adding(certain | (suspected - public), public)


def _read(root: Path, entries: Sequence[str]) -> tuple[set[str], set[str]]:
    """What a `.env` file itself calls secret, and what else may be."""
    certain: set[str] = set()
    suspected: dict[str, None] = {}
    for name in islice(_worth_reading(root, entries), _MOST_FILES):
        with suppress(OSError):
            if not (root / name).is_file() or (root / name).stat().st_size > _LARGEST_FILE:
                continue
            text = (root / name).read_text(encoding="utf-8-sig", errors="replace")
            if is_dotenv(name):
                values = _in_dotenv(text)
                certain |= secrets_in(values)
                suspected |= dict.fromkeys(v for v in values.values() if not _PLAIN.fullmatch(v))
            elif "\0" not in text:
                suspected |= dict.fromkeys(_in_settings(name, text))
    wanted = (value for value in suspected if len(value) >= SHORTEST and value not in certain)
    return certain, set(islice(wanted, _MOST_SUSPECTS))


def _in_dotenv(text: str) -> dict[str, str]:
    from dotenv import dotenv_values  # Here, since most checkouts have no such file.

    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value and not value.startswith("${")}


def _worth_reading(root: Path, entries: Sequence[str]) -> list[PurePath]:
    """The likeliest first, since only so many are read."""
    files = [file for entry in entries for file in islice(_files(root, entry), _MOST_LISTED)]
    ranks = {
        file: (not is_dotenv(file), not _PRIVATE_PLACE.search(str(file)), len(file.parts))
        for file in files
        if is_dotenv(file) or _PRIVATE_PLACE.search(str(file)) or _SETTINGS.fullmatch(file.name)
    }
    return sorted(ranks, key=ranks.__getitem__)


def _files(root: Path, entry: str) -> Iterator[PurePath]:
    if is_among_packages(PurePath(entry)):
        return
    if not os.path.isdir(root / entry):  # noqa: PTH112 - Path's raises where it may not look.
        yield PurePath(entry)
    for parent, folders, names in os.walk(root / entry):
        if is_environment(Path(parent)):
            folders.clear()
        folders[:] = [name for name in folders if not is_among_packages(PurePath(name))]
        yield from (PurePath(parent, name).relative_to(root) for name in names)


def _in_settings(name: PurePath, text: str) -> Iterable[str]:
    """In a private place every value counts, and elsewhere those that are named as secrets."""
    pairs = [(key, "".join(values)) for key, *values in _PAIR.findall(text)]
    found = [value for key, value in pairs for value in secrets_in({key: value})]
    if _PRIVATE_PLACE.search(str(name)):
        found += [value for _, value in pairs if not _PLAIN.fullmatch(value)]
        found += re.findall(r"(?m)^[^\s#{}\[\],:\"']+(?=\r?$)", text)  # One to a file or a line.
    return found
