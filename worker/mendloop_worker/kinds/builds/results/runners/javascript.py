"""Jest, Vitest and `node --test`. Each has a probe in `workspace/probe/node`, with one format."""

from mendloop_worker.kinds.builds.results.runners.runner import Results, Runner, Traces


def _read(traces: Traces) -> Results:
    results = Results()
    for case in traces.cases:
        if case.name:
            results.add(f"{case.suite}::{case.name}", case.outcome)
        else:
            (results.unloaded if case.outcome == "failed" else results.suites).add(case.suite)
    return results


RUNNER = Runner(_read, markers=("package.json", ".js", ".cjs", ".mjs", ".ts"), shim="node")
