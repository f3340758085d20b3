// The action's post step, which tidies up if the main step was killed.

import { launch, reportingErrors } from "./launch.mjs";

const binary = process.env.STATE_binary;
if (binary) {
  await reportingErrors(() => launch(binary, ["--post"]));
}
