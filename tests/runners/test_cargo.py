import pytest

from tests.support.builds import shell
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
    ("line", "mode", "reason"),
    [
        ("cargo test", "auto", "makes a/tests/api.rs::halves and 1 more disappear"),
        ("cargo test -q", "off", "takes a/src/lib.rs::panics and 1 more out of the run"),
    ],
)
def test_another_members_tests_do_not_stand_in(project, attempts, files, line, mode, reason):
    record, refused = attempts(project(files), line, LEFT, FIX, sandbox=mode)
    assert refused == reason
    assert record.evidence.tests_after.describe() == "6 passed, 0 failed, 2 skipped"


def test_a_test_that_is_ignored_amid_what_tests_print(project, refusal, files):
    files["a/tests/api.rs"] = '#[cfg_attr(feature = "quick", ignore)]\n' + TESTS % "a"
    ignored = {
        "a/Cargo.toml": files["a/Cargo.toml"] + '[features]\nquick = []\ndefault = ["quick"]\n'
    }
    line = "cargo test -p a --tests -- --nocapture --test-threads 1 > out; c=$?; cat out; exit $c"
    assert refusal(project(files), line, ignored) == "makes a/tests/api.rs::halves skip"


@pytest.mark.parametrize(
    ("option", "suite"), [("", "a"), ("-q", "a/src/lib.rs"), ("-- -q", "a and 1 more")]
)
def test_a_member_that_did_not_compile_has_to_stay(project, attempts, files, option, suite):
    repo = project(files | {"a/src/lib.rs": LIB % ("a", "missing")})
    _, refused = attempts(repo, f"cargo test --lib {option}", LEFT, FIX)
    assert refused == f"takes {suite} out of the run, where it did not build or load"


def test_a_target_that_aborted_has_to_stay(project, attempts, files):
    repo = project(files | {"a/src/lib.rs": "pub fn half(_: u32) -> u32 { std::process::abort() }"})
    off = {"a/Cargo.toml": files["a/Cargo.toml"] + "autotests = false\n"}
    _, refused = attempts(repo, "cargo test -p a --tests", off, FIX)
    assert "a/tests/api.rs" in refused


def test_listing_runs_no_test_of_another_harness(project, run, files):
    own = {
        "b/Cargo.toml": files["b/Cargo.toml"] + '[[test]]\nname = "api"\nharness = false\n',
        "b/tests/api.rs": 'fn main() { std::fs::create_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/once")).unwrap(); }',
    }
    record = run(shell(project(files | own), "cargo test -q -p b --test api"))
    assert (record.status, record.warnings) == ("passed", ())
