// Records the result of each test for Foreman under Vitest 1 and 2. vitest.cjs attaches this in
// place of its own reporter, because these versions give a reporter one tree of tasks when the run
// ends.
"use strict";

const { isSelected, quietly } = require("./results.cjs");

/**
 * @typedef {object} Task A file, a `describe` block or a test.
 * @property {string} name
 * @property {string} mode
 * @property {{state: string, errors?: unknown[], retryCount?: number}} [result]
 * @property {Task[]} [tasks] Absent for a test.
 *
 * @typedef {Task & {filepath: string, projectName?: string}} File
 *
 * @typedef {{filterTestsBySource(specs: unknown[]): Promise<[unknown, string][]>}} Vitest
 */

/**
 * A Vitest reporter that writes to `recording`.
 * @param {import("./results.cjs").Recording} recording
 */
function createReporter(recording) {
  let unreached = false;

  /**
   * Records the tests in `task`. `groups` are the titles around it.
   * @param {File} file
   * @param {Task} task
   * @param {string[]} groups
   * @param {unknown} hookError Of a `beforeAll` or `afterAll` around the task.
   */
  function record(file, task, groups, hookError) {
    const error = task.result?.errors?.[0] ?? hookError;
    if (task.tasks) {
      const inner = task === file ? groups : [...groups, task.name];
      for (const child of task.tasks) record(file, child, inner, error);
      return;
    }
    const state = task.result?.state;
    const meantToRun = task.mode === "run" || task.mode === "only";
    const failed = state === "fail" || (meantToRun && hookError !== undefined);
    if (meantToRun && !failed && state !== "pass" && state !== "skip") {
      unreached = true;
      return;
    }
    recording.add({
      file: file.filepath,
      groups,
      name: task.name,
      status: failed ? "failed" : state === "pass" ? "passed" : "skipped",
      error,
      flaky: state === "pass" && Boolean(task.result?.retryCount),
    });
  }

  /**
   * @param {File[]} files
   * @param {unknown[]} unhandledErrors
   */
  function finish(files = [], unhandledErrors = []) {
    for (const file of files) {
      const error = file.result?.errors?.[0];
      if (error && !file.tasks?.length) recording.unloaded(file.filepath, error, file.projectName ?? "");
      else record(file, file, [file.projectName ?? ""], undefined);
    }
    // Without its end line, the record tells Foreman that results are missing.
    const workerDied = unreached && unhandledErrors.length > 0;
    if (!workerDied) recording.end(unreached);
  }

  return { onFinished: quietly(finish) };
}

/**
 * Makes `vitest` leave out the files that Foreman has not selected for this run.
 * @param {Vitest} vitest
 */
function keepToSelectedFiles(vitest) {
  const findFiles = vitest.filterTestsBySource.bind(vitest);
  vitest.filterTestsBySource = async (specs) => (await findFiles(specs)).filter((spec) => isSelected(spec[1]));
}

module.exports = { createReporter, keepToSelectedFiles };
