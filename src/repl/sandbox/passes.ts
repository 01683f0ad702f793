import type { Passes } from "../cell/compile.js";
import { beforeEachPass } from "../cell/instrument.js";

const STEP = "--$jaz.at.stepsLeft < 0 && $jaz.step()";

/** What a cell needs in order that its steps can be counted. See `StepCounter`. */
export const COUNTING_PASSES: Passes = {
  aroundBody: ({ generator }) => [generator ? "" : `${STEP};`, ""],
  visit: (code, node) => beforeEachPass(code, node, STEP),
};
