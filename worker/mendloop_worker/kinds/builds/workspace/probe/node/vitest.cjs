// Vitest hands its state to the sequencer. A reporter of ours would replace the project's own.
"use strict";

const { pathToFileURL } = require("url");
const { chosenFor, inFile, namePattern } = require("./chosen.cjs");
const report = require("./report.cjs");

const OUTCOMES = { pass: "passed", fail: "failed" };

function reportTasks(file, tasks, titles) {
  for (const { name, result, tasks: inner } of tasks) {
    const outcome = OUTCOMES[result && result.state] || "skipped";
    if (inner) reportTasks(file, inner, [...titles, name]);
    else report("vitest", file, [...titles, name], outcome);
  }
}

// Where a `beforeAll` fails, the suite has the error and its tests count as skipped.
function isBroken({ result, tasks }) {
  const hasErrors = result && result.errors && result.errors.length > 0;
  return Boolean(tasks) && (hasErrors || tasks.some(isBroken));
}

function reportFiles(vitest) {
  for (const file of vitest.state.getFiles()) {
    reportTasks(file.filepath, file.tasks, [file.projectName]);
    report("vitest", file.filepath, [], isBroken(file) ? "failed" : "passed");
  }
}

// Vitest 1 gives pairs of a project and a path.
const pathOf = (file) => file.moduleId || file[1];

function narrow(vitest, files, chosen) {
  vitest.config.passWithNoTests = true;
  // A few tests never reach the threshold of a suite.
  const { options: coverage = {} } = vitest.coverageProvider || {};
  coverage.thresholds = undefined;
  const kept = files.filter((file) => inFile(chosen, pathOf(file)).length);
  // Where a release has no pattern for each file, the whole file runs.
  for (const file of kept.filter((each) => "testNamePattern" in each)) {
    const own = file.testNamePattern || file.project.serializedConfig.testNamePattern;
    const pattern = namePattern(inFile(chosen, pathOf(file)), own && own.source);
    if (pattern) file.testNamePattern = new RegExp(pattern, own ? own.flags : "");
  }
  return kept;
}

function watchSequencer({ BaseSequencer }) {
  const chosen = chosenFor("vitest");
  const { sort } = BaseSequencer.prototype;
  let vitest;
  BaseSequencer.prototype.sort = function (all, ...rest) {
    vitest = this.ctx;
    const files = chosen ? narrow(vitest, all, chosen) : all;
    // A file that hangs never has a result.
    for (const file of files) report("vitest", pathOf(file), [], "started");
    return sort.call(this, files, ...rest);
  };
  process.on("exit", () => {
    try {
      if (vitest) reportFiles(vitest);
    } catch {
      // A release with another state: the inventory is what it prints.
    }
  });
}

module.exports = function watchVitest(main) {
  const api = new URL("dist/node.js", pathToFileURL(main));
  setImmediate(() => import(api).then(watchSequencer).catch(() => {}));
};
