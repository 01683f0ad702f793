import type { Hook, HookEvent } from "../../core/hook.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import { requireCount } from "../checks.js";
import { IterationLimitError } from "../errors.js";
import { plural } from "../format.js";
import { notice, readWarn, type Warn } from "../notices.js";

export interface IterationLimitOptions {
  /** The most turns that one invoke may take. */
  max: number;
  /** Tells the model once no more than this many turns are left. `true` means 2. */
  warn?: Warn;
  /** The depths to which the limit applies, both ends included. The root has depth 1. */
  minDepth?: number;
  maxDepth?: number;
}

/** Ends an invoke that has had `max` turns, with an error that its parent can catch. */
export function iterationLimit(options: IterationLimitOptions): Hook {
  checkKeys("iterationLimit", options, ["max", "warn", "minDepth", "maxDepth"]);
  const { max, minDepth = 1, maxDepth = Infinity } = options;
  requireCount("iterationLimit's max", max);
  requireCount("iterationLimit's minDepth", minDepth);
  requireCount("iterationLimit's maxDepth", maxDepth, minDepth);
  const warn = readWarn("iterationLimit", options.warn, 2);
  checkNumber("iterationLimit's warn", warn?.at, { min: 1, integer: true });
  const covers = (depth: number) => depth >= minDepth && depth <= maxDepth;

  return {
    name: "iterationLimit",
    invokeEnter: ({ depth }) => ({
      isLastTurn: (event) => covers(depth) && turnsBefore(event) + 1 >= max,
    }),
    queryEnter(event) {
      if (event.side || !covers(event.depth)) return;
      const left = max - turnsBefore(event);
      if (left > 0) return warn && left <= warn.at ? notice(warn.text ?? defaultWarning(left)) : undefined;
      const message = `No result was returned in ${plural(max, "turn")}; split the task or allow more turns.`;
      return { abort: new IterationLimitError(message) };
    },
  };
}

/** A saved program's turn is not the model's. */
const turnsBefore = ({ earlierTurns, turn, programTurn }: HookEvent<"queryEnter" | "execComplete">) =>
  earlierTurns + turn - Number(programTurn !== undefined);

const defaultWarning = (left: number) =>
  left === 1
    ? "This is your last reply. Return your best result in it, or all your work is lost."
    : `You have ${left} replies left, this one included. Return your best result by the last of them.`;
