"""The names that `mendloop` exports load on first use, and are typed."""

import subprocess
import sys
from pathlib import Path

import pytest

import mendloop


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_a_star_import_dir_and_all_give_the_same_names():
    imported = {}
    exec("from mendloop import *", imported)
    assert sorted(imported.keys() - {"__builtins__"}) == dir(mendloop) == mendloop.__all__
    assert {"Client", "BadInput", "TEMPLATE_FILTERS"} <= imported.keys()


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="module 'mendloop' has no attribute 'Clint'"):
        _ = mendloop.Clint


def test_a_commit_loads_neither_the_exports_nor_their_loader():
    loaded = python("-c", "import sys, mendloop.commit_wrapper; print(*sys.modules)").stdout.split()
    assert "mendloop.commit_wrapper" in loaded
    assert not {"lazy_imports", "mendloop.client", "pydantic"} & set(loaded)


def test_threads_may_ask_for_a_name_at_once():
    program = """
import mendloop
from concurrent.futures import ThreadPoolExecutor
print(len(set(ThreadPoolExecutor(8).map(lambda _: mendloop.Client, range(8)))))
"""
    done = python("-c", program)
    assert done.stdout == "1\n", done.stderr


def test_a_type_checker_sees_each_name_and_no_other():
    Path("use.py").write_text("from mendloop import BadInput, Clint\nreveal_type(BadInput())\n")
    said = python("-m", "mypy", "use.py").stdout
    assert 'Revealed type is "mendloop_core.errors.BadInput"' in said
    assert 'has no attribute "Clint"' in said
