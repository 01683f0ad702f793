import type { HookEvent } from "../../core/hook.js";
import { JazError } from "../../values/errors.js";
import { turnEnding } from "../hook/endings.js";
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

/**
 * Whether a turn printed and threw what its record did, but for the runtime's own words. If so, a change in what the
 * model is told of it is one of wording. `now` is absent if the reply held no code.
 */
export function endedTheSame(before: TraceTurn, now: RanTurn | undefined): boolean {
  if (!now) return before.ending === "noCode";
  const { ran, exit } = now;
  const { ending, byHook, error, output } = turnEnding(ran, exit, []);
  if (ending !== before.ending || byHook !== before.byHook || error?.name !== before.error?.name) return false;
  // Of output that a hook put in place of the code's, the record has only the observation.
  if (exit.output !== output && !before.observation?.includes(exit.output.trimEnd())) return false;

  const thrown = exit.result?.kind === "continue" ? exit.result.error : undefined;
  const reworded = thrown instanceof JazError || ENGINE_ERROR.test(error?.name ?? "");
  if (!reworded && !differsOnlyIn(ran.wording, before.error?.message ?? "", error?.message ?? "")) return false;
  if (differsOnlyIn(ran.wording, before.output, output)) return true;
  // A note may have come or gone. The first release did not mark its own.
  const earlier = fragmentsOf(before.output, before.course?.wording ?? []).join("");
  if (earlier === fragmentsOf(output, ran.wording).join("")) return true;
  return !before.course?.wording && differsOnlyIn(ran.wording, earlier.replace(FIRST_NOTES, ""), output);
}
