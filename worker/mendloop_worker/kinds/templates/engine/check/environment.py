"""Sets up Jinja for a template: the domains' filters, the team's own, and its included files."""

from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from functools import wraps
from pathlib import Path
from runpy import run_path
from typing import Any, NamedTuple

from jinja2 import BaseLoader, Environment, StrictUndefined, Template, TemplateNotFound, nodes
from jinja2 import TemplateSyntaxError as BadSyntax
from jinja2.loaders import split_template_path
from jinja2.sandbox import SandboxedEnvironment

from mendloop_core.kinds.template_files import files_in
from mendloop_worker.kinds.templates.engine.check.objects import ObjectRefusingEnvironment
from mendloop_worker.kinds.templates.engine.registry import FILTER_FAILURES, plugin_filters
from mendloop_worker.kinds.templates.installed import installed

Configure = Callable[[Environment], object]

_SYNTAX = (
    *(
        f"{tag}_{side}_string"
        for tag in ("block", "variable", "comment")
        for side in ("start", "end")
    ),
    "line_statement_prefix",
    "line_comment_prefix",
)


class BadSetup(Exception):
    """The file of `--jinja` cannot be used. The message completes "--jinja ..."."""


class FilterCall(NamedTuple):
    name: str
    value: Any
    result: Any


def configure_in(file: Path) -> Configure:
    """Run a team's file, and give its `configure`."""
    try:
        configure: Configure | None = run_path(str(file)).get("configure")
    except (Exception, SystemExit) as error:
        raise BadSetup(f"cannot be run: {type(error).__name__}: {error}") from None
    if not callable(configure):
        raise BadSetup("has no function configure(environment)")
    return configure


class Setup:
    """A Jinja environment, and what the team and the plugins have added to it."""

    def __init__(self, configure: Configure | None) -> None:
        self.environment = environment = ObjectRefusingEnvironment(undefined=StrictUndefined)
        environment.filters.update(installed().filters)
        # These two make data up.
        del environment.filters["random"], environment.globals["lipsum"]
        filters, globals_ = dict(environment.filters), dict(environment.globals)
        policies = dict(environment.policies)
        if configure:
            _configure(environment, configure)
        team_filters = _added(filters, environment.filters)
        self.has_plain_tojson = "tojson" not in team_filters and policies == environment.policies
        self.alters_output = bool(environment.finalize or environment.autoescape)
        """Jinja then reworks what every `{{ }}` gives."""
        self.added_filters = plugin_filters() | team_filters
        self._functions = self.added_filters | _added(globals_, environment.globals)
        self.escapers = {"tojson", *self.escapers_of('"')}
        """The filters and the functions that escape text for JSON."""
        self.calls: list[FilterCall] = []
        """The calls to added filters, in order."""
        for name, function in self.added_filters.items():
            environment.filters[name] = self._recording(name, function, name in team_filters)

    def trees(self, source: str) -> dict[str, nodes.Template]:
        """Parse each file. Raises Jinja's syntax error, also for a filter that does not exist."""
        trees = {}
        for name, text in files_in(source).items():
            trees[name] = self.environment.parse(text, name or None)
            for used in trees[name].find_all(nodes.Filter):
                if used.name not in self.environment.filters:
                    raise BadSyntax(f"no filter is named {used.name!r}", used.lineno, name or None)
        return trees

    def compiled(self, trees: Mapping[str, nodes.Template]) -> dict[str, Template]:
        """Compile each file, and let it load the others and nothing else."""
        environment, templates = self.environment, {}
        for name, tree in trees.items():
            code = environment.compile(tree.set_environment(environment), name or None)  # type: ignore[call-overload]
            templates[name] = Template.from_code(environment, code, environment.globals)
        environment.loader = _Included(templates)
        return templates

    def escapers_of(self, quote: str) -> set[str]:
        """The added filters and functions that put a backslash before it."""
        return {name for name, each in self._functions.items() if self._escapes(name, each, quote)}

    def _escapes(self, name: str, function: Any, quote: str) -> bool:
        with suppress(Exception):
            is_filter = name in self.added_filters
            made = self.environment.call_filter(name, quote) if is_filter else function(quote)
            return f"\\{quote}" in made
        return False

    def _recording(
        self, name: str, function: Callable[..., Any], is_teams: bool
    ) -> Callable[..., Any]:
        value_index = 1 if hasattr(function, "jinja_pass_arg") else 0

        @wraps(function)
        def record(*args: Any, **kwargs: Any) -> Any:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                if not is_teams:  # The row's own failure says enough.
                    said = f'the plugin\'s filter "{name}" failed: {error!r}'
                    FILTER_FAILURES.setdefault(name, said)
                raise
            self.calls.append(FilterCall(name, args[value_index], result))
            return result

        return record


class _Included(BaseLoader):
    def __init__(self, templates: Mapping[str, Template]) -> None:
        self._templates = templates

    def load(
        self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> Template:
        path = "/".join(split_template_path(name))
        if not path or path not in self._templates:
            raise TemplateNotFound(name, f"{name!r} is not among the template's files")
        return self._templates[path]


def _configure(environment: SandboxedEnvironment, configure: Configure) -> None:
    syntax = {name: getattr(environment, name) for name in _SYNTAX}
    try:
        configure(environment)
    except (Exception, SystemExit) as error:
        raise BadSetup(f"fails in configure: {type(error).__name__}: {error}") from None
    for name, value in syntax.items():
        if getattr(environment, name) != value:
            raise BadSetup(f"sets {name}, and mendloop reads only Jinja's usual tags")
    environment.undefined = StrictUndefined  # Any other would hide a missing column.


def _added(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in after.items() if before.get(name) is not value}
