"""Writes `.git` folders by hand, which is quicker than `git init` and takes no templates."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from mendloop_core.git_view import GitView
from mendloop_core.ignored import literal_pattern

Setting = tuple[str, str]
"""A key of git's config, such as `remote.origin.url`, and its value."""


def lay_out(folder: Path, head: str, alternates: Collection[Path], shallow: bytes) -> None:
    """Create an empty repository, detached at `head`, that borrows objects from `alternates`."""
    for name in ("objects/info", "objects/pack", "refs/heads", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    is_sha256 = len(head) == 64
    settings = [
        ("core.repositoryformatversion", "1" if is_sha256 else "0"),
        *([("extensions.objectFormat", "sha256")] if is_sha256 else []),
        ("gc.auto", "0"),
    ]
    configure(folder, settings)
    (folder / "HEAD").write_text(f"{head}\n")
    lines = b"".join(os.fsencode(path) + b"\n" for path in alternates)
    (folder / "objects/info/alternates").write_bytes(lines)
    if shallow:
        (folder / "shallow").write_bytes(shallow)


def configure(folder: Path, settings: Iterable[Sequence[str]]) -> None:
    with (folder / "config").open("ab") as config:
        for key, value in settings:
            section, _, rest = key.partition(".")
            subsection, _, name = rest.rpartition(".")
            heading = f"{section} {_quoted(subsection)}" if subsection else section
            config.write(os.fsencode(f"[{heading}]\n{name} = {_quoted(value)}\n"))


def write_refs(folder: Path, view: GitView, head: str) -> None:
    refs, branch = dict(view.refs), view.branch
    loose = {name: f"ref: {target}" for name, target in view.symbolic.items()}
    loose |= {name: refs.pop(name) for name in list(refs) if not name.startswith("refs/")}
    if branch:
        refs[branch], loose["HEAD"] = head, f"ref: {branch}"
    packed = "".join(f"{commit} {name}\n" for name, commit in refs.items())
    (folder / "packed-refs").write_bytes(os.fsencode(packed))
    for name, text in loose.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(f"{text}\n"))
    # With the repository itself as their remote, `@{upstream}` works and nothing can be pushed.
    for name, upstream in view.upstreams.items():
        key = f"branch.{name.removeprefix('refs/heads/')}"
        configure(folder, [(f"{key}.remote", "."), (f"{key}.merge", upstream)])


def make_sparse(folder: Path, absent: Collection[str]) -> None:
    if absent:
        patterns = ["/*", *(f"!{literal_pattern(name)}" for name in absent)]
        (folder / "info/sparse-checkout").write_bytes(os.fsencode("\n".join(patterns)))
        configure(folder, [("core.sparseCheckout", "true"), ("core.sparseCheckoutCone", "false")])


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
