"""Finds misspelt columns, and keys of the objects within a row, such as `line.skuu`."""

from collections.abc import Iterator
from typing import NamedTuple

from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.table import names_near
from mendloop_worker.kinds.templates.engine.syntax.key_reads import KeyRead, Use
from mendloop_worker.kinds.templates.engine.syntax.places import ROW, Places, Step, written


class _Missing(NamedTuple):
    """A read that gives nothing in any row."""

    read: KeyRead
    meant: set[str]
    """The keys of which it may be a misspelling."""
    has_neighbours: bool
    is_null: bool


def misspelt_names(render: Renderer) -> dict[str, list[str]]:
    """Each column or key that no row has, with those that are close to it."""
    return misspelt_columns(render) | misspelt_keys(render)


def misspelt_columns(render: Renderer) -> dict[str, list[str]]:
    names, close_to = render.names, render.table.columns_near
    near = {n: [c for c in close_to(n) if {n, c} not in names.twins] for n in names.unknown}
    return {name: columns for name, columns in near.items() if columns}


def misspelt_keys(render: Renderer) -> dict[str, list[str]]:
    """Each key that is read and that no row has there, with those that it may stand for."""
    found: dict[str, set[str]] = {}
    for each in _missing(render):
        if each.meant:
            found.setdefault(each.read.key, set()).update(each.meant)
    return {name: sorted(near) for name, near in found.items()}


def what_is_lacking(render: Renderer, name: str) -> str:
    """Completes "the name is ...", of a misspelt one."""
    return "no column" if name in render.names.unknown else "a key that no row has there"


def holders_lacking(render: Renderer, wrong: str, right: str) -> dict[Places, bool]:
    """Where the one key is read in vain, and whether it may stand for the other there."""
    missing = [each for each in _missing(render) if each.read.key == wrong]
    slips = {each.read.holders for each in missing if right in each.meant}
    return {each.read.holders: each.read.holders in slips for each in missing}


def corrected_columns(author: Renderer, proposal: Renderer) -> dict[str, str]:
    """Each misspelt column that the proposal has given up, with the one that it reads anew."""
    gained = {*proposal.names.columns.values()} - {*author.names.columns.values()}
    return {
        wrong: columns.pop()
        for wrong, near in misspelt_columns(author).items()
        if wrong not in proposal.names.unknown and len(columns := gained.intersection(near)) == 1
    }


def corrected_keys(author: Renderer, proposal: Renderer) -> dict[str, str]:
    """Each misspelt key that the proposal has given up, with the one that it reads there."""
    found: dict[str, set[str]] = {}
    for each in _missing(author):
        there = {new.key for new in _beside(each.read, proposal.names.keys_read)}
        if each.read.key not in there and (keys := each.meant & there):
            found.setdefault(each.read.key, set()).update(keys)
    return {wrong: keys.pop() for wrong, keys in found.items() if len(keys) == 1}


def unknown_keys(render: Renderer) -> list[str]:
    """The paths of those whose values are read from objects, none of which has them."""
    absent = (
        min(written((*at, read.key)) for at in read.holders)
        for read, _, has_neighbours, is_null in _missing(render)
        if read.use > Use.CHOICE and has_neighbours and not is_null
    )
    return list(dict.fromkeys(absent))


def _missing(render: Renderer) -> Iterator[_Missing]:
    names, table = render.names, render.table
    of_the_row = {*names.columns, *names.unknown}
    reads = [r for r in names.keys_read if not (ROW in r.holders and r.key in of_the_row)]
    early = table.first_keys.look_up(reads)
    doubted = [read for read in reads if all(each.may_lack(read.key) for each in early[read])]
    for read, lookups in table.all_keys.look_up(doubted).items():
        if all(read.key in each.unfilled for each in lookups):
            # A later null shows that the key is meant, unless the first rows speak against it.
            is_null = any(read.key in each.as_null for each in lookups)
            seen = early[read] if is_null else lookups
            beside = {key: is_list for each in seen for key, is_list in each.beside.items()}
            yield _Missing(read, _meant_by(read, beside, names.keys_read), bool(beside), is_null)


def _meant_by(missing: KeyRead, beside: dict[str, bool], reads: list[KeyRead]) -> set[str]:
    near = set(names_near(missing.key, beside.keys() - {missing.key}))
    if beside.get(plural := f"{missing.key}s") and not _is_list(missing, reads):
        near.discard(plural)
    return {key for key in near if not _is_another(key, missing, reads)}


def _is_another(key: str, missing: KeyRead, reads: list[KeyRead]) -> bool:
    """Whether the template knows the key as a second one, as in `a.zipcode | default(a.zip_code)`.

    A test of the one that decides over the other is the very slip that is looked for.
    """
    beside = _beside(missing, reads)
    use = max(read.use for read in beside if read.key == missing.key)
    others = [read for read in beside if read.key == key]
    if others and key.lstrip("_") == missing.key.lstrip("_"):
        return True
    if use <= Use.CHOICE:
        return bool(others) and not any(missing.decides_over(read) for read in others)
    choices = (read for read in others if read.use is Use.CHOICE and not read.decides_over(missing))
    return any(choices) or any(read.use >= use for read in others)


def _beside(read: KeyRead, reads: list[KeyRead]) -> list[KeyRead]:
    return [other for other in reads if other.holders & read.holders]


def _is_list(missing: KeyRead, reads: list[KeyRead]) -> bool:
    """Whether keys are read from its items."""
    items = {(*at, missing.key, Step.ITEM) for at in missing.holders}
    return any(read.holders & items for read in reads)
