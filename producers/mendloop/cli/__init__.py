"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import logging
import sys
from typing import Annotated

import typer

from mendloop.cli import ci, jobs, logs, services, start
from mendloop.start_up import reset_streams_and_signals
from mendloop_core.errors import MendloopError
from mendloop_core.text import one_line, printable

app = typer.Typer(
    help="Corrects failing builds, templates and commits: a proved fix, or one short escalation.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _commands in (start.app, jobs.app, logs.app, services.app, ci.app):
    app.add_typer(_commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mendloop {version('mendloop')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Plain(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress display stands in for standard error while it is shown.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    """Run a command, and turn each kind of error into one line and its exit code."""
    reset_streams_and_signals()
    log = logging.getLogger("mendloop")
    log.addHandler(_Plain())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Cron may give a locale that has only ASCII.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="mendloop", standalone_mode=False)
    except typer.TyperException as error:
        code = _complain(f"{error.format_message().rstrip('.')}. See `mendloop --help`.", 2)
    except MendloopError as error:
        code = _complain(str(error), error.exit_code)
    except OSError as error:
        code = _complain(str(error), MendloopError.exit_code)
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _complain(message: str, code: int) -> int:
    print(f"mendloop: {one_line(message, 2_000)}", file=sys.stderr)
    return code
