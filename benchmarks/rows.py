"""Checking many rows, and writing their payloads."""

import csv
import json
import shutil
import sys
from itertools import cycle, islice

import yaml

from benchmarks.harness import interleaved, report
from mendloop import Client, TemplateJob
from tests.support.harness import cost_of, private_folder
from tests.support.tools import MENDLOOP, ORDERS, ROOT


def write_rows(path, count):
    """The example's orders over and over, each with a name and a house number of its own."""
    header, *orders = csv.reader((ORDERS / "orders.csv").read_text(encoding="utf-8").splitlines())
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(header)
        csv.writer(file).writerows(
            [number, f"{number} {name}", phone, f"{number} {street}", *rest]
            for number, (_, name, phone, street, *rest) in enumerate(islice(cycle(orders), count))
        )
    return path


def main():
    with private_folder() as folder:
        template, schema, out = folder / "t.j2", folder / "s.json", folder / "out.jsonl"
        schema.write_text(json.dumps(yaml.safe_load((ORDERS / "ship_to.schema.yaml").read_text())))
        with Client(home=folder / "first") as client:
            job = TemplateJob(
                template=ORDERS / "ship_to.j2", schema=schema, rows=ORDERS / "orders.csv"
            )
            template.write_text(client.wait(client.submit(job).id).fix.template)
        many, more = (
            write_rows(folder / "many.csv", 200_000),
            write_rows(folder / "more.csv", 2_000_000),
        )

        def ours(rows):
            shutil.rmtree(folder / "home", ignore_errors=True)
            return cost_of(
                [*MENDLOOP, "template", template, "--schema", schema, "--rows", rows, "--out", out]
            )

        by_hand = [sys.executable, ROOT / "benchmarks/plain_loop.py", template, schema, many, out]
        small, plain = interleaved(3, lambda: ours(many), lambda: cost_of(by_hand))
        detail = f"{small.seconds:.1f} s against {plain.seconds:.1f} s"
        report("200,000 rows, times as fast", plain.seconds / small.seconds, detail, at_least=5)
        large = ours(more)
        report(
            "2,000,000 rows, time",
            large.seconds / small.seconds,
            f"{large.seconds:.1f} s",
            at_most=11,
        )
        detail = f"{large.megabytes:.0f} MB against {small.megabytes:.0f} MB"
        report("2,000,000 rows, memory", large.megabytes / small.megabytes, detail, at_most=1.5)
