// The part of OpenCode's plugin API that Foreman uses.

export interface Part {
  type: string;
  text?: string;
  /** OpenCode wrote it, and not the person. */
  synthetic?: boolean;
}

export interface Model {
  providerID: string;
  modelID: string;
}

export interface Message {
  role: "user" | "assistant";
  agent?: string;
  model?: Model;
  error?: { name: string };
  time?: { completed?: number };
}

interface Path {
  path: { id: string };
}

export interface Client {
  session: {
    get(request: Path): Promise<{ data?: { parentID?: string } }>;
    messages(request: Path): Promise<{ data?: { info: Message; parts: Part[] }[] }>;
    promptAsync(request: Path & { body: { parts: Part[]; agent?: string; model?: Model } }): Promise<unknown>;
  };
  tui: {
    showToast(request: { body: { message: string; variant: "info" } }): Promise<unknown>;
  };
}

export interface Event {
  type: string;
  properties: { sessionID?: string; error?: { name: string }; info?: Message & { id: string; sessionID?: string } };
}

export interface Hooks {
  "chat.message"(input: { sessionID: string }, output: { message: Message; parts: Part[] }): Promise<void>;
  "tool.execute.after"(
    call: { sessionID: string; tool: string; args: unknown },
    result: { output?: string; metadata?: { exit?: number | null } },
  ): Promise<void>;
  event(input: { event: Event }): Promise<void>;
}

export type Plugin = (context: { client: Client; directory: string }) => Promise<Partial<Hooks>>;
