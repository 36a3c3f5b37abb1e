import os
import shutil

import pytest

from mendloop import Client
from mendloop_worker.runtime.bubblewrap import why_unusable
from tests.support.builds import RATES
from tests.support.tools import needs, new_repo


@pytest.fixture
def repo(tmp_path):
    return new_repo(tmp_path / "the repo", RATES)


@pytest.fixture
def bubblewrap():
    needs("bwrap")
    if why := why_unusable("--unshare-net"):
        pytest.skip(f"this host forbids bubblewrap: {why}")


@pytest.fixture(params=["auto", "off"])
def sandbox(request):
    assert "PYTHONDONTWRITEBYTECODE" not in os.environ
    if request.param == "auto":
        request.getfixturevalue("bubblewrap")
    return request.param


@pytest.fixture
def elsewhere(redis_server, start_worker):
    """Run jobs of one checkout on a worker that does not have it."""

    def elsewhere(*jobs):
        with Client() as client:
            queued = client.submit_all(jobs)
            shutil.rmtree(jobs[0].repo)
            start_worker()
            return [client.wait(record.id, timeout=120) for record in queued]

    return elsewhere
