import { isDeepStrictEqual } from "node:util";
import type { HookEvent } from "../../core/hook.js";
import type { ExecResult } from "../../core/repl.js";
import { CancelledError } from "../../values/errors.js";
import { errorLineIn } from "../error-line.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import type { JournalLine } from "../storage/lines.js";
import { storeError } from "../stored-errors.js";
import { storeValue } from "../stored-values.js";
import type { TraceCourse } from "../trace.js";
import { withoutUndefined } from "../tree.js";

type TurnEnding = Pick<JournalLine<"finish">, "ending" | "output" | "value" | "error" | "byHook" | "course">;
type InvokeEnding = Pick<JournalLine<"end">, "outcome" | "value" | "error" | "byHook">;

const contentOf = (result: ExecResult) => (result.kind === "return" ? result.value : result.error);
const same = (a: ExecResult, b: ExecResult) => a.kind === b.kind && Object.is(contentOf(a), contentOf(b));

/** The fields of a turn's `finish` line, from its code's own result and the result after hooks. */
export function turnEnding(
  execComplete: HookEvent<"execComplete">,
  exit: HookEvent<"execExit">,
  editedTools: string[],
): TurnEnding {
  const { unchecked, original, supplied } = execComplete;
  // If a hook aborts after the code has run, the result counts as rejected and the rest is recorded as it was.
  const result = exit.result ?? {
    kind: "continue",
    error: unchecked.kind === "continue" ? unchecked.error : exit.error,
  };
  const rejected = unchecked.kind !== "continue" && result.kind === "continue";
  const replaced = exit.result && !rejected && !(same(original, exit.result) && execComplete.output === exit.output);
  const returned = result.kind === "return" ? result : unchecked;
  const error = result.kind === "return" ? undefined : result.error;
  return {
    ending: rejected ? "rejected" : result.kind,
    output: execComplete.output,
    value: returned.kind === "return" && result.kind !== "throw" ? storeValue(returned.value) : undefined,
    error: error && storeError(error),
    byHook: supplied ? "supplied" : replaced ? "replaced" : undefined,
    course: supplied ? undefined : turnDetails(execComplete, editedTools, Boolean(replaced)),
  };
}

function turnDetails(execComplete: HookEvent<"execComplete">, editedTools: string[], replaced: boolean): TraceCourse {
  const { unchecked, original, statement, changedVariables, stoppedAt, trace, output } = execComplete;
  const wording = execComplete.wording.filter((piece) => output.includes(piece));
  const error = unchecked.kind === "return" ? undefined : unchecked.error;
  const accepted = unchecked.kind === "return" && original.kind === "return";
  return withoutUndefined({
    statement,
    errorLine: errorLineIn(trace),
    changedVariables: changedVariables.length > 0 ? [...changedVariables] : undefined,
    editedTools: editedTools.length > 0 ? editedTools : undefined,
    transformed: accepted && !isAlike(unchecked.value, original.value) ? true : undefined,
    original: replaced ? withoutUndefined({ ending: unchecked.kind, error: error && storeError(error) }) : undefined,
    ...stoppedAt,
    wording: wording.length > 0 ? wording : undefined,
  });
}

function isAlike(a: unknown, b: unknown): boolean {
  try {
    return isDeepStrictEqual(a, b);
  } catch {
    // A getter threw, or the value is too deep to compare.
    return false;
  }
}

export function invokeEnding(
  { parent }: RunningInvoke,
  { result, error }: HookEvent<"invokeExit">,
  completion: HookEvent<"invokeComplete"> | undefined,
): InvokeEnding {
  if (result) {
    const byHook = completion && (completion.supplied || !same(completion.original, result)) ? true : undefined;
    if (result.kind === "throw") return { outcome: "throw", error: storeError(result.error), byHook };
    return { outcome: "return", value: storeValue(result.value), byHook };
  }
  // An aborted signal sets its reason as the cause. A cancellation by the end of the parent's turn has none.
  const cancelled = error instanceof CancelledError && !(parent && "cause" in error);
  return { outcome: cancelled || parent?.entered.signal.aborted ? "cancelled" : "failed", error: storeError(error) };
}
