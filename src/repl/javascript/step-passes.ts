import type { Passes } from "../cell/compile.js";
import { beforeEachPass } from "../cell/instrument.js";
import { STEP } from "./step-code.js";

/** The compiler passes that make a cell count its steps. See `StepCounter`. */
export const COUNTING_PASSES: Passes = {
  prologue: "$jaz.hideSteps();",
  aroundBody: ({ generator, expression }) => [generator || expression ? "" : `${STEP};`, ""],
  beforeExpressionBody: `${STEP}, `,
  visit: (code, node) => beforeEachPass(code, node, STEP),
};
