// The action's main step.

import { appendFileSync } from "node:fs";

import { findBinary } from "./binary.mjs";
import { launch, reportingErrors, requireRoot } from "./launch.mjs";

await reportingErrors(() => {
  requireRoot();
  const binary = findBinary();
  appendFileSync(process.env.GITHUB_STATE ?? "/dev/null", `binary=${binary}\n`);
  return launch(binary, []);
});
