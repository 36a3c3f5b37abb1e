"""What is to be committed."""

from typing import NamedTuple


class Request(NamedTuple):
    options: list[str]
    """For `git commit`, without the pathspec and the options that go with it."""
    stdin: bytes = b""
    folder: str = ""
    """Where the command was given, relative to the root. Hooks get it as GIT_PREFIX."""
    paths: list[str] | None = None
    """A pathspec, relative to `folder`."""
    with_staged: bool = True
    """Whether what is staged goes in beside `paths`."""
    takes_all: bool = False
    may_be_empty: bool = False
    job: str = ""
    """The name on the receipt, if a queued job asks."""
