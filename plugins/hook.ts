// Calls `foreman hook` for one event. The binary takes every decision.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

export type HookEvent =
  | { event: "request"; text: string; model?: string; back_to_work?: boolean; classifier?: string }
  | { event: "tool"; tool: string; input: unknown; output: string; failed: boolean }
  | { event: "stop"; reply: string }
  | { event: "interrupt" }
  | { event: "close" };

/** `message` is for the agent, and `notice` for the person. */
export interface Answer {
  message?: string | null;
  notice?: string | null;
}

/** A call to one of the agent's own models, which Foreman asks for during a review. */
export type ModelCall =
  | { call: "classify"; state: string; questions: Record<string, string> }
  | { call: "complete"; prompt: string };

export interface ModelReply {
  probabilities?: Record<string, number>;
  text?: string;
  tokens?: number;
  error?: string;
}

export interface Session {
  session: string;
  cwd: string;
  /** Foreman leaves an agent alone while it is only to plan. */
  mode: "planning" | "working";
}

interface Options {
  signal?: AbortSignal;
  callModel?: (call: ModelCall) => Promise<ModelReply>;
}

/** Only a review may take longer. */
const TIMEOUT_MS = 30_000;
const MISSING = "⛑ The Foreman plugin does nothing until its foreman program is on PATH.";

/** True inside an agent that Foreman itself has started. */
export const isSupervised = process.env.FOREMAN_SUPERVISED !== undefined;

export class Hook {
  private readonly plugin: string;
  private isMissing = false;

  constructor(plugin: string) {
    this.plugin = plugin;
  }

  /** Never rejects. After an abort or any failure the answer is empty. */
  async send(session: Session, event: HookEvent, options: Options = {}): Promise<Answer> {
    if (this.isMissing) {
      return {};
    }
    try {
      const answer = await this.exchange({ ...session, ...event }, options);
      return options.signal?.aborted ? {} : answer;
    } catch {
      return {};
    }
  }

  private async exchange(input: Session & HookEvent, { signal, callModel }: Options): Promise<Answer> {
    const timeout = input.event === "stop" ? undefined : TIMEOUT_MS;
    const child = spawn("foreman", ["hook", this.plugin], { stdio: ["pipe", "pipe", "ignore"], signal, timeout });
    // Foreman always exits with 0, so another status is that of another program of its name.
    const isMissing = new Promise<boolean>((resolve) => {
      child.on("error", (error) => resolve(error.name !== "AbortError"));
      child.on("close", (status) => resolve(Boolean(status)));
    });
    child.stdin.on("error", () => {});
    child.stdin.write(`${JSON.stringify(input)}\n`);
    let answer: Answer = {};
    for await (const line of child.pid === undefined ? [] : createInterface({ input: child.stdout })) {
      const said: Answer | ModelCall = JSON.parse(line);
      if ("call" in said) {
        const reply = await callModel?.(said).catch((error) => ({ error: String(error) }));
        child.stdin.write(`${JSON.stringify(reply ?? { error: "This agent lends no model." })}\n`);
      } else {
        answer = said;
      }
    }
    this.isMissing = await isMissing;
    return this.isMissing ? { notice: MISSING } : answer;
  }
}
