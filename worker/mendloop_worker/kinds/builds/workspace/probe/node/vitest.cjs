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

function reportFiles(vitest) {
  for (const { filepath, projectName, result, tasks } of vitest.state.getFiles()) {
    reportTasks(filepath, tasks, [projectName]);
    const isBroken = result && result.errors && result.errors.length > 0;
    report("vitest", filepath, [], isBroken ? "failed" : "passed");
  }
}

function watchSequencer({ BaseSequencer }) {
  const { sort } = BaseSequencer.prototype;
  let vitest;
  BaseSequencer.prototype.sort = function (...files) {
    vitest = this.ctx;
    return sort.apply(this, files);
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
