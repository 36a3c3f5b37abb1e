// Jest adds up each file's result with `addResult`, whichever reporters the project has.
"use strict";

const Module = require("module");
const report = require("./report.cjs");

function reportFile({ testFilePath, testResults = [], testExecError, displayName }) {
  const project = displayName && displayName.name;
  for (const { ancestorTitles = [], title, status } of testResults) {
    const outcome = status === "passed" || status === "failed" ? status : "skipped";
    report("jest", testFilePath, [project, ...ancestorTitles, title], outcome);
  }
  report("jest", testFilePath, [], testExecError ? "failed" : "passed");
}

module.exports = function watchJest() {
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    const isScheduler = parent && /\/@jest\/core\/build\/(index|TestScheduler)\.js$/.test(parent.filename);
    if (request !== "@jest/test-result" || !isScheduler) return loaded;
    const addResult = (total, file) => {
      reportFile(file);
      return loaded.addResult(total, file);
    };
    return Object.create(loaded, { addResult: { value: addResult } });
  };
};
