// Finds the binary that is to run as root.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Returns a copy in the runner's temporary directory, where the worker cannot replace it before
 * the post step.
 * @returns {string}
 */
export function findBinary() {
  const dir = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), "foreman-"));
  const binary = join(dir, "foreman");
  const local = process.env.FOREMAN_BINARY;
  if (!local) {
    execFileSync("tar", ["-xzC", dir, "foreman"], { input: downloadRelease(dir) });
  } else if (existsSync(local)) {
    copyFileSync(local, binary);
  } else {
    throw new Error(`FOREMAN_BINARY names ${local}, which does not exist: correct it, or unset it.`);
  }
  return binary;
}

/**
 * @param {string} dir
 * @returns {Buffer} The archive that `release.json` pins for this machine.
 */
function downloadRelease(dir) {
  /** @type {Record<string, {url: string, sha256: string} | undefined>} */
  const pins = JSON.parse(readFileSync(new URL("release.json", import.meta.url), "utf8"));
  const pin = pins[process.arch];
  if (!pin) {
    throw new Error(
      `This ref of the action pins no binary for ${process.arch}: use a major version's tag such as v1 ` +
        "on x64 or arm64, or name a binary in FOREMAN_BINARY.",
    );
  }
  const archive = download(pin.url, join(dir, "release.tar.gz"));
  const sha256 = createHash("sha256").update(archive).digest("hex");
  if (sha256 !== pin.sha256) {
    throw new Error(
      `${pin.url} has the hash ${sha256}, not ${pin.sha256}, so it was not run: ` +
        "run the job again, and tell the action's maintainers if that does not help.",
    );
  }
  return archive;
}

/**
 * curl follows the runner's proxy and certificates, which Node's `fetch` would not.
 * @param {string} url
 * @param {string} file
 * @returns {Buffer}
 */
function download(url, file) {
  const options = ["--fail", "--silent", "--show-error", "--location", "--retry", "4", "--max-time", "300"];
  try {
    execFileSync("curl", [...options, "--output", file, url], { stdio: "pipe" });
    return readFileSync(file);
  } catch (error) {
    throw new Error(`Cannot download ${url}: check the network, or name a binary in FOREMAN_BINARY. ${error}`);
  }
}
