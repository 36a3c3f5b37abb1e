// Vitest hands its state to the sequencer. A reporter of ours would replace the project's own.
"use strict";

const { pathToFileURL } = require("url");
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

function watchSequencer({ BaseSequencer }) {
  const { sort } = BaseSequencer.prototype;
  let vitest;
  BaseSequencer.prototype.sort = function (files) {
    vitest = this.ctx;
    // A file that hangs never has a result. Vitest 1 gives pairs of a project and a path.
    for (const file of files) report("vitest", file.moduleId || file[1], [], "started");
    return sort.apply(this, arguments);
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
