"""Finds the secrets that a checkout keeps out of git: in `.env`, `secrets/` and local settings."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from mendloop_core.errors import BadInput
from mendloop_core.files import decode
from mendloop_core.git import GitFailed
from mendloop_core.ignored import is_among_packages, is_environment
from mendloop_core.key_values import dotenv_pairs, settings_pairs, toml_pairs
from mendloop_core.secrets import SHORTEST, Secrets, is_word, secrets_in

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
    r"(?i)\.\w+rc|\.pgpass|.+\.(json|ya?ml|toml|ini|cfg|conf|properties|tfvars|xml|txt|sh|mk)"
    r"|.*(settings|config|local|secret|credential).*\.(py|[cm]?js|ts|rb|php)"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|rb|php|java|go|rs|[ch](pp)?|css|html|map|md)")
# Values that tell nothing and fill logs, unless their name says that they are secret.
_PLAIN = re.compile(
    r"""(?x) [\d.]+ | [A-Za-z][a-z_]{0,10} | [A-Z_]{1,11}    # a number, or a short word
    | \.{0,2}/[\w./ -]* | ~.*                             # a path
    | [A-Za-z_]+([./][A-Za-z_]+)+                         # a module, a host or a time zone
    | \w+://(localhost|127\.0\.0\.1)\b[\w:/.-]*           # an address on this host"""
)


def is_dotenv(path: PurePath) -> bool:
    """Return whether this is a dotenv file. Samples such as `.env.example` do not count."""
    is_in_folder = ".envs" in path.parts[:-1]
    return (is_in_folder or bool(_DOTENV.fullmatch(path.name))) and not _SAMPLE.search(path.name)


def may_hold_secrets(path: PurePath) -> bool:
    is_private = is_dotenv(path) or _PRIVATE_PLACE.search(str(path))
    return bool(is_private or _SETTINGS.fullmatch(path.name))


def settings_files(root: Path, entries: Sequence[str]) -> dict[PurePath, bytes]:
    """Read the files that may hold a secret, among these ignored files and folders."""
    files = {}
    for name in islice(_worth_reading(root, entries), _MOST_FILES):
        with suppress(OSError):
            if (root / name).is_file() and (root / name).stat().st_size <= _LARGEST_FILE:
                files[name] = (root / name).read_bytes()
    return files


def with_secrets_of(
    files: Mapping[PurePath, bytes],
    known: Secrets,
    git: Callable[..., bytes],
    project: Sequence[str] = ("--",),
) -> Secrets:
    """Add the secrets in these files to those that are known.

    Masking a value that the project's own files hold would only garble its code. `project` tells
    `git grep` where those are: by default, the tracked files of the working tree.
    """
    named, suspected = _values_in(files)
    known = known.adding(named)
    suspected -= known.values
    doubtful = (suspected | set(filter(is_word, known.values))) - known.public
    public = set(known.public)
    if patterns := "\n".join(value for value in doubtful if value.isprintable()):
        search = ("grep", "-hoIwF", "--no-color", "--no-line-number", "-f", "-")
        with suppress(GitFailed):  # Also for no match.
            found = git(*search, *project, *_NOT_DOTENV, stdin=os.fsencode(patterns))
            public.update(os.fsdecode(found).splitlines())
    suspected -= public
    return Secrets(known.values | suspected, frozenset(public), known.suspected | suspected)


def _values_in(files: Mapping[PurePath, bytes]) -> tuple[set[str], set[str]]:
    """Return the values whose keys name a secret, and the other values that may be secrets."""
    named: set[str] = set()
    suspected: list[str] = []
    for name, data in files.items():
        with suppress(BadInput):  # It is no text.
            text = decode(data, Path(name))[0]
            if is_dotenv(name):
                pairs = dotenv_pairs(text)
                named.update(*(secrets_in({key: value}) for key, value in pairs))
                suspected += [value for _, value in pairs if not _PLAIN.fullmatch(value)]
            elif "\0" not in text:
                suspected += _in_settings(name, text)
    wanted = dict.fromkeys(value for value in suspected if len(value) >= SHORTEST)
    return named, set(islice(wanted, _MOST_SUSPECTS))


def _worth_reading(root: Path, entries: Sequence[str]) -> list[PurePath]:
    """List the files that may hold a secret, likeliest first, since only so many are read."""
    files = [file for entry in entries for file in islice(_files(root, entry), _MOST_LISTED)]
    ranks = {
        file: (not is_dotenv(file), not _PRIVATE_PLACE.search(str(file)), len(file.parts))
        for file in files
        if may_hold_secrets(file)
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
    """Return the values whose keys name a secret, or every value under a path like `secrets/`."""
    # The patterns read TOML too: a secret may be in a comment, or in a file that does not parse.
    pairs = settings_pairs(text)
    if name.suffix.lower() == ".toml":
        pairs += toml_pairs(text)
    found = [value for key, value in pairs for value in secrets_in({key: value})]
    if _PRIVATE_PLACE.search(str(name)) and not _CODE.fullmatch(name.suffix):
        found += [value for _, value in pairs if " " not in value and not _PLAIN.fullmatch(value)]
        found += re.findall(r"(?m)^[^\s#{}\[\],:\"']+(?=\r?$)", text)  # One to a file or a line.
    return found
