"""`mendloop logs`: a check's output, masked and bounded, also while it runs."""

import re
import threading

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.errors import StoreUnavailable
from mendloop_core.job_log import LIMITS
from mendloop_core.secrets import Secrets
from mendloop_worker.kinds.builds.results.live_log import live_log
from mendloop_worker.kinds.builds.results.logs.masking import StreamMasker
from tests.support.builds import shell
from tests.support.tools import mendloop, until, write

TOKEN, PHRASE, LINES = "q8Zr.41xKp7vNw2", 'correct "horse" battery', "q7\nfirst-Line-77\nz9x\nk2"
SECRETS = Secrets().adding([TOKEN, PHRASE, LINES])
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
OUTPUT = (
    f"\x1b]0;a title\x07\x1b[31mcafé\x1b[0m {TOKEN[:5]}\x1b[1m{TOKEN[5:]} and {PHRASE}\r\n"
    f'{LINES}\n"correct \\"horse\\" battery" https://pat:hunter22@example.test\n'
    f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n{KEY_LINE}\n-----END PRIVATE KEY-----\n"
    f"Authorization:\nBearer abcdefghijklmnop\n10%\r20%\x1b[2J\x08\x9b\n{KEY_LINE}\nthe end"
).encode()
MASKED = (
    'café *** and ***\n***\n***\n***\n***\n"***" https://pat:***@example.test\n'
    "-----BEGIN PRIVATE KEY-----\n***\n***\n-----END PRIVATE KEY-----\n"
    f"Authorization:\nBearer ***\n10%\n20%\ufffd\ufffd\n{KEY_LINE}\nthe end\n"
)


def masked(*parts):
    masker = StreamMasker(SECRETS)
    return "".join(map(masker.feed, parts)) + masker.close()


def test_output_is_masked_alike_wherever_it_is_split():
    assert {masked(OUTPUT[:at], OUTPUT[at:]) for at in range(len(OUTPUT))} == {MASKED}
    assert masked(*(bytes([byte]) for byte in OUTPUT)) == MASKED


def test_an_unfinished_line_shows_its_whole_words_and_a_runners_dots():
    masker = StreamMasker(SECRETS)
    assert masker.feed(b"test_a.py ..F.") == "test_a.py ..F."
    assert masker.feed(b". key q8Zr") == ". key "


def test_no_part_of_a_secret_shows_where_a_line_is_cut():
    for padding in range(len(TOKEN)):
        shown = masked(b"x" * padding + TOKEN.encode() * 9_000, b"\nnext\n")
        assert re.fullmatch(r"x*\*+ \[mendloop: .*\]\nnext\n", shown)


def test_no_part_of_a_secret_shows_beside_a_gap():
    for at in range(OUTPUT.index(b"Authorization") - 1):
        masker = StreamMasker(SECRETS)
        shown = masker.feed(OUTPUT[:at]) + masker.feed_after_a_gap(OUTPUT[at:]) + masker.close()
        assert set(re.findall(r"\w+", shown)) <= set(re.findall(r"\w+", MASKED))
        assert shown.count(KEY_LINE) == 1


class TroubledStep:
    """Its store is down, or does not answer, until `is_back` is set."""

    def __init__(self, hangs):
        self.hangs, self.texts = hangs, []
        self.was_asked, self.is_back = threading.Event(), threading.Event()

    def log(self, addition):
        self.was_asked.set()
        if not self.is_back.wait(60 if self.hangs else 0):
            raise StoreUnavailable("down")
        self.texts.append(addition.text)


@pytest.mark.parametrize("hangs", [False, True])
def test_output_goes_on_through_an_outage_and_is_stored_after_it(hangs):
    step, read = TroubledStep(hangs), []
    with live_log(step, SECRETS, f"with {TOKEN}", read.append) as sink:
        sink(b"one\n")
        assert step.was_asked.wait(60)
        sink(b"two")
        assert read == [b"one\n", b"two"]
        step.is_back.set()
    assert "".join(step.texts) == "\n==> with *** <==\none\ntwo\n"


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_following_shows_a_line_during_a_silence_and_ends_with_the_job(
    store, request, repo, spawn, start_worker, monkeypatch, tmp_path
):
    if store == "redis":
        request.getfixturevalue("redis_server")
    monkeypatch.setenv("API_TOKEN", TOKEN)
    script = f'echo "begun $API_TOKEN"; until [ -e {tmp_path}/go ]; do sleep 0.05; done; printf end'
    with Client() as client:
        job = client.submit(shell(repo, script, sandbox="off"), detach=True)
    follower = spawn("logs", job.id[:8], "--follow")
    start_worker()
    until(lambda: "begun ***\n" in follower.log.read_text())
    assert follower.poll() is None
    (tmp_path / "go").touch()
    assert follower.wait(60) == 0
    stored = mendloop("logs", job.id).stdout
    assert re.fullmatch(r"==> .+ <==\nbegun \*\*\*\nend\n", stored)
    assert follower.log.read_text().endswith(stored)


def stored_log(job_id):
    return dispatch_of(Client()).ledger.store.read_log(job_id, 0)


def test_a_flood_keeps_its_start_and_its_end_and_says_what_is_left_out(repo, run):
    record = run(shell(repo, "seq -f %0200g 15000"))
    assert sum(len(piece.data) for piece in stored_log(record.id)) <= LIMITS.head + LIMITS.tail
    shown = mendloop("logs", record.id).stdout
    start, left_out, end = re.split(
        r"\[mendloop: about ([\d,]+) bytes are left out here\]\n", shown
    )
    assert int(start.split("\n")[1]) == 1
    assert end.endswith("015000\n")
    missing = range(int(start.split()[-1]) + 1, int(end.split()[0]))
    assert int(left_out.replace(",", "")) == pytest.approx(201 * len(missing), abs=1_000)


def test_each_run_has_a_heading_verify_adds_none_and_pruning_removes_all(repo, run):
    record = run(shell(repo, "cat rates.py; test -e a.txt", agent="echo a > a.txt"))
    assert record.status == "fixed"
    log = stored_log(record.id)
    assert b"".join(piece.data for piece in log).count(b"\n==> ") >= 2
    assert Client().verify(record.id).passed
    assert stored_log(record.id) == log
    assert Client().prune(0) == 1
    assert stored_log(record.id) == []


def test_a_job_with_no_output_says_so_and_shows_what_its_record_has(tmp_path):
    schema = '{"type": "object", "required": ["city"]}'
    write(tmp_path, {"a.j2": "{}", "schema.json": schema, "rows.csv": "name\nPat\n"})
    mendloop("template", "a.j2", "--schema", "schema.json", "--rows", "rows.csv")
    done = mendloop("logs", Client().list()[0].id, "--follow")
    assert (done.returncode, "has no stored output" in done.stderr) == (0, True)
    assert "city" in done.stdout
