"""A secret in a template stays out of prompts and findings, and comes back into the repair."""

import json

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.servers import gives_template
from tests.support.templates import SIZE_ROWS, SIZES, obj, sizes_mended, text

TOKEN = "Zq7LmQ29xZk41Rw"


@pytest.fixture(autouse=True)
def known(isolated, monkeypatch):
    monkeypatch.setenv("SHIP_API_TOKEN", TOKEN)


def with_token(template, token=TOKEN):
    return f'{{"token": "{token}", {template[1:]}'


def job(token_rule, **options):
    schema = obj("size", "token", size={"enum": ["1", "2", "3"]}, token=token_rule)
    return InlineTemplateJob(template=with_token(SIZES), schema=schema, rows=SIZE_ROWS, **options)


def test_a_failing_secret_is_masked_in_the_prompt_and_the_record(run, tmp_path):
    record = run(job(text(pattern="^key-"), agent=f"cat - $MENDLOOP_CONTEXT > '{tmp_path}/seen'"))
    seen = (tmp_path / "seen").read_text()
    assert (record.status, '"token": "***"' in seen) == ("escalated", True)
    assert TOKEN not in seen + record.model_dump_json()


def test_the_model_repairs_around_a_secret_that_it_never_sees(run, model):
    model.script = [
        gives_template(with_token(sizes_mended(3), "mine")),
        gives_template(with_token(sizes_mended(3), "***")),
    ]
    record = run(job(text()))
    assert "does not keep each ***" in record.attempts[0].rejected
    assert record.fix.template == with_token(sizes_mended(3))
    assert TOKEN not in json.dumps(model.requests) + record.attempts[1].diff
