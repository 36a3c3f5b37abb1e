"""`mendloop commit`: git commit, once more if hooks fixed files. It needs no store or worker."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mendloop.start_up import reset_streams_and_signals
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.process import relay
from mendloop_core.text import printable
from mendloop_worker.kinds.commits.checkout import Checkout, checkout_at
from mendloop_worker.kinds.commits.request import Request
from mendloop_worker.kinds.commits.rule import End, follow_rule

__all__ = ["main"]

_SHORT_WITH_VALUE = {
    "m": "message",
    "F": "file",
    "C": "reuse-message",
    "c": "reedit-message",
    "t": "template",
}
_LONG_WITH_VALUE = (
    *_SHORT_WITH_VALUE.values(),
    *("author", "date", "cleanup", "fixup", "squash", "trailer", "pathspec-from-file"),
)
_UNSUPPORTED_OPTIONS = (
    "-e",
    "--edit",
    "--reedit-message",
    "--dry-run",
    "--short",
    "--porcelain",
    "--long",
)
_GIVES_A_MESSAGE = ("--message", "--reuse-message", "--fixup", "--squash", "--no-edit")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 if the commit was made, 1 if not, 2 for bad input and 130 if interrupted."""
    reset_streams_and_signals()
    try:
        request = _parse_request(sys.argv[1:] if argv is None else argv)
        end = _commit(checkout_at(Path.cwd(), os.environ), request)
    except KeyboardInterrupt:
        _say(
            "Interrupted. Your unstaged work is as it was. `git log -1` shows whether to run again."
        )
        return 130
    except (MendloopError, OSError) as error:
        _say(str(error))
        return 2 if isinstance(error, BadInput) else 1
    if end.committed:
        print(f"mendloop: {end.value}")
    else:
        _say(end.value)
    return 0 if end.committed else 1


def _commit(checkout: Checkout, request: Request) -> End:
    """Commit in place if there is no other work to be taken by mistake, and else on a copy.

    The modules for a copy are imported only when needed, so that a commit in place starts fast.
    """
    if Path.cwd().is_relative_to(checkout.root):
        request = request._replace(folder=str(Path.cwd().relative_to(checkout.root)))
    if checkout.journals():
        from mendloop_worker.kinds.commits.finish import finish_interrupted

        finish_interrupted(checkout, _say)
    status = checkout.status()
    needs_copy = request.paths is not None or (status.unstaged and not request.takes_all)
    # Git refuses unmerged files before it runs a hook.
    if needs_copy and not status.unmerged:
        from mendloop_worker.kinds.commits.isolated_commit import commit_isolated

        return commit_isolated(checkout, request, relay, _say, on_restage=_report_restaging)
    start = checkout.position()
    return follow_rule(
        checkout,
        request,
        status,
        relay,
        _say,
        has_moved=lambda: checkout.position() != start,
        on_restage=_report_restaging,
    ).end


def _report_restaging(files: Sequence[str]) -> None:
    _say("A hook fixed some files. Staging its fixes, and committing once more.")
    for name in files:
        _say(f"staged again: {name}")


def _say(text: str) -> None:
    print(f"mendloop: {printable(text)}", file=sys.stderr, flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mendloop commit",
        usage="mendloop commit -m MESSAGE [other arguments of git commit]",
        description="Commit what is staged. If hooks fix files, stage their fixes and commit once "
        "more. Unstaged work stays unstaged.",
    )
    parser.add_argument("-m", "--message", action="append", default=[], help="may be repeated")
    parser.add_argument("-F", "--file", help="take the message from a file")
    parser.add_argument("--pathspec-from-file", help=argparse.SUPPRESS)
    for flags in ("-a --all", "-i --include", "-o --only", "-p --patch --interactive"):
        parser.add_argument(*flags.split(), action="store_true", help=argparse.SUPPRESS)
    for flag in ("--amend", "--allow-empty", "--pathspec-file-nul"):
        parser.add_argument(flag, action="store_true", help=argparse.SUPPRESS)
    return parser


def _parse_request(argv: Sequence[str]) -> Request:
    """Parse the arguments of `git commit`. Raises `BadInput` for those that cannot be retried."""
    words = list(_normalise_arguments(argv))
    paths = [word for word, is_path in words if is_path]
    known, options = _parser().parse_known_args([word for word, is_path in words if not is_path])
    if known.patch:
        raise BadInput("--patch asks questions. Stage with `git add -p` first.")
    for option in (
        option for option in options if option.partition("=")[0] in _UNSUPPORTED_OPTIONS
    ):
        raise BadInput(f"{option} opens an editor or makes no commit: use `git commit` for it")
    if known.pathspec_from_file:
        listed = os.fsdecode(_read(known.pathspec_from_file))
        paths += filter(
            None, listed.split("\0") if known.pathspec_file_nul else listed.splitlines()
        )
    if known.all + known.include + (known.only or bool(paths and not known.include)) > 1:
        raise BadInput("-a, --include and a pathspec exclude each other")
    options += [f"--message={message}" for message in known.message]
    options += [
        f"--{flag}"
        for flag in ("all", "amend", "allow-empty")
        if vars(known)[flag.replace("-", "_")]
    ]
    if known.file:
        options.append("--file=-")  # Read once, since a pipe would be empty the second time.
    elif not any(option.startswith(_GIVES_A_MESSAGE) for option in options):
        if not known.amend:
            raise BadInput("give a message with -m or -F, or keep git's own with --no-edit")
        options.append("--no-edit")
    return Request(
        options,
        stdin=_read(known.file) if known.file else b"",
        paths=paths if paths or known.only else None,
        with_staged=known.include,
        takes_all=known.all,
        may_be_empty=known.amend or known.allow_empty,
    )


def _normalise_arguments(argv: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield each argument, with an option and its value as one word, and whether it is a path.

    Git lets a value start with a dash and joins short options, which argparse would misread.
    """
    words = iter(argv)

    def value_of(option: str) -> str:
        if (value := next(words, None)) is None:
            raise BadInput(f"{option} needs a value")
        return value

    for word in words:
        if word == "--":
            yield from ((path, True) for path in words)
        elif word.startswith("--"):
            takes_value = any(name.startswith(word[2:]) for name in _LONG_WITH_VALUE)
            yield f"{word}={value_of(word)}" if takes_value else word, False
        elif word.startswith("-") and len(word) > 1:
            for place, letter in enumerate(word[1:], 2):
                if letter in _SHORT_WITH_VALUE:
                    yield f"--{_SHORT_WITH_VALUE[letter]}={word[place:] or value_of(word)}", False
                    break
                yield f"-{letter}{word[place:] if letter in 'Su' else ''}", False
                if letter in "Su":
                    break
        else:
            yield word, True


def _read(name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None


if __name__ == "__main__":
    sys.exit(main())
