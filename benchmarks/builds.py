"""A build from red to green, and the making of a workspace."""

import os
import shutil
from contextlib import closing
from itertools import count

from benchmarks.harness import interleaved, report, timed
from mendloop import BuildJob, Client
from mendloop.client import dispatch_of
from mendloop_core.kinds.build import BuildInputs
from mendloop_worker.kinds.builds.workspace.repository import Repository
from mendloop_worker.kinds.builds.workspace.workspace import Workspace
from mendloop_worker.runtime.step import LocalStep
from tests.support.builds import BROKEN, FIXING, MENDED, RATES
from tests.support.harness import cost_of, private_folder
from tests.support.servers import Model, calls, judges, says
from tests.support.tools import MENDLOOP, commit_all, new_repo, write

MANY_FILES = {f"part-{n // 100}/file-{n}.dat": f"{n}\n" * 50 for n in range(10_000)}


def red_to_green(folder):
    repo = new_repo(folder / "repo", RATES | {".gitignore": "__pycache__\n"})
    build = [*MENDLOOP, "build", "--fresh", "--repo", repo]
    with closing(Model()) as model:

        def by_model():
            model.script = [
                calls("edit_file", path="rates.py", old="* 2", new="* 3"),
                says("Done."),
                judges("fix"),
            ]
            return cost_of([*build, "--", "pytest", "-q"], 4, env=os.environ | model.environment)

        twice, agent, modelled = interleaved(
            7,
            lambda: sum(cost_of(["pytest", "-q"], 1, cwd=repo).seconds for _ in range(2)),
            lambda: cost_of([*build, "--agent", FIXING, "--", "pytest", "-q"], 4).seconds,
            by_model,
        )
    report("Red to green, agent", agent / twice, f"{agent:.2f} s against {twice:.2f} s", at_most=3)
    report("Red to green, model", modelled.seconds / twice, f"{modelled.seconds:.2f} s", at_most=5)
    report("Red to green, model, MB", modelled.megabytes, "The largest process", at_most=170)


def slow_suite(folder):
    """A suite of 30 s, and eight commits to search."""
    slow = "".join(f"def test_slow_{n}():\n    __import__('time').sleep(1)\n" for n in range(30))
    files = RATES | {"rates.py": MENDED, "test_slow.py": slow, ".gitignore": "__pycache__\n"}
    repo = new_repo(folder / "slow", files)
    for number in range(8):
        commit_all(repo, {"rates.py": BROKEN} if number == 3 else {"notes": str(number)})
    build = [*MENDLOOP, "build", "--repo", repo, "--fresh", "--good", "HEAD~8", "--agent", FIXING]
    twice, ours = interleaved(
        3,
        lambda: sum(cost_of(["pytest", "-q"], 1, cwd=repo).seconds for _ in range(2)),
        lambda: cost_of([*build, "--", "pytest", "-q"], 4).seconds,
    )
    report("A slow suite", ours / twice, f"{ours:.1f} s against {twice:.1f} s", at_most=1.25)


def later_workspace(folder):
    repo, client, numbers = new_repo(folder / "large", MANY_FILES), Client(), count()
    dispatch = dispatch_of(client)
    state = dispatch.ledger.find(
        client.submit(BuildJob(repo=repo, command=["true"]), detach=True).id
    ).state

    def attempt():
        """As a step does: take the last one's folder over, and put a patched tree into it."""
        step = LocalStep(dispatch.ledger, dispatch.settings, state)
        repository = Repository(step, BuildInputs.model_validate(state.submission.inputs).origin)
        workspace = Workspace(step, repository)
        patch = f"--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+{next(numbers)}\n"
        workspace.reset(repository.tree_of(patch), relocated=False)
        write(workspace.root, {"part-1/file-100.dat": "dirty", "litter": ""})
        step.folders.hand_on()
        step.folders.close()

    def clone():
        shutil.rmtree(folder / "clone", ignore_errors=True)
        return cost_of(["git", "clone", "--quiet", repo, folder / "clone"]).seconds

    attempt()
    ours, theirs = interleaved(5, lambda: timed(attempt), clone)
    report("A later workspace", ours / theirs, f"{ours:.2f} s against {theirs:.2f} s", at_most=0.5)


def main():
    with private_folder() as folder:
        red_to_green(folder)
        slow_suite(folder)
        later_workspace(folder)
