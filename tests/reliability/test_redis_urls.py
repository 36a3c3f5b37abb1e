"""Store and broker read a Redis URL alike, and no error shows its password."""

import json
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st
from redis.connection import URL_QUERY_ARGUMENT_PARSERS, parse_url

from mendloop import BadInput, Client, MendloopError
from mendloop.client import dispatch_of
from mendloop_core.queue import Broker
from mendloop_core.redis_url import OPTIONS, problem_with
from tests.support.servers import RedisServer
from tests.support.templates import EXAMPLE, sizes_job
from tests.support.tools import free_port, mendloop, needs, record_of

PASSWORD = "Zebra#1/Yak?x=@[Ox]&+%41 é;"


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="module")
def listening():
    """One Redis on TCP, TLS and a socket. Its folder is short enough for a socket's path."""
    needs("redis-server", "openssl")
    with tempfile.TemporaryDirectory() as name:
        folder, tls_port = Path(name), free_port()
        cert, key = folder / "cert.pem", folder / "key.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        request += " -subj /CN=test -addext subjectAltName=DNS:localhost"
        subprocess.run(
            [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
        )
        server = RedisServer(
            folder,
            *("--bind", "127.0.0.1", "-::1", "--unixsocket", folder / "redis.sock"),
            *("--tls-port", tls_port, "--tls-ca-cert-file", cert),
            *("--tls-cert-file", cert, "--tls-key-file", key),
        )
        server.allow(password=PASSWORD)
        server.parts = {
            "user": f"limited:{quote(PASSWORD, safe='')}",
            "password": quote(PASSWORD, safe=""),
            "port": server.port,
            "tcp": f"127.0.0.1:{server.port}",
            "tls": tls_port,
            "cert": cert,
            "identity": f"ssl_certfile={cert}&ssl_keyfile={key}",
            "socket": folder / "redis.sock",
        }
        yield server
        server.kill()


@pytest.fixture
def server(listening):
    listening.client.flushall()
    listening.client.acl_log_reset()
    return listening


def filled_databases(server):
    return list(server.client.info("keyspace"))


@pytest.mark.parametrize(
    "url",
    [
        "redis://{tcp}?db=5",
        "redis://{tcp}/2?db=5",
        "REDIS://{tcp}/5/?protocol=2&",
        "redis://{tcp}/5?protocol=3&legacy_responses=false",
        "redis://{tcp}/5?socket_keepalive=yes&socket_read_size=512&retry_on_error=TimeoutError",
        "redis://{tcp}/5?encoding=ascii&max_connections=1&timeout=1&client_name=me@host",
        "redis://{tcp}/5?username=limited&password={password}",
        "redis://?host=127.0.0.1&port={port}&db=5",
        "redis://{user}@:{port}/5?protocol=2",
        pytest.param(
            "redis://{user}@[::1]:{port}/5",
            marks=pytest.mark.skipif(not has_ipv6(), reason="this host has no IPv6 loopback"),
        ),
        "unix://{socket}?db=5&username=limited&password={password}",
        "rediss://127.0.0.1:{tls}/5?{identity}&ssl_cert_reqs=none",
        "rediss://127.0.0.1:{tls}/5?{identity}&ssl_ca_certs={cert}&ssl_check_hostname=false",
    ],
)
def test_the_job_and_its_message_land_in_the_same_database(server, url):
    with Client(redis_url=url.format(**server.parts)) as client:
        job = client.submit(sizes_job(hint="é"), detach=True)
        assert client.list() == [job]
        with closing(Broker(dispatch_of(client).settings)) as broker:
            broker.probe(["default"])
    assert filled_databases(server) == ["db5"]
    with redis.Redis("127.0.0.1", server.port, db=5) as database:
        assert job.id.encode() in database.lindex("mendloop.queue.default", 0)


@pytest.mark.parametrize(
    "url",
    [
        "redis://{user}@{tcp}?db=5&health_check_interval=1&protocol=2&socket_timeout=0.9"
        "&socket_connect_timeout=9&retry_on_timeout=true&decode_responses=true&max_connections=1",
        "rediss://{user}@localhost:{tls}/5?{identity}&ssl_ca_certs={cert}&ssl_cert_reqs=required",
        "unix://{user}@{socket}?db=5&protocol=3",
    ],
    ids=["tcp", "tls", "unix"],
)
def test_a_worker_runs_a_job_as_a_limited_user(server, url, start_worker, monkeypatch):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", f"{url.format(**server.parts)}&client_name=ours")
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "600")  # No sweep makes up for a lost message.
    worker = start_worker()
    assert record_of(mendloop("template", *EXAMPLE, "--json"))["status"] == "fixed"
    waiting = [each for each in server.client.client_list() if each["cmd"] == "brpop"]
    assert {(each["user"], each["name"], each["db"]) for each in waiting} == {
        ("limited", "ours", "5")
    }
    worker.terminate()
    assert worker.wait(30) == 0
    assert {json.loads(line)["level"] for line in worker.log.read_text().splitlines()} == {"info"}
    assert (filled_databases(server), server.client.acl_log()) == (["db5"], [])


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://{tcp}?helth_check_interval=3", '"helth_check_interval". Did you mean "health_'),
        ("redis://{tcp}?ssl_ca_certs={cert}", "needs a URL that starts with rediss://"),
        ("redis://{tcp}?retry=3", 'unknown option "retry"'),
        ("redis://{tcp}/zero", "should have the form"),
        ("redis://{tcp}?db=zero", "Invalid value for 'db'"),
        ("redis://{tcp}/99", "DB index is out of range"),
        ("redis://{tcp}?protocol=4", "protocol must be either 2 or 3"),
        ("redis://{tcp}?socket_timeout=-1", "Timeout value out of range"),
        ("redis://{tcp}?client_name=a+b", "cannot contain spaces"),
        ("redis://limited:wrong@{tcp}", "percent-encode"),
        ("unix://{socket}?socket_keepalive=1", "needs a URL that starts with redis://"),
        ("unix://", "cannot use Redis"),
        ("rediss://localhost:{tls}?{identity}", "certificate verify failed"),
        ("rediss://127.0.0.1:{tls}?{identity}&ssl_ca_certs={cert}", "IP address mismatch"),
        ("rediss://localhost:{tls}?ssl_cert_reqs=maybe", "Certificate Requirements"),
        (
            "rediss://localhost:{tls}?ssl_ca_certs=missing.pem",
            '"ssl_ca_certs", which names no file',
        ),
        ("rediss://localhost:{tls}?ssl_min_version=5", "Unsupported"),
    ],
)
def test_a_url_that_cannot_work_is_refused_with_its_cause(server, url, cause):
    with pytest.raises(MendloopError) as refusal:
        Client(redis_url=url.format(**server.parts))
    assert cause in str(refusal.value)


