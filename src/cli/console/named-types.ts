import { parseType } from "../../values/schema/type-syntax.js";
import { parseWithTypes } from "./syntax.js";

/** The fields of a TypeScript syntax node that this file reads. */
interface TsNode {
  readonly type: string;
  readonly start: number;
  readonly end: number;
  readonly id?: { readonly name: string };
  readonly typeName?: { readonly name?: string };
  readonly typeParameters?: TsNode;
  readonly declaration?: TsNode;
  readonly typeAnnotation?: TsNode;
  readonly body?: TsNode;
  readonly extends?: readonly TsNode[];
}

const MAX_TYPE_CHARS = 100_000;
const WORD = /[\p{ID_Continue}$]+/gu;

/** Whether `code` declares `name` itself, in which case adding a second declaration would be a syntax error. */
const declares = (code: string, name: string) =>
  new RegExp(`\\b(type|interface|class|enum)\\s+${name.replaceAll("$", "\\$")}(?![\\w$])`).test(code);

/** Remembers the user's type aliases and interfaces, which are erased at run time, for `name: Type <- prompt`. */
export class NamedTypes {
  readonly #definitions = new Map<string, string>();

  remember(code: string): void {
    if (!/\b(type|interface)\s/.test(code)) return;
    const textOf = (node: TsNode) => code.slice(node.start, node.end);
    for (const statement of statementsOf(code)) {
      const node = statement.declaration ?? statement;
      const { type, id, typeParameters, typeAnnotation, body, extends: bases = [] } = node;
      if (!id || typeParameters) continue;
      if (type === "TSTypeAliasDeclaration") this.#definitions.set(id.name, textOf(typeAnnotation as TsNode));
      if (type === "TSInterfaceDeclaration")
        this.#definitions.set(id.name, [...bases, body as TsNode].map(textOf).join(" & "));
    }
  }

  clear(): void {
    this.#definitions.clear();
  }

  /** Returns declarations of the remembered types that `code` mentions, directly or through other types. */
  declarationsFor(code: string): string {
    const names = new Set(code.match(WORD));
    const declarations: string[] = [];
    for (const name of names) {
      const definition = this.#definitions.get(name);
      if (definition === undefined) continue;
      for (const word of definition.match(WORD) ?? []) names.add(word);
      if (!declares(code, name)) declarations.push(`;type ${name} = ${definition}`);
    }
    return declarations.join("\n");
  }

  /** Inlines every remembered name in `type`. A thrown message is a fragment, for the caller's own sentence. */
  expand(type: string, expanding: readonly string[] = []): string {
    // `parseType` wraps its text in a declaration, which shifts every position by this much.
    const prefix = parseType("a").root.start;
    let text = type;
    for (const { start, end, typeName } of referencesIn(parseType(type).root).sort((a, b) => b.start - a.start)) {
      const name = typeName?.name ?? "";
      const definition = this.#definitions.get(name);
      if (definition === undefined) continue;
      if (expanding.includes(name)) throw new SyntaxError(`${name} refers to itself`);
      const inner = this.expand(definition, [...expanding, name]);
      const whole = end - start === type.length || parseType(inner).root.type === "TSTypeLiteral";
      text = text.slice(0, start - prefix) + (whole ? inner : `(${inner})`) + text.slice(end - prefix);
      if (text.length > MAX_TYPE_CHARS) throw new SyntaxError("it is too long");
    }
    return text;
  }
}

function statementsOf(code: string): readonly TsNode[] {
  try {
    return parseWithTypes(code).body as readonly unknown[] as readonly TsNode[];
  } catch {
    return [];
  }
}

/** Finds the type references that have no type arguments. */
function referencesIn(node: object): TsNode[] {
  if ((node as TsNode).type === "TSTypeReference" && !Reflect.get(node, "typeArguments")) return [node as TsNode];
  return Object.values(node)
    .flat()
    .flatMap((child) => (typeof child?.type === "string" ? referencesIn(child) : []));
}
