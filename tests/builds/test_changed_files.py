"""What `apply` makes of a file that its owner has edited since the proof."""

import pytest

from mendloop import BadInput
from tests.builds.test_applying import applied
from tests.support.tools import git, new_repo, write

BODY = "    a = 1\n    b = 2\n    c = 3\n    rate = {}\n    d = 4\n    e = 5\n    f = 6\n"
INI = "[{}]\nhost = db\nport = 1\nuser = app\nrate = {}\nd = 4\nssl = yes\ntries = 3\n\n"
BLOCKS = {
    "ini": INI,
    "tsx": "function {}({{\n  id,\n}}: Props) {{\n" + BODY + "}}\n",
    "c": "int {}(void) {{\n#ifdef LOG\n    log();\n#endif\n" + BODY + "}}\n",
    "rust": "fn {}<T>(x: T)\nwhere\n    T: Copy,\n{{\n" + BODY + "}}\n",
    "go": "func (s *Shop) {}(id int) {{\n" + BODY + "}}\n",
    "route": 'app.get("/{}", () => {{\n' + BODY + "}});\n",
    "css": "#{} {{\n" + BODY + "}}\n",
}
WITH_SQL = 'def {}():\n    q = """\nSELECT 1\nFROM orders\n"""\n' + BODY
METHOD = """\
class Cart:
    def total(self, items):
        n = 0
        if not items:
            print("empty")
            print("really")
            return n
        a = 1
        rate = 2
        d = 4
        e = 5
        return rate

    def other(self):
        return 1
"""


@pytest.fixture
def proved(tmp_path):
    """Gives a file, and a function that applies the change from `old` to `new` to it."""

    def proved(old, new, *, is_program=False):
        root = new_repo(tmp_path / "repo", {"file": old})
        write(root, {"file": new})
        (root / "file").chmod(0o755 if is_program else 0o644)
        git(root, "diff", f"--output={tmp_path / 'patch'}")
        git(root, "checkout", "file")
        return root / "file", lambda: applied(root, (tmp_path / "patch").read_bytes())

    return proved


def assert_refused(file, apply, now):
    file.write_text(now)
    with pytest.raises(BadInput, match="conflicts"):
        apply()
    assert file.read_text() == now


@pytest.mark.parametrize("block", [*BLOCKS.values(), WITH_SQL], ids=[*BLOCKS, "sql"])
@pytest.mark.parametrize("rate", [2, 3], ids=["copy is wrong", "copy is right"])
def test_a_copy_of_a_block_is_not_taken_for_it(proved, block, rate):
    file, apply = proved(old := block.format("price", 2), block.format("price", 3))
    assert_refused(file, apply, old.replace("d = 4", "d = 8") + block.format("refund", rate))


@pytest.mark.parametrize("rate", [2, 3])
def test_one_branch_is_not_taken_for_the_other(proved, rate):
    branches = "if (vip) {{\n{}}} else {{\n{}}}\n".format
    file, apply = proved(branches(BODY.format(2), ""), branches(BODY.format(3), ""))
    assert_refused(file, apply, branches("    rate = 1 + 1\n", BODY.format(rate)))


def test_an_idiom_that_the_fix_or_the_owner_repeats_is_no_copy(proved):
    guard = "\tif err != nil {\n\t\treturn 0, err\n\t}\n"
    code = "func A() {{\n\ta()\n{0}\tb()\n{1}\tc()\n\td()\n\te()\n\tf()\n{0}}}\n"
    file, apply = proved(old := code.format(guard, ""), new := code.format(guard, guard))
    file.write_text(old + (mine := f"func B() {{\n{guard}}}\n"))
    assert ("check it again" in apply(), file.read_text()) == (True, new + mine)
    assert "already holds" in apply()


def test_two_lines_in_common_show_a_copy(proved):
    file, apply = proved(old := WITH_SQL.format("price", 2), WITH_SQL.format("price", 3))
    assert_refused(file, apply, old.replace(" = ", " = 10 + ", 6) + WITH_SQL.format("refund", 2))


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_nor_is_it_once_the_block_is_written_anew(proved, block):
    file, apply = proved(old := block.format("price", 2), block.format("price", 3))
    assert_refused(file, apply, old.replace(" = ", " = 10 + ") + block.format("refund", 2))


@pytest.mark.parametrize("block", [INI, "- {}\na\nb\nc\nrate = {}\nd = 4\ne\nf\n"])
def test_a_block_that_was_right_all_along_does_not_pass_for_the_fix(proved, block):
    other = block.format("prod", 3)
    file, apply = proved(old := block.format("test", 2) + other, block.format("test", 3) + other)
    assert_refused(file, apply, old.replace("d = 4", "d = 8", 1))


@pytest.mark.parametrize(
    "edit",
    [
        ("items):", "items: list) -> int:"),
        ("Cart:", "Cart(Base):"),
        ("if not items", "if len(items) == 0"),
        ("n = 0\n", "n = 0\n# print(items)\n"),
        ("class", "def first():\n    a = 1\n\n\nclass"),
    ],
)
def test_an_edit_that_leaves_the_place_plain_is_kept(proved, edit):
    file, apply = proved(METHOD, mended := METHOD.replace("rate = 2", "rate = 3"))
    file.write_text(METHOD.replace(*edit))
    assert ("check it again" in apply(), file.read_text()) == (True, mended.replace(*edit))
    assert "already holds" in apply()


def test_a_repeated_line_that_is_still_there_is_not_taken_for_removed(tmp_path):
    listed = "a = 1\nb = 2\nc = 3\nd = [\n{}]\ne = 4\nf = 5\ng = 6\n".format
    root = new_repo(tmp_path / "repo", {"m.py": listed("    0,\n" * 4), "v.txt": "1\n"})
    write(root, {"m.py": listed("    0,\n" * 3), "v.txt": "2\n"})
    patch = f"{git(root, 'diff')}\n".encode()
    write(root, {"m.py": listed("    0,\n" * 4) + "h = 8\n"})
    assert "check it again" in applied(root, patch)
    assert (root / "m.py").read_text() == listed("    0,\n" * 3) + "h = 8\n"


@pytest.mark.parametrize("more", ["", "mine = 1\n"])
def test_a_file_that_lacks_the_fixs_mode_does_not_hold_it(proved, more):
    file, apply = proved(METHOD, mended := METHOD.replace("rate = 2", "rate = 3"), is_program=True)
    assert_refused(file, apply, mended + more)
    file.chmod(0o755)
    assert "already holds" in apply()


@pytest.mark.parametrize("old", [b"a\nb", b"a\r\nb\r\n"])
def test_a_fix_of_line_ends_is_applied_once(proved, old):
    file, apply = proved(old, b"a\nb\n")
    assert [apply().split()[-1] for _ in range(2)] == [str(file.parent), "fix."]
    assert file.read_bytes() == b"a\nb\n"


def test_line_ends_that_git_would_clean_away_are_still_mended(proved):
    file, apply = proved(b"a\r\nb\r\n", b"a\nb\n")
    write(file.parent, {".gitattributes": "* text=auto\n"})
    assert (apply().split()[0], file.read_bytes()) == ("Patched", b"a\nb\n")
