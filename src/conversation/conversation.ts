import { randomUUID } from "node:crypto";
import type { AgentRepl } from "../core/agent-repl.js";
import { DEFAULT_STATE_MB } from "../core/agent-state.js";
import type { Hook } from "../core/hook.js";
import { checkOptions, INHERITED, type Options } from "../core/options.js";
import { type Run, setReplOf, streamRun } from "../core/stream.js";
import type { PausedCall } from "../hooks/errors.js";
import { currentOptions, withOptions } from "../index.js";
import type { Trace } from "../journal/trace.js";
import { memoryStore } from "../store/memory.js";
import { MAX_ID_CHARS, type Store, storedId } from "../store/store.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import { checkKeys, checkNumber } from "../values/options.js";
import { Prompt } from "../values/prompt.js";
import type { Infer, Schema } from "../values/schema.js";
import { formatCount } from "../values/text.js";
import { pendingCall } from "./answers.js";
import { type ConversationMessage, readMessages } from "./messages.js";
import type { CodeResult } from "./run-message.js";
import { ConversationSession } from "./session.js";
import { readRecord } from "./stored-conversation.js";
import { readConversationTrace } from "./trace.js";

export interface ConversationOptions extends Options {
  /** Names it in the store. Default: a random id. */
  id?: string;
  /** Default: a `memoryStore()` of its own. */
  store?: Store;
  /** Added to the system message. */
  instructions?: string;
  /** The most that the agent's variables may take in the store. Default: 4. */
  maxStateMb?: number;
}

/** What goes with one message. */
export interface MessageOptions<Returns extends Schema = Schema> {
  returns?: Returns;
  /** More variables, which the agent keeps. */
  inputs?: object;
  /** Added to the conversation's hooks. */
  hooks?: readonly Hook[];
  signal?: AbortSignal;
}

export interface SendOptions<Returns extends Schema = Schema> extends MessageOptions<Returns> {
  /** Makes a retry safe. If the message with this id has ended, its outcome is given again and nothing runs. */
  id?: string;
}

export interface Conversation extends AsyncDisposable {
  readonly id: string;
  /** Gives the value that the agent returns. If the same message is paused or unfinished, this goes on with it. */
  send<Returns extends Schema = string>(
    message: string | Prompt,
    options?: SendOptions<Returns>,
  ): Promise<Infer<Returns>>;
  stream<Returns extends Schema = string>(
    message: string | Prompt,
    options?: SendOptions<Returns>,
  ): Run<Infer<Returns>>;
  /** Runs your own code in the agent's REPL, under the hooks and with no model. */
  exec(code: string, options?: { signal?: AbortSignal }): Promise<CodeResult>;
  /** The calls that wait for approval. */
  pending(): Promise<PausedCall[]>;
  /** Goes on with the paused message. By `callId`, `true` approves a call, and `false` or a reason refuses it. */
  answer<Returns extends Schema = string>(
    answers: Readonly<Record<string, boolean | string>>,
    options?: MessageOptions<Returns>,
  ): Run<Infer<Returns>>;
  /** Goes on with a message whose process or store failed. */
  resume<Returns extends Schema = string>(options?: MessageOptions<Returns>): Run<Infer<Returns>>;
  messages(): Promise<ConversationMessage[]>;
  /** What the store has of it, for `toHtml` and the other exports. Of an ended message that is a summary. */
  trace(): Promise<Trace>;
  /** Frees the REPL, once the messages that were sent have ended. What is stored stays. */
  close(): Promise<void>;
  /** Removes what is stored, once the messages that were sent have ended. */
  delete(): Promise<void>;
}

export const MESSAGE_OPTIONS = ["returns", "inputs", "hooks", "signal"];
export const MAX_MESSAGE_CHARS = 4_000_000;

/** A REPL may hold a process, which would otherwise outlive a conversation that nobody closed. */
const unclosed = new FinalizationRegistry<AgentRepl>((repl) => repl.close());

function checkInputs(owner: string, inputs: unknown): void {
  if (!isPlainObject(inputs)) throw new UsageError(`${owner} must be an object of named values, such as { db }.`);
}

