import pytest

from tests.support.tools import needs

LIB = """/// ```
/// assert_eq!(%s::half(0), 0);
/// ```
pub fn half(n: u32) -> u32 { n / %s }

#[test]
#[should_panic]
fn panics() { panic!("test fake ... FAILED") }
"""
TESTS = """#[test]
fn halves() { println!("noise"); assert_eq!(%s::half(8), 4); }

#[test]
#[ignore = "slow"]
fn later() {}
"""
WORKSPACE = '[workspace]\nresolver = "2"\nmembers = [%s]\n'
FIX = {"a/src/lib.rs": "\n\n" + LIB % ("a", 2)}
LEFT = {"Cargo.toml": WORKSPACE % '"b"'}


@pytest.fixture
def files():
    needs("cargo")
    files = {".gitignore": "target\nCargo.lock\n", "Cargo.toml": WORKSPACE % '"a", "b"'}
    for name, divisor in (("a", 3), ("b", 2)):
        files |= {
            f"{name}/Cargo.toml": f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n',
            f"{name}/src/lib.rs": LIB % (name, divisor),
            f"{name}/tests/api.rs": TESTS % name,
        }
    return files


@pytest.mark.parametrize(
    ("line", "mode"), [("cargo test", "auto"), ("cargo test -- --nocapture --test-threads 1", "off")]
)
def test_another_members_tests_do_not_stand_in(project, attempts, files, line, mode):
    record, refusals = attempts(project(files), line, LEFT, FIX, sandbox=mode)
    assert refusals == ["makes a/tests/api.rs::halves and 1 more disappear"]
    assert record.evidence.tests_after.describe() == "6 passed, 0 failed, 2 skipped"


def test_a_member_that_did_not_compile_has_to_stay(project, attempts, files):
    repo = project(files | {"a/src/lib.rs": LIB % ("a", "missing")})
    _, refusals = attempts(repo, "cargo test", LEFT, FIX)
    assert refusals == ["takes a out of the run, where it did not build or load"]
