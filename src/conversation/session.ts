import { randomUUID } from "node:crypto";
import { AgentRepl } from "../core/agent-repl.js";
import type { Options } from "../core/options.js";
import { quote } from "../journal/quote.js";
import { enqueue } from "../store/queue.js";
import { CancelledError, messageOf, UsageError } from "../values/errors.js";
import { compileSchema } from "../values/schema.js";
import { answerLines, isRepeatOf } from "./answers.js";
import { stateAfter } from "./ending.js";
import { ConversationBusyError, StaleAnswerError } from "./errors.js";
import type { EndedMessage, OpenMessage } from "./format.js";
import { progressOf } from "./journal.js";
import { type LiveOptions, optionsToResume } from "./live-options.js";
import { outcomeOf } from "./messages.js";
import { isInside, type MessageRun, runMessage } from "./run-message.js";
import {
  asWriter,
  type ConversationAddress,
  deleteStored,
  endedMessages,
  StoredConversation,
} from "./stored-conversation.js";

interface ConversationSetup {
  readonly address: ConversationAddress;
  readonly options: Options;
  readonly instructions: string | undefined;
  readonly maxStateBytes: number;
  readonly onNotes: MessageRun["onNotes"];
  /** The conversation's own inputs. The object is read again for each message. */
  readonly inputs: object;
}

interface NewMessage {
  readonly text: string;
  readonly isCode: boolean;
  readonly id: string | undefined;
}

/**
 * One process's session with a conversation. It keeps the REPL between messages while that matches the stored state.
 */
export class ConversationSession {
  readonly repl = new AgentRepl();
  /** The revision of the stored state that the REPL matches. */
  #revision: string | undefined;
  /** The options of the message that this process left open. */
  #openMessage: { readonly id: string; readonly options: LiveOptions } | undefined;
  /** After a failed write, all the lines that the store should have. The next writer adds those that are missing. */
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
        try {
          return await work(stored);
        } finally {
          this.#unwritten = stored.failure && stored.lines;
          this.#revision = stored.record.state.revision;
          if (!stored.record.open) this.#openMessage = undefined;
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
      // The same text may come with other inputs, so a message with inputs is resumed only if its id matches.
      const hasInputs = Object.keys(options.inputs ?? {}).length + (open?.inputs.length ?? 0) > 0;
      if (open && isSame && (id === undefined ? !hasInputs : id === open.id))
        return this.#resume(stored, open, options);
      if (open && isCode && !open.isCode) {
        throw new ConversationBusyError(
          "The conversation has a message that has not ended; answer or resume it, or send another.",
        );
      }
      const returns =
        options.returns === undefined ? undefined : (await compileSchema(options.returns, { name: "returns" })).type;
      const reportsCode = this.setup.onNotes !== undefined;
      if (open)
        await stored.replace(stateAfter(stored.record, { kind: "abandon" }, await progressOf(stored), reportsCode));
      stored.append({
        type: "message",
        id: id ?? randomUUID(),
        hasGivenId: id !== undefined,
        isCode,
        text,
        time: Date.now(),
        returns,
        inputs: Object.keys(options.inputs ?? {}),
        hooks: options.hooks?.map(({ name }) => name) ?? [],
      });
      return this.#run(stored, options, false);
    });
  }

  answer(answers: unknown, options: LiveOptions): Promise<unknown> {
    return this.#writing(options.signal, async (stored) => {
      const { open } = stored.record;
      if (!open && isRepeatOf(stored.record.state.answers, answers)) {
        return outcomeOf((await endedMessages(this.setup.address, stored.record.state)).at(-1) as EndedMessage);
      }
      const lines = answerLines(open, answers);
      if (!open) throw new StaleAnswerError("The conversation has no message that is paused or unfinished.");
      return this.#resume(stored, open, options, () => lines.forEach((line) => void stored.append(line)));
    });
  }

  async #resume(
    stored: StoredConversation,
    open: OpenMessage,
    given: LiveOptions,
    begin?: () => void,
  ): Promise<unknown> {
    const progress = await progressOf(stored);
    const options = optionsToResume(
      open,
      given,
      this.#openMessage?.id === open.id ? this.#openMessage.options : {},
      progress,
    );
    if (options.returns !== undefined) await compileSchema(options.returns, { name: "The message's returns" });
    begin?.();
    return this.#run(stored, options, progress !== undefined);
  }

  #run(stored: StoredConversation, { inputs = {}, ...own }: LiveOptions, isResumed: boolean): Promise<unknown> {
    const { address, inputs: lasting, ...setup } = this.setup;
    this.#openMessage = { id: (stored.record.open as OpenMessage).id, options: { ...own, inputs, signal: undefined } };
    const byValue = Object.keys(inputs);
    return runMessage({
      ...setup,
      stored,
      repl: this.repl,
      inputs: { ...lasting, ...inputs },
      byValue,
      own,
      isResumed,
    });
  }

  #free(): void {
    this.repl.close();
    this.#openMessage = this.#unwritten = undefined;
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
