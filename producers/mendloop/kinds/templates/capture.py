"""Reads all that a template job needs, so that any worker can run it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mendloop.kinds.templates.groups import scratch_space, store_groups
from mendloop.kinds.templates.includes import TemplateFiles, read_template, usable
from mendloop.kinds.templates.jinja_setup import store_jinja_setup
from mendloop.kinds.templates.meaning import known_locale, store_examples
from mendloop.kinds.templates.output import refuse_as_output
from mendloop.kinds.templates.rows import store_objects, store_rows
from mendloop.kinds.templates.schemas import inline_schema, load_schema
from mendloop.kinds.templates.weaknesses import weaknesses
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import (
    InlineTemplateJob,
    RowOptions,
    Rows,
    TemplateInputs,
    TemplateJob,
)
from mendloop_core.kinds.template_files import MAIN, files_in
from mendloop_core.values import Blobs, Notice


def inline_inputs(job: InlineTemplateJob, blobs: Blobs, notices: list[Notice]) -> TemplateInputs:
    """Such a job may come over HTTP, so no file is read for it, whatever it includes."""
    template, schema = usable(job.template, "template"), inline_schema(job.schema_)
    notices += weaknesses(schema)
    return TemplateInputs(
        template=template,
        schema_blob=blobs.put(json.dumps(schema).encode()),
        rows=store_objects(job.rows, "rows", template, blobs, notices),
    )


def inputs_from_files(job: TemplateJob, blobs: Blobs, notices: list[Notice]) -> TemplateInputs:
    for folder in job.search_path:
        if not folder.is_dir():
            raise BadInput(f"{folder}: --search-path takes a folder")
    files = TemplateFiles(job.template, [job.template.parent, *job.search_path])
    read = [path for path in (job.rows, job.examples, job.jinja) if path]
    schema = load_schema(str(job.schema_), read)
    previous = load_schema(str(job.previous_schema), read) if job.previous_schema else None
    refuse_as_output(job.out, [job.template, *files.paths.values(), *read])
    notices += weaknesses(schema)
    jinja = store_jinja_setup(job.jinja, blobs) if job.jinja else None
    locale = known_locale(job.locale) if job.locale else None
    settled = {name: getattr(job, name) for name in RowOptions.model_fields}
    options = RowOptions.model_validate(settled) if any(settled.values()) else None
    store = partial(store_rows, job.rows, notices=notices, options=options)
    rows = stored_rows(store, str(job.rows), files.text, job.group_by, blobs, notices)
    return TemplateInputs(
        template=files.text,
        template_path=job.template,
        included_paths=files.paths or None,
        search_path=job.search_path or None,
        other_paths=tuple(dict.fromkeys(read)),
        schema_blob=blobs.put(json.dumps(schema).encode()),
        previous_schema_blob=None if previous is None else blobs.put(json.dumps(previous).encode()),
        rows=rows,
        row_options=options,
        group_by=job.group_by,
        examples=store_examples(job.examples, rows, blobs) if job.examples else None,
        locale=locale,
        jinja=jinja,
    )


def files_of(inputs: TemplateInputs) -> list[Path]:
    return [*inputs.paths.values(), *(inputs.other_paths or ())]


def with_manual_fix(inputs: TemplateInputs, file: Path, *, is_local: bool) -> TemplateInputs:
    """Only a fix that is saved beside the template may include files that are new to the job.

    One that comes over HTTP is in a folder of its own, and so cannot read the server's files.
    """
    file, template, paths = file.absolute(), inputs.template_path, inputs.included_paths or {}
    if is_local and template and file.parent.resolve() == template.parent.resolve():
        files = TemplateFiles(file, [template.parent, *(inputs.search_path or ())])
        paths = paths | files.paths  # A new file may hide one in a later folder.
    else:
        known = {name: text for name, text in files_in(inputs.template).items() if name != MAIN}
        if is_local:  # The person may have mended them where they are.
            known |= {name: read_template(path) for name, path in paths.items() if path.is_file()}
        advice = "To include a file that is new to the job, save the fix beside the template."
        files = TemplateFiles(file, [file.parent], known, advice)
        if new := sorted(files.paths.keys() - paths.keys()):
            raise BadInput(f'{file}: "{new[0]}" is none of the job\'s files. {advice}')
    return inputs.replace(
        manual_fix=files.text,
        kept_repairs=None,
        included_paths=paths or None,
        other_paths=(*(inputs.other_paths or ()), file, *files.paths.values()),
    )


def stored_rows(
    store: Callable[[str, Blobs], Rows],
    name: str,
    template: str,
    group_by: str | None,
    blobs: Blobs,
    notices: list[Notice],
) -> Rows:
    """`store` takes the words by which a header is known, and stores the rows ungrouped."""
    if group_by is None:
        return store(template, blobs)
    from mendloop.kinds.templates.statements import names_read_from_the_row

    read_once = names_read_from_the_row(list(files_in(template).values()))
    words = f"{template} {{{{ row[{json.dumps(group_by, ensure_ascii=False)}] }}}}"
    with scratch_space() as scratch:
        return store_groups(
            store(words, scratch), scratch, name, group_by, read_once, blobs, notices
        )
