// Sucrase takes the `: 100` of `pay(amount: 100)` for a type and removes it, which leaves the valid `pay(amount)`.
import type { Identifier } from "acorn";
import { simple } from "acorn-walk";
import { originalPosition } from "../../values/source/mappings.js";
import { type ParsedCell, typeStrippingMap } from "../cell/parse.js";

/** Each costs a lookup in the source map. */
const MAX_SUSPECTS = 500;

function matchesAt(sticky: RegExp, text: string, at: number): boolean {
  sticky.lastIndex = at;
  return sticky.test(text);
}

const COLON = /\s*(?:\?\s*)?:/y;
const END_OF_ITEM = /\s*[,)\]]/y;

/** Why the cell must not run, if it has `name: value` as an argument, an array's item or an expression in brackets. */
export async function namedArgument(code: string, { javaScript, program }: ParsedCell): Promise<string | undefined> {
  if (javaScript === code) return undefined;
  const words = [...code.matchAll(/[\p{ID_Continue}$]+/gu)];
  const beforeColon = new Set(
    words.flatMap(({ 0: word, index }) => (matchesAt(COLON, code, index + word.length) ? word : [])),
  );
  const suspects: Identifier[] = [];
  simple(program, {
    Identifier(node) {
      if (beforeColon.has(node.name) && matchesAt(END_OF_ITEM, javaScript, node.end)) suspects.push(node);
    },
  });
  if (suspects.length === 0) return undefined;

  const [map, lines] = [await typeStrippingMap(code), code.split("\n")];
  for (const { name, loc } of suspects.slice(0, MAX_SUSPECTS)) {
    const at = loc && (await originalPosition(map, { line: loc.start.line - 1, column: loc.start.column }));
    const line = (at && lines[at.line]) ?? "";
    if (!at || !line.startsWith(name, at.column) || !matchesAt(COLON, line, at.column + name.length)) continue;
    return (
      `Nothing was run: \`${name}:\` on line ${at.line + 1} is outside an object, and JavaScript has no named ` +
      `arguments. Give the values in order, or write \`{ ${name}: … }\` if the function takes an object.`
    );
  }
  return undefined;
}
