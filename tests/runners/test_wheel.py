import subprocess
import sys
import zipfile

import pytest

from tests.runners import test_go, test_javascript
from tests.support.tools import ROOT, git, mendloop, needs, record_of

PROBE = "mendloop_worker/kinds/builds/workspace/probe"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel's files, with no execute bit on any."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_every_file_of_the_probe(site):
    names = git(ROOT / "worker", "ls-files", PROBE).splitlines()
    assert names and [name for name in names if not (site / name).is_file()] == []


def test_the_shims_work_from_the_wheel(site, project, monkeypatch, sandbox):
    needs("go")
    monkeypatch.setenv("PYTHONPATH", str(site))
    files = test_go.FILES | test_go.FIX | test_javascript.files_for("node") | test_javascript.FIX
    line = f'test "$MENDLOOP_PROBE" = {site / PROBE} && go test -vet=off ./... && node --test'
    done = mendloop("build", "--json", "--sandbox", sandbox, "--", line, cwd=project(files))
    assert record_of(done)["evidence"]["tests_after"] == {"passed": 18, "failed": 0, "skipped": 4}
