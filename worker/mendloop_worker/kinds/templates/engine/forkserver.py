"""A process that loads the libraries once, and then forks for each folder named on its input.

No template ever runs in this process itself. It answers with the fork's exit code.
"""

import os
import select
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from mendloop_worker.kinds.templates.domains.postal import places
from mendloop_worker.kinds.templates.engine import sandbox

# One job takes about four requests. A worker that gets more is here to stay.
_REQUESTS_BEFORE_WARMING = 6


def main() -> None:
    for number, line in enumerate(sys.stdin.buffer):
        if number == _REQUESTS_BEFORE_WARMING:
            places.load_all()
        ended, held = os.pipe()
        if (child := os.fork()) == 0:
            _render(Path(os.fsdecode(bytes.fromhex(line.decode()))))
        os.close(held)
        # Input comes only between requests, so here it means that the worker is gone.
        if ended not in select.select([ended, sys.stdin], [], [])[0]:
            os.kill(child, signal.SIGKILL)
        os.close(ended)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _render(folder: Path) -> NoReturn:
    code = 1
    try:
        with (folder / "output").open("w") as output:
            for descriptor in (1, 2):
                os.dup2(output.fileno(), descriptor)
        sandbox.answer(folder)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


if __name__ == "__main__":
    main()
