"""What one would write with Celery alone: a chain of tasks that are acknowledged late."""

import json
import os
import sys
import time
import urllib.request

from celery import Celery, chain


def app_for(url, lease=3_600):
    app = Celery("bare", broker=url, set_as_current=False)
    app.conf.update(
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        task_ignore_result=True,
        broker_connection_max_retries=None,
        broker_transport_options={"visibility_timeout": lease},
        worker_enable_remote_control=False,
    )

    @app.task(name="step", shared=False, lazy=False)
    def step(job, number, seconds):
        time.sleep(seconds)
        line = {"message": "step recorded", "job": job, "step": number}
        os.write(sys.__stderr__.fileno(), json.dumps(line).encode() + b"\n")

    @app.task(name="notify", bind=True, shared=False, lazy=False)
    def notify(task, job):
        headers = {"Idempotency-Key": task.request.id}
        body = json.dumps({"id": job}).encode()
        urllib.request.urlopen(
            urllib.request.Request(os.environ["MENDLOOP_NOTIFY_URL"], body, headers)
        )

    return app


def submit_chain(app, job, *, fixable=True, seconds=0):
    steps = [app.tasks["step"].si(job, number, seconds) for number in range(3)]
    chain(*steps, *([] if fixable else [app.tasks["notify"].si(job)])).apply_async()


if __name__ == "__main__":
    app = app_for(
        os.environ["MENDLOOP_REDIS_URL"], float(os.environ.get("MENDLOOP_LEASE_SECONDS", 3_600))
    )
    app.worker_main([*sys.argv[1:], "--without-gossip", "--without-mingle", "--without-heartbeat"])
