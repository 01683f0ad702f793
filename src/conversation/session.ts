import { randomUUID } from "node:crypto";
import { AgentRepl } from "../core/agent-repl.js";
import type { Hook } from "../core/hook.js";
import type { Options } from "../core/options.js";
import { currentOptions } from "../index.js";
import { quote } from "../journal/quote.js";
import { enqueue } from "../store/queue.js";
import { CancelledError, messageOf, UsageError } from "../values/errors.js";
import { compileSchema, type Schema } from "../values/schema.js";
import { answerLines } from "./answers.js";
import { stateAfter } from "./ending.js";
import { ConversationBusyError } from "./errors.js";
import type { OpenMessage } from "./format.js";
import { progressOf } from "./journal.js";
import { outcomeOf } from "./messages.js";
import { isInside, runMessage } from "./run-message.js";
import {
  asWriter,
  type ConversationAddress,
  deleteStored,
  endedMessages,
  StoredConversation,
} from "./stored-conversation.js";

export interface ConversationSetup {
  readonly address: ConversationAddress;
  readonly options: Options;
  readonly instructions: string | undefined;
  readonly maxStateBytes: number;
  /** Read anew for each message. */
  readonly inputs: object;
}

/** What goes with one message and cannot be stored. */
export interface LiveOptions {
  readonly returns?: Schema | undefined;
  readonly inputs?: object | undefined;
  readonly hooks?: readonly Hook[] | undefined;
  readonly signal?: AbortSignal | undefined;
}

interface NewMessage {
  readonly text: string;
  readonly isCode: boolean;
  readonly id: string | undefined;
}

/** One process's hold on a conversation. The store has the truth, and this keeps the REPL for as long as that agrees. */
export class ConversationSession {
  readonly repl = new AgentRepl();
  /** The stored state that the REPL has. */
  #revision: string | undefined;
  /** The inputs of earlier messages, which stay live for as long as the REPL does. */
  #carried: Readonly<Record<string, unknown>> = {};
  /** The options of the message that this process left open. */
  #left: { readonly id: string; readonly options: LiveOptions } | undefined;
  /** The lines that the store was to have when it failed. */
  #unwritten: readonly string[] | undefined;
  #isClosed = false;

  constructor(private readonly setup: ConversationSetup) {}

