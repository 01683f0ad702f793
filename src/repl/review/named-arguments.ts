// Sucrase takes the `: 100` of `pay(amount: 100)` for a type and removes it, which leaves the valid `pay(amount)`.
import { lazyImport } from "../../values/lazy-import.js";
import { type SourceNode, walk } from "../../values/source/syntax.js";
import { clip } from "../../values/text.js";
import { ACORN_OPTIONS } from "../cell/parse.js";

const loadParser = lazyImport(() => import("../../values/source/metered-parser.js"));

const countColons = (text: string) => text.split(":").length - 1;

/** Why the code must not run, if it has `name: value` as an argument, as an array's item or in parentheses. */
export async function namedArgument(code: string, withoutTypes: string): Promise<string | undefined> {
  if (countColons(code) === countColons(withoutTypes)) return undefined;
  const { MeteredParser } = await loadParser();
  let found: SourceNode | undefined;
  try {
    walk(MeteredParser.parse(code, ACORN_OPTIONS) as SourceNode, (node) => {
      if (node.type === "TSTypeCastExpression") found ??= node.expression;
    });
  } catch (error) {
    const reason = clip((error as Error).message, 160);
    return `Nothing was run: the code could not be read as TypeScript: ${reason}. Write it again without types.`;
  }
  if (!found) return undefined;
  const name = clip(code.slice(found.start, found.end), 60);
  return (
    `Nothing was run: \`${name}:\` on line ${found.loc?.start.line} is outside an object, and JavaScript has no named ` +
    `arguments. Give the values in order, or write \`{ ${name}: … }\` if the function takes an object.`
  );
}
