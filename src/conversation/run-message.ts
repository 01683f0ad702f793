// Runs the open message as one invoke, and stores how it ended.
import type { AgentRepl } from "../core/agent-repl.js";
import { AgentState } from "../core/agent-state.js";
import type { Hook } from "../core/hook.js";
import type { Model } from "../core/model.js";
import type { InvokeOptions, Options } from "../core/options.js";
import { describeLost } from "../core/restore.js";
import { PausedError } from "../hooks/errors.js";
import { currentOptions, withOptions } from "../index.js";
import { quote } from "../journal/quote.js";
import { start } from "../start.js";
import { StoreError } from "../store/store.js";
import { CancelledError, toError, UsageError } from "../values/errors.js";
import { answersHook, storeCall } from "./answers.js";
import { type MessageEnding, stateAfter } from "./ending.js";
import type { OpenMessage } from "./format.js";
import { type MessageProgress, messageJournal, progressOf } from "./journal.js";
import { factsOf } from "./messages.js";
import { firstRequest, userMessage } from "./prompting.js";
import type { ConversationAddress, StoredConversation } from "./stored-conversation.js";

export interface MessageRun {
  readonly stored: StoredConversation;
  readonly repl: AgentRepl;
  readonly options: Options;
  readonly instructions: string | undefined;
  readonly maxStateBytes: number;
  readonly inputs: Readonly<Record<string, unknown>>;
  /** The names of the inputs that came with the message. They are saved by value, like the agent's own variables. */
  readonly byValue: readonly string[];
  readonly own: Pick<InvokeOptions, "returns" | "hooks" | "signal">;
  /** Whether the message was begun before, and has a checkpoint. */
  readonly isResumed: boolean;
  /** Set if another agent's model writes the code. It takes the notes that would be kept for our model. */
  readonly onNotes: ((notes: readonly string[]) => void) | undefined;
}

/** What `exec` gives. */
export interface CodeResult {
  readonly output: string;
  /** What the code returned. */
  readonly value: unknown;
  readonly error: Error | undefined;
}

const journals = new WeakMap<Hook, ConversationAddress>();

/** Whether the running code is part of a message of this conversation. */
export const isInside = ({ store, recordId }: ConversationAddress): boolean =>
  currentOptions().hooks?.some(
    (hook) => journals.get(hook)?.store === store && journals.get(hook)?.recordId === recordId,
  ) ?? false;

const CALLER: Model = {
  id: "caller",
  price: { input: 0, output: 0 },
  complete: () => Promise.reject(new Error("No model is called.")),
};

/** The caller's code is a supplied reply, so that it is recorded, paused and resumed as any turn is. */
const supplying = (code: string) => ({
  model: CALLER,
  hooks: [{ name: "exec", querySend: ({ side }) => (side ? undefined : { supply: { text: code } }) } satisfies Hook],
});

function stateFor(run: MessageRun, open: OpenMessage) {
  const { stored, repl, instructions, byValue, maxStateBytes, isResumed } = run;
  const { checkpoint, previews } = stored.record.state;
  const state: AgentState = new AgentState({
    repl,
    byValue,
    maxStateBytes,
    conversation: factsOf(stored.address, open),
    isModelWritten: run.onNotes !== undefined,
    // The journal is about to restore later variables.
    from: isResumed ? { ...checkpoint, variables: undefined } : checkpoint,
    message: open.isCode ? undefined : userMessage(open.text),
    async open(brief, protocol) {
      if (open.isCode || isResumed) return [{ role: "user", content: open.text }];
      const request = await firstRequest(brief, protocol, state, {
        text: open.text,
        instructions,
        previews,
        ownInputs: open.inputs,
      });
      stored.append({ type: "previews", previews: request.previews });
      return request.messages;
    },
  });
  return state;
}

