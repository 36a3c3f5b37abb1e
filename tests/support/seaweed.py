"""A real S3 server on loopback: SeaweedFS."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.tools import free_port, until

KEY_ID, SECRET = "the-test-key-id", "the0test1secret2of3seaweed"


class S3Server:
    def __init__(self, folder):
        self._folder = folder
        parts = ("master", "volume", "filer", "s3")
        self._ports = {
            f"{part}.port{grpc}": free_port() for part in parts for grpc in ("", ".grpc")
        }
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.environment = {
            "MENDLOOP_BLOB_URL": "s3://jobs/night",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self._bucket = S3Store(
            "jobs",
            endpoint=endpoint,
            access_key_id=KEY_ID,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        command = ["weed", f"-logdir={self._folder}", "server", f"-dir={self._folder}"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-s3", "-s3.config=users.json", "-s3.port.iceberg=0"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=0"]
        command += ["-master.raftHashicorp", "-master.electionTimeout=200ms"]
        command += ["-master.heartbeatInterval=50ms"]
        command += [f"-{name}={port}" for name, port in self._ports.items()]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        until(self._takes_objects)

    def kill(self):
        self._process.kill()
        self._process.wait()
        for port in self._ports.values():  # No option moves the sockets for gRPC.
            for socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                socket.unlink()

    def objects(self):
        return {each["path"]: each["size"] for each in self._bucket.list("night").collect()}

    def _takes_objects(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(BaseError, FileNotFoundError):
            return self._bucket.put("ready", bytes(10_000))  # That also makes the bucket.
