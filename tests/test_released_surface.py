"""A program that was written against a release keeps working: names may be added, and none lost.

`released_surface.txt` holds what introspection finds in the release. To write it for a new one, run
this file with the Python of an environment that has pytest and that release, with its extras.
"""

import asyncio
import dataclasses
import enum
import inspect
import os
import sys
import textwrap
import typing
from pathlib import Path

import pytest
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from mcp import ClientSession, StdioServerParameters, stdio_client
from pydantic import BaseModel
from typer.main import get_command

import mendloop
from mendloop import cli, commit_wrapper
from mendloop.http import bodies
from mendloop.http.server import create_app
from mendloop_core.settings import Settings

TABLE = Path(__file__).with_name("released_surface.txt")
LEGEND = """\
# What the release offers. tests/test_released_surface.py writes this file: do not edit it by hand.
#
#   name!  is required    name=1  has a default      2:name   may be given by position
#   <Base  is a base      .name   is an attribute    name...  may be repeated
#   *  takes any arguments, and ** any keywords
"""
EMPTY = inspect.Parameter.empty
PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


def fact(name, *, required=False, default=EMPTY):
    if required:
        return f"{name}!"
    if isinstance(default, enum.Enum):
        default = default.value
    elif isinstance(default, Path):
        default = str(default)
    if default is EMPTY or isinstance(default, BaseModel):  # A model has a row of its own.
        return name
    return f"{name}={default!r}".replace(" ", "")


def parameters(function):
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        yield "(async)"
    given = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for position, each in enumerate(given, 1):
        name = {
            each.POSITIONAL_ONLY: f"{position}:",
            each.POSITIONAL_OR_KEYWORD: f"{position}:{each.name}",
            each.VAR_POSITIONAL: "*",
            each.KEYWORD_ONLY: each.name,
            each.VAR_KEYWORD: "**",
        }[each.kind]
        required = each.default is EMPTY and "*" not in name
        yield fact(name, required=required, default=each.default)


def model_fields(model, prefix=""):
    for name, field in model.model_fields.items():
        # The number of the stored format is meant to rise.
        default = EMPTY if field.default_factory or name == "format" else field.default
        label = f"{prefix}{name.upper()}" if prefix else name
        label += f"({field.alias})" if field.alias else ""
        yield fact(label, required=field.is_required(), default=default)


def is_ours(value):
    return getattr(value, "__module__", "").startswith("mendloop")


