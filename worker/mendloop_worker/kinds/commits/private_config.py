"""Writes the copy's config file, so that git and hooks see the settings of the user's checkout.

It is a file because `git -c` and GIT_CONFIG_* would also apply in any other repository that a hook
visits.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mendloop_core.git import GitFailed, git_text
from mendloop_worker.kinds.commits.checkout import Checkout

Config = dict[str, list[str]]
"""Each key's values, of which the last one counts unless the key is a list."""

_OVERRIDES: Config = {
    # It would aim every command in the copy at the user's files.
    "core.worktree": [],
    "core.bare": ["false"],
    # These keep state beside the index, or start a daemon for the folder.
    "core.fsmonitor": ["false"],
    "core.splitindex": ["false"],
    "core.untrackedcache": ["false"],
    "submodule.recurse": ["false"],
    # The copy shares the objects, and cannot see which ones the user's index and HEAD need.
    "gc.auto": ["0"],
    "maintenance.auto": ["false"],
    "extensions.preciousobjects": ["true"],
}
_REPOSITORY, _USER = ("local", "worktree"), ("system", "global")


def write_config(checkout: Checkout, copy: Checkout) -> Config:
    """Write the copy's config, and return what it holds."""
    scopes = _by_scope(checkout)
    own, users = _merged(scopes, *_REPOSITORY), _merged(scopes, *_USER)
    # Includes are resolved by now, and their conditions and relative paths would differ here.
    config = {key: values for key, values in own.items() if not key.startswith("include")}
    config |= _OVERRIDES | _absolute_paths(checkout, copy, users | own)
    file = copy.common_dir / "config"
    _write(file, config)
    if any(key.startswith("includeif.gitdir") for key in users):
        seen = _merged(_by_scope(copy), *_USER)
        for key, values in users.items():
            if values != seen.get(key) and key not in _OVERRIDES and not key.startswith("include"):
                # Git reads the user's files too, and a list must not get their values twice.
                unseen = [value for value in values[:-1] if value not in seen.get(key, ())]
                config[key] = [*unseen, values[-1], *config.get(key, ())]
        _write(file, config)
    return {key: values for key, values in config.items() if values}


def sync_config(checkout: Checkout, copy: Checkout, written: Config) -> None:
    """Repeat in the user's repository what hooks set or unset with `git config`."""
    now: Config = {}
    for entry in copy.text("config", "-z", "--list", f"--file={copy.common_dir}/config").split(
        "\0"
    ):
        _add(now, entry)
    command = ("config", f"--file={checkout.common_dir}/config")
    for key in {**written, **now}:
        values = now.get(key, [])
        names_the_copy = any(str(copy.root) in value for value in values)
        if values != written.get(key) and key not in _OVERRIDES and not names_the_copy:
            if len(values) == 1:
                checkout.git(*command, "--replace-all", "--", key, values[0])
                continue
            with suppress(GitFailed):  # The key is new.
                checkout.git(*command, "--unset-all", "--", key)
            for value in values:
                checkout.git(*command, "--add", "--", key, value)


def _absolute_paths(checkout: Checkout, copy: Checkout, config: Config) -> Config:
    """Rewrite the path settings that would point nowhere from the copy, or at the user's files."""
    paths: Config = {}
    if "lfs.storage" not in config and "filter.lfs.clean" in config:
        paths["lfs.storage"] = [str(checkout.common_dir / "lfs")]
    hooks = config.get("core.hookspath", [""])[-1]
    leads_up = os.path.normpath(hooks).partition("/")[0] == ".."
    folder = (checkout.root / hooks).resolve()
    if (leads_up or Path(hooks).is_absolute()) and folder.is_relative_to(checkout.root):
        # A hook that finds the root from its own path must find the copy.
        paths["core.hookspath"] = [str(copy.root / folder.relative_to(checkout.root))]
    elif leads_up:
        # Git takes a missing folder of hooks for no hooks, so the commit would go unchecked.
        paths["core.hookspath"] = [str(checkout.root / hooks)]
    return paths


def _by_scope(checkout: Checkout) -> dict[str, Config]:
    # GIT_CONFIG makes `git config`, and no other command, read one file alone.
    env = {name: value for name, value in checkout.env.items() if name != "GIT_CONFIG"}
    listed = git_text("config", "-z", "--list", "--show-scope", cwd=checkout.root, env=env)
    fields = listed.split("\0")
    scopes: dict[str, Config] = {}
    for scope, entry in zip(fields[:-1:2], fields[1::2], strict=True):
        _add(scopes.setdefault(scope, {}), entry)
    return scopes


def _add(config: Config, entry: str) -> None:
    if entry:
        key, has_value, value = entry.partition("\n")
        config.setdefault(key, []).append(value if has_value else "true")


def _merged(scopes: Mapping[str, Config], first: str, second: str) -> Config:
    earlier, later = scopes.get(first, {}), scopes.get(second, {})
    return {key: [*earlier.get(key, ()), *later.get(key, ())] for key in earlier | later}


def _write(file: Path, config: Config) -> None:
    lines = []
    for key, values in config.items():
        header, _, name = key.rpartition(".")
        section, has_subsection, subsection = header.partition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if has_subsection else f"[{section}]")
        lines += [f"\t{name} = {_quoted(value)}" for value in values]
    file.write_bytes(os.fsencode("\n".join(lines) + "\n"))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
