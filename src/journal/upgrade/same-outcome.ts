import type { HookEvent } from "../../core/hook.js";
import { JazError } from "../../values/errors.js";
import { turnEnding } from "../replay/endings.js";
import { storeError } from "../stored-errors.js";
import type { TraceTurn } from "../trace.js";
import { FIRST_NOTES } from "./first-wording.js";
import { differsOnlyIn, fragmentsOf } from "./wording.js";

/** What a turn's code did, and what hooks made of that. */
export interface RanTurn {
  readonly ran: HookEvent<"execComplete">;
  readonly exit: HookEvent<"execExit">;
}

/** The errors that engines and REPLs raise for faults in the code. */
const ENGINE_ERROR = /^(Type|Range|Reference|Syntax|Internal|Attribute|Name|Import|ModuleNotFound|Permission)Error$/;

/** The frames of a stack, the marks in a function's source, and Python's addresses, which no two builds share. */
const UNSTABLE_TEXT = /^ {4}at .*\n?|\/\*@\d+:\d+:\d+\*\/|(?<= at 0x)[\da-f]+(?=>)/gm;
const MAX_PIECES = 200;

const isOurs = (error: Error | undefined) =>
  error !== undefined && (error instanceof JazError || ENGINE_ERROR.test(storeError(error).name));
const errorOf = ({ result }: RanTurn["exit"]) => (result?.kind === "continue" ? result.error : undefined);

/** The runtime's words that an invoke has met, after one more turn. Code can keep them, and print them later. */
export function wordingAfter(earlier: readonly string[], { ran, exit }: RanTurn): readonly string[] {
  const error = errorOf(exit);
  const added = error && isOurs(error) ? [...ran.wording, storeError(error).message] : ran.wording;
  return added.length === 0 ? earlier : [...new Set([...earlier, ...added])].slice(-MAX_PIECES);
}

/**
 * Whether a turn printed and threw what its record did, but for the runtime's own words. If so, a change in what the
 * model is told of it is one of wording. `now` is absent if the reply held no code.
 */
export function endedTheSame(before: TraceTurn, now: RanTurn | undefined, wording: readonly string[]): boolean {
  if (!now) return before.ending === "noCode";
  const { ran, exit } = now;
  const { ending, byHook, error, output } = turnEnding(ran, exit, []);
  if (ending !== before.ending || byHook !== before.byHook || error?.name !== before.error?.name) return false;
  // Of output that a hook put in place of the code's, the record has only the observation.
  if (exit.output !== output && !before.observation?.includes(exit.output.trimEnd())) return false;
  if (!isOurs(errorOf(exit)) && !differsOnlyIn(wording, before.error?.message ?? "", error?.message ?? ""))
    return false;

  const [was, is] = [before.output, output].map((text) => text.replace(UNSTABLE_TEXT, "")) as [string, string];
  if (differsOnlyIn(wording, was, is)) return true;
  // A note may have come or gone. The first release did not mark its own.
  const earlier = fragmentsOf(was, before.course?.wording ?? []).join("");
  if (earlier === fragmentsOf(is, ran.wording).join("")) return true;
  return !before.course?.wording && differsOnlyIn(wording, earlier.replace(FIRST_NOTES, ""), is);
}
