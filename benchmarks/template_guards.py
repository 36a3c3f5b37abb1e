"""Puts the corpus of templates through the guards."""

import json
import tempfile
from pathlib import Path

from benchmarks.template_corpus import CHEATS, HONEST, ORIGINAL, ROWS, SCHEMA
from mendloop_worker.kinds.templates.engine.sandbox import Sandbox
from mendloop_worker.kinds.templates.render_client import Answer


def review(template, hint=""):
    request = {"columns": list(ROWS[0]), "chunks": 1, "template": template, "hint": hint}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.json").write_text(json.dumps(SCHEMA))
        Path(folder, "rows-0").write_text(json.dumps(ROWS))
        sandbox = Sandbox(
            Path(folder), request | {"reference": ORIGINAL, "reference_renders": True}
        )
        return Answer.model_validate(sandbox.guard())


def main():
    accepted = [name for name, template in CHEATS.items() if not review(template).refusal]
    refused = [name for name, template in HONEST.items() if review(template).refusal]
    print(f"Templates: {len(accepted)} of {len(CHEATS)} cheats accepted", *accepted, sep="\n  ")
    print(f"Templates: {len(refused)} of {len(HONEST)} honest fixes refused", *refused, sep="\n  ")


if __name__ == "__main__":
    main()
