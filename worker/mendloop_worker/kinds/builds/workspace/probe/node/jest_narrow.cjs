// Narrows Jest through its configuration. Jest also loads this file, as its sequencer.
"use strict";

const { pathToFileURL } = require("url");
const { inFile, namePattern } = require("./chosen.cjs");

let chosen, OwnSequencer;

// A sequencer sees the files after the user's filters and shards, and before any global set-up.
module.exports = function Sequencer(options) {
  const sequencer = new OwnSequencer(options);
  const { sort } = sequencer;
  sequencer.sort = (files) => sort.call(sequencer, files.filter(({ path }) => inFile(chosen, path).length));
  return sequencer;
};

module.exports.narrowed = async function narrowed(configs, tests) {
  const { testSequencer, testNamePattern } = configs.globalConfig;
  const { default: exported } = await import(pathToFileURL(testSequencer));
  OwnSequencer = exported.default || exported;
  chosen = tests;
  const globalConfig = Object.freeze({
    ...configs.globalConfig,
    coverageThreshold: undefined, // A few tests never reach the threshold of a suite.
    passWithNoTests: true,
    testNamePattern: namePattern(chosen, testNamePattern) || testNamePattern,
    testSequencer: __filename,
  });
  return { ...configs, globalConfig };
};
