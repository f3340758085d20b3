// `/foreman`.

import { getSupportedThinkingLevels } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import { DEFAULT_CLASSIFIER, nameOf, readChoices, saveChoices } from "./choices.ts";
import { writerOf } from "./models.ts";

const SESSIONS = "the session's";

/** Stays open until the person presses Esc. */
export async function showMenu(ctx: ExtensionContext): Promise<void> {
  for (;;) {
    const { backToWork = true, writer, level, classifier } = readChoices();
    const entries = new Map([
      [`Back to Work: ${backToWork ? "on" : "off"}`, async () => saveChoices({ backToWork: !backToWork })],
      [`Writer: ${writer ?? `${SESSIONS} model`}`, () => chooseWriter(ctx)],
      [`Reasoning: ${level ?? `${SESSIONS} level`}`, () => chooseLevel(ctx)],
      [`Classifier: ${classifier ?? DEFAULT_CLASSIFIER}`, () => chooseClassifier(ctx)],
    ]);
    const choose = entries.get((await ctx.ui.select("⛑ Foreman", [...entries.keys()])) ?? "");
    if (!choose) {
      return;
    }
    await choose();
  }
}

async function chooseWriter(ctx: ExtensionContext): Promise<void> {
  const names = ctx.modelRegistry.getAvailable().map(nameOf);
  const chosen = await ctx.ui.select("The model that writes instructions", [`${SESSIONS} model`, ...names]);
  if (chosen) {
    saveChoices({ writer: names.find((name) => name === chosen), backToWork: true });
  }
}

async function chooseLevel(ctx: ExtensionContext): Promise<void> {
  const model = writerOf(ctx);
  const levels = model ? getSupportedThinkingLevels(model) : [];
  const chosen = await ctx.ui.select("How hard that model thinks", [`${SESSIONS} level`, ...levels]);
  if (chosen) {
    saveChoices({ level: levels.find((level) => level === chosen) });
  }
}

async function chooseClassifier(ctx: ExtensionContext): Promise<void> {
  const names = (await ctx.modelRegistry.getAvailableOfType("classifier")).map(nameOf);
  if (names.length === 0) {
    ctx.ui.notify("Pi has a key for no classifier. Add one with /login, or set TYPESAFE_API_KEY.", "warning");
    return;
  }
  const classifier = await ctx.ui.select("The classifier that reads replies", names);
  if (classifier) {
    saveChoices({ classifier, backToWork: true });
  }
}
