import { messageOf } from "../errors.js";
import { MeteredParser } from "../source/metered-parser.js";
import type { SourceNode } from "../source/syntax.js";
import { oneLine } from "./mismatch.js";

/** A node from the TypeScript parser, which ships no types for them. Each kind of node has only some fields. */
export interface TypeNode extends SourceNode {
  readonly operator?: string;
  readonly typeAnnotation?: TypeNode;
  readonly typeArguments?: { params: TypeNode[] };
  readonly typeName: TypeNode;
  readonly key: TypeNode;
  readonly literal: TypeNode;
  readonly argument: TypeNode;
  readonly elementType: TypeNode;
  readonly elementTypes: TypeNode[];
  readonly types: TypeNode[];
  readonly members: TypeNode[];
  readonly parameters: TypeNode[];
  readonly quasis?: { value: { cooked: string } }[];
}

const PREFIX = "type T = ";

/** Parses one type. A SyntaxError's message is a clause, such as "it ends too early", for the caller to embed. */
export function parseType(text: string): { root: TypeNode; textOf(node: TypeNode): string } {
  const source = PREFIX + text;
  let statements: unknown[];
  try {
    statements = MeteredParser.parse(source, { ecmaVersion: "latest", locations: true }).body;
  } catch (error) {
    const reason = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
    if (error instanceof RangeError || reason.includes("stack space")) throw new SyntaxError("it is nested too deeply");
    const rest = oneLine(source.slice((error as { pos?: number }).pos ?? PREFIX.length), 30);
    throw new SyntaxError(rest ? `it has a syntax error at ${JSON.stringify(rest)}` : "it ends too early");
  }
  const [alias, ...others] = statements as TypeNode[];
  if (!alias?.typeAnnotation || others.length > 0) throw new SyntaxError("it must be one type, with no declarations");
  return { root: alias.typeAnnotation, textOf: ({ start, end }) => source.slice(start, end) };
}
