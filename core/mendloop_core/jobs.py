"""Jobs as users write them down: a line of a batch, or a table of the config file."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from mendloop_core.errors import BadInput
from mendloop_core.kinds.build import BuildJob
from mendloop_core.kinds.commit import CommitJob
from mendloop_core.kinds.template import InlineTemplateJob, TemplateJob
from mendloop_core.parsing import parse, suggestion

Job = BuildJob | CommitJob | TemplateJob | InlineTemplateJob

_MODELS: dict[str, type[Job]] = {"build": BuildJob, "commit": CommitJob, "template": TemplateJob}


def parse_job(
    values: Mapping[str, object], folder: Path, place: str | None, also: Sequence[str] = ()
) -> Job:
    """Make a job whose relative paths start at `folder`. Errors begin with `place`."""
    kind, kinds = values.get("kind"), list(_MODELS)
    if kind is None:
        if mistyped := get_close_matches("kind", list(values), n=1):
            raise BadInput(f'{place}: unknown key "{mistyped[0]}". Did you mean "kind"?')
        raise BadInput(f'{place}: "kind" is missing. It is one of {", ".join(kinds)}.')
    if kind not in kinds:
        hint = suggestion(str(kind), kinds) or f" It is one of {', '.join(kinds)}."
        raise BadInput(f'{place}: unknown kind "{kind}".{hint}')
    job: Job = parse(_MODELS[str(kind)], values, place, also)
    return job.under(folder)
