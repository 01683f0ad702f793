// Runs a program on a sample, with the recorded results in place of its calls, and compares it with the model.
import { randomUUID } from "node:crypto";
import type { Hook } from "../../core/hook.js";
import type { ExecResult } from "../../core/repl.js";
import { outsideInvokes } from "../../core/surroundings.js";
import { invoke, readonly } from "../../index.js";
import { inspectShort } from "../../values/inspect-short.js";
import { clip } from "../../values/text.js";
import { forOneRun, intercept } from "../call/intercept.js";
import { charsOf } from "../call/watched-run.js";
import { REPORT, trialCode } from "../programs/source.js";
import { digestOfData, NotPlainDataError } from "../snapshot.js";
import { RecordedCalls } from "./recorded-calls.js";
import type { CallSample } from "./sample.js";

export type TrialVerdict =
  | { readonly kind: "agreed"; readonly branches: readonly string[]; readonly chars: number }
  | { readonly kind: "threw" | "differed"; readonly why: string };

/** Learning or a trial that takes longer is given up, so that later ones are not kept waiting for ever. */
const MAX_BACKGROUND_MS = 30 * 60_000;

interface BackgroundInvoke {
  /** Begins the invoke's key. */
  readonly title: string;
  readonly inputs: object;
  readonly calls: RecordedCalls;
  readonly hook: Hook;
  readonly returns?: CallSample["options"]["returns"];
}

/** Runs a root under the sample's hooks, in which no call reaches a tool or a function. */
export function invokeBeside(sample: CallSample, { title, inputs, calls, hook, returns }: BackgroundInvoke) {
  const { options } = sample;
  // Before every other hook, so that none takes these calls for real ones.
  const intercepted = intercept(sample.scope, calls, "intercept");
  const timeout = AbortSignal.timeout(MAX_BACKGROUND_MS);
  return outsideInvokes(() =>
    invoke(inputs, {
      ...options,
      returns,
      scope: intercepted.scope,
      hooks: [...(options.hooks ?? []), intercepted.hook, forOneRun(hook)],
      signal: options.signal ? AbortSignal.any([options.signal, timeout]) : timeout,
      // Without a key of its own, a journal could take it for the call, which has the same prompt.
      key: `${title} ${randomUUID()}`,
    }),
  );
}

function isSameData(a: unknown, b: unknown): boolean {
  try {
    return digestOfData(a) === digestOfData(b);
  } catch (error) {
    if (error instanceof NotPlainDataError) return false;
    throw error;
  }
}

/** Rejects if the trial could not be held, as when a budget is spent. */
export async function runTrial(
  { id, source }: { id: string; source: string },
  sample: CallSample,
): Promise<TrialVerdict> {
  const calls = new RecordedCalls(sample.calls, sample.hides);
  const reply = { text: trialCode(source, Object.keys(sample.inputs)), program: { id, isTrial: true } } as const;
  const seen = { branches: [] as string[], chars: 0, ending: undefined as ExecResult | undefined };
  const ended = new Error("The program did not finish its trial.");
  const report = (branches: unknown[]) => {
    seen.branches = Array.from(branches, String);
  };
  const hook: Hook = {
    name: "agent",
    phase: "intercept",
    queryEnter: ({ depth, turn }) => (depth === 1 && turn > 0 ? { abort: ended } : undefined),
    querySend(event) {
      if (event.depth === 1 && !event.side) return { supply: reply };
      seen.chars += charsOf(event);
      return undefined;
    },
    execEnter: ({ depth }) => (depth === 1 ? { setVariables: { [REPORT]: report } } : undefined),
    execExit({ depth, result }) {
      if (depth === 1) seen.ending = result;
    },
  };
  const inputs = { task: sample.task, ...readonly(sample.inputs) };
  let value: unknown;
  try {
    value = await invokeBeside(sample, { title: `trial ${id}`, inputs, calls, hook, returns: sample.options.returns });
  } catch (error) {
    const { ending } = seen;
    if (calls.excess) return { kind: "differed", why: calls.excess };
    if (error !== ended && (!ending || ending.kind === "return")) throw error;
    const failure = ending?.kind === "return" ? undefined : ending?.error;
    return { kind: "threw", why: `It threw: ${clip(failure?.message ?? "its code was not accepted", 500)}` };
  }
  const shown = (result: unknown) => inspectShort(result, 300, sample.hides);
  const wrongResult = isSameData(value, sample.result)
    ? undefined
    : `It gave ${shown(value)}, and the model ${shown(sample.result)}.`;
  const why = calls.excess ?? wrongResult ?? calls.shortfall();
  return why ? { kind: "differed", why } : { kind: "agreed", branches: seen.branches, chars: seen.chars };
}
