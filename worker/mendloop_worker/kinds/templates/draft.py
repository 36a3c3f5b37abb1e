"""The copy of a template that the agent or the model edits, and the prompt that asks for it."""

import json
from collections.abc import Mapping, Sequence

from mendloop_core.kinds.template import MAX_TEMPLATE_BYTES, TemplateInputs
from mendloop_core.records import FixerName, RetryContext
from mendloop_core.secrets import MASK
from mendloop_core.text import shorten
from mendloop_worker.kinds.templates.examples import examples_section
from mendloop_worker.kinds.templates.filters import describe_filters
from mendloop_worker.kinds.templates.reply import template_in
from mendloop_worker.kinds.templates.schema_excerpt import schema_text
from mendloop_worker.prompts import prompt, shared_sections
from mendloop_worker.protocols import Step, Tool, Unusable


class TemplateDraft:
    tools: Sequence[Tool] = ()

    def __init__(self, step: Step, inputs: TemplateInputs, template: str) -> None:
        self._step, self._inputs, self._template = step, inputs, template
        self.directory = step.scratch / "draft"
        self.directory.mkdir(exist_ok=True)
        name = inputs.template_path.name if inputs.template_path else "template.j2"
        self.path = self.directory / name
        self.path.write_bytes(template.encode())

    @property
    def environment(self) -> Mapping[str, str]:
        return {"MENDLOOP_TEMPLATE": str(self.path)}

    def prompt(self, context: RetryContext, fixer: FixerName) -> str:
        rows, blobs = self._inputs.rows, self._step.blobs
        first = json.loads(blobs.get(rows.chunks[0]))[:3]
        samples = [
            r if isinstance(r, dict) else dict(zip(rows.columns, r, strict=True)) for r in first
        ]
        schema = json.loads(blobs.get(self._inputs.schema_blob))
        latest = self._step.state.latest
        findings = latest.failure.findings if latest and latest.failure else ()
        examples = examples_section(self._inputs, blobs).strip()
        history = shared_sections(context, self._step)
        task = prompt(
            "template",
            template=self._template,
            errors=context.logs,
            columns=", ".join(rows.columns),
            rows="\n".join(shorten(json.dumps(row, ensure_ascii=False), 1_500) for row in samples),
            schema=schema_text(schema, [finding.id for finding in findings]),
            filters=describe_filters(),
            history=f"\n{examples}\n{history}" if examples else history,
            answer=prompt(f"template-answer-{fixer}"),
        )
        return self._step.secrets.mask_code(task)

    def take_reply(self, text: str) -> str:
        masked, words = template_in(text)
        template = self._step.secrets.unmask_code(masked, self._template)
        if template is None:
            raise Unusable(f"does not keep each {MASK}, which stands for a secret")
        ending = self._template[len(self._template.rstrip()) :]
        if "\r\n" in self._template:
            template = template.replace("\r\n", "\n").replace("\n", "\r\n")
        self.path.write_bytes((template + ending).encode(errors="replace"))
        return words or "The model's template"

    def candidate(self) -> str:
        try:
            if self.path.stat().st_size > MAX_TEMPLATE_BYTES:
                raise Unusable(f"is larger than {MAX_TEMPLATE_BYTES >> 20} MiB")
            return self.path.read_bytes().decode("utf-8-sig")
        except OSError:
            raise Unusable("removes the template") from None
        except UnicodeDecodeError:
            raise Unusable("is not UTF-8") from None
