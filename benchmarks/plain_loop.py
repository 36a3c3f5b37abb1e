"""Checks rows as one would by hand: `plain_loop.py TEMPLATE SCHEMA ROWS OUT`."""

import csv
import json
import sys
from pathlib import Path

import jinja2
import jsonschema

from mendloop_worker.kinds.templates.filters import TEMPLATE_FILTERS

source, schema, rows, out = map(Path, sys.argv[1:])
environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
environment.filters.update(TEMPLATE_FILTERS)
template = environment.from_string(source.read_text())
validator = jsonschema.Draft202012Validator(json.loads(schema.read_text()))
with rows.open(newline="") as table, out.open("w") as payloads:
    for row in csv.DictReader(table):
        payload = json.loads(template.render(row))
        validator.validate(payload)
        payloads.write(json.dumps(payload) + "\n")
