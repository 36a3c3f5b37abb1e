"""Finds misspelt columns, and keys of the objects within a row, such as `line.skuu`."""

from collections.abc import Iterator

from mendloop_worker.kinds.templates.engine.check.keys import MOST_KEYS, Lookup
from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.check.table import names_near
from mendloop_worker.kinds.templates.engine.syntax.key_reads import ROW, KeyRead, Step


def misspelt_names(render: Renderer) -> dict[str, list[str]]:
    """Each column or key that no row has, with those that are close to it."""
    near = {name: render.table.columns_near(name) for name in render.names.unknown}
    return {name: columns for name, columns in near.items() if columns} | misspelt_keys(render)


def misspelt_keys(render: Renderer) -> dict[str, list[str]]:
    """Each key that is read and that no row has there, with the close ones that are not read."""
    reads, found = render.names.keys_read, dict[str, set[str]]()
    for missing, lookups in _missing(render):
        beside = {key: is_list for each in lookups for key, is_list in each.beside.items()}
        for key in names_near(missing.key, beside.keys() - {missing.key}):
            is_the_plural = beside[key] and key == f"{missing.key}s"
            if not _stands_in(key, missing, reads) and (
                not is_the_plural or _holds(missing, reads)
            ):
                found.setdefault(missing.key, set()).add(key)
    return {name: sorted(near) for name, near in found.items()}


def corrected_keys(author: Renderer, proposal: Renderer) -> dict[str, str]:
    """Each key that gives the author nothing anywhere, with the close one that took its place."""
    missing, now = dict(_missing(author)), proposal.names.keys_read
    corrected = {}
    for wrong, near in misspelt_keys(author).items():
        reads = [read for read in author.names.keys_read if read.key == wrong]
        there = {new.key for new in now for old in reads if new.holders & old.holders}
        right = there.intersection(near)
        if len(right) == 1 and wrong not in there and all(read in missing for read in reads):
            corrected[wrong] = right.pop()
    return corrected


def _missing(render: Renderer) -> Iterator[tuple[KeyRead, list[Lookup]]]:
    """Each read that gives nothing in any row, with what stands beside its key."""
    names, table = render.names, render.table
    of_the_row = {*names.columns, *names.unknown}
    reads = [r for r in names.keys_read if not (ROW in r.holders and r.key in of_the_row)]
    early = {
        read: lookups
        for read, lookups in table.first_keys.look_up(reads).items()
        if not any(each.is_there or len(each.beside) > MOST_KEYS for each in lookups)
    }
    for read, lookups in table.all_keys.look_up(early).items():
        if not any(each.is_filled for each in lookups):
            # A later null shows that the key is meant, unless the first rows speak against it.
            yield read, early[read] if any(each.is_there for each in lookups) else lookups


def _stands_in(key: str, missing: KeyRead, reads: list[KeyRead]) -> bool:
    """Whether the template reads both alike, as in `a.zipcode | default(a.zip_code)`.

    A test of the one before the value of the other is the very slip that is looked for.
    """
    beside = [read for read in reads if read.holders & missing.holders]
    is_a_test = all(read.is_a_test for read in beside if read.key == missing.key)
    return any((read.key, read.is_a_test) == (key, is_a_test) for read in beside)


def _holds(missing: KeyRead, reads: list[KeyRead]) -> bool:
    """Whether it is taken for a list whose items have keys."""
    items = {(*at, missing.key, Step.INTO_ANY) for at in missing.holders}
    return any(read.holders & items for read in reads)
