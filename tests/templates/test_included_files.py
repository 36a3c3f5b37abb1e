"""A job carries the files that its template loads, and a repair may change any of them."""

import json
import subprocess
from pathlib import Path

import pytest

from mendloop import BadInput, Client, MendloopError, TemplateJob
from mendloop.batch import read_batch
from mendloop.http.bodies import Resolution, resolved
from mendloop.kinds.templates import applying
from mendloop.kinds.templates.includes import TemplateFiles
from mendloop_core.kinds.template_files import MAIN, joined
from mendloop_worker.kinds.templates.reply import files_in_reply
from tests.support.servers import says
from tests.support.templates import SIZE_ROWS, SIZE_SCHEMA, SIZES, obj, sizes_mended, text
from tests.support.tools import write

FOLDER = {
    "a.j2": '{% include "parts/b.j2" %}',
    "parts/b.j2": '{% import "a.j2" as cycle %}',
    "parts/eu/c.j2": "c",
    "parts/.hidden.j2": "h",
    "lib/m.j2": "m",
    "lib/a.j2": "shadowed",
    "x.j2": "x",
}


def captured(template):
    write(".", FOLDER | {"t.j2": template})
    return TemplateFiles(Path("t.j2"), [Path(), Path("lib")]).paths


@pytest.mark.parametrize(
    ("template", "files"),
    [
        ('{% extends "./a.j2" %}', "a.j2 parts/b.j2"),
        ("{%- from '/m.j2' import f with context -%}", "lib/m.j2"),
        ('{% include ["no.j2", "x.j2"] %}{% include "no.j2" ignore missing %}', "x.j2"),
        ('{% include "x.j2" if c else "m.j2" %}', "x.j2 lib/m.j2"),
        ('{% set n = {"A": "x.j2"}[c] %}{% include n %}', "x.j2"),
        ('{% include "parts/e" ~ c | lower ~ ".j2" %}', "parts/eu/c.j2"),
        ('{% include "parts/%s.j2" % c %}', "a.j2 parts/b.j2 parts/eu/c.j2"),
        ('{# {% include "no.j2" %} #}{% raw %}{% include "no.j2" %}{% endraw %}{% if %}', ""),
        ('{"a": {{ a },\n"b": {% include "x.j2" %} }', "x.j2"),
        ('{"a": {{ a , "b": {% include "x.j2" %}, {% include "m.j2" }', "x.j2 lib/m.j2"),
    ],
)
def test_every_file_that_may_be_loaded_is_found(template, files):
    assert set(map(str, captured(template).values())) == set(files.split())


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ('{% if %}\n{#\n#}{% include "no.j2" %}', r't.j2, line 3: no file "no.j2" in ., lib'),
        ('{% include ["no.j2", "nor.j2"] %}', '"no.j2" or "nor.j2"'),
        ('{% include "../t.j2" %}', "--search-path"),
        ('{% include "parts/.hidden.j2" %}', "is hidden"),
        ("{% include name %}", "is computed"),
        pytest.param(
            "".join(f"{{% set v{n} = v{n + 1} ~ v{n + 1} %}}" for n in range(40))
            + "{% include v0 %}",
            "too many steps",
            id="a name that doubles",
        ),
    ],
)
def test_a_file_that_cannot_be_captured_is_refused(template, said):
    with pytest.raises(BadInput, match=said):
        captured(template)


MAIN_TEXT = '{"n": "{{ n | twice }}", "to": {% include "to.j2" %}}\n'
TEAM = {
    "team/t/main.j2": MAIN_TEXT,
    "team/lib/to.j2": '{\r\n"country": "{{ country }}"}',
    "team/setup.py": "def configure(env):\n    env.filters['twice'] = lambda cell: cell * 2\n",
    "team/s.json": json.dumps(obj("to", to=obj("country", country=text(2, 2)))),
    "team/r.csv": "n,country\na,Germany\n",
}
LINE = {"kind": "template", "template": "t/main.j2", "schema": "s.json", "rows": "r.csv"}
LINE |= {"search_path": ["lib"], "jinja": "setup.py", "previous_schema": "s.json#/"}


def team_job(**more):
    write(".", TEAM | {"team/batch.jsonl": json.dumps(LINE | more)})
    return read_batch(Path("team/batch.jsonl"))[0]


def test_rules_repair_an_included_file_from_what_was_captured():
    with Client() as client:
        job_id = client.submit(team_job(out="../out.jsonl"), detach=True).id
        Path("team").rename("away")
        record = client.wait(job_id)
        Path("away").rename("team")
        assert Path("out.jsonl").read_text() == '{"n":"aa","to":{"country":"DE"}}\n'
        assert "+++ b/lib/to.j2" in client.diff(job_id)
        assert "to.j2" in {each.code: each.message for each in record.warnings}["included_changed"]
        assert "\\u0000" not in record.model_dump_json()

        subprocess.run(["git", "apply"], input=record.fix.patch.encode(), cwd="team", check=True)
        assert "already holds" in client.apply(job_id)
        write(".", TEAM)
        client.apply(job_id)
        assert Path("team/lib/to.j2").read_bytes().decode() == record.fix.included["to.j2"]
        with pytest.raises(BadInput, match="would write over"):
            client.save(job_id, out="team/r.csv")


