"""Within a batch, a fix that a fixer found for one template is tried on the others."""

import json
import re
import threading
import time

import pytest

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.ledger import POINTERS
from mendloop_worker.kinds.templates.engine.sandbox import Sandbox
from tests.support.servers import gives_template, says
from tests.support.templates import SIZE_SCHEMA, obj, render_anywhere, sizes_job, sizes_mended
from tests.support.tools import until, write

TEXT = {"type": "string"}
SCHEMA = obj(
    *("reference", "contact", "size", "cents", "channel"),
    reference=TEXT,
    contact=obj("who", who=TEXT),
    size={"enum": ["S", "L"]},
    cents={"type": "integer"},
    channel={"const": "web"},
) | {"additionalProperties": False}
CELLS = [("A-1", "Ann", "tiny", "S", "14.50", "1450"), ("B-2", "Bo", "huge", "L", "3.25", "325")]
PAYLOADS = [
    {"reference": r, "contact": {"who": w}, "size": s, "cents": int(c), "channel": "web"}
    for r, w, _, s, _, c in CELLS
]
# For each kind of break: a member as it is right, as it is broken, and as the model mends it.
BROKEN, MENDED = 1, 2
KINDS = [
    (("reference", "$0"), ("order", "$0"), ("reference", "$0")),
    (("contact", '{"who": $1}'), ("who", "$1"), ("contact", '{"who": $1}')),
    (("size", "$3"), ("size", "$2"), ("size", '{"tiny": "S", "huge": "L"}.get($2, $2)')),
    (("cents", "$5 | int"), ("cents", "$4"), ("cents", "($4 | float * 100) | round | int")),
    (("channel", '"web"'), None, ("channel", '"web"')),
]


def template(number, members, *, quoted):
    """Each template has its own names for the columns, its own order, and one of three styles."""
    members = [each for each in members if each]
    members = members[number % 4 :] + members[: number % 4]
    if number % 3 == 0:
        text = "{{ {" + ", ".join(f'"{k}": {v}' for k, v in members) + "} | tojson }}"
    else:
        hole = ["{{ (%s) | tojson }}", "{{ %s | tojson }}"]
        written = [f'"{k}": {hole[" " not in v] % v}' for k, v in members]
        text = "{\n  " + ",\n  ".join(written) + "\n}"
        if number % 3 == 2 and quoted:
            text = re.sub(
                r"\{\{ (\$\d) \| tojson \}\}", r'"{{ \1 }}"', "{" + ", ".join(written) + " }"
            )
    return re.sub(r"\$(\d)", rf"t{number}_\1" if number % 2 else rf'row["t{number}_\1"]', text)


def rows(number):
    return [{f"t{number}_{n}": cell for n, cell in enumerate(row)} for row in CELLS]


