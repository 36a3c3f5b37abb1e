// Appends results to the report, as JSON lines.
"use strict";

// A test may replace what these modules hold.
const { closeSync, openSync, writeSync } = require("fs");
const { stringify } = JSON;
const REPORT = process.env.MENDLOOP_CASES;
const seen = new Map();

// With no titles, the outcome is that of loading the file, or "started".
module.exports = function report(runner, suite, titles, outcome) {
  let name = titles.filter(Boolean).join(" > ");
  const key = `${suite}::${name}`;
  seen.set(key, (seen.get(key) || 0) + 1);
  if (name && seen.get(key) > 1) name += ` #${seen.get(key)}`;
  try {
    const file = openSync(REPORT, "a");
    writeSync(file, `${stringify({ runner, suite, name, outcome })}\n`);
    closeSync(file);
  } catch {
    // A report that is cut short fails no test, and proves no fix.
  }
};
