"""Runs the manual's examples, and follows its links."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.commits import hooked_repo
from tests.support.tools import ROOT, new_repo

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:console|python)")],
    ids=lambda page: page.name,
)
def test_examples_print_what_the_page_shows(page, tmp_path):
    """In a page, `...` stands for any text. Its commands share a folder, as a reader's would."""
    shutil.copytree(ROOT / "examples/orders", tmp_path / "orders")
    new_repo(shutil.copytree(ROOT / "examples/rates", tmp_path / "rates"), {})
    hooked_repo(tmp_path / "hooked")
    folder, env = tmp_path, os.environ | {"EXAMPLES": str(ROOT / "examples")}
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)  # A backslash continues it.
        if command.startswith("cd "):
            folder /= command[3:]
            continue
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True
        )
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, done.stdout, re.S), f"{command}\n{done.stdout}{done.stderr}"
    for program in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link
