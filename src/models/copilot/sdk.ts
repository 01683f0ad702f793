import type { Peer } from "../../values/peers.js";

export const COPILOT: Peer = { name: "@github/copilot-sdk", version: "1.0.15", neededBy: "A Copilot model" };

// Types for the part of the SDK that is used. The SDK is optional, so its own types may be missing at compile time.

export interface CopilotModule {
  CopilotClient: new (options: object) => CopilotClient;
}

export interface CopilotClient {
  start(): Promise<void>;
  listModels(): Promise<{ id: string }[]>;
  ping(): Promise<unknown>;
  stop(): Promise<unknown>;
  forceStop(): Promise<void>;
  getAuthStatus(): Promise<{ isAuthenticated: boolean }>;
  createSession(config: object): Promise<CopilotSession>;
  deleteSession(sessionId: string): Promise<void>;
}

export interface CopilotSession {
  readonly sessionId: string;
  on(listener: (event: CopilotEvent) => void): () => void;
  send(message: { prompt: string }): Promise<unknown>;
  abort(): Promise<void>;
  disconnect(): Promise<void>;
}

export interface CopilotUsage {
  readonly inputTokens?: number;
  readonly outputTokens?: number;
  readonly cacheReadTokens?: number;
  readonly cacheWriteTokens?: number;
  readonly reasoningTokens?: number;
  readonly finishReason?: string;
  readonly contentFilterTriggered?: boolean;
  readonly copilotUsage?: { readonly totalNanoAiu?: number };
}

export interface CopilotCallFailure {
  readonly statusCode?: number;
  readonly errorMessage?: string;
  /** Given only with status 400. */
  readonly errorCode?: string;
  readonly failureKind?: string;
}

type CopilotEvent =
  | { type: "assistant.message_delta"; data: { deltaContent: string } }
  | { type: "assistant.message"; data: { content: string; phase?: string } }
  | { type: "assistant.usage"; data: CopilotUsage }
  | { type: "model.call_failure"; data: CopilotCallFailure }
  | { type: "session.error"; data: { errorType: string; message: string; statusCode?: number } }
  | { type: "session.compaction_start" | "session.truncation"; data: unknown }
  | { type: "session.idle"; data: { aborted?: boolean } };
