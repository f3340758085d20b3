// Starts Foreman as root, and hands it the job.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";

/** Foreman's own status for bad settings or set-up. */
const BAD_SETUP = 2;
const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** The job's `PATH` may lead into the checkout, where a worker could have put a `sudo`. */
const ENVIRONMENT = { PATH: SYSTEM_PATH };
const AS_ROOT = process.getuid?.() === 0 ? [] : ["sudo", "-n", "--"];

export function requireRoot() {
  if (process.platform !== "linux") {
    throw new Error("Foreman needs Linux: set `runs-on` to a Linux runner.");
  }
  const [program, ...args] = [...AS_ROOT, "true"];
  if (spawnSync(program, args, { env: ENVIRONMENT }).status !== 0) {
    throw new Error(
      "The host action needs sudo without a password, to keep the worker apart from the runner: " +
        "allow that for the runner's account, or use the container action.",
    );
  }
}

/**
 * @param {string} binary
 * @param {string[]} options
 * @returns {Promise<number>} Foreman's exit status.
 */
export async function launch(binary, options) {
  const [program, ...args] = [...AS_ROOT, binary, "action", "--host", ...options];
  const foreman = spawn(program, args, { env: ENVIRONMENT, stdio: ["pipe", "inherit", "inherit"] });
  const job = {
    env: { ...process.env, FOREMAN_HAS_POST_STEP: "true" },
    uid: process.getuid?.(),
    gid: process.getgid?.(),
    groups: process.getgroups?.(),
    node: process.execPath,
  };
  // If Foreman exits before it reads, its status says why.
  foreman.stdin.on("error", () => {});
  foreman.stdin.write(`${JSON.stringify(job)}\n`);
  // The end of stdin cancels the run, and comes by itself if this process is killed.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => foreman.stdin.end());
  }
  const [status] = await once(foreman, "exit");
  foreman.stdin.destroy();
  return status ?? 1;
}

/** @param {() => Promise<number>} step Gives the exit status. */
export async function reportingErrors(step) {
  try {
    process.exitCode = await step();
  } catch (error) {
    const reason = (error instanceof Error ? error.message : String(error)).replace(/\s+/g, " ");
    console.log(`::error title=Foreman could not start::${reason.replaceAll("%", "%25")}`);
    appendFileSync(process.env.GITHUB_OUTPUT ?? "/dev/null", `outcome=ERROR\nreason=${reason}\n`);
    process.exitCode = BAD_SETUP;
  }
}
