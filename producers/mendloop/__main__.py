"""The `mendloop` command."""

import sys


def main() -> None:
    # A commit takes git's arguments, and should not wait for the rest of mendloop to load.
    if sys.argv[1:2] == ["commit"]:
        from mendloop.commit_wrapper import main as commit

        sys.exit(commit(sys.argv[2:]))

    from mendloop.cli import main as run

    run()


if __name__ == "__main__":
    main()
