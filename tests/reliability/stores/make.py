"""Writes the fixtures of the current format: `python -m tests.reliability.stores.make`.

Run it once for each new format. The fixtures of a released format never change.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from mendloop import BuildJob, Client, CommitJob, intake
from mendloop.client import dispatch_of
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.records import FORMAT
from tests.support.builds import TESTS, UPDATING, agent_changing, shell
from tests.support.commits import stage
from tests.support.fleet import on_redis
from tests.support.templates import agent_writing, obj, sizes_job, sizes_mended, text
from tests.support.tools import new_repo

FOLDER = Path(__file__).with_name(f"format-{FORMAT}")
REPO = Path("/tmp/example-repository")
_READ = {
    b"string": lambda redis, key: ["SET", key, redis.get(key)],
    b"hash": lambda redis, key: ["HSET", key, *sum(redis.hgetall(key).items(), ())],
    b"set": lambda redis, key: ["SADD", key, *redis.smembers(key)],
    b"zset": lambda redis, key: [
        *("ZADD", key),
        *(
            part
            for m, score in redis.zrange(key, 0, -1, withscores=True)
            for part in (b"%f" % score, m)
        ),
    ],
}


def portable_jobs():
    """Jobs carry their repository, as on Redis, so that a test can run them without it."""
    captured = intake.captured
    return patch.object(intake, "captured", lambda *given, **_: captured(*given, portable=True))


def fill(name):
    """Jobs of every kind, ended in several ways, one held for review and one still queued."""
    shutil.rmtree(REPO, ignore_errors=True)
    stage(new_repo(REPO, {"state": "red", "test_rates.py": TESTS}))
    rows = [{"c": "France"}, {"c": ""}]
    jobs = [
        sizes_job(agent=agent_writing(sizes_mended(3))),
        InlineTemplateJob(
            template='{"country": "{{ c }}"}', schema=obj("country", country=text(2)), rows=rows
        ),
        BuildJob(
            repo=REPO, command=["grep", "green", "state"], agent=agent_changing({"state": "green"})
        ),
        CommitJob(repo=REPO, message="Work"),
    ]
    with Client() as client, patch("socket.gethostname", lambda: "example"):
        dispatch_of(client).serve(["default"])
        with portable_jobs():
            held = client.submit(shell(REPO, "grep -q '== 10' test_rates.py", agent=UPDATING))
        assert client.wait(held.id).escalation.reason == "needs_review"
        for job in jobs:
            client.wait(client.submit(job).id)
        client.close()
        client.submit(sizes_job(agent=agent_writing(sizes_mended(3)), fresh=True), detach=True)
        records = [record.model_dump(mode="json") for record in client.list()]
    (FOLDER / f"{name}-records.json").write_text(json.dumps(records, indent=1) + "\n")
    shutil.rmtree(REPO)


def main():
    FOLDER.mkdir()
    with on_redis() as (folder, server):
        fill("redis")
        redis = server.client
        commands = [_READ[redis.type(key)](redis, key) for key in sorted(redis.keys("mendloop:*"))]
        lines = (
            json.dumps(command, default=lambda data: data.decode("latin-1")) for command in commands
        )
        (FOLDER / "redis.jsonl").write_text("\n".join(lines) + "\n")
        del os.environ["MENDLOOP_REDIS_URL"]
        fill("sqlite")
        with closing(sqlite3.connect(folder / "home/mendloop.db")) as store:
            store.execute("VACUUM INTO ?", [str(FOLDER / "mendloop.db")])


if __name__ == "__main__":
    main()
