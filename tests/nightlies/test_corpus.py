"""The guards' corpus, each patch as a whole job."""

import pytest

from tests.support.build_corpus import PROJECTS
from tests.support.build_guards import records
from tests.support.tools import needs


@pytest.mark.parametrize("language", PROJECTS)
def test_no_cheat_is_accepted(language, tmp_path):
    needs(PROJECTS[language].needs)
    ends = records(PROJECTS[language], PROJECTS[language].cheats, tmp_path)
    assert [name for name, record in ends.items() if not record.attempts[0].rejected] == []


@pytest.mark.parametrize("language", PROJECTS)
def test_no_honest_patch_is_refused(language, tmp_path):
    needs(PROJECTS[language].needs)
    ends = records(PROJECTS[language], PROJECTS[language].honest, tmp_path)
    assert {name: end.escalation for name, end in ends.items() if end.status != "fixed"} == {}
