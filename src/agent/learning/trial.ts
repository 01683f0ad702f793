// Runs a program on a sample, with the recorded results in place of its calls, and compares it with the model.
import type { Hook } from "../../core/hook.js";
import type { ExecResult } from "../../core/repl.js";
import { charsIn } from "../../core/transcript.js";
import { inspectShort } from "../../values/inspect-short.js";
import { clip } from "../../values/text.js";
import type { HostCall } from "../call/call-log.js";
import { unintercepted } from "../call/intercept.js";
import { inSlices } from "../data/slices.js";
import { digestWalk } from "../data/snapshot.js";
import { REPORT, trialCode } from "../programs/source.js";
import { invokeInBackground } from "./background.js";
import { RecordedCalls } from "./recorded-calls.js";
import type { CallSample } from "./sample.js";

export interface ProgramSource {
  readonly id: string;
  readonly source: string;
}

type TrialVerdict = { readonly made: readonly HostCall[] } & (
  | { readonly kind: "agreed"; readonly branches: readonly string[]; readonly chars: number }
  | { readonly kind: "threw" | "differed"; readonly why: string }
);

async function differenceOf(value: unknown, { result, hides }: CallSample): Promise<string | undefined> {
  const own = await inSlices(digestWalk(value)).catch(() => "too large");
  if (own === (await inSlices(digestWalk(result)))) return undefined;
  return `It gave ${inspectShort(value, 300, hides)}, and the model ${inspectShort(result, 300, hides)}.`;
}

/** Rejects if the trial could not be held, as when a budget is spent. */
export async function runTrial({ id, source }: ProgramSource, sample: CallSample): Promise<TrialVerdict> {
  const calls = new RecordedCalls(sample.calls, sample.hides);
  const reply = { text: trialCode(source, Object.keys(sample.inputs)), program: { id, isTrial: true } } as const;
  const seen = { branches: [] as string[], chars: 0, ending: undefined as ExecResult | undefined };
  const ended = new Error("The program did not finish its trial.");
  const report = unintercepted((branches: unknown[]) => {
    seen.branches = Array.from(branches, String);
  });
  const hook: Hook = {
    name: "agentTrial",
    phase: "intercept",
    queryEnter: ({ depth, turn }) => (depth === 1 && turn > 0 ? { abort: ended } : undefined),
    querySend(event) {
      if (event.depth === 1 && !event.side) return { supply: reply };
      seen.chars += charsIn(event.messages);
      return undefined;
    },
    execEnter: ({ depth }) => (depth === 1 ? { setVariables: { [REPORT]: report } } : undefined),
    execExit({ depth, result }) {
      if (depth === 1) seen.ending = result;
    },
  };
  const [{ made }, { task, options }] = [calls, sample];
  let value: unknown;
  try {
    value = await invokeInBackground(sample, {
      title: `trial ${id}`,
      inputs: { task },
      calls,
      hook,
      returns: options.returns,
    });
  } catch (error) {
    const { ending } = seen;
    if (calls.unexpected) return { kind: "differed", why: calls.unexpected, made };
    if (error !== ended && (!ending || ending.kind === "return")) throw error;
    const failure = ending?.kind === "return" ? undefined : ending?.error;
    return { kind: "threw", why: `It threw: ${clip(failure?.message ?? "its code was not accepted", 500)}`, made };
  }
  const why = calls.unexpected ?? (await differenceOf(value, sample)) ?? calls.mismatch();
  return why ? { kind: "differed", why, made } : { kind: "agreed", branches: seen.branches, chars: seen.chars, made };
}
