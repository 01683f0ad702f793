import type { CompilePasses } from "../cell/compile.js";
import { beforeEachIteration } from "../cell/instrument.js";
import { STEP } from "./step-code.js";

/** The compiler passes that make a cell count its steps. See `StepCounter`. */
export const COUNTING_PASSES: CompilePasses = {
  prologue: "$jaz.hideSteps();",
  aroundBody: ({ generator, expression }) => [generator || expression ? "" : `${STEP};`, ""],
  beforeExpressionBody: `${STEP}, `,
  visit: (code, node) => beforeEachIteration(code, node, STEP),
};
