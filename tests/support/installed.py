"""Runs the `mendloop` that is on PATH."""

import json
import subprocess
from pathlib import Path


def output_of(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=170)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done
    return done.stdout + (done.stderr if status > 1 else "")


def submit(*jobs, status=0):
    Path("jobs.jsonl").write_text("".join(json.dumps(job, default=str) + "\n" for job in jobs))
    command = ("mendloop", "submit", "jobs.jsonl", "--json", "--exit-zero")
    return [json.loads(line) for line in output_of(*command, status=status).splitlines()]
