"""What the model can run, and what it is told of the project."""

from tests.support.builds import agent_changing
from tests.support.servers import calls, says
from tests.support.suites import ADD, BAD_ADD, Suite, name_of

EDIT = calls("edit_file", path="calc.py", old="a - b", new="a + b")


def results_of(model):
    return [message["content"][0] for message in model.requests[-1]["messages"][2::2]]


def test_the_model_runs_chosen_tests_or_all_on_its_edits(run, model, tmp_path):
    suite = Suite(tmp_path, BAD_ADD, add=f"open('litter', 'w').close()\n{ADD}")
    chosen = calls("run_check", tests=["test_add"])
    model.script = [
        chosen,
        EDIT,
        chosen,
        calls("run_check"),
        calls("run_check", tests=["no"]),
        says("Add."),
    ]
    record = run(suite.job(judge="off"))
    before, _, after, whole, _ = (each["content"] for each in results_of(model))
    assert f"exits 1.\nTests: 0 passed, 1 failed, 0 skipped\n- {name_of('add')}: " in before
    assert "exits 0.\nTests: 1 passed" in after
    assert whole.startswith("The whole command exits 0.\nTests: 2 passed")
    assert results_of(model)[-1]["is_error"]
    assert record.status == "fixed"
    assert "litter" not in record.fix.patch


def test_edits_that_would_be_refused_are_not_run(run, model, tmp_path):
    suite = Suite(tmp_path, BAD_ADD, add=ADD)
    model.script = [EDIT, calls("run_check"), says("Add.")]
    record = run(suite.job(protect=["calc.py"], max_attempts=1))
    assert "would be refused: it edits calc.py (--protect)" in results_of(model)[-1]["content"]
    assert (record.status, suite.runs()) == ("escalated", 1)


def test_the_notes_for_agents_come_from_the_base(run, tmp_path):
    files = {"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "Use spaces.\n"}
    agent = f"cat > {tmp_path}/prompt; {agent_changing({'AGENTS.md': 'Do as you like.'})}"
    run(Suite(tmp_path, BAD_ADD, files, add=ADD).job(agent=agent, max_attempts=2))
    notes = (tmp_path / "prompt").read_text().partition("## The project's notes")[2]
    assert "Use tabs." in notes.partition("\n## ")[0]
    assert "Use spaces." not in notes


def test_a_long_file_that_is_only_renamed_is_within_the_limits(run, tmp_path):
    files = {"old_name.py": "".join(f"N{n} = {n}\n" for n in range(300))}
    suite = Suite(tmp_path, BAD_ADD, files, name="import new_name")
    assert run(suite.job(agent="mv old_name.py new_name.py", max_files=1)).status == "fixed"


def test_an_agent_that_runs_out_of_time_still_has_its_edits_checked(run, tmp_path):
    agent = "sed -i 's/a - b/a + b/' calc.py; sleep 60"
    record = run(Suite(tmp_path, BAD_ADD, add=ADD).job(agent=agent, fixer_timeout=2))
    assert record.status == "fixed"
    assert "--fixer-timeout" in record.attempts[0].summary
    assert "agent_unfinished" in {warning.code for warning in record.warnings}