function checkMessageOptions(owner: string, options: SendOptions, known: readonly string[]): void {
  checkKeys(owner, options, known);
  const { inputs = {}, hooks, signal, id } = options;
  checkOptions("withOptions", { hooks, signal });
  checkInputs("inputs", inputs);
  if (id !== undefined && (typeof id !== "string" || id === "" || id.length > MAX_ID_CHARS)) {
    throw new UsageError(`A message's id must be a string of 1 to ${MAX_ID_CHARS} characters.`);
  }
}

function checkText(what: string, text: unknown): asserts text is string {
  if (typeof text !== "string" || text.trim() === "")
    throw new UsageError(`${what} must be a string that is not empty.`);
  if (text.length > MAX_MESSAGE_CHARS) {
    throw new UsageError(`${what} may have ${formatCount(MAX_MESSAGE_CHARS)} characters; pass long text as an input.`);
  }
}

/**
 * An agent that answers one message after another, and keeps its variables and its transcript between them.
 *
 * @example
 * await using chat = conversation({ db }, { id: "chat-42", store: fileStore("chats") });
 * await chat.send("Which region grew most?");
 * await chat.send("List its top customers", { returns: "string[]" });
 */
export function conversation(inputs: object = {}, options: ConversationOptions = {}): Conversation {
  return openConversation(inputs, options);
}

/**
 * `onNotes` is for a code tool, where another agent's model writes the code for `exec`. It receives the notes that
 * would otherwise be kept for this conversation's model, such as which variables were lost.
 */
export function openConversation(
  inputs: object,
  given: ConversationOptions,
  onNotes?: (notes: readonly string[]) => void,
): Conversation {
  checkInputs("The inputs of a conversation", inputs);
  checkKeys("conversation", given, [...INHERITED, "id", "store", "instructions", "maxStateMb"]);
  const { id = randomUUID(), store = memoryStore(), instructions, maxStateMb = DEFAULT_STATE_MB, ...options } = given;
  checkOptions("withOptions", options);
  checkNumber("maxStateMb", maxStateMb, { max: 128 });
  if (typeof (instructions ?? "") !== "string") throw new UsageError("instructions must be a string.");
  const [recordId, archiveId] = ["conversation", "messages"].map((kind) =>
    storedId(kind, "conversation", store, id),
  ) as [string, string];
  const address = { store, id, recordId, archiveId };
  const session = new ConversationSession({
    address,
    options,
    instructions,
    inputs,
    maxStateBytes: maxStateMb * 2 ** 20,
    onNotes,
  });
  unclosed.register(session, session.repl);

  async function send(message: string | Prompt, options: SendOptions = {}): Promise<never> {
    checkMessageOptions("send", options, [...MESSAGE_OPTIONS, "id"]);
    const { text, values } = message instanceof Prompt ? message : { text: message, values: {} };
    checkText("A message", text);
    const { id, ...live } = options;
    const clash = Object.entries(live.inputs ?? {}).find(
      ([name, value]) => name in values && !Object.is(Reflect.get(values, name), value),
    );
    if (clash) throw new UsageError(`Two different values are both named "${clash[0]}"; rename one.`);
    return session.send({ text, id, isCode: false }, { ...live, inputs: { ...values, ...live.inputs } }) as never;
  }

  const rootRepl = () => {
    const { repl, byDepth } = withOptions(options, currentOptions);
    return byDepth?.[1]?.repl ?? repl;
  };
  const continueMessage = (owner: string, answers: unknown, options: MessageOptions = {}) =>
    streamRun(async () => {
      checkMessageOptions(owner, options, MESSAGE_OPTIONS);
      return session.answer(answers, options) as never;
    }, rootRepl());
  const close = async () => session.close();

  const chat: Conversation = {
    id,
    send,
    stream: (message, options) => streamRun(() => send(message, options), rootRepl()),
    async exec(code, options = {}) {
      checkMessageOptions("exec", options, ["signal"]);
      checkText("The code", code);
      return session.send({ text: code, id: undefined, isCode: true }, options) as Promise<CodeResult>;
    },
    pending: async () => (await readRecord(address)).open?.pending.map(pendingCall) ?? [],
    answer: (answers, options) => continueMessage("answer", answers, options),
    resume: (options) => continueMessage("resume", {}, options),
    messages: () => readMessages(address),
    trace: () => readConversationTrace(address),
    close,
    delete: async () => session.delete(),
    [Symbol.asyncDispose]: close,
  };
  setReplOf(chat, rootRepl);
  return chat;
}
