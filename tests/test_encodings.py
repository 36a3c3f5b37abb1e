"""Each encoding that users' files come in gives the text that they wrote."""

import codecs
import tracemalloc
from pathlib import Path

import pytest

from mendloop import BadInput, Client, TemplateJob
from mendloop.batch import read_batch
from mendloop_core.files import decode, open_text
from mendloop_worker.kinds.builds.fixing.tools import replaced
from tests.support.tools import write

ENCODINGS = [
    *("utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
]
TEXTS = [
    "Müller",
    "name\r\nJosé",
    "name\nM¡ller\n",
    "price\n€",
    "BMI,name\n22,Zoë\n",  # It starts as a bitmap does.
    "name\n" + "Zoë\n" * 40 + "\x1a",  # DOS's mark for the end of a file.
]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", TEXTS)
def test_a_small_file_gives_its_text_and_its_encoding(text, encoding):
    file = Path("file")
    file.write_bytes(text.encode(encoding))
    assert decode(file.read_bytes(), file) == (text, encoding)
    with open_text(file) as stream:
        assert stream.read() == text


def test_a_big_endian_byte_order_mark_is_followed():
    assert decode(codecs.BOM_UTF16_BE + "Müller".encode("utf-16-be"), Path("f"))[0] == "Müller"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_accent_is_read_without_holding_the_file(encoding):
    Path("big").write_bytes((b"x" * 1_023 + b"\n") * 32_000 + "Müller".encode(encoding))
    tracemalloc.start()
    try:
        with open_text(Path("big")) as stream:
            accented = [line for line in stream if not line.isascii()]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert accented == ["Müller"]
    assert peak < 8 << 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("shift", range(4))
def test_a_large_file_is_read_wherever_a_block_cuts_a_character(encoding, shift):
    text = "x" * shift + "name,city\n山田,🙂\n" * 70_000
    Path("big").write_bytes(text.encode(encoding))
    with open_text(Path("big")) as stream:
        assert stream.read() == text


def test_bytes_that_fit_no_encoding_are_refused():
    with pytest.raises(BadInput, match="f: not text in UTF-8, UTF-16 or Windows-1252"):
        decode(b"name\n\x81\x8d", Path("f"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_batch_is_read_as_other_files_are(encoding):
    write(".", {"jobs": '{"kind": "commit", "message": "Müller"}\r\n'.encode(encoding)})
    assert [job.message for job in read_batch(Path("jobs"))] == ["Müller"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_apply_writes_a_template_in_the_encoding_that_it_had(encoding):
    template = '{"by": "Müller", "n": {{ n | tojson }},}'
    write(".", {"t.j2": template.encode(encoding), "s.json": "{}", "r.csv": "n\nBo"})
    with Client() as client:
        job = client.submit(TemplateJob(template="t.j2", schema="s.json", rows="r.csv"))
        assert client.wait(job.id).status == "fixed"
        client.apply(job.id)
    assert Path("t.j2").read_bytes() == template.replace(",}", "}").encode(encoding)


def test_apply_refuses_a_fix_that_the_templates_encoding_cannot_hold():
    template = '{# Größe #}{"n" "{{ x }}"}'.encode("cp1252")
    write(
        ".",
        {
            "t.j2": template,
            "s.json": "{}",
            "r.csv": "x\nBo",
            "new": '{# → #}{"n": {{ x | tojson }}}',
        },
    )
    agent = f'cp {Path("new").absolute()} "$MENDLOOP_TEMPLATE"'
    with Client() as client:
        job = client.submit(
            TemplateJob(template="t.j2", schema="s.json", rows="r.csv", agent=agent)
        )
        assert client.wait(job.id).status == "fixed"
        with pytest.raises(BadInput, match='holds "→", which cp1252 lacks'):
            client.apply(job.id)
    assert Path("t.j2").read_bytes() == template


def test_an_edit_keeps_every_other_byte_of_a_file_that_is_not_utf_8():
    others = bytes(range(128, 256))
    assert replaced(b"caf\xe9 = 1\n" + others, "café = 1", "café = 2") == b"caf\xe9 = 2\n" + others
