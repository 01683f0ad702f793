import type { Hook } from "../../core/hook.js";
import { checkKeys } from "../../values/options.js";
import { requireCount } from "../checks.js";
import { RecursionLimitError } from "../errors.js";

export interface RecursionLimitOptions {
  /** The deepest level that may run. The root has depth 1. */
  maxDepth: number;
}

/** Withholds `invoke` at the deepest level, and refuses an invoke that gets below it some other way. */
export function recursionLimit(options: RecursionLimitOptions): Hook {
  checkKeys("recursionLimit", options, ["maxDepth"]);
  const { maxDepth } = options;
  requireCount("recursionLimit's maxDepth", maxDepth);
  return {
    name: "recursionLimit",
    wholeTree: true,
    invokeEnter({ depth }) {
      if (depth <= maxDepth) return depth === maxDepth ? { recursion: false } : undefined;
      const message = `Invokes may nest only to depth ${maxDepth}; do this work without a sub-invoke.`;
      return { abort: new RecursionLimitError(message) };
    },
  };
}
