// Makes Foreman's model calls with Pi's own models and credentials.

import { type Api, clampThinkingLevel, type Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { ModelCall, ModelReply } from "../hook.ts";
import { DEFAULT_CLASSIFIER, nameOf, readChoices } from "./choices.ts";

export function textOf(content: readonly object[]): string {
  return content.map((block) => ("text" in block ? block.text : "")).join("");
}

/** The chosen one, or else the session's. `undefined` if Pi no longer has it. */
export function writerOf(ctx: ExtensionContext): Model<Api> | undefined {
  const { writer } = readChoices();
  return writer ? ctx.modelRegistry.getAvailable().find((model) => nameOf(model) === writer) : ctx.model;
}

export function callModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  call: ModelCall,
  signal: AbortSignal,
): Promise<ModelReply> {
  return call.call === "classify"
    ? classify(ctx, call.state, call.questions, signal)
    : complete(pi, ctx, call.prompt, signal);
}

async function classify(
  ctx: ExtensionContext,
  state: string,
  texts: Record<string, string>,
  signal: AbortSignal,
): Promise<ModelReply> {
  const name = readChoices().classifier ?? DEFAULT_CLASSIFIER;
  const model = (await ctx.modelRegistry.getAvailableOfType("classifier")).find((it) => nameOf(it) === name);
  if (!model) {
    return { error: `Pi has no key for the classifier ${name}. Add one, or choose another with /foreman.` };
  }
  const criteria = { true: "Yes", false: "No" };
  const questions = Object.fromEntries(
    Object.entries(texts).map(([id, instructions]) => [id, { type: "bool" as const, instructions, criteria }]),
  );
  const result = await ctx.modelRegistry.classify(model, { state: { text: state }, questions }, { signal });
  if (result.stopReason !== "stop") {
    return { error: result.errorMessage ?? `${name} gave no answer.` };
  }
  const probabilities: Record<string, number> = {};
  for (const [id, answer] of Object.entries(result.answers)) {
    if (answer.type === "bool") {
      probabilities[id] = answer.probability;
    }
  }
  return { probabilities, tokens: result.usage?.totalTokens };
}

async function complete(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  prompt: string,
  signal: AbortSignal,
): Promise<ModelReply> {
  const model = writerOf(ctx);
  if (!model) {
    return { error: "Pi does not have the model that is to write instructions." };
  }
  const level = clampThinkingLevel(model, readChoices().level ?? pi.getThinkingLevel());
  const messages = [{ role: "user" as const, content: prompt, timestamp: Date.now() }];
  const options = { signal, reasoning: level === "off" ? undefined : level };
  const reply = await ctx.modelRegistry.streamSimple(model, { messages }, options).result();
  if (reply.stopReason !== "stop") {
    return { error: reply.errorMessage ?? `${nameOf(model)} stopped early.` };
  }
  pi.appendUsage({ kind: "foreman", provider: model.provider, model: model.id, usage: reply.usage });
  return { text: textOf(reply.content), tokens: reply.usage.totalTokens };
}
