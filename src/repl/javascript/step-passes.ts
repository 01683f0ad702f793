import type { CompilePasses } from "../cell/compile.js";
import { beforeEachIteration, wrapNode } from "../cell/instrument.js";
import { CAUGHT, SPREAD, STEP } from "./step-code.js";

/**
 * Shows the runtime each error that the code catches, so that it can explain a write to a read-only row, and each
 * variable that the code spreads into an object, so that it can copy a row quickly.
 */
export const SANDBOX_PASSES: CompilePasses = {
  visit(code, node) {
    if (node.type === "TryStatement" && node.handler?.param?.type === "Identifier") {
      code.appendLeft(node.handler.body.start + 1, `${CAUGHT}${node.handler.param.name});`);
    }
    for (const field of node.type === "ObjectExpression" ? node.properties : []) {
      if (field.type === "SpreadElement" && /^(Identifier|MemberExpression)$/.test(field.argument.type)) {
        wrapNode(code, field.argument, SPREAD.before, SPREAD.after);
      }
    }
  },
};

/** The compiler passes that make a cell count its steps. See `StepCounter`. */
export const COUNTING_PASSES: CompilePasses = {
  ...SANDBOX_PASSES,
  aroundBody: ({ generator, expression }) => [generator || expression ? "" : `${STEP};`, ""],
  beforeExpressionBody: `${STEP}, `,
  visit(code, node, ancestors) {
    SANDBOX_PASSES.visit?.(code, node, ancestors);
    beforeEachIteration(code, node, STEP);
  },
};
