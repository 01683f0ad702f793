import type { Node } from "acorn";

/** A node of JavaScript or TypeScript, with the fields that are read here. Acorn's own types know no TypeScript. */
export interface SourceNode extends Node {
  readonly name?: string;
  readonly value?: unknown;
  readonly kind?: string;
  readonly accessibility?: string;
  readonly async?: boolean;
  readonly computed?: boolean;
  readonly optional?: boolean;
  readonly static?: boolean;
  readonly id?: SourceNode | null;
  readonly key?: SourceNode;
  readonly left?: SourceNode;
  readonly right?: SourceNode;
  readonly argument?: SourceNode;
  readonly parameter?: SourceNode;
  readonly source?: SourceNode | null;
  readonly local?: SourceNode;
  readonly imported?: SourceNode;
  readonly exported?: SourceNode | null;
  readonly typeName?: SourceNode;
  readonly expression?: SourceNode;
  readonly typeAnnotation?: SourceNode;
  readonly typeParameters?: SourceNode;
  readonly returnType?: SourceNode;
  readonly body?: SourceNode | readonly SourceNode[] | null;
  readonly members?: readonly SourceNode[];
  readonly parameters?: readonly SourceNode[];
  readonly params?: readonly SourceNode[];
  readonly elements?: readonly (SourceNode | null)[];
  readonly properties?: readonly SourceNode[];
  readonly specifiers?: readonly SourceNode[];
  readonly declarations?: readonly SourceNode[];
}

type SourceVisitor = (node: SourceNode, ancestors: readonly SourceNode[]) => void;

/** Visits a node and its descendants, each with its ancestors, outermost first. */
export function walk(node: SourceNode, visit: SourceVisitor, ancestors: SourceNode[] = []): void {
  visit(node, ancestors);
  ancestors.push(node);
  for (const child of Object.values(node).flat()) if (typeof child?.type === "string") walk(child, visit, ancestors);
  ancestors.pop();
}

/** The name of a member, unless it is computed. */
export const keyOf = ({ key, computed }: SourceNode): string | undefined =>
  key && !computed ? (key.name ?? String(key.value)) : undefined;

/** A parameter pattern as text. Default values are left out, since they may hold secrets. */
export function patternText(pattern: SourceNode | null | undefined): string {
  switch (pattern?.type) {
    case "AssignmentPattern":
      return `${patternText(pattern.left)}?`;
    case "RestElement":
      return `...${patternText(pattern.argument)}`;
    case "ArrayPattern":
      return `[${pattern.elements?.map(patternText).join(", ")}]`;
    case "ObjectPattern": {
      const fields = pattern.properties?.map((field) => {
        if (field.type === "RestElement") return patternText(field);
        return `${keyOf(field) ?? "…"}${(field.value as SourceNode).type === "AssignmentPattern" ? "?" : ""}`;
      });
      return `{ ${fields?.join(", ")} }`;
    }
    default:
      return pattern?.name ?? "";
  }
}
