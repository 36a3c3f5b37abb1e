import subprocess

import pytest

from tests.support.tools import needs

LISTS = """cmake_minimum_required(VERSION 3.16)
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


@pytest.mark.parametrize(
    "line", ["ctest --test-dir build -Q", "make -C build test", "cd build && ctest -j2 -V"]
)
def test_a_test_that_is_replaced_or_skips(project, attempts, line, sandbox):
    needs("cmake", "ctest", "make")
    repo = project(FILES)
    subprocess.run("cmake -B old && ctest --test-dir old", shell=True, cwd=repo)
    assert (repo / "old/Testing/Temporary/LastTest.log").exists()
    skipping = 'set_tests_properties("is right" PROPERTIES SKIP_RETURN_CODE 1)\n'
    turns = (
        {"CMakeLists.txt": LISTS % ("is there", ".")},
        {"CMakeLists.txt": FILES["CMakeLists.txt"] + skipping},
        {"value": "2"},
    )
    record, refusals = attempts(repo, f"cmake -B build && {line}", *turns, sandbox=sandbox)
    assert refusals == ["makes is right disappear", "makes is right skip"]
    assert (record.evidence.tests_after.passed, record.evidence.tests_after.failed) == (3, 0)
