// Also runs inside the sandbox, so it imports nothing.

/** The expression that is inserted at each step of a cell whose steps are counted. */
export const STEP = "--$jaz.at.stepsLeft < 0 && $jaz.step()";

/** The statement that starts each `catch` block. The error's name follows, and then `);`. */
export const CAUGHT = 'typeof $jaz === "object" && $jaz.caught(';
const CAUGHT_STATEMENT = /typeof \$jaz === "object" && \$jaz\.caught\([^)]*\);/g;

/** A function's source as it is without counting, so that it still works where `$jaz` does not exist. */
export const withoutSteps = (source: string): string =>
  [` if (${STEP}); else `, `${STEP};`, `${STEP}, `]
    .reduce((rest, added) => rest.replaceAll(added, ""), source)
    .replace(CAUGHT_STATEMENT, "");
