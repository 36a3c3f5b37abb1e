"""Runs first in every Python that a check starts, which may be an old one.

With no sandbox, it turns editable installs from the user's checkout to the workspace. It also has
unittest report its tests. pytest finds `mendloop_probe` by its entry point, and only while this
folder is on the path: `PYTEST_PLUGINS` would crash a command that sets its own PYTHONPATH.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHECKOUT = os.environ.get("MENDLOOP_CHECKOUT", "")
WORKSPACE = os.environ.get("MENDLOOP_WORKSPACE", "")


def in_checkout(path: object) -> bool:
    if not isinstance(path, str) or "-packages" in path or path.startswith((WORKSPACE, HERE)):
        return False
    return (path + os.sep).startswith(CHECKOUT + os.sep)


def moved(path: str) -> str:
    return WORKSPACE + path[len(CHECKOUT) :] if in_checkout(path) else path


def redirect_imports() -> bool:
    """Point import paths at the workspace. Return whether any pointed at the checkout."""
    paths = list(sys.path)
    sys.path[:] = map(moved, paths)
    for name, module in list(sys.modules.items()):
        mapping = getattr(module, "MAPPING", {}) if name.startswith("__editable__") else {}
        paths += mapping.values()
        mapping.update({package: moved(path) for package, path in mapping.items()})
    atexit.register(report_stray_imports)
    return any(map(in_checkout, paths))


def report_loading(redirected: bool) -> None:
    """Report that the probe loaded. It avoids json, whose import would slow every process."""
    line = b'{"event": "loaded", "redirected": %s}\n' % (b"true" if redirected else b"false")
    try:
        with open(os.environ["MENDLOOP_REPORT"], "ab", 0) as report:
            report.write(line)
    except OSError:
        return


def report_stray_imports() -> None:
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if in_checkout(file):
            __import__("mendloop_probe").emit("stray", file=file)
            return


class UnittestWatcher:
    """Patches unittest's runner when it is imported. Importing it here would slow every process."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                probe.watch_unittest(module)

            probe = __import__("mendloop_probe")

            spec.loader.exec_module = exec_module
        return spec


def run_shadowed_sitecustomize() -> None:
    """Run the environment's own `sitecustomize`, which this one shadows."""
    spec: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


HERE = __file__.rpartition(os.sep)[0]
REDIRECTED = bool(CHECKOUT) and redirect_imports()
if os.environ.get("MENDLOOP_REPORT"):
    report_loading(REDIRECTED)
    sys.meta_path.insert(0, UnittestWatcher())
run_shadowed_sitecustomize()
