"""A tag that writes the quotes between strings itself, as `["{{ tags | join('", "') }}"]` does."""

import pytest

from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import agent_writing, obj, render_anywhere

JOINED = """{"tags": ["{{ tags | join('", "') }}"], "name": "{{ name }}"}"""
ROW = {"tags": ["a", "b"], "name": "Ann"}


@pytest.mark.parametrize(
    "template",
    [
        JOINED,
        """{"tags": ["{{ '","'.join(tags) }}"]}""",
        r"""{"tags": ["{{ tags | join("\", \"") }}"]}""",
        """{% set between = '", "' %}{"tags": ["{{ tags | join(between) }}"]}""",
        """{"tags": ["{% for t in tags %}{{ t }}{{ '", "' if not loop.last }}{% endfor %}"]}""",
        """{"name": "{{ name }}{{ '", "big": "yes' if tags else "" }}"}""",
    ],
)
def test_it_passes_as_it_is(run, template):
    assert run(InlineTemplateJob(template=template, schema=obj(), rows=[ROW])).status == "passed"


def test_a_repair_of_another_field_keeps_the_items_apart(run):
    rows = [ROW | {"name": 'Bo "B"'}]
    record = run(InlineTemplateJob(template=JOINED, schema=obj(), rows=rows))
    assert render_anywhere(record.fix.template, rows) == rows


@pytest.mark.parametrize("item", ['6" pipe', "C:\\new", 'x", "y'])
def test_an_item_that_needs_escaping_fails(run, item):
    job = InlineTemplateJob(template=JOINED, schema=obj(), rows=[ROW | {"tags": ["a", item]}])
    assert run(job).escalation.reason == "no_fixer"


@pytest.mark.parametrize(
    ("tags", "status"), [("tags", "fixed"), ("""[tags | join('", "')]""", "escalated")]
)
def test_a_fixer_keeps_the_items_apart(run, tags, status):
    agent = agent_writing('{"tags": {{ ' + tags + ' | tojson }}, "name": "{{ name }}"}')
    rows = [ROW, ROW | {"tags": ["a", '6" pipe']}]
    job = InlineTemplateJob(template=JOINED, schema=obj(), rows=rows, agent=agent)
    assert run(job).status == status
