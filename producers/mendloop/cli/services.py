"""The commands that keep running, and the one that says whether they can."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option, Typer

from mendloop_core.errors import MendloopError

app = Typer()
log = logging.getLogger("mendloop")


@app.command()
def worker(
    concurrency: Annotated[int | None, Option(min=1, metavar="N", help="Steps at once.")] = None,
    queue: Annotated[list[str] | None, Option(metavar="NAME", help="May be repeated.")] = None,
) -> int:
    """Take jobs and fire schedules. SIGTERM lets the running steps end first."""
    from mendloop.client import Client
    from mendloop.service import log_json_lines, working
    from mendloop_core.parsing import parse
    from mendloop_core.values import JobOptions

    queues = [parse(JobOptions, {"queue": name}, None).queue for name in queue or ["default"]]
    client, stop, hurry = Client(), threading.Event(), threading.Event()

    def on_signal(number: int, _: object) -> None:
        if stop.is_set() or number == signal.SIGINT:
            hurry.set()
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    log_json_lines()
    with working(client, queues, concurrency, drain_until=hurry) as running:
        log.info("worker ready for %s", ", ".join(queues))
        while not stop.wait(0.2):
            running.raise_if_failed()
        log.info("worker stopping")
    return 130 if hurry.is_set() else 0


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65_535, metavar="N")] = 8377,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to bind.")] = "127.0.0.1",
) -> None:
    """Serve the HTTP API and the review page."""
    with _needing("server"):
        from mendloop.http.server import serve

    serve(host, port)


@app.command()
def mcp() -> None:
    """Serve MCP on standard input and output."""
    with _needing("mcp"):
        from mendloop.mcp import serve

    serve()


@app.command()
def doctor() -> int:
    """Check what mendloop needs here, and say how to mend it."""
    from mendloop.doctor import examine

    results = examine()
    for result in results:
        print(f"{result.level:<5} {result.name}: {result.found}")
        if result.remedy:
            print(f"      {result.remedy}")
    return MendloopError.exit_code if any(result.level == "fail" for result in results) else 0


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MendloopError(f"{error}. Install it: pip install 'mendloop[{extra}]'") from None