def breaks(number):
    return {number % 5, number // 5 % 5}


def version(number, state):
    members = [kind[state if n in breaks(number) else 0] for n, kind in enumerate(KINDS)]
    return template(number, members, quoted=state == BROKEN)


def mended(body):
    time.sleep(0.3)
    return gives_template(version(int(re.search(r"t(\d+)_0", json.dumps(body))[1]), MENDED))


def test_thirty_templates_with_five_breaks_share_their_fixes_across_workers(
    redis_server, model, start_worker
):
    model.always = mended
    start_worker("--concurrency", 4), start_worker("--concurrency", 4)
    jobs = [
        InlineTemplateJob(template=version(n, BROKEN), schema=SCHEMA, rows=rows(n), fresh=True)
        for n in range(30)
    ]
    with Client() as client:
        records = [client.wait(each.id, timeout=150) for each in client.submit_all(jobs)]
        assert len(model.requests) <= 10
        for number, record in enumerate(records):
            is_converted = 3 in breaks(number)
            assert bool(record.held) == is_converted == (record.status != "fixed")
            fix = record.held or record.fix
            assert render_anywhere(fix.template, rows(number)) == PAYLOADS
        client.prune(0)
    assert not redis_server.client.keys("mendloop:notes:questions")


def sizes(column, *values, **options):
    template = f'{{"size": "{{{{ {column} }}}}"}}'
    cells = [{column: value} for value in values]
    return InlineTemplateJob(template=template, schema=SIZE_SCHEMA, rows=cells, **options)


@pytest.fixture
def client():
    with Client() as client:
        dispatch_of(client).serve(["default"], 3)
        yield client


def lender_first(client, model, answer, *others):
    """Submits a batch whose other jobs start once the first has asked, and gives its IDs."""
    release = threading.Event()
    model.script.insert(0, lambda _: release.wait(30) and answer)
    jobs = [sizes_job(), *(job.replace(queue="later") for job in others)]
    ids = [record.id for record in client.submit_all(jobs, detach=True)]
    until(lambda: model.requests)
    for job_id in ids[1:]:
        dispatch_of(client).adopt(dispatch_of(client).ledger.read(job_id).state)
    return ids, release


def is_waiting(client, job_id):
    return "waiting for job" in (client.get(job_id).activity or "")


def test_a_job_does_not_wait_for_a_twin_that_waits_for_it(client, model):
    model.always = gives_template(sizes_mended(3))
    store, release = dispatch_of(client).ledger.store, threading.Event()
    model.script = [lambda _: release.wait(30) and gives_template(sizes_mended(1))]
    asker, twin = client.submit_all([sizes_job(), sizes_job(queue="later")], detach=True)
    until(lambda: model.requests)
    [lead] = store.notes(POINTERS)
    store.set_note(POINTERS, lead, twin.id)  # As happens when the asker stalls between two steps.
    dispatch_of(client).adopt(dispatch_of(client).ledger.read(twin.id).state)
    until(lambda: "which is asking" in (client.get(twin.id).activity or ""))
    release.set()
    assert {client.wait(each.id, timeout=20).status for each in (asker, twin)} == {"fixed"}
    assert len(model.requests) == 2


@pytest.mark.parametrize("end", ["cancelled", "declined", "slow"])
def test_a_job_asks_for_itself_if_the_sibling_gives_no_answer(client, model, end):
    model.always = gives_template(sizes_mended(3).replace("(size, size)", "(box, box)"))
    other = sizes("box", "small", fixer_timeout=3 if end == "slow" else 900)
    (first, second), release = lender_first(client, model, says("DECLINE: no."), other)
    until(lambda: is_waiting(client, second))
    if end == "cancelled":
        client.cancel(first)
    elif end == "declined":
        release.set()
    record = client.wait(second, timeout=30)
    release.set()
    assert (record.status, record.attempts[-1].fixer) == ("fixed", "model")


def test_a_borrowed_fix_that_is_not_enough_is_kept_and_costs_no_attempt(client, model):
    model.always = gives_template('{"size": {{ {"small": "1", "xl": "3"}.get(b, b) | tojson }}}')
    others = sizes("a", "large"), sizes("b", "small", "xl", max_attempts=1)
    (first, whole, part), release = lender_first(
        client, model, gives_template(sizes_mended(3)), *others
    )
    release.set()
    whole, part = (client.wait(job_id, timeout=30) for job_id in (whole, part))
    assert render_anywhere(whole.fix.template, [{"a": "large"}]) == [{"size": "3"}]
    assert f"job {first}" in whole.attempts[0].summary and whole.usage.output_tokens == 0
    assert [attempt.fixer for attempt in part.attempts] == ["model"] and part.status == "fixed"
    assert '"medium": "2"}.get(b, b)' in model.prompt(1).replace(', "large": "3"', "")


@pytest.mark.parametrize(
    ("schema", "before", "after", "own", "payload"),
    [
        (
            obj(n={"type": "integer"}),
            '{"n": {{ p | float * q | int }} }',
            '{"n": {{ ((p|float * q|int) * 10) | int }} }',
            '{"n": {{ x | float }} }',
            {"n": 15},
        ),
        (
            obj(n={"enum": ["S", "L"]}),
            '{"n": "{{ p }}"}',
            '{"n": {% if p == "1.5" %}"S"{% else %}{{ p | tojson }}{% endif %} }',
            '{% macro f(k, v) %}"{{ k }}": {{ v | tojson }}{% endmacro %}{"n": "{{ x }}", {{ f("m", x) }} }',
            {"n": "S", "m": "1.5"},
        ),
        (
            obj("lines", lines={"items": obj("code", code=TEXT, spare=TEXT)}),
            '{"parts": [{"sku": "{{ p }}", "extra": "{{ q }}"}]}',
            '{"lines": [{"code": {{ p | tojson }}, "spare": {{ q | tojson }} }]}',
            '{"parts": [{% for each in [x] %}{"extra": "e", "sku": "{{ each }}"}{% endfor %}]}',
            {"lines": [{"spare": "e", "code": "1.5"}]},
        ),
        (obj(n={"enum": ["G", "A"]}), '{"n": "ground"}', '{"n": "G"}', '{"n": "by plane"}', None),
        (
            obj("n", n=TEXT),
            '{"m": "{{ p }}"}',
            '{"m": "{{ p }}", "n": "7"}',
            '{"m": "{{ x }}"}',
            None,
        ),
    ],
)
def test_a_fix_is_refitted_to_this_template_or_else_left(
    schema, before, after, own, payload, tmp_path
):
    assert borrowed(tmp_path, schema, (before, after), ["p", "q"], own, "x") == payload


def borrowed(folder, schema, texts, columns, own, column):
    """The payload of one row after another template's fix is tried, if it was taken."""
    write(folder, {"schema.json": json.dumps(schema), "rows-0": '[["1.5"]]'})
    request = {"columns": [column], "chunks": 1, "template": own, "reference": own, "hint": ""}
    fix = {"job": "j", "before": texts[0], "after": texts[1], "columns": columns}
    answer = Sandbox(folder, request | {"reference_renders": True, "fixes": [fix]}).borrow()
    return render_anywhere(answer["template"], [{column: "1.5"}])[0] if answer else None


@pytest.mark.parametrize(
    ("old", "new", "theirs", "ours", "is_taken"),
    [
        ("weight", "weight_kg", "w", "weight_lb", False),
        ("weight", "mass", "kg", "pounds", False),
        ("weight", "weight_kg", "w", "kilos", True),
        ("city", "shipping_city", "city", "billing_city", False),
        (None, "ref", "order_number", "order_value", False),
        (None, "ref", "order_number", "order_nr", True),
    ],
)
def test_a_fix_is_not_borrowed_for_a_column_that_means_something_else(
    old, new, theirs, ours, is_taken, tmp_path
):
    def filling(key, column):
        return f'{{"v": 1, "{key}": {{{{ {column} | tojson }}}} }}' if key else '{"v": 1}'

    texts = filling(old, theirs), filling(new, theirs)
    payload = borrowed(tmp_path, obj(new, **{new: TEXT}), texts, [theirs], filling(old, ours), ours)
    assert payload == ({"v": 1, new: "1.5"} if is_taken else None)
