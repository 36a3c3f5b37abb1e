import pytest

from tests.support.tools import new_repo


@pytest.fixture
def repo(tmp_path):
    return new_repo(tmp_path / "the repo", {"light": "red\n", "old.txt": "kept\n"})
