// Records the result of each Jest test for Foreman. preload.cjs calls this when Jest loads. It uses
// Jest's internals, as they are from 26.6 to 30.5.
//
// It adds a reporter to the scheduler. Adding it to the `reporters` option instead would displace
// the default reporter, which Jest picks by looking at its environment.
"use strict";

const { isExtraRun, isSelected, quietly, startRecording } = require("./results.cjs");

/**
 * @typedef {{path: string, context: {config: {displayName?: {name: string}}}}} TestFile
 *
 * @typedef {object} TestResult
 * @property {string[]} ancestorTitles
 * @property {string} title
 * @property {string} status
 * @property {string[]} failureMessages
 * @property {number} [invocations]
 *
 * @typedef {{testResults: TestResult[], testExecError?: {message?: string}}} FileResult
 *
 * @typedef {object} Scheduler
 * @property {(reporter: object) => void} addReporter
 * @property {(files: TestFile[], ...rest: unknown[]) => unknown} scheduleTests
 */

/** Jest reports a worker that died, say by `process.exit`, as an error of the file it ran. */
const WORKER_DIED = /^(Jest worker (encountered|ran out)|A jest worker process|Call retries were)/;

/**
 * A Jest reporter that writes to `recording`. `filesLeft` is how many files are to run.
 * @param {import("./results.cjs").Recording} recording
 * @param {number} filesLeft
 */
function createReporter(recording, filesLeft) {
  let workerDied = false;

  /**
   * @param {TestFile} file
   * @param {FileResult} result
   */
  function recordFile({ path: file, context }, { testResults, testExecError }) {
    const project = context.config.displayName?.name;
    if (WORKER_DIED.test(testExecError?.message ?? "")) {
      workerDied = true;
    } else if (testExecError && testResults.length === 0) {
      recording.unloaded(file, testExecError, project);
    }
    for (const test of testResults) {
      const ran = test.status === "passed" || test.status === "failed";
      // Jest blames a failed `afterAll` on the file and does not say which tests it covered.
      const failed = test.status === "failed" || testExecError !== undefined;
      recording.add({
        file,
        groups: [project, ...test.ancestorTitles],
        name: test.title,
        status: ran ? (failed ? "failed" : "passed") : "skipped",
        error: test.failureMessages[0] ?? testExecError,
        flaky: test.status === "passed" && (test.invocations ?? 1) > 1,
      });
    }
    filesLeft -= 1;
  }

  return {
    onTestFileResult: quietly(recordFile),
    onRunComplete() {
      // Without its end line, the record tells Foreman that results are missing.
      if (!workerDied) recording.end(filesLeft > 0);
    },
  };
}

/**
 * Makes each run of Jest record its results, and leave out the files that Foreman has not selected.
 * @param {Scheduler} prototype
 */
function patchScheduler(prototype) {
  const { scheduleTests } = prototype;
  prototype.scheduleTests = function (files, ...rest) {
    quietly(() => {
      const recording = startRecording();
      if (!recording) return;
      files = files.filter((file) => isSelected(file.path));
      this.addReporter(createReporter(recording, files.length));
    })();
    return scheduleTests.call(this, files, ...rest);
  };
}

/**
 * Finds the scheduler's class in `core`, which is the module `@jest/core`.
 * @param {object} core
 * @param {{prototype: Scheduler}} [core.TestScheduler]
 * @param {(config: object, context: object) => Promise<Scheduler>} core.createTestScheduler
 */
function attach(core) {
  if (core.TestScheduler) {
    patchScheduler(core.TestScheduler.prototype);
    return;
  }
  // From Jest 27 on the class is not exported, so reach it through a throwaway instance.
  core
    .createTestScheduler({ reporters: [] }, {})
    .then((sample) => patchScheduler(Object.getPrototypeOf(sample)))
    .catch(() => {});
}

/**
 * Turns off bail, and the checks that a part of the tests cannot satisfy. It does so only in an
 * extra run, which Foreman makes for the results and not for the exit status.
 * @param {{readConfigs(...args: unknown[]): Promise<{globalConfig: object}>}} jestConfig
 */
function relaxConfig(jestConfig) {
  if (!isExtraRun) return;
  const { readConfigs } = jestConfig;
  jestConfig.readConfigs = async (...args) => {
    const configs = await readConfigs(...args);
    const relaxed = { bail: 0, passWithNoTests: true, coverageThreshold: undefined };
    return { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, ...relaxed }) };
  };
}

module.exports = { attach, relaxConfig };
