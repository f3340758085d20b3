// Passes Pi's events to `foreman hook`, and its answers back.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { decodeKittyPrintable, matchesKey } from "@earendil-works/pi-tui";

import { type Answer, Hook, isSupervised, type ModelCall, type Session } from "../hook.ts";
import { DEFAULT_CLASSIFIER, nameOf, readChoices } from "./choices.ts";
import { showMenu } from "./menu.ts";
import { callModel, textOf } from "./models.ts";

export default function foreman(pi: ExtensionAPI): void {
  if (isSupervised) {
    return;
  }
  const hook = new Hook("pi");
  let review = new AbortController();

  function deliver(ctx: ExtensionContext, { message, notice }: Answer): void {
    if (notice) {
      ctx.ui.notify(notice, "info");
    }
    if (message) {
      pi.sendUserMessage(message, ctx.isIdle() ? undefined : { deliverAs: "steer" });
    }
  }

  async function reviewReply(ctx: ExtensionContext): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    review = controller;
    const stopListening = ctx.ui.onTerminalInput((key) => {
      if (matchesKey(key, "escape") || isText(key)) {
        controller.abort();
      }
      return undefined;
    });
    const options = { signal, callModel: (call: ModelCall) => callModel(pi, ctx, call, signal) };
    const answer = await hook.send(sessionOf(pi, ctx), { event: "stop", reply: lastReply(ctx) }, options);
    stopListening();
    deliver(ctx, answer);
  }

  pi.on("input", async ({ text, source }, ctx) => {
    if (source === "extension") {
      return;
    }
    review.abort();
    const { backToWork, classifier = DEFAULT_CLASSIFIER } = readChoices();
    const model = ctx.model && nameOf(ctx.model);
    deliver(ctx, await hook.send(sessionOf(pi, ctx), { event: "request", text, model, classifier, back_to_work: backToWork }));
  });

  pi.on("tool_result", async ({ toolName, input, content, isError }, ctx) => {
    const event = { event: "tool", tool: toolName, input, output: textOf(content), failed: isError } as const;
    deliver(ctx, await hook.send(sessionOf(pi, ctx), event));
  });

  pi.on("agent_settled", async ({ aborted }, ctx) => {
    if (aborted) {
      await hook.send(sessionOf(pi, ctx), { event: "interrupt" });
      return;
    }
    // `ctx` throws once its session is over.
    const reviewing = reviewReply(ctx).catch(() => {});
    // While a handler waits, Pi hears neither Esc nor the person. Without a UI it would exit.
    if (!ctx.hasUI) {
      await reviewing;
    }
  });

  pi.on("agent_start", () => review.abort());

  pi.on("session_shutdown", async (_event, ctx) => {
    review.abort();
    await hook.send(sessionOf(pi, ctx), { event: "close" });
  });

  pi.registerCommand("foreman", {
    description: "Turn Back to Work on or off, and choose its models",
    handler: (_args, ctx) => showMenu(ctx),
  });
}

/** A terminal also sends sequences of its own, which begin with a control character. */
function isText(key: string): boolean {
  return key.charCodeAt(0) > 32 || decodeKittyPrintable(key) !== undefined;
}

function sessionOf(pi: ExtensionAPI, ctx: ExtensionContext): Session {
  // Pi has no modes. A planning extension, like `--tools`, leaves it the tool to read and none to edit.
  const tools = pi.getActiveTools();
  const isPlanning = tools.includes("read") && !tools.some((name) => /edit|write|patch/i.test(name));
  return { session: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, mode: isPlanning ? "planning" : "working" };
}

/** Empty after a model's error. */
function lastReply(ctx: ExtensionContext): string {
  const last = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "message" && entry.message.role === "assistant");
  const message = last?.type === "message" ? last.message : undefined;
  return message?.role === "assistant" && message.stopReason !== "error" ? textOf(message.content) : "";
}
