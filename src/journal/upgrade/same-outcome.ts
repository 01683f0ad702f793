import type { HookEvent } from "../../core/hook.js";
import { JazError } from "../../values/errors.js";
import { turnEnding } from "../recording/endings.js";
import { storeError } from "../stored-errors.js";
import type { TraceTurn } from "../trace.js";
import { FIRST_NOTES } from "./first-wording.js";
import { differsOnlyIn, fragmentsOf } from "./wording.js";

/** The events of a turn's code: its own result, and the result after hooks. */
interface TurnExecution {
  readonly execComplete: HookEvent<"execComplete">;
  readonly execExit: HookEvent<"execExit">;
}

/** The errors that engines and REPLs raise for faults in the code. */
const ENGINE_ERROR = /^(Type|Range|Reference|Syntax|Internal|Attribute|Name|Import|ModuleNotFound|Permission)Error$/;

/** Text that varies between builds: stack frames, position marks in a function's source, and Python's addresses. */
const UNSTABLE_TEXT = /^ {4}at .*\n?|\/\*@\d+:\d+:\d+\*\/|(?<= at 0x)[\da-f]+(?=>)/gm;
const MAX_PIECES = 200;

const hasRuntimeMessage = (error: Error | undefined) =>
  error !== undefined && (error instanceof JazError || ENGINE_ERROR.test(storeError(error).name));
const errorOf = ({ result }: TurnExecution["execExit"]) => (result?.kind === "continue" ? result.error : undefined);

/** Adds one turn's runtime wording to what the invoke has seen. Code can keep such text and print it later. */
export function wordingAfter(earlier: readonly string[], { execComplete, execExit }: TurnExecution): readonly string[] {
  const error = errorOf(execExit);
  const added =
    error && hasRuntimeMessage(error) ? [...execComplete.wording, storeError(error).message] : execComplete.wording;
  return joinWording(earlier, added);
}

export const joinWording = (earlier: readonly string[], added: readonly string[]): readonly string[] =>
  added.length === 0 ? earlier : [...new Set([...earlier, ...added])].slice(-MAX_PIECES);

/**
 * Whether a turn printed and threw the same as its record, apart from the runtime's wording. If so, a changed
 * observation is no divergence. `now` is absent if the reply held no code.
 */
export function endedTheSame(before: TraceTurn, now: TurnExecution | undefined, wording: readonly string[]): boolean {
  if (!now) return before.ending === "noCode";
  const { execComplete, execExit } = now;
  const { ending, byHook, error, output } = turnEnding(execComplete, execExit, []);
  if (ending !== before.ending || byHook !== before.byHook || error?.name !== before.error?.name) return false;
  // If a hook replaced the output, the record has the replacement only in the observation.
  if (execExit.output !== output && !before.observation?.includes(execExit.output.trimEnd())) return false;
  if (
    !hasRuntimeMessage(errorOf(execExit)) &&
    !differsOnlyIn(wording, before.error?.message ?? "", error?.message ?? "")
  )
    return false;

  const [was, is] = [before.output, output].map((text) => text.replace(UNSTABLE_TEXT, "")) as [string, string];
  if (differsOnlyIn(wording, was, is)) return true;
  // A release may have added or dropped a note. Release 0.1.0 did not mark its notes as wording.
  const earlier = fragmentsOf(was, before.course?.wording ?? []).join("");
  if (earlier === fragmentsOf(is, execComplete.wording).join("")) return true;
  return !before.course?.wording && differsOnlyIn(wording, earlier.replace(FIRST_NOTES, ""), is);
}
