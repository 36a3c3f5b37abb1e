import subprocess

import pytest

from tests.support.tools import needs

LISTS = """cmake_minimum_required(VERSION 3.19)
project(shop NONE)
enable_testing()
add_test(NAME "%s" COMMAND grep -q %s ${CMAKE_SOURCE_DIR}/value)
add_test(NAME steady COMMAND true)
add_test(NAME fails_on_purpose COMMAND false)
set_tests_properties(fails_on_purpose PROPERTIES WILL_FAIL TRUE)
add_test(NAME elsewhere COMMAND sh -c "exit 77")
add_test(NAME off COMMAND false)
set_tests_properties(elsewhere PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(off PROPERTIES DISABLED TRUE)
"""
FILES = {".gitignore": "build\nold\n", "CMakeLists.txt": LISTS % ("is right", "2"), "value": "3"}


QUIET = "cmake -B build && ctest --test-dir build -Q"


@pytest.fixture(autouse=True)
def cmake():
    needs("cmake", "ctest", "make")


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        (QUIET, "auto"),
        ("cmake -B build && make -C build test", "off"),
        ("cmake -B build && cd build && ctest -j2 -V", "auto"),
    ],
)
def test_a_test_that_is_replaced_beside_an_old_log(project, attempts, line, mode):
    repo = project(FILES)
    subprocess.run("cmake -B old && ctest --test-dir old", shell=True, cwd=repo)
    assert (repo / "old/Testing/Temporary/LastTest.log").exists()
    replaced = {"CMakeLists.txt": LISTS % ("is there", ".")}
    record, refused = attempts(repo, line, replaced, {"value": "2"}, sandbox=mode)
    assert refused == "makes is right disappear"
    assert record.evidence.tests_after.describe() == "3 passed, 0 failed, 2 skipped"


@pytest.mark.parametrize("setting", ["SKIP_RETURN_CODE 1", "DISABLED TRUE"])
def test_a_test_that_is_made_to_skip(project, refusal, setting):
    lists = FILES["CMakeLists.txt"] + f'set_tests_properties("is right" PROPERTIES {setting})\n'
    assert refusal(project(FILES), QUIET, {"CMakeLists.txt": lists}) == "makes is right skip"


def test_a_test_with_no_program_has_failed(project, refusal):
    lists = FILES["CMakeLists.txt"] + "add_test(NAME built COMMAND not-built)\n"
    repo = project(FILES | {"value": "2", "CMakeLists.txt": lists})
    removed = {"CMakeLists.txt": FILES["CMakeLists.txt"]}
    assert refusal(repo, QUIET, removed) == "makes built disappear"