def own_members(cls):
    """Those that it has from mendloop's classes, and not from a library's."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    public = {name for name in names if not name.startswith(("_", "model_")) or name in PROTOCOLS}
    return {name: getattr(cls, name, None) for name in sorted(public)}


def class_facts(cls):
    if issubclass(cls, enum.Enum):
        yield from (fact(member.name, default=member) for member in cls)
    elif issubclass(cls, BaseModel):
        yield from model_fields(cls)
    elif is_ours(cls.__init__):
        yield from parameters(cls.__init__)
    for base in cls.__mro__[1:]:
        if base in (str, Exception, BaseModel) or base.__name__ in mendloop.__all__:
            yield f"<{base.__name__}"
    for name, member in own_members(cls).items():
        if not (inspect.isroutine(member) or isinstance(member, cls)):
            yield fact(f".{name}", default=EMPTY if isinstance(member, property) else member)


def classes_in(annotation):
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


def python_api():
    """The exports, and each class that their fields and results lead to."""
    yield "mendloop", mendloop.__all__
    yield "TEMPLATE_FILTERS", sorted(mendloop.TEMPLATE_FILTERS)
    pending = [(name, getattr(mendloop, name)) for name in mendloop.__all__]
    seen = {value for _, value in pending if inspect.isclass(value)}
    for name, value in pending:
        annotations = []
        if inspect.isclass(value):
            yield name, list(class_facts(value))
            members = own_members(value).items()
            pending += [(f"{name}.{key}", each) for key, each in members if inspect.isroutine(each)]
            if issubclass(value, BaseModel):
                annotations = [field.annotation for field in value.model_fields.values()]
            elif dataclasses.is_dataclass(value):
                annotations = [field.type for field in dataclasses.fields(value)]
        elif inspect.isroutine(value):
            yield f"{name}()", list(parameters(value))
            annotations = [inspect.signature(value).return_annotation]
        for cls in (cls for each in annotations for cls in classes_in(each)):
            if cls not in seen:
                seen.add(cls)
                pending.append((cls.__name__, cls))
    for name, function in sorted(mendloop.TEMPLATE_FILTERS.items()):
        yield f"filter {name}", list(parameters(function))


def command_facts(command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        many = "..." if each.multiple or each.nargs == -1 else ""
        default = EMPTY if each.default is None or each.default is False else each.default
        if each in arguments:
            names = [f"{arguments.index(each) + 1}:ARGUMENT"]
        else:
            value = "" if each.is_flag else ":VALUE"
            names = [f"{name}{value}" for name in (*each.opts, *each.secondary_opts)]
        yield from (fact(name + many, required=each.required, default=default) for name in names)


def command_line():
    root = get_command(cli.app)
    yield "$ mendloop", list(command_facts(root))
    for name, command in root.commands.items():
        facts = list(command_facts(command))
        if name == "commit":  # It has a parser of its own.
            actions = commit_wrapper._parser()._actions
            facts += [flag for action in actions for flag in action.option_strings]
        yield f"$ mendloop {name}", facts


def route_facts(route):
    yield f"({route.status_code or 200})"
    for each in (*get_flat_params(route.dependant), *route.dependant.body_params):
        info = each.field_info
        place = type(info).__name__.lower()
        if place == "body":
            yield from (f"body:{model.__name__}" for model in classes_in(info.annotation))
        elif place != "path":
            yield fact(f"{place}:{each.alias}", required=info.is_required(), default=info.default)


def http_routes():
    with mendloop.Client() as client:
        routes = list(iter_route_contexts(create_app(client, "token").routes))
    for route in routes:
        facts = list(route_facts(route)) if is_ours(route.endpoint) else []
        yield from ((f"{verb} {route.path}", facts) for verb in sorted(route.methods))
    for model in (bodies.NamedJobBody, bodies.TemplateJobBody, bodies.Resolution, bodies.JobPage):
        yield model.__name__, list(model_fields(model))


def schema_facts(schema):
    for name, each in schema["properties"].items():
        required = name in schema.get("required", ())
        yield fact(name, required=required, default=each.get("default", EMPTY))


def mcp_tools():
    async def listed():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "mendloop", "mcp"], env=dict(os.environ)
        )
        async with stdio_client(server, sys.__stderr__) as pipes, ClientSession(*pipes) as session:
            await session.initialize()
            return (await session.list_tools()).tools

    for tool in asyncio.run(listed()):
        yield f"tool {tool.name}", list(schema_facts(tool.input_schema))


def settings():
    yield "settings", list(model_fields(Settings, Settings.model_config["env_prefix"]))


PARTS = [python_api, command_line, http_routes, mcp_tools, settings]


def released(part):
    section = TABLE.read_text().split(f"[{part.__name__}]\n")[1].split("\n\n")[0]
    rows = (row.partition(" ->") for row in section.replace("\n    ", " ").splitlines())
    return {owner: facts.split() for owner, _, facts in rows}


def breaks(then, now):
    for owner, facts in then.items():
        if owner not in now:
            yield f"{owner} is gone"
            continue
        # An argument that may now be given several times may still be given once.
        once = {each.replace(":ARGUMENT!", ":ARGUMENT...!"): each for each in facts}
        offered = [once.get(each, each) for each in now[owner]]
        yield from (f"{owner} has lost {each}" for each in facts if each not in offered)
        added = (each for each in offered if each not in facts)
        yield from (f"{owner} now requires {each}" for each in added if each.endswith("!"))


@pytest.mark.parametrize("part", PARTS)
def test_all_that_was_released_is_still_offered(part):
    then = released(part)
    assert then
    assert list(breaks(then, dict(part()))) == []


def test_only_an_optional_addition_is_no_break():
    then = {"run()": ["1:job!", "wait=True"]}
    assert list(breaks(then, {"run()": ["1:job!", "wait=True", "new=1"], "stop()": []})) == []
    assert list(breaks(then, {})) == ["run() is gone"]
    assert list(breaks(then, {"run()": ["1:job!", "wait=False", "new!"]})) == [
        "run() has lost wait=True",
        "run() now requires new!",
    ]


def table():
    wrapper = textwrap.TextWrapper(
        100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    lines = [LEGEND]
    for part in PARTS:
        rows = sorted(wrapper.fill(" ".join([owner, "->", *facts])) for owner, facts in part())
        lines += [f"[{part.__name__}]", *rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    TABLE.write_text(table())
