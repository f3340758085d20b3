// Pi ignores ANTHROPIC_BASE_URL and the like, so this extension gives it their values.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

type Providers = Record<string, { baseUrl?: string } | undefined>;

interface Pi {
  registerProvider(name: string, settings: { baseUrl: string }): void;
}

function configuredProviders(): Providers {
  const dir = process.env.PI_CODING_AGENT_DIR ?? join(homedir(), ".pi", "agent");
  try {
    return JSON.parse(readFileSync(join(dir, "models.json"), "utf8")).providers ?? {};
  } catch {
    // Most users have no such file, and Pi reports a bad one itself.
    return {};
  }
}

export default function setBaseUrls(pi: Pi): void {
  const urls: Record<string, string> = JSON.parse(process.env.FOREMAN_BASE_URLS ?? "{}");
  const configured = configuredProviders();
  for (const [name, baseUrl] of Object.entries(urls)) {
    // Code that is meant for the user's own server must not go to the provider instead.
    if (configured[name]?.baseUrl === undefined) {
      pi.registerProvider(name, { baseUrl });
    }
  }
}
