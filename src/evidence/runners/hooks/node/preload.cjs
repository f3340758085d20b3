// The entry point of Foreman's hooks for Node, which record the result of each test.
//
// It is loaded through NODE_OPTIONS into every Node process of the user's `verify` command, npm and
// tsc included. It only watches for a test runner; the file named after that runner records. Keep
// the syntax here old enough for any Node to parse.
"use strict";

/** The CommonJS modules that give a runner away, and what to do with their exports. */
const RUNNER_MODULES = [
  { file: /[\\/]@jest[\\/]core[\\/]build[\\/](index|jest)\.js$/, hook: "./jest.cjs", call: "attach" },
  { file: /[\\/]jest-config[\\/]build[\\/]index\.js$/, hook: "./jest.cjs", call: "relaxConfig" },
  { file: /[\\/]mocha[\\/]lib[\\/]mocha\.c?js$/, hook: "./mocha.cjs", call: "attach" },
];

/** Vitest is an ES module, which `watchModules` cannot see, so it is known by its command. */
const VITEST_COMMAND = /[\\/]vitest(\.mjs|[\\/]dist[\\/]cli\.js)?$/;

/**
 * Hands each of RUNNER_MODULES to its hook once it has loaded. Wrapping `require` would add a
 * frame to every stack trace the command prints, so this watches `module.loaded` instead.
 */
function watchModules() {
  const { quietly } = require("./results.cjs");
  const ordinary = { configurable: true, enumerable: true, writable: true };

  // Node's Module constructor assigns `loaded` after `id`, which is the file's path.
  Object.defineProperty(require("node:module").prototype, "loaded", {
    configurable: true,
    set(value) {
      const runner = RUNNER_MODULES.find(({ file }) => file.test(this.id));
      if (!runner) {
        Object.defineProperty(this, "loaded", { ...ordinary, value });
        return;
      }
      Object.defineProperty(this, "loaded", {
        configurable: true,
        enumerable: true,
        get: () => value,
        set: quietly((loaded) => {
          value = loaded;
          if (loaded) require(runner.hook)[runner.call](this.exports);
        }),
      });
    },
  });
}

/**
 * Puts back the variables that a task runner has dropped. hooks/interpreter.sh does so too, but a
 * version manager may have put its own `node` before that on PATH.
 */
function restoreVariables() {
  const script = require("path").join(__dirname, "..", "..", "lost-variables");
  const lines = require("child_process").execFileSync(script, { encoding: "utf8", stdio: "pipe" });
  for (const line of lines.split("\n").filter(Boolean)) {
    const name = line.slice(0, line.indexOf("="));
    if (!(name in process.env)) process.env[name] = line.slice(name.length + 1);
  }
}

try {
  // A thread's environment is what its test or its runner has chosen.
  if (!process.env.FOREMAN_HOOK_RESULTS && require("worker_threads").isMainThread) restoreVariables();
  if (
    // Foreman sets the first two in a run that it records. The third marks what a test has started.
    process.env.FOREMAN_HOOK_RESULTS &&
    process.env.FOREMAN_HOOK_ROOM &&
    !process.env.FOREMAN_HOOK_NESTED &&
    parseInt(process.versions.node, 10) >= 18 &&
    require("node:worker_threads").isMainThread
  ) {
    if (require("./results.cjs").isNeedless(process.argv[1] || "")) process.exit(0);
    watchModules();
    require("./node-test.cjs").watch();
    if (VITEST_COMMAND.test(process.argv[1] || "")) require("./vitest.cjs").watch();
  }
} catch {
  // The user's command matters more than our record of it.
}
