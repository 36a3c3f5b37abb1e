"""Finds misspelt columns, and keys of the objects within a row, such as `line.skuu`."""

from mendloop_worker.kinds.templates.engine.check.render import Renderer
from mendloop_worker.kinds.templates.engine.syntax.tags import references_in
from mendloop_worker.kinds.templates.engine.syntax.variables import expanded


def misspelt_names(render: Renderer) -> dict[str, list[str]]:
    """Each column or key that no row has, with those that are close to it."""
    near = {name: render.table.columns_near(name) for name in render.names.unknown}
    return {name: columns for name, columns in near.items() if columns} | misspelt_keys(render)


def misspelt_keys(render: Renderer) -> dict[str, list[str]]:
    """Each key that a value reads and no row has, with the unread keys that are close to it."""
    if render.table.is_grid:
        return {}
    tags = (tag for slot in render.outline.slots for tag in slot.tags)
    read = (steps for tag in tags for steps, _, _ in references_in(expanded(tag.body, tag.scope)))
    paths = dict.fromkeys(read)
    near = {
        at: [k for k in render.table.keys_near(at) if (*at[:-1], k) not in paths] for at in paths
    }
    return {at[-1]: keys for at, keys in near.items() if keys}
