// Also runs inside the sandbox, so it imports nothing.

/** The expression that is inserted at each step of a cell whose steps are counted. */
export const STEP = "--$jaz.at.stepsLeft < 0 && $jaz.step()";

/** A function's source as it is without counting, so that it still works where `$jaz` does not exist. */
export const withoutSteps = (source: string): string =>
  [` if (${STEP}); else `, `${STEP};`, `${STEP}, `].reduce((rest, added) => rest.replaceAll(added, ""), source);
