import type { CompilePasses } from "../cell/compile.js";
import { beforeEachIteration } from "../cell/instrument.js";
import { CAUGHT, STEP } from "./step-code.js";

/** Shows the runtime each error that the code catches, so that it can explain a write to a read-only row. */
export const SANDBOX_PASSES: CompilePasses = {
  visit(code, node) {
    if (node.type !== "TryStatement" || node.handler?.param?.type !== "Identifier") return;
    code.appendLeft(node.handler.body.start + 1, `${CAUGHT}${node.handler.param.name});`);
  },
};

/** The compiler passes that make a cell count its steps. See `StepCounter`. */
export const COUNTING_PASSES: CompilePasses = {
  prologue: "$jaz.hideSteps();",
  aroundBody: ({ generator, expression }) => [generator || expression ? "" : `${STEP};`, ""],
  beforeExpressionBody: `${STEP}, `,
  visit(code, node, ancestors) {
    SANDBOX_PASSES.visit?.(code, node, ancestors);
    beforeEachIteration(code, node, STEP);
  },
};
