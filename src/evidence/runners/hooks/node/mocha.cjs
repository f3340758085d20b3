// Records the result of each Mocha test for Foreman. preload.cjs calls this when Mocha loads. It
// uses Mocha's internals, as they are in 10.8 and 12.0.
//
// It listens to the events that reporters get. With --parallel each worker records for itself,
// because the main process is never told of the tests that a failed hook hides. An "extra run" is
// one that Foreman makes for the results alone: it goes on after a failure, and may be for a few
// selected files.
"use strict";

const path = require("node:path");
const { isExtraRun, isSelected, quietly, startRecording } = require("./results.cjs");

/**
 * @typedef {import("./results.cjs").Recording} Recording
 * @typedef {Pick<import("./results.cjs").Result, "status" | "error" | "flaky">} Outcome
 *
 * @typedef {object} Runnable A test or a hook.
 * @property {string} type
 * @property {string} title
 * @property {string} [originalTitle]
 * @property {string} [file]
 * @property {Suite} [parent]
 * @property {{currentTest?: Runnable}} [ctx]
 * @property {() => string} fullTitle
 * @property {() => boolean} isPending
 * @property {() => number} currentRetry
 * @property {() => Runnable | undefined} [retriedTest]
 *
 * @typedef {object} Suite
 * @property {string} [file]
 * @property {Suite} [parent]
 * @property {Suite[]} suites
 * @property {Runnable[]} tests
 * @property {Suite[]} _onlySuites
 * @property {Runnable[]} _onlyTests
 * @property {(bail?: boolean) => unknown} bail
 * @property {() => string[]} titlePath
 * @property {(event: string, listener: (globals: unknown, file: string) => void) => void} on
 *
 * @typedef {import("node:events").EventEmitter & {failures: number}} Runner
 *
 * @typedef {object} Mocha
 * @property {string[]} files
 * @property {Suite} suite
 * @property {{parallel?: boolean, isWorker?: boolean, bail?: boolean, failZero?: boolean,
 *   dryRun?: boolean, grep?: RegExp, invert?: boolean}} options
 * @property {(...args: unknown[]) => Promise<void>} loadFilesAsync
 * @property {(...args: unknown[]) => Runner} run
 */

/**
 * `suite` and every suite inside it.
 * @param {Suite} suite
 * @returns {Suite[]}
 */
function suitesIn(suite) {
  return [suite, ...suite.suites.flatMap(suitesIn)];
}

/**
 * A retry runs a copy of the test; this gives the one that stands for all its copies.
 * @param {Runnable} test
 */
function original(test) {
  return test.retriedTest?.() ?? test;
}

/**
 * Every test inside `suite`, at any depth.
 * @param {Suite} suite
 */
function testsIn(suite) {
  return suitesIn(suite).flatMap(({ tests }) => tests.map(original));
}

/**
 * Drops the tests of some files, with their `.only` marks. Root hooks stay.
 * @param {Suite} root
 * @param {(file: string) => boolean} wanted
 */
function keepFiles(root, wanted) {
  const keep = (/** @type {{file?: string}} */ { file }) => !file || wanted(file);
  root.suites = root.suites.filter(keep);
  root.tests = root.tests.filter(keep);
  root._onlySuites = root._onlySuites.filter(keep);
  root._onlyTests = root._onlyTests.filter(keep);
}

/**
 * Records each test that `runner` runs in this process, and each that it leaves out.
 * @param {Mocha} mocha
 * @param {Runner} runner
 * @param {Recording} recording
 */
function recordTests(mocha, runner, recording) {
  const declared = testsIn(mocha.suite);
  /** @type {Set<Runnable>} The tests that `.only` and --grep leave to run. */
  let planned = new Set();
  /** @type {Map<Runnable, Outcome>} Held back while an `after` hook can still fail them. */
  const held = new Map();
  const written = new Set();

  /** Writes the results that were held back. */
  const flush = quietly(() => {
    for (const [test, outcome] of held) {
      const groups = test.parent?.titlePath() ?? [];
      recording.add({ file: test.file ?? "", groups, name: test.title, ...outcome });
      written.add(test);
    }
    held.clear();
  });

  /**
   * Works out which tests will run. Mocha reports nothing for the others, which count as skipped.
   */
  function start() {
    const { grep, invert = false } = mocha.options;
    const matches = (/** @type {Runnable} */ test) =>
      !grep || (test.fullTitle().search(grep) >= 0) !== invert;
    planned = new Set(testsIn(mocha.suite).filter(matches));
    for (const test of declared) {
      if (!planned.has(test)) held.set(test, { status: "skipped" });
    }
  }

  /**
   * A failed hook fails the tests it ran for, and those that Mocha drops because of it.
   * @param {Runnable} hook
   */
  function testsFailedBy(hook) {
    const covered = hook.parent ? testsIn(hook.parent) : [];
    const open = covered.filter(
      (test) => planned.has(test) && !test.isPending() && !written.has(test),
    );
    if (!/^"(before|after) each"/.test(hook.originalTitle ?? hook.title)) return open;
    const current = hook.ctx?.currentTest && original(hook.ctx.currentTest);
    return open.filter((test) => test === current || !held.has(test));
  }

  /**
   * @param {Runnable} runnable
   * @param {unknown} error
   */
  function fail(runnable, error) {
    const tests = runnable.type === "hook" ? testsFailedBy(runnable) : [];
    // A failure that belongs to no test, such as a root `after` hook's, goes under its own title.
    for (const test of tests.length > 0 ? tests : [original(runnable)]) {
      if (held.get(test)?.status !== "failed") held.set(test, { status: "failed", error });
    }
  }

  /** @param {Runnable} test */
  function pass(test) {
    const status = mocha.options.dryRun ? "skipped" : "passed";
    held.set(original(test), { status, flaky: test.currentRetry() > 0 });
  }

  /** Ends the record, which is cut short if some planned test has no result. */
  function end() {
    // Mocha says nothing of skipped tests that come after a failed hook.
    for (const test of planned) {
      if (test.isPending() && !written.has(test)) held.set(test, { status: "skipped" });
    }
    flush();
    process.off("exit", flush);
    recording.end([...planned].some((test) => !written.has(test)));
  }

  // If a test ends the process, the results so far are still written.
  process.on("exit", flush);
  runner.on("start", quietly(start));
  runner.on("pass", quietly(pass));
  runner.on("fail", quietly(fail));
  runner.on("pending", quietly((test) => held.set(original(test), { status: "skipped" })));
  runner.on("suite end", quietly((suite) => suite.parent === mocha.suite && flush()));
  // First in line, since a reporter may exit the process on this event.
  runner.prependListener("end", quietly(end));
}

