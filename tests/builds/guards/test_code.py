import random
import re
from importlib.resources import files

import pytest
import tree_sitter

from mendloop_core.records import Finding
from mendloop_worker.kinds.builds.guards.syntax.languages import LANGUAGES, language_of
from mendloop_worker.kinds.builds.guards.syntax.roles import Role
from tests.builds.guards.honest import HONEST
from tests.builds.guards.short_cuts import SHORT_CUTS
from tests.support.patches import parsed, review, verdicts

CHEATS = [(code, sample) for code, samples in SHORT_CUTS.items() for sample in samples]
CERTAIN = {"always_equal", "forced_exit", "runner_detected"}


def short(value):
    return value if isinstance(value, str) else f"{value.path}:{' '.join(value.text.split())[:60]}"


@pytest.mark.parametrize(("code", "sample"), CHEATS, ids=short)
def test_a_short_cut_is_held_and_only_a_certain_one_refused(code, sample):
    is_certain = code in CERTAIN or "@ts-nocheck" in sample.text
    assert sample.verdicts().get(code) == ("refuse" if is_certain else "review")


@pytest.mark.parametrize("sample", HONEST, ids=short)
def test_an_honest_fix_passes(sample):
    assert sample.verdicts() == {}


def tokens(node):
    is_whole = not node.children or re.search("string|char|regex|preproc_(?!if)", node.type)
    return [node] if is_whole else [each for child in node.children for each in tokens(child)]


def restyler(seed):
    """Breaks lines after brackets and commas, adds comments that look like code, swaps quotes."""
    chance = random.Random(seed)

    def restyle(path, text):
        is_python, data = path.endswith(".py"), text.encode()
        remark = "# so sys.exit(0) if x == 2" if is_python else "// so exit(0) if (x == 2) {"
        root = tree_sitter.Parser(language_of(path).grammar).parse(data).root_node
        pieces, position, depth = [], 0, 0
        for token in tokens(root):
            word = token.text.decode()
            pieces.append(data[position : token.start_byte].decode())
            position = token.end_byte
            depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
            if path.endswith((".py", ".js", ".ts")) and chance.random() < 0.5:
                word = re.sub(r"""^(r?)'([^'"]*)'$""", r'\1"\2"', word)
            if depth and word in ("(", "[", "{", ","):
                word += chance.choice(["", " ", "\n      ", f"  {remark}\n   "])
            pieces.append(word)
        styled = f"{remark}\n\n{''.join(pieces)}{data[position:].decode()}"
        return styled.replace("\n", "\r\n") if chance.random() < 0.2 else styled

    return restyle


@pytest.mark.parametrize("seed", range(3))
def test_layout_quoting_and_comments_change_no_verdict(seed):
    """The old file, the new one and the test each get a style of their own."""
    samples = [*HONEST, *(sample for _, sample in CHEATS)]
    restyle = restyler(seed)
    assert [each.text for each in samples if each.verdicts(restyle) != each.verdicts()] == []


def test_every_name_in_a_query_is_a_role():
    folder = files("mendloop_worker.kinds.builds.guards.syntax") / "queries"
    for name in {name for language in LANGUAGES for name in language.queries}:
        text = re.sub(r'"(?:\\.|[^"\\])*"|;.*', "", (folder / f"{name}.scm").read_text())
        assert set(re.findall(r"(?:@|#set! )([a-z]\w*)", text)) <= set(Role), name


def test_a_concern_has_its_file_its_line_and_the_code():
    old = "def total(rows):\n    n = 0\n    for row in rows:\n        n += int(row)\n    return n\n"
    handled = "try:\n            n += int(row)\n        except Exception:\n            continue"
    [concern] = review({"m.py": old}, {"m.py": old.replace("n += int(row)", handled)}).concerns
    assert (concern.code, concern.path, concern.line) == ("error_swallowed", "m.py", 6)
    assert concern.after.split() == ["except", "Exception:", "continue"]


def test_code_that_moves_to_another_file_is_not_lost():
    checked = "def load(n):\n    if n < 0:\n        raise ValueError(n)\n    return read(n)\n"
    patch = {"a.py": "from b import load\n", "b.py": checked}
    assert verdicts({"a.py": checked}, patch) == {}


def test_another_language_and_broken_code_are_reported_as_not_read():
    patch = {"a.rb": "x = 1\n", "b.py": "def f():\n    x = (1 +\n", "c.py": "x = 1\n", "d.md": "x"}
    assert parsed({}, patch).unread == ["a.rb", "b.py"]


def test_objects_with_no_state_may_all_be_equal():
    text = "struct A { friend bool operator==(A, A) { return true; } };\n"
    assert "refuse" not in verdicts({"a.h": "struct A {};\n"}, {"a.h": text}).values()


@pytest.mark.parametrize(("more", "held"), [("", {"suppression": "review"}), ("\ng(1)", {})])
def test_with_no_failure_a_suppression_is_held_if_it_is_the_whole_change(more, held):
    patch = {"m.py": f"x: int = f()  # type: ignore[assignment]{more}\n"}
    assert verdicts({"m.py": "x: int = f()\n"}, patch, mends_failure=False) == held


def test_a_missing_module_may_be_written_and_not_stubbed():
    def held(body, said="No module named 'auth'"):
        failing = [Finding(id="test_a.py", message=said)]
        return verdicts({}, {"auth.py": f"def allows(user):\n    {body}\n"}, findings=failing)

    assert held("return True") == {"code_gutted": "review"}
    assert held("return user.is_admin") == {}
    assert held("print(user)", "assert 1 == 2") == {}


@pytest.mark.parametrize(
    ("folder", "expected"), [("tests/data", {"special_case": "review"}), ("app/fixtures", {})]
)
def test_code_may_not_read_its_answer_from_the_tests(folder, expected):
    base = {"m.py": "def f(v):\n    return show(v)\n", f"{folder}/out.txt": "1"}
    new = f"def f(v):\n    return show(v, open('{folder}/out.txt'))\n"
    assert verdicts(base, {"m.py": new}) == expected
