import type { CallExpression } from "acorn";
import { simple } from "acorn-walk";
import { parseCell } from "./parse.js";

const MAX_CALLEES = 5;
const MAX_CHARS = 60;

/** The source of what may be called at a line. An engine reports a call at the line of its callee or of its end. */
export async function calleesAt(text: string, line: number): Promise<string[]> {
  const { javaScript, program } = await parseCell(text);
  const callees = new Set<string>();
  simple(program, {
    CallExpression({ callee, loc, arguments: list }: CallExpression) {
      if (![callee.loc, list.at(-1)?.loc, loc].some((place) => place?.end.line === line)) return;
      const source = javaScript.slice(callee.start, callee.end).replace(/\s*\n\s*/g, "");
      // The name is at the end of a chain.
      callees.add(source.length > MAX_CHARS ? `…${source.slice(-MAX_CHARS)}` : source);
    },
  });
  return callees.size > MAX_CALLEES ? [] : [...callees];
}
