// What Foreman's hooks for Node's test runners share. Each run of a runner writes a file with a
// JSON line for each test, and an end line. src/test_results/records.rs reads it.
//
// The environment says what to do:
// - FOREMAN_HOOK_RESULTS is the directory for those files.
// - FOREMAN_HOOK_ROOM is the "room", the copy of the project in which the tests run.
// - FOREMAN_HOOK_SELECTION is set only in Foreman's extra runs, and names a file of the wanted
//   tests.
// - FOREMAN_HOOK_NESTED is set while tests run, so that a runner which a test starts is not
//   recorded.
"use strict";

// Taken now, because tests may replace these functions or clear the environment.
const { closeSync, openSync, readdirSync, readFileSync, realpathSync, writeSync } = require("node:fs");
const path = require("node:path");
const { env } = process;
const { FOREMAN_HOOK_ROOM = "", FOREMAN_HOOK_RESULTS = "", FOREMAN_HOOK_SELECTION } = env;

const MAX_ERROR_LENGTH = 300;

/**
 * @typedef {object} Result
 * @property {string} file Path of the test file; empty if the runner names none.
 * @property {(string | undefined)[]} groups Enclosing titles, outermost first.
 * @property {string} name
 * @property {"passed" | "failed" | "skipped" | "unloaded"} status
 * @property {unknown} [error]
 * @property {boolean} [flaky]
 *
 * @typedef {object} Recording
 * @property {(result: Result) => void} add
 * @property {(file: string, error: unknown, project?: string) => void} unloaded
 * @property {(cutShort: boolean) => void} end Writes the line that says the runner did not die.
 */

/**
 * Wraps a function so that a fault in it cannot reach the runner.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} action
 * @returns {(...args: A) => R | undefined}
 */
function quietly(action) {
  return (...args) => {
    try {
      return action(...args);
    } catch {
      return undefined;
    }
  };
}

const givenRoom = path.resolve(FOREMAN_HOOK_ROOM);
const realRoom = quietly(() => realpathSync(givenRoom))() ?? givenRoom;
/** Runners resolve symbolic links, so the room may appear under either name. Longest first. */
const roomNames = [givenRoom, realRoom].sort((a, b) => b.length - a.length);

/**
 * The name of a test file in the results: its path from the room.
 * @param {string} file
 */
function suiteOf(file) {
  if (!file) return "";
  const names = roomNames.map((room) => path.relative(room, file).replaceAll(path.sep, "/"));
  return names.find((name) => !name.startsWith("../")) ?? names[0];
}

/**
 * `text` with "." for the room's path, so that a title built from `__dirname` is always the same.
 * @param {string} text
 */
function withoutRoom(text) {
  return roomNames.reduce((rest, room) => rest.replaceAll(room, "."), text);
}

/**
 * Gives "Type: first line" for an error, a serialized error or the text of a stack trace.
 * @param {any} error Tests can throw anything.
 */
function summarize(error) {
  const { stripVTControlCharacters } = require("node:util");
  const plain = (/** @type {unknown} */ text) => stripVTControlCharacters(String(text)).trim();
  const line = plain(error?.message || error?.stack || error?.name || error).split("\n")[0].trim();
  const type = error?.name ?? /^(\w*Error)\b/m.exec(plain(error?.stack))?.[1];
  const typed = type ? line.startsWith(type) : /^\w*(Error|Exception)\b/.test(line);
  const summary = withoutRoom(typed ? line : `${type ?? "Error"}: ${line}`);
  return [...summary].slice(0, MAX_ERROR_LENGTH).join("");
}

/**
 * A replacer for `JSON.stringify`. Half of a surrogate pair is legal in a JavaScript title, but
 * strict JSON readers refuse it.
 * @param {string} _key
 * @param {unknown} value
 */
function wellFormed(_key, value) {
  return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\uFFFD") : value;
}

let recording = false;

/**
 * Opens a results file, and marks whatever the tests start as nested until it ends.
 * Returns nothing in a nested run, or if the file cannot be created.
 * @returns {Recording | undefined}
 */
function startRecording() {
  if (recording || env.FOREMAN_HOOK_NESTED) return undefined;
  const unique = `node-${process.pid}-${process.hrtime.bigint()}.jsonl`;
  const descriptor = quietly(() => openSync(path.join(FOREMAN_HOOK_RESULTS, unique), "ax"))();
  if (descriptor === undefined) return undefined;
  recording = true;
  env.FOREMAN_HOOK_NESTED = "1";

  let ended = false;
  let lostLine = false;
  let anyUnloaded = false;
  const write = (/** @type {object} */ line) =>
    writeSync(descriptor, `${JSON.stringify(line, wellFormed)}\n`);

  /** @param {Result} result */
  function add({ file, groups, name, status, error, flaky }) {
    if (ended) return;
    const wentWrong = status === "failed" || status === "unloaded";
    anyUnloaded ||= status === "unloaded";
    try {
      write({
        suite: suiteOf(file),
        group: withoutRoom(groups.filter(Boolean).join(" > ")),
        name: withoutRoom(name),
        status,
        error: wentWrong ? (quietly(summarize)(error ?? "failed") ?? "Error") : undefined,
        flaky: flaky || undefined,
      });
    } catch {
      lostLine = true;
    }
  }

  return {
    add,
    unloaded: (file, error, project) =>
      add({ file, groups: [project], name: "", status: "unloaded", error }),
    end: quietly((cutShort) => {
      if (ended) return;
      ended = true;
      recording = false;
      delete env.FOREMAN_HOOK_NESTED;
      // A file with a line missing must not look complete.
      if (!lostLine) write({ end: true, cut_short: cutShort || anyUnloaded });
      closeSync(descriptor);
    }),
  };
}

/**
 * Whether Foreman makes this run for its results alone. Only then may a hook change what the runner
 * does: the run that decides whether the work passes must be exactly the user's.
 */
const isExtraRun = Boolean(FOREMAN_HOOK_SELECTION);

/** @type {{tests: {suite: string}[] | null, needless_afterwards: string[]} | undefined} */
const selection = FOREMAN_HOOK_SELECTION
  ? quietly(() => JSON.parse(readFileSync(FOREMAN_HOOK_SELECTION, "utf8")))()
  : undefined;

/** The files that Foreman wants to run, or nothing if it wants all. */
const selectedSuites = selection?.tests && new Set(selection.tests.map((test) => test.suite));

/**
 * Whether `file` is to run. Selection is by whole files, since a test may rely on those before it.
 * @param {string} file
 */
function isSelected(file) {
  return !selectedSuites || selectedSuites.has(suiteOf(file));
}

/**
 * Whether `program` is an installed linter or type checker, and the tests that this run is for are over.
 * Behind `npm test`, it may take far longer than those few did.
 * @param {string} program
 */
function isNeedless(program) {
  const { dir, name } = path.parse(program);
  const isInstalled = dir.split(path.sep).includes("node_modules");
  if (!selectedSuites || !isInstalled || !selection?.needless_afterwards.includes(name)) return false;
  const records = readdirSync(FOREMAN_HOOK_RESULTS).filter((file) => file.endsWith(".jsonl"));
  const texts = records.map((file) => readFileSync(path.join(FOREMAN_HOOK_RESULTS, file), "utf8"));
  const lines = texts.flatMap((text) => text.split("\n")).filter(Boolean);
  const recorded = new Set(lines.map((line) => JSON.parse(line).suite));
  return [...selectedSuites].every((suite) => recorded.has(suite));
}

module.exports = { isExtraRun, isNeedless, isSelected, quietly, startRecording };
