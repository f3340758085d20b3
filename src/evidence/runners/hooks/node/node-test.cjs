// Records the result of each node:test test for Foreman. preload.cjs calls this in every Node
// process, since any script may declare tests. It uses Node's internals, as they are in 24.16.
//
// It listens to the stream that feeds the reporters, in the process that runs the tests. Under
// `node --test` that is one child for each file; the parent records nothing. A --test-reporter flag
// of our own would displace the default reporter or clash with the user's.
"use strict";

const { resolve } = require("node:path");
const { isSelected, quietly, startRecording } = require("./results.cjs");

/**
 * @typedef {import("./results.cjs").Recording} Recording
 * @typedef {import("./results.cjs").Result} Result
 * @typedef {import("node:events").EventEmitter} Events
 *
 * @typedef {object} TestEvent
 * @property {string} name
 * @property {number} nesting
 * @property {string} [file]
 * @property {string | boolean} [skip]
 * @property {string | boolean} [todo]
 * @property {{type?: string, error?: {failureType?: string, cause?: unknown}}} details
 */

/** With --test-isolation=none, the process that was given --test runs every file itself. */
const runsManyFiles = process.execArgv.includes("--test");
const flags = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
const isolationIsOff = /-test-isolation[= ]none/.test(flags);
const script = process.argv[1] ?? "";

/** The test file of this process. `node a.test` leaves the extension out. */
function entryFile() {
  return quietly(() => require.resolve(script))() ?? script;
}

/** Whether anything in this process has imported node:test. */
function runnerIsLoaded() {
  const { moduleLoadList } = /** @type {{moduleLoadList?: string[]}} */ (process);
  return moduleLoadList?.includes("NativeModule internal/test_runner/harness") ?? false;
}

/**
 * Turns the stream's events into results. They come in the order of the source, even for
 * concurrent tests: a parent starts, its children start and finish, the parent finishes.
 * @param {Events} stream
 * @param {Recording} recording
 */
function recordTests(stream, recording) {
  const entry = entryFile();
  /** @type {{name: string, file: string, inside: Result[]}[]} Started and not yet finished. */
  const open = [];

  /**
   * The test file that an event belongs to.
   * @param {TestEvent} event
   */
  function fileOf({ name, file = resolve(name) }) {
    if (!runsManyFiles) return entry;
    return file.startsWith("file:") ? require("node:url").fileURLToPath(file) : file;
  }

  /** @param {TestEvent} event */
  function start(event) {
    open[event.nesting] = { name: event.name, file: open[0]?.file ?? fileOf(event), inside: [] };
  }

  /**
   * Takes the end of a test or a suite. A test with subtests is recorded only if it failed itself.
   * @param {TestEvent} event
   */
  function finish(event) {
    const { name, nesting, skip, todo, details } = event;
    // A failed `after` hook at the top of a file is reported with no start.
    const [started] = open.splice(nesting);
    const file = started?.file ?? fileOf(event);
    const inside = started?.inside ?? [];
    const groups = open.map((parent) => parent.name);
    const skipped = [skip, todo].some((mark) => mark !== undefined && mark !== false);
    const failure = details.error?.failureType;
    const failedItself = !skipped && details.error !== undefined && failure !== "subtestsFailed";
    const error = details.error?.cause ?? details.error;

    if (failure === "hookFailed") {
      for (const result of inside) {
        if (result.status !== "skipped") Object.assign(result, { status: "failed", error });
      }
    }
    if (runsManyFiles && failedItself && nesting === 0 && started && resolve(name) === file) {
      // Node makes up a test, named after the file, to carry a load error.
      recording.unloaded(file, error);
    } else if (details.type === "suite") {
      // The body of the `describe` threw, so some of its tests were never declared.
      if (failedItself && failure === "testCodeFailure") recording.unloaded(file, error);
    } else if (failedItself || inside.length === 0) {
      const status = skipped ? "skipped" : details.error ? "failed" : "passed";
      inside.push({ file, groups, name, status, error });
    }

    // Results wait in their parent, whose `after` hook can still fail them.
    const parent = open.at(-1);
    for (const result of inside) {
      if (parent) parent.inside.push(result);
      else recording.add(result);
    }
  }

  stream.on("test:start", quietly(start));
  stream.on("test:pass", quietly(finish));
  stream.on("test:fail", quietly(finish));
  // If a test ends the process, the results that still wait are written.
  process.prependListener("exit", () => {
    for (const { inside } of open) inside.forEach(recording.add);
  });
}

