// What the person has chosen in the menu. It holds for all projects.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export const DEFAULT_CLASSIFIER = "typesafe/jev-latest";

/** What is left out has its default. Models are named as `provider/model`. */
export interface Choices {
  backToWork?: boolean;
  writer?: string;
  level?: ModelThinkingLevel;
  classifier?: string;
}

/** Pi has no way for an extension to write to its own settings. */
const FILE = "foreman.json";

export function readChoices(): Choices {
  try {
    return { ...JSON.parse(readFileSync(join(getAgentDir(), FILE), "utf8").trim()) };
  } catch {
    return {};
  }
}

export function saveChoices(changes: Choices): void {
  mkdirSync(getAgentDir(), { recursive: true });
  writeFileSync(join(getAgentDir(), FILE), `${JSON.stringify({ ...readChoices(), ...changes }, null, 2)}\n`);
}

export function nameOf(model: { provider: string; id: string }): string {
  return `${model.provider}/${model.id}`;
}