/**
 * The main process of a parallel run only says whether every file got its turn.
 * @param {Mocha} mocha
 * @param {Runner} runner
 * @param {Recording} recording
 */
function recordPool(mocha, runner, recording) {
  let cutShort = false;
  /** @param {Runnable} runnable */
  function fail({ type }) {
    // What is neither a test nor a hook is a load error or a dead worker, which can stop the pool.
    cutShort ||= Boolean(mocha.options.bail) || (type !== "test" && type !== "hook");
  }
  runner.on("fail", quietly(fail));
  runner.prependListener("end", () => recording.end(cutShort));
}

/**
 * Loads the files of an extra run. One that fails does not stop the rest, as it would in Mocha.
 * Unselected files are loaded too, because they may hold root hooks or set up globals.
 * @param {Mocha} mocha
 * @param {() => Promise<void>} load
 * @param {Recording} recording
 * @returns {Promise<number>} How many selected files failed to load.
 */
async function loadEachFile(mocha, load, recording) {
  const { files } = mocha;
  let failures = 0;
  for (const file of files) {
    mocha.files = [file];
    await load().catch((error) => {
      keepFiles(mocha.suite, (other) => other !== path.resolve(file));
      if (!isSelected(file)) return;
      recording.unloaded(file, error);
      console.error(error);
      failures += 1;
    });
  }
  mocha.files = files;
  return failures;
}

/**
 * Keeps to the selected files, and lifts bail and the check that some test ran.
 * @param {Mocha} mocha
 */
function prepareExtraRun(mocha) {
  mocha.options.bail = false;
  mocha.options.failZero = false;
  if (mocha.options.parallel) mocha.files = mocha.files.filter(isSelected);
  keepFiles(mocha.suite, isSelected);
  for (const suite of suitesIn(mocha.suite)) suite.bail(false);
}

/**
 * Makes each run of Mocha record its results, by wrapping two methods of its main class.
 * @param {{prototype: Mocha}} mochaClass
 */
function attach({ prototype }) {
  const { loadFilesAsync, run } = prototype;
  if (!loadFilesAsync || !run) return;
  // A recording begins when the files are loaded, and `run` goes on with it.
  /** @type {WeakMap<Mocha, {recording: Recording, loadFailures: number}>} */
  const begun = new WeakMap();

  prototype.loadFilesAsync = function (...args) {
    const load = () => loadFilesAsync.apply(this, args);
    const recording = quietly(startRecording)();
    if (!recording) return load();
    const state = { recording, loadFailures: 0 };
    begun.set(this, state);
    if (isExtraRun) {
      return loadEachFile(this, load, recording).then((failures) => {
        state.loadFailures = failures;
      });
    }

    // Mocha stops at the first file that does not load, and its error does not name the file.
    let loading = "";
    this.suite.on("pre-require", (_globals, file) => (loading = file));
    return load().catch((error) => {
      recording.unloaded(loading, error);
      recording.end(true);
      throw error;
    });
  };

  prototype.run = function (...args) {
    const { recording = quietly(startRecording)(), loadFailures = 0 } = begun.get(this) ?? {};
    begun.delete(this);
    if (!recording) return run.apply(this, args);
    if (isExtraRun) quietly(prepareExtraRun)(this);

    const distributes = this.options.parallel && !this.options.isWorker;
    // The workers are not nested runs.
    if (distributes) delete process.env.FOREMAN_HOOK_NESTED;
    const runner = run.apply(this, args);
    // Mocha never saw those errors, and would otherwise exit with 0.
    if (loadFailures > 0) runner.failures += loadFailures;
    quietly(distributes ? recordPool : recordTests)(this, runner, recording);
    return runner;
  };
}

module.exports = { attach };