async function invokeMessage(run: MessageRun, open: OpenMessage, state: AgentState): Promise<MessageEnding> {
  const journal = messageJournal(run.stored, open);
  journals.set(journal, run.stored.address);
  const hooks = [...(run.own.hooks ?? []), journal, ...(open.calls.size > 0 ? [answersHook(open)] : [])];
  const options = { ...run.own, hooks, local: open.isCode ? supplying(open.text) : undefined };
  try {
    const value = await withOptions(run.options, () => start(run.inputs, options, state));
    return { kind: "return", value, hides: state.hides };
  } catch (error) {
    return { kind: "throw", error: toError(error) };
  }
}

/** Whether this error leaves the message open, to be resumed once its cause is gone. */
async function staysOpen(error: Error, state: AgentState, { stored, isResumed }: MessageRun): Promise<boolean> {
  // An error that agent code threw ends the message, even if it is one of the classes below.
  if (error === state.openTurn?.entry.error) return false;
  if (error instanceof PausedError || error instanceof StoreError) return true;
  if (!isResumed || state.hasBegunTurn || error instanceof CancelledError) return false;
  // Ending the message now could discard a reply that was paid for, and perhaps a person's answer.
  return error instanceof UsageError || (await progressOf(stored))?.reply !== undefined;
}

/** How far the message got: from the live state if a turn began in this run, and otherwise from its journal. */
async function progressAt(ending: MessageEnding, state: AgentState, stored: StoredConversation) {
  const recorded = ending.kind === "return" && state.hasBegunTurn ? undefined : await progressOf(stored);
  if (!state.hasBegunTurn) return recorded;
  const progress: MessageProgress = {
    checkpoint: await state.checkpoint(),
    reply: state.openTurn?.reply,
    calls: recorded?.calls ?? "",
  };
  return progress;
}

function warnOfSize({ address, record }: StoredConversation, before: readonly { name: string }[] = []): void {
  const isNew = (name: string) => !before.some((earlier) => earlier.name === name);
  const large = record.state.checkpoint.variables?.lost.filter(({ name, isTooLarge }) => isTooLarge && isNew(name));
  if (!large?.length) return;
  process.emitWarning(`The conversation ${quote(address.id)} was stored without ${describeLost(large)}.`, {
    code: "JAZ_STATE_TOO_LARGE",
    detail: "These variables last only until it is closed. To store them, raise maxStateMb.",
  });
}

/** Closes the REPL afterwards, unless its variables match the state that was stored. */
export async function runMessage(run: MessageRun): Promise<unknown> {
  const { stored, repl } = run;
  const open = stored.record.open as OpenMessage;
  const wasOpen = repl.isOpen;
  const state = stateFor(run, open);
  let keepsRepl = false;
  try {
    const ending = await invokeMessage(run, open, state);
    if (stored.failure) throw stored.failure;
    run.onNotes?.(state.notes.splice(0));
    if (ending.kind === "throw" && (await staysOpen(ending.error, state, run))) {
      if (ending.error instanceof PausedError)
        stored.append({ type: "paused", calls: ending.error.calls.map((call) => storeCall(call, state.hides)) });
      await stored.flush();
      throw ending.error;
    }
    const before = stored.record.state.checkpoint.variables?.lost;
    const { output = "", error } = state.openTurn?.entry ?? {};
    const isCutOff = ending.kind === "throw" && !(open.isCode && ending.error === error);
    const progress = await progressAt(ending, state, stored);
    await stored.replace(stateAfter(stored.record, ending, progress, isCutOff && run.onNotes !== undefined));
    keepsRepl = state.hasBegunTurn ? state.isReplCurrent : wasOpen && run.byValue.length === 0;
    warnOfSize(stored, before);
    if (isCutOff) throw ending.error;
    const value = ending.kind === "return" ? ending.value : undefined;
    return open.isCode ? ({ output, value, error } satisfies CodeResult) : value;
  } finally {
    if (!keepsRepl) repl.close();
  }
}
