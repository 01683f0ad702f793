import type { CodeReview, ReviewContext } from "../../core/repl.js";
import type { PythonEngine } from "../python/interpreter.js";
import { askChecker } from "../python/session.js";
import type { ReplSettings } from "../settings.js";
import { reviewSummary } from "./review.js";

/** Code that cannot be analysed passes, and the REPL then says what is wrong with it. */
export async function reviewPython(
  engine: PythonEngine,
  code: string,
  context: ReviewContext,
  settings: ReplSettings,
): Promise<CodeReview> {
  const names = [...context.inputs.keys()].filter((name) => code.includes(name));
  if (names.length === 0 && !/\b(?:def|lambda)\b/.test(code)) return {};
  const summary = await askChecker(engine, "summarise", [code, ...names]);
  return typeof summary === "string" ? reviewSummary(code, JSON.parse(summary), context, settings) : {};
}
