// Passes OpenCode's events to `foreman hook`, and its answers back.

import { Hook, type HookEvent, isSupervised } from "../hook.ts";
import type { Client, Message, Part, Plugin } from "./api.ts";

const ABORTED = "MessageAbortedError";

/** One of the person's sessions. Those of subagents get none. */
class Session {
  private readonly id: string;
  private readonly cwd: string;
  private readonly client: Client;
  private readonly hook: Hook;
  private review = new AbortController();
  /** Foreman's message must keep its agent and its model, or a plan would turn into a build. */
  private request: Message | undefined;
  /** OpenCode may say twice that it is idle. */
  private awaitsReply = false;

  constructor(id: string, cwd: string, client: Client, hook: Hook) {
    this.id = id;
    this.cwd = cwd;
    this.client = client;
    this.hook = hook;
  }

  async onMessage(message: Message, parts: Part[]): Promise<void> {
    this.review.abort();
    this.request = message;
    this.awaitsReply = true;
    const model = message.model && `${message.model.providerID}/${message.model.modelID}`;
    const typed = parts.filter((part) => !part.synthetic);
    if (typed.length > 0) {
      await this.send({ event: "request", text: textOf(typed), model });
    }
  }

  /** When the person approves a plan, OpenCode writes a message to another agent, and calls no hook. */
  onReply({ agent }: Message): void {
    // Compaction and summaries have agents of their own.
    if (this.request && (agent === "plan" || agent === "build")) {
      this.request = { ...this.request, agent };
    }
  }

  async onIdle(): Promise<void> {
    if (!this.awaitsReply) {
      return;
    }
    this.awaitsReply = false;
    this.review = new AbortController();
    const { signal } = this.review;
    const last = (await this.client.session.messages({ path: { id: this.id } })).data?.at(-1);
    if (last?.info.role !== "assistant" || last.info.error?.name === ABORTED) {
      await this.stop("interrupt");
    } else {
      await this.send({ event: "stop", reply: last.info.error ? "" : textOf(last.parts) }, signal);
    }
  }

  async stop(event: "interrupt" | "close"): Promise<void> {
    this.awaitsReply = false;
    this.review.abort();
    await this.send({ event });
  }

  async send(event: HookEvent, signal?: AbortSignal): Promise<void> {
    const mode = this.request?.agent === "plan" ? "planning" : "working";
    const { message, notice } = await this.hook.send({ session: this.id, cwd: this.cwd, mode }, event, { signal });
    if (notice) {
      await this.client.tui.showToast({ body: { message: notice, variant: "info" } });
    }
    if (message) {
      const body = { parts: [{ type: "text", text: message }], agent: this.request?.agent, model: this.request?.model };
      await this.client.session.promptAsync({ path: { id: this.id }, body });
    }
  }
}

function textOf(parts: Part[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

const server: Plugin = async ({ client, directory }) => {
  if (isSupervised) {
    return {};
  }
  const hook = new Hook("opencode");
  const sessions = new Map<string | undefined, Session>();

  async function open(id: string): Promise<Session | undefined> {
    if (!sessions.has(id) && !(await client.session.get({ path: { id } })).data?.parentID) {
      sessions.set(id, new Session(id, directory, client, hook));
    }
    return sessions.get(id);
  }

  return {
    "chat.message": ({ sessionID }, { message, parts }) =>
      quietly(open(sessionID).then((session) => session?.onMessage(message, parts))),

    "tool.execute.after": ({ sessionID, tool, args }, { output = "", metadata }) =>
      quietly(sessions.get(sessionID)?.send({ event: "tool", tool, input: args, output, failed: Boolean(metadata?.exit) })),

    event: async ({ event: { type, properties } }) => {
      const session = sessions.get(properties.sessionID ?? properties.info?.id);
      if (type === "message.updated" && properties.info?.role === "assistant" && !properties.info.time?.completed) {
        sessions.get(properties.info.sessionID)?.onReply(properties.info);
      } else if (type === "session.idle") {
        // OpenCode would hold its other events back for as long as the review takes.
        void quietly(session?.onIdle());
      } else if (type === "session.error" && properties.error?.name === ABORTED) {
        await quietly(session?.stop("interrupt"));
      } else if (type === "session.deleted") {
        await quietly(session?.stop("close"));
      }
    },
  };
};

/** An error in a hook would fail the person's own turn. */
async function quietly(work: Promise<void> | undefined): Promise<void> {
  await work?.catch(() => {});
}

export default { id: "foreman", server };
