import { randomUUID } from "node:crypto";
import { type Conversation, conversation } from "../../conversation/conversation.js";
import type { ConversationMessage } from "../../conversation/messages.js";
import { withOptions } from "../../index.js";
import { messageOf } from "../../values/errors.js";
import type { Schema } from "../../values/schema.js";
import { note } from "../report.js";
import { requireJsonResult } from "../result.js";
import type { CliRunner } from "../runner.js";
import { consoleStore, lastConversationId, markAsLatest } from "./stored-conversations.js";

interface AgentPrompt {
  /** What every prompt is given, such as each `--input`. */
  readonly lasting: object;
  /** What this prompt names. */
  readonly inputs: object;
  readonly json: boolean | undefined;
  readonly returns: Schema | undefined;
}

/** The conversation to which the console's prompts go. Nothing is stored before the first. */
export class ConsoleAgent {
  readonly #inputs: Record<string, unknown> = {};
  #chat: Conversation | undefined;
  #id: string = randomUUID();
  #isStored = true;

  constructor(runner: CliRunner) {
    runner.beforeExit.add(() => this.close());
  }

  /** Takes up the last conversation of this folder, if there is one, and returns its messages. */
  async continueLast(): Promise<ConversationMessage[]> {
    const id = lastConversationId();
    if (id === undefined) note("No conversation was held in this folder yet, so this is a new one.");
    this.#id = id ?? this.#id;
    return this.#open().messages();
  }

  #open(): Conversation {
    this.#chat ??= conversation(this.#inputs, { id: this.#id, store: this.#isStored ? consoleStore() : undefined });
    return this.#chat;
  }

  /** Makes it the conversation that `--continue` reopens. */
  async markAsLatest(): Promise<void> {
    if (this.#isStored) await markAsLatest(this.#id).catch((error: unknown) => this.#onUnlisted(error));
  }

  async send(task: string, { lasting, inputs, json, returns }: AgentPrompt): Promise<unknown> {
    await this.markAsLatest();
    for (const name of Object.keys(this.#inputs)) Reflect.deleteProperty(this.#inputs, name);
    Object.assign(this.#inputs, lasting);
    const byDepth = { 1: { hooks: json ? [requireJsonResult()] : [] } };
    return withOptions({ byDepth }, () => this.#open().send(task, { inputs, returns }));
  }

  /** If the config folder cannot be written, a conversation that has not begun is kept in memory instead. */
  #onUnlisted(error: unknown): void {
    if (this.#chat) return;
    this.#isStored = false;
    note(`This conversation is not stored: ${messageOf(error)}`);
  }

  /** Waits until the last prompt is stored. */
  async close(): Promise<void> {
    await this.#chat?.close();
  }
}