  /** Runs `work` after the conversation's earlier work in this process. A signal ends the wait. */
  #inOrder<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    const { address } = this.setup;
    if (isInside(address))
      throw new UsageError("A message cannot use its own conversation, which would wait for it for ever.");
    return new Promise((resolve, reject) => {
      const cancel = () =>
        reject(new CancelledError(`The run was cancelled: ${messageOf(signal?.reason)}`, { cause: signal?.reason }));
      if (signal?.aborted) return cancel();
      signal?.addEventListener("abort", cancel);
      enqueue(address.store, address.recordId, async () => {
        signal?.removeEventListener("abort", cancel);
        if (!signal?.aborted) resolve(await work());
      }).catch(reject);
    });
  }

  #writing<T>(signal: AbortSignal | undefined, work: (stored: StoredConversation) => Promise<T>): Promise<T> {
    const { address } = this.setup;
    if (this.#isClosed)
      throw new UsageError("This conversation has been closed; call conversation() to open it again.");
    return this.#inOrder(signal, () =>
      asWriter(address, address.recordId, async (writer) => {
        const stored = await StoredConversation.open(address, writer, this.#unwritten);
        if (stored.record.open || stored.record.state.revision !== this.#revision) this.repl.close();
        if (!this.repl.isOpen) this.#carried = {};
        try {
          return await work(stored);
        } finally {
          this.#unwritten = stored.failure && stored.lines;
          this.#revision = stored.record.state.revision;
          if (!stored.record.open) this.#left = undefined;
        }
      }),
    );
  }

  send(message: NewMessage, options: LiveOptions): Promise<unknown> {
    return this.#writing(options.signal, async (stored) => {
      const { state, open } = stored.record;
      const { id, text, isCode } = message;
      const isSame = open?.text === text && open.isCode === isCode;
      const ended =
        id !== undefined &&
        state.ids.includes(id) &&
        (await endedMessages(this.setup.address, state)).findLast((one) => one.id === id);
      if (ended ? ended.text !== text : open && open.id === id && !isSame) {
        throw new UsageError(`The id ${quote(id as string)} belongs to another message.`);
      }
      if (ended) return outcomeOf(ended);
      if (open && isSame && (id === undefined || id === open.id)) return this.#resume(stored, open, options);
      if (open && isCode && !open.isCode) {
        throw new ConversationBusyError(
          "The conversation has a message that has not ended; answer or resume it, or send another.",
        );
      }
      const returns =
        options.returns === undefined ? undefined : (await compileSchema(options.returns, { name: "returns" })).type;
      if (open) await stored.replace(stateAfter(stored.record, { kind: "abandon" }, await progressOf(stored)));
      stored.append({
        ...{
          type: "message",
          id: id ?? randomUUID(),
          hasGivenId: id !== undefined,
          isCode,
          text,
          time: Date.now(),
          returns,
        },
        inputs: Object.keys(options.inputs ?? {}),
        hooks: options.hooks?.map(({ name }) => name) ?? [],
      });
      return this.#run(stored, options, false);
    });
  }

  answer(answers: unknown, options: LiveOptions): Promise<unknown> {
    return this.#writing(options.signal, async (stored) => {
      const { open } = stored.record;
      const lines = answerLines(open, answers);
      if (!open) throw new UsageError("The conversation has no message that is paused or unfinished.");
      return this.#resume(stored, open, options, () => lines.forEach((line) => void stored.append(line)));
    });
  }

  async #resume(
    stored: StoredConversation,
    open: OpenMessage,
    given: LiveOptions,
    begin?: () => void,
  ): Promise<unknown> {
    const left = this.#left?.id === open.id ? this.#left.options : {};
    const { returns = left.returns ?? open.returns, inputs = left.inputs ?? {}, hooks = left.hooks } = given;
    const progress = await progressOf(stored);
    const isSaved = (name: string) => progress?.checkpoint.variables?.names.includes(name);
    const missing = open.inputs.filter((name) => !Object.hasOwn(inputs, name) && !isSaved(name));
    const lacking =
      missing.length > 0
        ? `inputs (${missing.join(", ")})`
        : open.hooks.length > 0 && !hooks && `hooks (${open.hooks.join(", ")})`;
    if (lacking)
      throw new UsageError(`The message was sent with ${lacking} that could not be stored; pass those again.`);
    if (returns !== undefined)
      await compileSchema(returns, { name: "The message's returns, which you can pass again," });
    begin?.();
    return this.#run(stored, { returns, inputs, hooks, signal: given.signal }, progress !== undefined);
  }

  async #run(
    stored: StoredConversation,
    { inputs: ownInputs, ...own }: LiveOptions,
    isResumed: boolean,
  ): Promise<unknown> {
    const { options, instructions, maxStateBytes } = this.setup;
    const lasting = { ...this.setup.inputs };
    const taken = { ...currentOptions().scope, ...options.scope, ...lasting };
    const earlier = Object.entries(this.#carried).filter(([name]) => !Object.hasOwn(taken, name));
    const carried = { ...Object.fromEntries(earlier), ...ownInputs };
    this.#left = {
      id: (stored.record.open as OpenMessage).id,
      options: { ...own, inputs: ownInputs, signal: undefined },
    };
    const before = stored.record.state.checkpoint;
    try {
      const inputs = { ...lasting, ...carried };
      return await runMessage({
        stored,
        repl: this.repl,
        options,
        instructions,
        maxStateBytes,
        inputs,
        byValue: Object.keys(carried),
        own,
        isResumed,
      });
    } finally {
      // A message that left no trace leaves no inputs either.
      if (stored.record.state.checkpoint !== before) this.#carried = carried;
    }
  }

  #free(): void {
    this.repl.close();
    [this.#carried, this.#left, this.#unwritten] = [{}, undefined, undefined];
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#inOrder(undefined, async () => this.#free());
  }

  delete(): Promise<void> {
    return this.#inOrder(undefined, () => {
      this.#free();
      return deleteStored(this.setup.address);
    });
  }
}
