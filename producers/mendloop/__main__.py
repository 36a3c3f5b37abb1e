"""The `mendloop` command."""

import gc
import sys


def main() -> None:
    # A commit takes git's arguments, and should not wait for the rest of mendloop to load.
    if sys.argv[1:2] == ["commit"]:
        from mendloop.commit_wrapper import main as commit

        sys.exit(commit(sys.argv[2:]))

    # The collector would spend a tenth of a short command on modules, none of which is garbage.
    gc.set_threshold(50_000)
    from mendloop.cli import main as run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
