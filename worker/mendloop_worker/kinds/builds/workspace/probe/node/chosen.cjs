// Reads the tests to which the run is narrowed.
"use strict";

const { existsSync, readFileSync } = require("fs");

// Null in a whole run. Otherwise pairs: a file from the root, and a pattern for names or null.
exports.chosenFor = function chosenFor(runner) {
  const folder = process.env.MENDLOOP_ONLY;
  if (!folder) return null;
  const file = `${folder}/${runner}`;
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
};

exports.inFile = (chosen, path) => chosen.filter(([file]) => `/${path}`.endsWith(`/${file}`));

// Matches the chosen names that the user's own pattern does too. Null if a whole file is chosen.
exports.namePattern = function namePattern(chosen, own) {
  const names = chosen.map(([, name]) => name);
  if (names.includes(null)) return null;
  return `^${own ? `(?=[^]*?(?:${own}))` : ""}\\s*(?:${names.join("|")})\\s*$`;
};
