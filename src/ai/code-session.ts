// A REPL for another agent's code. `codeTool` and `jaz mcp` put it in their own protocols.
import { type ConversationOptions, openConversation } from "../conversation/conversation.js";
import type { CodeResult } from "../conversation/run-message.js";
import type { Hook } from "../core/hook.js";
import { INHERITED } from "../core/options.js";
import { hiddenIn } from "../core/stream.js";
import { type PausedCall, PausedError } from "../hooks/errors.js";
import { currentOptions } from "../index.js";
import { boundedJson, type JsonValue } from "../values/bounded-json.js";
import { UsageError } from "../values/errors.js";
import { inspectBounded } from "../values/inspect-short.js";
import { once } from "../values/once.js";
import { checkKeys, checkNumber } from "../values/options.js";
import { cutMiddle } from "../values/text.js";
import { describeInputs } from "./code-description.js";
import { shownArgument } from "./ui-parts.js";

export interface CodeToolOptions extends Omit<ConversationOptions, "instructions" | "maxReturnFailures"> {
  /** The most characters that the model gets of what the code prints, and of what it returns. Default: 20,000. */
  maxOutputChars?: number;
}

/** What the model gets. A field with nothing to say is absent. */
export type CodeToolResult = {
  /** What the code printed. */
  output?: string;
  /** What it returned. */
  value?: JsonValue;
  /** In place of a value that is too large. */
  preview?: string;
  /** What it threw. */
  error?: string;
  /** The calls that wait for approval. */
  pending?: { callId: string; name: string; argument: JsonValue }[];
  /** What else the model must know, such as which variables a restart has lost. */
  notes?: string[];
};

/** The methods of a code tool that are for the host program, not for the model. */
export interface CodeControls {
  /** The calls that wait for approval. */
  pending(): Promise<PausedCall[]>;
  /** Goes on with the paused code: `true` approves a call, and `false` or a reason refuses it. Tell the model the result. */
  answer(
    answers: Readonly<Record<string, boolean | string>>,
    options?: { signal?: AbortSignal },
  ): Promise<CodeToolResult>;
  /** Frees the REPL. What is stored stays. */
  close(): Promise<void>;
  /** Removes what is stored. */
  delete(): Promise<void>;
}

export interface CodeSession extends CodeControls {
  /** For the model: the REPL's rules and the inputs. It is written once, so that providers' caches hold. */
  describe(): Promise<string>;
  /** `batch` is shared by calls that the model made together. One of them must not cancel another's approvals. */
  run(code: string, options: { signal?: AbortSignal | undefined; batch?: object }): Promise<CodeToolResult>;
  /** A call's argument as it is shown to the person who must approve it. */
  shownArgument(call: PausedCall): ReturnType<typeof shownArgument>;
}

export const TOOL_DESCRIPTION =
  "Runs code in a REPL that has live data and functions, and keeps your variables from one call to the next. " +
  "The description of `code` lists what it can use.";

const WAITING =
  "The code is paused until a person approves these calls. Say so and stop: other code would cancel them.";
const NOT_RUN = "This code did not run, because other code is paused for an approval.";
const PREVIEWED = "Part of the value has no JSON form, and is there as a preview. Print that part to see it.";

/**
 * Withholds `invoke` from the code unless a model was given, since nobody expects a tool to call a model by default.
 */
function rootSetup(hasModel: boolean): Hook {
  const roots = new Set<string>();
  return {
    name: "codeTool",
    setup: ({ invokeId }) => void roots.add(invokeId),
    teardown: ({ invokeId }) => void roots.delete(invokeId),
    invokeEnter: ({ invokeId }) => (roots.has(invokeId) && !hasModel ? { recursion: false } : undefined),
  };
}

export function openCodeSession(
  owner: string,
  inputs: object,
  given: CodeToolOptions,
  ownHooks: readonly Hook[] = [],
): CodeSession {
  const known = [
    ...INHERITED.filter((key) => key !== "maxReturnFailures"),
    "id",
    "store",
    "maxStateMb",
    "maxOutputChars",
  ];
  checkKeys(owner, given, known);
  const { maxOutputChars = 20_000, id, store, maxStateMb, ...options } = given;
  checkNumber("maxOutputChars", maxOutputChars, { min: 100, integer: true });
  const setup = rootSetup(options.model !== undefined);
  const notes = new Set<string>();
  const hooks = Array.isArray(options.hooks ?? []) ? [...(options.hooks ?? []), ...ownHooks, setup] : options.hooks;
  const chat = openConversation(inputs, { ...options, id, store, maxStateMb, hooks }, (told) => {
    for (const note of told) notes.add(note);
  });
  let pausedBatch: object | undefined;
  let latest: Promise<unknown> = Promise.resolve();

  function shown(value: unknown): Pick<CodeToolResult, "value" | "preview"> {
    const hides = hiddenIn(chat);
    const json = boundedJson(value, maxOutputChars, { hides, onPartial: () => notes.add(PREVIEWED) });
    if (json !== undefined) return { value: json };
    const limits = { chars: maxOutputChars, stringChars: maxOutputChars, items: 20, depth: 6, hides };
    return { preview: inspectBounded(value, limits).text };
  }

  function shownCall({ callId, name, argument }: PausedCall) {
    const { value, preview } = shown(argument);
    return { callId, name, argument: preview ?? value ?? null };
  }

  async function resultOf(running: Promise<unknown>): Promise<CodeToolResult> {
    let result: CodeToolResult;
    try {
      const { output, value, error } = (await running) as CodeResult;
      result = {
        ...(output !== "" && { output: cutMiddle(output, maxOutputChars) }),
        ...(value !== undefined && shown(value)),
        ...(error && { error: cutMiddle(`${error.name}: ${error.message}`, maxOutputChars) }),
      };
    } catch (error) {
      if (!(error instanceof PausedError)) throw error;
      notes.add(WAITING);
      result = { pending: error.calls.map(shownCall) };
    }
    if (notes.size > 0) result.notes = [...notes];
    notes.clear();
    return result;
  }

  /**
   * Runs one call at a time. The conversation's own queue would not do, because each call must see the `pausedBatch`
   * and the `notes` that the previous one left.
   */
  function inOrder(work: () => Promise<CodeToolResult>): Promise<CodeToolResult> {
    if (currentOptions().hooks?.includes(setup)) {
      return Promise.reject(new UsageError("Code cannot use the tool that runs it, which would wait for it for ever."));
    }
    const running = latest.then(work);
    latest = running.catch(() => {});
    return running;
  }

  return {
    describe: once(() => describeInputs(inputs, options, setup)),
    run: (code, { signal, batch }) =>
      inOrder(async () => {
        if (code.trim() === "") return { error: "There is no code." };
        if (batch && batch === pausedBatch) return { error: NOT_RUN };
        const result = await resultOf(chat.exec(code, { signal }));
        pausedBatch = result.pending && batch;
        return result;
      }),
    shownArgument: (call) => shownArgument(call, hiddenIn(chat)),
    pending: chat.pending,
    answer: (answers, { signal } = {}) => inOrder(() => resultOf(chat.answer(answers, { signal }).result)),
    close: () => latest.then(chat.close),
    delete: () => latest.then(chat.delete),
  };
}
