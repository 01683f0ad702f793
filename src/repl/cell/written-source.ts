// Finds the text that the model wrote for each function and class of a cell.
import type { Node } from "acorn";
import { lazyImport } from "../../values/lazy-import.js";
import { cached } from "../../values/once.js";
import { type SourceNode, walk } from "../../values/source/syntax.js";
import { isClass, isFunction } from "./declarations.js";
import { parseJavaScript } from "./parse.js";

const loadOutline = lazyImport(() => import("../../values/source/outline.js"));

/** What may precede a method's own text: `static`, which the standard leaves out, and TypeScript's modifiers. */
const MODIFIERS = /^(?:(?:static|public|protected|private|override)\b(?:\s|\/\*[\s\S]*?\*\/|\/\/.*)*)*/;

const isDeclaredOnly = (node: SourceNode) => Reflect.get(node, "declare") === true;

/** In the order in which they start. An enum counts, because removing the types makes a function of it. */
function definitionsIn(program: SourceNode, text: string): string[] {
  const found: { node: SourceNode; start: number }[] = [];
  walk(program, (node, ancestors) => {
    const isDefinition = (isFunction(node) && node.body) || isClass(node) || node.type === "TSEnumDeclaration";
    if (!isDefinition || isDeclaredOnly(node) || ancestors.some(isDeclaredOnly)) return;
    const owner = ancestors.at(-1) as SourceNode;
    const isMethod =
      owner.type === "MethodDefinition" || Reflect.get(owner, "method") || /^[gs]et$/.test(owner.kind ?? "");
    if (!isMethod || owner.value !== node) return void found.push({ node, start: node.start });
    const modifiers = MODIFIERS.exec(text.slice(owner.start, owner.key?.start))?.[0] ?? "";
    found.push({ node, start: owner.start + modifiers.length });
  });
  return found.sort((a, b) => a.node.start - b.node.start).map(({ node, start }) => text.slice(start, node.end));
}

/**
 * Gives the text of a cell's nth function or class, of which it has `count`. Few cells are ever asked, so the cell is
 * parsed again only then.
 */
export async function definitionReader(text: string, javaScript: string, count: number) {
  const typed = count > 0 && text !== javaScript ? await loadOutline() : undefined;
  const readJavaScript = () => definitionsIn(parseJavaScript(javaScript) as Node, javaScript);
  function read(): string[] {
    try {
      const withTypes = typed && definitionsIn(typed.parseTypeScript(text), text);
      if (withTypes?.length === count) return withTypes;
    } catch {
      // This parser is stricter than the one that removed the types.
    }
    return readJavaScript();
  }
  const definitions = new Map<boolean, string[]>();
  return (nth: number, withoutTypes: boolean): string | undefined =>
    cached(definitions, withoutTypes, withoutTypes ? readJavaScript : read)[nth];
}
