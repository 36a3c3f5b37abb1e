"""The test runners other than Python's. A runner is one module, and one row of this table."""

from mendloop_worker.kinds.builds.results.runners import cargo, ctest, go, gradle, javascript, maven

RUNNERS = {
    "cargo": cargo.RUNNER,
    "ctest": ctest.RUNNER,
    "go": go.RUNNER,
    "gradle": gradle.RUNNER,
    "jest": javascript.RUNNER,
    "maven": maven.RUNNER,
    "node": javascript.RUNNER,
    "vitest": javascript.RUNNER,
}
