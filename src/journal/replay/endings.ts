import { isDeepStrictEqual } from "node:util";
import type { HookEvent } from "../../core/hook.js";
import type { ExecResult } from "../../core/repl.js";
import { CancelledError } from "../../values/errors.js";
import type { JournalLine } from "../storage/lines.js";
import { storeError } from "../stored-errors.js";
import { storeValue } from "../stored-values.js";
import type { TraceCourse } from "../trace.js";
import { withoutUndefined } from "../tree.js";
import type { Running } from "./running.js";

type TurnEnding = Pick<JournalLine<"finish">, "ending" | "output" | "value" | "error" | "byHook" | "course">;
type InvokeEnding = Pick<JournalLine<"end">, "outcome" | "value" | "error" | "byHook">;

const contentOf = (result: ExecResult) => (result.kind === "return" ? result.value : result.error);
const same = (a: ExecResult, b: ExecResult) => a.kind === b.kind && Object.is(contentOf(a), contentOf(b));

/** How a turn ended, from what its code did and what hooks made of that. */
export function turnEnding(
  ran: HookEvent<"execComplete">,
  exit: HookEvent<"execExit">,
  editedTools: string[],
): TurnEnding {
  const { unchecked, original, supplied } = ran;
  // An abort after the code has run refuses its result, and leaves the rest as it is.
  const result = exit.result ?? {
    kind: "continue",
    error: unchecked.kind === "continue" ? unchecked.error : exit.error,
  };
  const rejected = unchecked.kind !== "continue" && result.kind === "continue";
  const replaced = exit.result && !rejected && !(same(original, exit.result) && ran.output === exit.output);
  const returned = result.kind === "return" ? result : unchecked;
  const error = result.kind === "return" ? undefined : result.error;
  return {
    ending: rejected ? "rejected" : result.kind,
    output: ran.output,
    value: returned.kind === "return" && result.kind !== "throw" ? storeValue(returned.value) : undefined,
    error: error && storeError(error),
    byHook: supplied ? "supplied" : replaced ? "replaced" : undefined,
    course: supplied ? undefined : courseOf(ran, editedTools, Boolean(replaced)),
  };
}

function courseOf(ran: HookEvent<"execComplete">, editedTools: string[], replaced: boolean): TraceCourse {
  const { unchecked, original, statement, changedVariables, stoppedAt, output } = ran;
  const wording = ran.wording.filter((piece) => output.includes(piece));
  const error = unchecked.kind === "return" ? undefined : unchecked.error;
  const accepted = unchecked.kind === "return" && original.kind === "return";
  return withoutUndefined({
    statement,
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
  { parent }: Running,
  { result, error }: HookEvent<"invokeExit">,
  completion: HookEvent<"invokeComplete"> | undefined,
): InvokeEnding {
  if (result) {
    const byHook = completion && (completion.supplied || !same(completion.original, result)) ? true : undefined;
    if (result.kind === "throw") return { outcome: "throw", error: storeError(result.error), byHook };
    return { outcome: "return", value: storeValue(result.value), byHook };
  }
  // A signal gives its reason as the cause, and the end of a turn gives none.
  const cancelled = error instanceof CancelledError && !(parent && "cause" in error);
  return { outcome: cancelled || parent?.entered.signal.aborted ? "cancelled" : "failed", error: storeError(error) };
}
