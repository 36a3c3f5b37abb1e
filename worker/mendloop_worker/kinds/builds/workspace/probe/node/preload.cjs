// Runs first in a Node that may be a test runner. It never throws, and prints nothing.
"use strict";

const OWN_PATH = "/node_modules/probe/preload.cjs";

function watch() {
  const { argv, env, execArgv } = process;
  const isTestFile = Boolean(env.NODE_TEST_CONTEXT);
  // `node --test` hands its options, and so this file, to a process for each test file.
  if (execArgv.includes("--test") && !isTestFile) return;
  const ours = execArgv.find((option) => option.endsWith(OWN_PATH));
  process.execArgv = execArgv.filter((option) => option !== ours);
  if (env.MENDLOOP_IN_RUN || !require("worker_threads").isMainThread) return;
  const main = require("fs").realpathSync(argv[1]);
  if (isTestFile) require("./node_test.cjs")(main);
  else if (/\/jest(-cli)?\/bin\/jest\.js$/.test(main)) require("./jest.cjs")();
  else if (main.endsWith("/vitest/vitest.mjs")) require("./vitest.cjs")(main);
  else return;
  env.MENDLOOP_IN_RUN = "1";
  // What the tests start is none of the inventory's business.
  const shims = ours.slice("--require=".length, -OWN_PATH.length);
  env.PATH = env.PATH.split(":").filter((folder) => folder !== shims).join(":");
}

try {
  watch();
} catch {
  // With no report, the inventory is what the runner prints.
}
