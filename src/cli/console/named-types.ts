import { parseType } from "../../values/schema/type-syntax.js";
import { parseWithTypes } from "./syntax.js";

interface Tree {
  readonly type: string;
  readonly start: number;
  readonly end: number;
  readonly id?: { readonly name: string };
  readonly typeName?: { readonly name?: string };
  readonly typeParameters?: Tree;
  readonly declaration?: Tree;
  readonly typeAnnotation?: Tree;
  readonly body?: Tree;
  readonly extends?: readonly Tree[];
}

const MAX_TYPE_CHARS = 100_000;
const WORD = /[\p{ID_Continue}$]+/gu;

/** A second declaration of a name would not parse. */
const declares = (code: string, name: string) =>
  new RegExp(`\\b(type|interface|class|enum)\\s+${name.replaceAll("$", "\\$")}(?![\\w$])`).test(code);

/** Remembers the user's types and interfaces, which running the code erases, for `name: Type <- prompt`. */
export class NamedTypes {
  readonly #texts = new Map<string, string>();

  learn(code: string): void {
    if (!/\b(type|interface)\s/.test(code)) return;
    const textOf = (node: Tree) => code.slice(node.start, node.end);
    for (const statement of statementsOf(code)) {
      const {
        type,
        id,
        typeParameters,
        typeAnnotation,
        body,
        extends: bases = [],
      } = statement.declaration ?? statement;
      if (!id || typeParameters) continue;
      if (type === "TSTypeAliasDeclaration") this.#texts.set(id.name, textOf(typeAnnotation as Tree));
      if (type === "TSInterfaceDeclaration") this.#texts.set(id.name, [...bases, body as Tree].map(textOf).join(" & "));
    }
  }

  forget(): void {
    this.#texts.clear();
  }

  /** Declares the remembered types that some code mentions, and those that they mention. */
  declarationsFor(code: string): string {
    const names = new Set(code.match(WORD));
    const declarations: string[] = [];
    for (const name of names) {
      const meaning = this.#texts.get(name);
      if (meaning === undefined) continue;
      for (const word of meaning.match(WORD) ?? []) names.add(word);
      if (!declares(code, name)) declarations.push(`;type ${name} = ${meaning}`);
    }
    return declarations.join("\n");
  }

  /** A type with each remembered name replaced by what it stands for. Throws a clause about what is wrong with it. */
  expand(type: string, within: readonly string[] = []): string {
    const prefix = parseType("a").root.start;
    let text = type;
    for (const { start, end, typeName } of referencesIn(parseType(type).root).sort((a, b) => b.start - a.start)) {
      const name = typeName?.name ?? "";
      const meaning = this.#texts.get(name);
      if (meaning === undefined) continue;
      if (within.includes(name)) throw new SyntaxError(`${name} refers to itself`);
      const inner = this.expand(meaning, [...within, name]);
      const whole = end - start === type.length || parseType(inner).root.type === "TSTypeLiteral";
      text = text.slice(0, start - prefix) + (whole ? inner : `(${inner})`) + text.slice(end - prefix);
      if (text.length > MAX_TYPE_CHARS) throw new SyntaxError("it is too long");
    }
    return text;
  }
}

function statementsOf(code: string): readonly Tree[] {
  try {
    return parseWithTypes(code).body as readonly unknown[] as readonly Tree[];
  } catch {
    return [];
  }
}

/** The names that are used without type arguments. */
function referencesIn(node: object): Tree[] {
  if ((node as Tree).type === "TSTypeReference" && !Reflect.get(node, "typeArguments")) return [node as Tree];
  return Object.values(node)
    .flat()
    .flatMap((child) => (typeof child?.type === "string" ? referencesIn(child) : []));
}
