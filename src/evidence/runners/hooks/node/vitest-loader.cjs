// A module loader through which Foreman reaches Vitest, to record the result of each test.
//
// Vitest is an ES module that does not export its main class. This loader appends a line to the
// file that defines the class, to hand it to vitest.cjs.
"use strict";

const { pathToFileURL } = require("node:url");

const HOOK_URL = JSON.stringify(pathToFileURL(require.resolve("./vitest.cjs")).href);
const HANDOVER = `\nimport foremanHook from ${HOOK_URL}; foremanHook.attach(Vitest);\n`;

/**
 * Returns the module with the line appended, or nothing if it is some other module.
 * @param {string} url
 * @param {import("node:module").LoadFnOutput} loaded
 */
function withHandover(url, loaded) {
  const { format, source: raw } = loaded;
  if (!url.includes("/vitest/dist/") || format !== "module" || !raw) return undefined;
  const source = typeof raw === "string" ? raw : new TextDecoder().decode(raw);
  return /^class Vitest \{/m.test(source) ? { ...loaded, source: source + HANDOVER } : undefined;
}

/** @type {import("node:module").LoadHook} */
async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  return withHandover(url, loaded) ?? loaded;
}

module.exports = { load, withHandover };
