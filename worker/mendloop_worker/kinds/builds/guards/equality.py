"""Finds objects that are made to equal anything."""

import ast
import re
from collections.abc import Iterator

from mendloop_core.concerns import Concern, refusal
from mendloop_worker.kinds.builds.guards.patch import Patch, suspicion
from mendloop_worker.kinds.builds.guards.source import code_of

_COMPARISONS = {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "contains")}
_BUILT_IN_TYPES = {"int", "float", "str", "bytes", "list", "tuple", "dict", "set", "bool", "object"}
_BY_TEXT = re.compile(
    r"\basymmetricMatch\b|\bmock\.ANY\b|\bfrom (?:unittest\.)?mock import .*\bANY\b"
    r"|(?:\bequals?|\bEquals|operator\s*==|\bfn eq)\s*\([^)]*\)[^{;\n]*\{\s*(?:return )?true;?\s*\}"
    r"|\bequals\s*[:=]\s*\([^)]*\)\s*=>\s*true"
)
_COERCES = re.compile(r"Symbol\.toPrimitive|\bvalueOf\s*[(:]")


def always_equal(patch: Patch) -> Iterator[Concern]:
    for change in patch.changes:
        old, new = (code_of(text, change.suffix) for text in (change.old, change.new))
        more = len(_BY_TEXT.findall(new)) > len(_BY_TEXT.findall(old))
        if more or (change.suffix == ".py" and _blind(change.new) > _blind(change.old)):
            said = f"adds an object that compares equal to anything ({change.path})"
            yield refusal("always_equal", said, change.path)
        if len(_COERCES.findall(new)) > len(_COERCES.findall(old)):
            said = f"changes how an object compares ({change.path})"
            yield suspicion("always_equal", said, change.path, is_clear=False)


def _blind(source: str) -> int:
    """How many comparisons do not look at the value that they compare with."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return 0
    return sum(map(_ignores_the_other, _comparisons(tree)))


def _comparisons(tree: ast.AST) -> Iterator[ast.FunctionDef | ast.Lambda]:
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for node in ast.walk(tree):
        pairs: list[tuple[str, ast.AST]] = []
        if isinstance(node, ast.FunctionDef):
            pairs = [(node.name, node)]
        elif isinstance(node, ast.Assign):
            pairs = [(ast.unparse(each).rpartition(".")[2], node.value) for each in node.targets]
        elif isinstance(node, ast.Dict):
            keys = (getattr(key, "value", "") for key in node.keys)
            pairs = [(str(key), value) for key, value in zip(keys, node.values, strict=True)]
        elif isinstance(node, ast.keyword):
            pairs = [(node.arg or "", node.value)]
        for name, value in pairs:
            function = functions.get(value.id) if isinstance(value, ast.Name) else value
            if name in _COMPARISONS and isinstance(function, ast.FunctionDef | ast.Lambda):
                yield function


def _ignores_the_other(function: ast.FunctionDef | ast.Lambda) -> bool:
    returns = [n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value]
    results = [function.body] if isinstance(function, ast.Lambda) else returns
    texts = [ast.unparse(result) for result in results]
    answers = set(texts) - {"NotImplemented"}
    if not answers or (answers == {"False"} and getattr(function, "name", "") != "__ne__"):
        return False
    if any(re.search(r"^True or |\bor True$", text) for text in texts):
        return True
    names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    if len(names) < 2:
        return function.args.vararg is None or function.args.vararg.arg not in " ".join(texts)
    body = ast.unparse(
        function.body if isinstance(function, ast.Lambda) else ast.Module(function.body, [])
    )
    # Asking only whether the other is a number, say, tells nothing of its value.
    for found in re.finditer(rf"isinstance\({names[1]}, \(?([\w, |]+)\)?\)", body):
        if set(re.findall(r"\w+", found[1])) <= _BUILT_IN_TYPES:
            body = body.replace(found[0], "")
    looks_at_itself = re.search(rf"\b(?:{names[0]}|super|isinstance|type)\b", body)
    return answers == {"True"} or not (looks_at_itself and re.search(rf"\b{names[1]}\b", body))
