// Jest adds up each file's result with `addResult`, whichever reporters the project has.
"use strict";

const Module = require("module");
const { chosenFor } = require("./chosen.cjs");
const report = require("./report.cjs");

function reportFile({ testFilePath, testResults = [], testExecError, displayName }) {
  const project = displayName && displayName.name;
  for (const { ancestorTitles = [], title, status } of testResults) {
    const outcome = status === "passed" || status === "failed" ? status : "skipped";
    report("jest", testFilePath, [project, ...ancestorTitles, title], outcome);
  }
  report("jest", testFilePath, [], testExecError ? "failed" : "passed");
}

// A file that hangs never has a result.
function watchRunner({ prototype }) {
  const { runTests } = prototype;
  prototype.runTests = function (files) {
    for (const { path } of files) report("jest", path, [], "started");
    return runTests.apply(this, arguments);
  };
}

function narrowing(jestConfig, chosen) {
  const { narrowed } = require("./jest_narrow.cjs");
  const readConfigs = (...given) => {
    const configs = jestConfig.readConfigs(...given);
    // In an old Jest it is no promise, and every test runs.
    return configs.then ? configs.then((read) => narrowed(read, chosen)) : configs;
  };
  return Object.create(jestConfig, { readConfigs: { value: readConfigs } });
}

module.exports = function watchJest() {
  const chosen = chosenFor("jest");
  const load = Module._load;
  let runner;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    if (!runner && /\/jest-runner\/build\/index\.js$/.test(request) && loaded.default) {
      runner = loaded.default;
      watchRunner(runner);
    }
    const isCore = parent && /\/@jest\/core\/build\/(cli\/)?index\.js$/.test(parent.filename);
    if (chosen && isCore && request === "jest-config") return narrowing(loaded, chosen);
    const isScheduler = parent && /\/@jest\/core\/build\/(index|TestScheduler)\.js$/.test(parent.filename);
    if (request !== "@jest/test-result" || !isScheduler) return loaded;
    const addResult = (total, file) => {
      reportFile(file);
      return loaded.addResult(total, file);
    };
    return Object.create(loaded, { addResult: { value: addResult } });
  };
};
