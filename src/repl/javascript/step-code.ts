// Also runs inside the sandbox, so it imports nothing.

/** The expression that is inserted at each step of a cell whose steps are counted. */
export const STEP = "--$jaz.at.stepsLeft < 0 && $jaz.step()";

/** The statement that starts each `catch` block. The error's name follows, and then `);`. */
export const CAUGHT = "$jaz.caught(";
const CAUGHT_STATEMENT = /\$jaz\.caught\([^)]*\);/g;

/** What is put around a value that is spread into an object. */
export const SPREAD = { before: "$jaz.spread(", after: "/*$spread*/)" };

const ADDED = [` if (${STEP}); else `, `${STEP};`, `${STEP}, `, ` ${SPREAD.before}`, SPREAD.after];

/** A function's source without these additions, as version 1 of the language showed it. */
export const withoutSteps = (source: string): string =>
  ADDED.reduce((rest, added) => rest.replaceAll(added, ""), source).replace(CAUGHT_STATEMENT, "");