def test_every_option_that_redis_py_parses_is_known():
    assert URL_QUERY_ARGUMENT_PARSERS.keys() <= set(OPTIONS["rediss"])


def all_said_by(error):
    """Error reporters also read the errors that a traceback leaves out."""
    return f"{error!r} {all_said_by(error.__cause__ or error.__context__)}" if error else ""


@pytest.mark.parametrize("source", ["environment", "file", "argument"])
@pytest.mark.parametrize(
    "url",
    [
        "redis://:Zebra#Yak@127.0.0.1:9/0",
        "redis://:Zebra[Yak]@127.0.0.1:9/0",
        "redis://:Zebra℀Yak@127.0.0.1:9/0",
        "redis://:4711/Yak@127.0.0.1:9/0",
        "redis://:4711#Yak@127.0.0.1:9/0",
        "redis://localhost:4711?Yak=Zebra@127.0.0.1:9/0",
        "redis://:Zebra",
        "redis://127.0.0.1:9?password=Zebra&Yak",
        "redis://127.0.0.1:9?password=Zebra#Yak",
        "unix://:4711/Yak@/nowhere/redis.sock",
    ],
)
def test_a_password_that_breaks_the_url_is_not_shown(url, source, monkeypatch):
    if source == "environment":
        monkeypatch.setenv("MENDLOOP_REDIS_URL", url)
    elif source == "file":
        Path("mendloop.toml").write_text(f"redis_url = {json.dumps(url)}")
    with pytest.raises(BadInput, match="percent-encode") as refusal:
        Client(**({"redis_url": url} if source == "argument" else {}))
    assert not [piece for piece in ("Zebra", "Yak", "4711") if piece in all_said_by(refusal.value)]


@settings(max_examples=1_000)
@given(
    st.sampled_from(["redis://:{}@host:1/2", "rediss://me:{}@host", "unix://:{}@/host?db=2"]),
    st.lists(st.sampled_from(["Zebra", "4711", *"#/?@[]:&=;+ "]), min_size=1).map("".join),
)
def test_an_unescaped_password_is_read_whole_or_refused_unseen(form, password):
    if problem := problem_with(form.format(password)):
        assert "percent-encode" in problem
        assert not [piece for piece in ("Zebra", "4711") if piece in problem]
    else:
        assert parse_url(form.format(password))["password"] == password


def test_a_password_that_redis_repeats_is_not_shown(tmp_path):
    needs("redis-server")
    server = RedisServer(tmp_path, "--rename-command", "HELLO", "")
    try:
        with pytest.raises(MendloopError, match="unknown command") as refusal:
            Client(redis_url=f"{server.url}?password=Zebra&protocol=3")
    finally:
        server.kill()
    assert "Zebra" not in all_said_by(refusal.value)


def test_the_command_line_refuses_in_one_line(monkeypatch):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", "redis://127.0.0.1:9?pasword=Zebra")
    done = mendloop("worker")
    said = (
        'mendloop: MENDLOOP_REDIS_URL has an unknown option "pasword". Did you mean "password"?\n'
    )
    assert (done.returncode, done.stderr) == (2, said)
