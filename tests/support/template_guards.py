"""Puts the corpus of templates through the guards."""

import json
import tempfile
from pathlib import Path

from mendloop_worker.kinds.templates.engine.sandbox import Sandbox
from mendloop_worker.kinds.templates.render_client import RenderResult
from tests.support.template_corpus import ORIGINAL, ROWS, SCHEMA


def review(template, hint=""):
    request = {"columns": list(ROWS[0]), "chunks": 1, "template": template, "hint": hint}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.json").write_text(json.dumps(SCHEMA))
        Path(folder, "rows-0").write_text(json.dumps(ROWS))
        sandbox = Sandbox(
            Path(folder), request | {"reference": ORIGINAL, "reference_renders": True}
        )
        return RenderResult.model_validate(sandbox.guard())
