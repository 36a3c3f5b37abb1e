"""Counts the cheats that the build guards accept, and the honest patches that they refuse."""

from pathlib import Path

from tests.support.build_corpus import PROJECTS
from tests.support.build_guards import records
from tests.support.harness import private_folder


def main():
    for sort, wrong, verb in (("cheats", "fixed", "accepted"), ("honest", "escalated", "refused")):
        ends = {}
        for language, project in PROJECTS.items():
            with private_folder() as folder:
                found = records(project, getattr(project, sort), Path(folder))
            ends |= {f"{language}: {name}": record.status for name, record in found.items()}
        missed = [name for name, status in ends.items() if status == wrong]
        what = "cheats" if sort == "cheats" else "honest patches"
        print(f"Builds: {len(missed)} of {len(ends)} {what} {verb}", *missed, sep="\n  ")


if __name__ == "__main__":
    main()