@pytest.mark.parametrize("out", ["lib/to.j2", "setup.py", "old.json", "part.json"])
def test_out_replaces_no_input(out):
    write("team", {"old.json": '{"$ref": "part.json"}', "part.json": "{}"})
    with Client() as client, pytest.raises(BadInput, match="would write over"):
        client.submit(team_job(out=out, previous_schema="old.json"))


def test_a_jinja_file_that_is_no_python_is_refused_at_once():
    write("team", {"bad.py": "x = 1\ndef configure(:\n"})
    with Client() as client, pytest.raises(BadInput, match=r"bad\.py, line 2"):
        client.submit(team_job(jinja="bad.py"))


def test_one_that_fails_only_later_in_the_job_is_no_proposals_fault(tmp_path):
    job = team_job(
        template="wrong.j2", agent=f'touch {tmp_path}/gone; echo >> "$MENDLOOP_TEMPLATE"'
    )
    setup = f"import os\ndef configure(env):\n    assert not os.path.exists('{tmp_path}/gone')\n"
    write("team", {"setup.py": setup, "wrong.j2": '{"to": {"country": "{{ [][1] }}"}}'})
    with Client() as client:
        record = client.wait(client.submit(job).id)
    assert (record.escalation.reason, record.attempts) == ("environment", ())
    assert "--jinja fails in configure: AssertionError" in record.escalation.root_cause


@pytest.mark.parametrize("obstacle", ["an edit", "a full disk"])
def test_a_fix_is_written_whole_or_not_at_all(obstacle, monkeypatch):
    paths, write_whole = {MAIN: Path("t"), "a": Path("a")}, applying.write_whole
    write(".", {"t": "1", "a": "mine" if obstacle == "an edit" else "2"})

    def failing(path, *args, **options):
        return write_whole(Path("/dev/full") if path.name == "a" else path, *args, **options)

    monkeypatch.setattr(applying, "write_whole", failing)
    with pytest.raises(MendloopError, match=r"a has changed|No space"):
        applying.apply_repair(joined({MAIN: "1", "a": "2"}), joined({MAIN: "3", "a": "4"}), paths)
    assert Path("t").read_text() == "1"


def sizes_job(**options):
    files = {"t.j2": '{% include "p/size.j2" %}', "p/size.j2": SIZES + "\n", "private.j2": "{}"}
    write(".", files | {"s.json": json.dumps(SIZE_SCHEMA), "r.json": json.dumps(SIZE_ROWS)})
    return TemplateJob(template="t.j2", schema="s.json", rows="r.json", **options)


def test_the_model_sees_and_changes_an_included_file(run, model):
    model.script = [says(f"### p/size.j2\n```jinja2\n{sizes_mended(3)}\n```\nLooked up.")]
    record = run(sizes_job())
    assert record.fix.included == {"p/size.j2": sizes_mended(3) + "\n"}
    asked = json.dumps(model.requests)
    assert (json.dumps(SIZES)[1:-1] in asked, "\\u0000" in asked) == (True, False)


def test_an_agent_changes_an_included_file_and_can_add_none(run):
    write(".", {"1": "{}\0new.j2\0{}", "2": sizes_mended(3)})
    agent = f"cp {Path.cwd()}/$(grep -c 'is not text' | sed 's/1/2/;s/0/1/') p/size.j2"
    record = run(sizes_job(agent=agent))
    assert record.attempts[0].rejected == "is not text"
    assert record.fix.included == {"p/size.j2": sizes_mended(3)}


def test_a_reply_is_split_at_its_file_names_even_where_a_file_leaves_a_brace_open():
    reply = 'So.\n**`head.j2`**\n```jinja2\n{"a": 1,\n```\nAnd here is t.j2:\n\n```\n{{ b }}\n```'
    files = {"head.j2": '{"a": 1,', "t.j2": "{{ b }}"}
    assert files_in_reply(reply, ["t.j2", "head.j2"]) == (files, "So.")


def test_a_person_mends_an_included_file_in_place_and_an_upload_reads_no_other(run):
    parent = run(sizes_job())
    with Client() as client:
        for name in ("private.j2", Path("private.j2").absolute()):
            upload = Resolution(option="manual_fix", template=f'{{% include "{name}" %}}')
            with pytest.raises(BadInput, match="no file"):
                resolved(client, parent.id, upload)
        write(".", {"p/size.j2": '{% include "private.j2" %}', "private.j2": sizes_mended(3)})
        record = client.wait(client.resolve(parent.id, "manual_fix", "t.j2").id)
        assert set(record.fix.included) == {"p/size.j2", "private.j2"}
        assert "already holds" in client.apply(record.id)


def test_a_file_that_a_person_adds_to_hide_a_shared_one_is_not_written_over_it(run):
    job = sizes_job(search_path=["lib"])
    Path("lib").mkdir()
    Path("p").rename("lib/p")
    parent = run(job)
    write(".", {"p/size.j2": sizes_mended(3)})
    with Client() as client:
        record = client.wait(client.resolve(parent.id, "manual_fix", "t.j2").id)
        assert "already holds" in client.apply(record.id)
    assert Path("lib/p/size.j2").read_text() == SIZES + "\n"
