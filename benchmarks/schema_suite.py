"""Compares our validation with `jsonschema` on a checkout of the JSON Schema Test Suite.

Usage: python -m benchmarks.schema_suite FOLDER
"""

import json
import sys
from pathlib import Path

from jsonschema.validators import Draft7Validator, Draft202012Validator
from referencing import Registry

from mendloop_worker.kinds.templates.engine.check.schema import Schema

_DRAFTS = {"draft7": Draft7Validator, "draft2020-12": Draft202012Validator}


def main(suite):
    for draft, reference in _DRAFTS.items():
        cases, differing = 0, []
        for file in sorted(Path(suite, "tests", draft).glob("*.json")):
            for group in json.loads(file.read_text(encoding="utf-8")):
                schema = group["schema"]
                if "localhost:1234" in json.dumps(schema):  # The suite's remote references.
                    continue
                if isinstance(schema, dict):
                    schema.setdefault("$schema", reference.META_SCHEMA["$schema"])
                for test in group["tests"]:
                    cases += 1
                    ours = not Schema(schema).breaches(test["data"])
                    try:
                        theirs = reference(schema, registry=Registry()).is_valid(test["data"])
                    except Exception:  # Python's expressions lack \p{...}.
                        theirs = test["valid"]
                    if ours != theirs:
                        verdict = "accept" if ours else "refuse"
                        differing.append(f"{file.name}: {test['description']}: only we {verdict}")
        print(f"{draft}: {len(differing)} of {cases} cases differ", *differing, sep="\n  ")


if __name__ == "__main__":
    main(sys.argv[1])