/**
 * Calls `onDeclared` when the first test is declared, and `onStream` before any test finishes.
 * Node does not expose the stream, but every test is an async resource that holds it.
 * @param {() => void} onDeclared
 * @param {(stream: Events) => void} onStream
 */
function awaitFirstTest(onDeclared, onStream) {
  const hook = require("node:async_hooks").createHook({
    init: quietly((_id, type, _trigger, resource) => {
      const kind = type === "Test" && resource.constructor.name;
      if (kind !== "Test" && kind !== "Suite") return;
      hook.disable();
      onDeclared();
      // The test's constructor has yet to set its fields.
      const test = /** @type {{reporter: Events}} */ (resource);
      queueMicrotask(quietly(() => onStream(test.reporter)));
    }),
  });
  hook.enable();
}

/** Watches this process for tests, and for how it ends. */
function watch() {
  /** @type {Recording | undefined} */
  let recording;
  /** @type {{error: unknown} | undefined} An uncaught error that no test took the blame for. */
  let crash;
  let anyDeclared = false;
  let anyFinished = false;
  let completed = false;

  /** Starts recording, or ends the process if Foreman has selected only other files. */
  function begin() {
    if (recording) return;
    recording = startRecording();
    if (!recording) return;
    if (!runsManyFiles && !isSelected(entryFile())) {
      recording.end(false);
      process.exit(0);
    }
    // A file with no tests is complete once it has nothing left to do. `process.exit` skips this.
    process.on("beforeExit", () => (completed ||= !anyDeclared));
    process.on("exit", quietly(end));
  }

  /**
   * Writes the end line when the process exits, unless the tests were left unfinished.
   * @param {number} exitCode
   */
  function end(exitCode) {
    if (crash && exitCode !== 0 && !anyFinished) recording?.unloaded(entryFile(), crash.error);
    else if (!completed) return;
    // A file that throws after its first tests have run may have had more to declare.
    recording?.end(exitCode !== 0 && (crash !== undefined || !anyDeclared));
  }

  /**
   * Records the tests on `stream`, and notes how far they get.
   * @param {Events} stream
   */
  function listen(stream) {
    if (!recording) return;
    anyDeclared = true;
    recordTests(stream, recording);
    stream.on("test:pass", () => (anyFinished = true));
    stream.on("test:fail", ({ details }) => {
      anyFinished = true;
      if (details?.error?.cause === crash?.error) crash = undefined;
    });
    // The plan for the top level is sent when the last test is over.
    stream.on("test:plan", ({ nesting }) => (completed ||= nesting === 0));
  }

  // An async hook slows promises down, so wait until node:test sets itself up, which it does by
  // listening for uncaught exceptions just before it creates the first test.
  const onNewListener = quietly((/** @type {string | symbol} */ event) => {
    if (event !== "uncaughtException" || !runnerIsLoaded()) return;
    process.off("newListener", onNewListener);
    awaitFirstTest(begin, listen);
  });
  // With --test-isolation=none, that has happened before any preload runs.
  if (runsManyFiles && isolationIsOff) awaitFirstTest(begin, listen);
  else process.on("newListener", onNewListener);

  process.on(
    "uncaughtExceptionMonitor",
    quietly((error) => {
      crash ??= { error };
      const fatal = process.listenerCount("uncaughtException") === 0;
      if (fatal && !runsManyFiles && runnerIsLoaded()) begin();
    }),
  );

  // `node --test` sets this in each child, so the file is a test file even if it declares none.
  if (process.env.NODE_TEST_CONTEXT) begin();
}

module.exports = { watch };
