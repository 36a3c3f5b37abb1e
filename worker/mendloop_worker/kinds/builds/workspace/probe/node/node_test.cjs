// Listens to the stream that `node:test` feeds its reporters from, in the process of one file.
"use strict";

const { Readable } = require("stream");
const { chosenFor, inFile } = require("./chosen.cjs");
const report = require("./report.cjs");

module.exports = function watchNodeTest(file) {
  const chosen = chosenFor("node");
  if (chosen && !inFile(chosen, file).length) {
    report("node", file, [], "listed");
    process.exit(0);
  }
  const titles = [];
  let hasFailed = false;
  let hasTests = false;
  report("node", file, [], "started");

  function ended(outcome, { name, nesting, skip, todo, details = {} }) {
    const isSkipped = [skip, todo].some((reason) => reason !== undefined && reason !== false);
    if (details.type === "suite") return;
    hasTests = true;
    hasFailed = hasFailed || (outcome === "failed" && !isSkipped);
    report("node", file, [...titles.slice(0, nesting), name], isSkipped ? "skipped" : outcome);
  }

  // The stream's class is private, so it is known by its first event.
  Readable.prototype.emit = function (event) {
    if (typeof event === "string" && event.startsWith("test:")) {
      delete Readable.prototype.emit;
      this.on("test:start", ({ name, nesting }) => titles.splice(nesting, Infinity, name));
      this.on("test:pass", (test) => ended("passed", test));
      this.on("test:fail", (test) => ended("failed", test));
    }
    return Object.getPrototypeOf(Readable.prototype).emit.apply(this, arguments);
  };
  process.on("exit", (code) => {
    report("node", file, [], code && !hasFailed ? "failed" : "passed");
    // A plain script counts as one test.
    if (!code && !hasTests) report("node", file, ["the file"], "passed");
  });
};
