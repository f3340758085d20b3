// Records the result of each Vitest test for Foreman. preload.cjs calls this in a `vitest` process.
// It uses Vitest's internals, as they are in 3.2, 4.0 and 5.1; vitest-2.cjs has the older ones.
//
// It adds a reporter when a run starts, after Vitest has set up the configured ones. A --reporter
// flag would replace those.
"use strict";

const nodeModule = require("node:module");
const { pathToFileURL } = require("node:url");
const { isExtraRun, isSelected, quietly, startRecording } = require("./results.cjs");
const older = require("./vitest-2.cjs");

/**
 * @typedef {object} Group A `describe` block or, with no parent, the file.
 * @property {string} [name]
 * @property {Group} [parent]
 * @property {() => unknown[]} errors
 *
 * @typedef {object} Test
 * @property {string} name
 * @property {Group} parent
 * @property {{mode: string}} options
 * @property {() => {state: string, errors?: unknown[]}} result
 * @property {() => {flaky: boolean} | undefined} diagnostic
 *
 * @typedef {object} TestFile
 * @property {string} id
 * @property {string} moduleId
 * @property {{name: string}} project
 * @property {{allTests(): Iterable<Test>}} children
 * @property {() => unknown[]} errors
 * @property {() => string} state
 *
 * @typedef {{bail?: number, passWithNoTests?: boolean, coverage: {thresholds?: object}}} Config
 *
 * @typedef {(...args: unknown[]) => Promise<{moduleId: string}[]>} FindFiles
 *
 * @typedef {object} Vitest
 * @property {Config} config
 * @property {{config: Config}[]} projects
 * @property {object[]} reporters
 * @property {{getRelevantTestSpecifications: FindFiles}} [specifications] Since Vitest 3.
 * @property {(specs: unknown[]) => Promise<[unknown, string][]>} filterTestsBySource Before that.
 * @property {(...args: unknown[]) => unknown} start
 */

/**
 * How `test` came out, counting the errors of the groups around it.
 * @param {TestFile} file
 * @param {Test} test
 * @returns {import("./results.cjs").Result | undefined} Nothing if the run never reached it.
 */
function resultOf(file, test) {
  const groups = [];
  for (let group = /** @type {Group | undefined} */ (test.parent); group; group = group.parent) {
    groups.unshift(group);
  }
  const { state, errors } = test.result();
  // A failed `beforeAll` or `afterAll` is an error of its group; the tests look skipped or passed.
  const error = errors?.[0] ?? groups.flatMap((group) => group.errors())[0];
  const hookError = groups.some((group) => group.errors().length > 0);
  const meantToRun = test.options.mode !== "skip" && test.options.mode !== "todo";
  const failed = state === "failed" || (hookError && meantToRun);
  if (state === "pending" && !failed && meantToRun) return undefined;
  return {
    file: file.moduleId,
    groups: [file.project.name, ...groups.slice(1).map((group) => group.name)],
    name: test.name,
    status: failed ? "failed" : state === "passed" ? "passed" : "skipped",
    error,
    flaky: test.diagnostic()?.flaky,
  };
}

/**
 * A Vitest reporter that writes to `recording`.
 * @param {import("./results.cjs").Recording} recording
 */
function createReporter(recording) {
  const recorded = new Set();
  let planned = 0;
  let unreached = false;

  /**
   * Records the tests of `file`, once.
   * @param {TestFile} file
   */
  function recordFile(file) {
    if (recorded.has(file.id)) return;
    const tests = [...file.children.allTests()];
    const [error] = file.errors();
    if (error && tests.length === 0) recording.unloaded(file.moduleId, error, file.project.name);
    for (const test of tests) {
      const result = resultOf(file, test);
      if (result) recording.add(result);
      else unreached = true;
    }
    unreached ||= file.state() === "pending" || file.state() === "queued";
    recorded.add(file.id);
  }

  /**
   * Records the files that never ended by themselves, and ends the record.
   * @param {TestFile[]} files
   * @param {unknown[]} unhandledErrors
   * @param {string} reason
   */
  function finish(files, unhandledErrors, reason) {
    files.forEach(recordFile);
    const incomplete = unreached || recorded.size < planned;
    const bailed = reason === "interrupted";
    const workerDied = incomplete && !bailed && unhandledErrors.length > 0;
    // Without its end line, the record tells Foreman that results are missing.
    if (!workerDied) recording.end(incomplete || bailed);
  }

  return {
    onTestRunStart: quietly((/** @type {unknown[]} */ files) => {
      planned = files.length;
    }),
    onTestModuleEnd: quietly(recordFile),
    onTestRunEnd: quietly(finish),
  };
}

/**
 * For a run that Foreman makes for the results alone: keeps to the selected files, and turns off
 * bail and the checks that a part of the tests cannot satisfy.
 * @param {Vitest} vitest
 */
function prepareExtraRun(vitest) {
  for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
  vitest.config.passWithNoTests = true;
  vitest.config.coverage.thresholds = undefined;

  const { specifications } = vitest;
  if (!specifications) {
    older.keepToSelectedFiles(vitest);
    return;
  }
  const findFiles = specifications.getRelevantTestSpecifications.bind(specifications);
  specifications.getRelevantTestSpecifications = async (...args) =>
    (await findFiles(...args)).filter((file) => isSelected(file.moduleId));
}

/**
 * Makes each run of Vitest record its results. vitest-loader.cjs calls this with Vitest's main
 * class.
 * @param {{prototype: Vitest}} vitestClass
 */
function attach({ prototype }) {
  const { start } = prototype;
  prototype.start = function (...args) {
    quietly(() => {
      const recording = startRecording();
      if (!recording) return;
      this.reporters.push(this.specifications ? createReporter(recording) : older.createReporter(recording));
      if (isExtraRun) prepareExtraRun(this);
    })();
    return start.apply(this, args);
  };
}

/** Installs the loader that will call `attach`. */
function watch() {
  const loader = require.resolve("./vitest-loader.cjs");
  if (!nodeModule.registerHooks) {
    // Node 20 has only this slower interface, which later versions deprecate.
    nodeModule.register(pathToFileURL(loader));
    return;
  }
  const { withHandover } = require("./vitest-loader.cjs");
  const hooks = nodeModule.registerHooks({
    load(url, context, nextLoad) {
      const loaded = nextLoad(url, context);
      const changed = withHandover(url, loaded);
      if (changed) queueMicrotask(() => hooks.deregister());
      return changed ?? loaded;
    },
  });
}

module.exports = { attach: quietly(attach), watch };
