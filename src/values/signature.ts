import { types } from "node:util";
import type { Node } from "acorn";
import { functionText, isAgentMade, originOf } from "./agent-code.js";
import { ownValue } from "./inspect-short.js";
import { ignoreFailure, lazyImport } from "./lazy-import.js";
import { oncePerKey } from "./once.js";
import { RUNTIME } from "./runtime.js";
import type { DeclarationSearch, SourceDeclaration } from "./source/declaration.js";
import { patternText, type SourceNode, walk } from "./source/syntax.js";

export interface FunctionSignature extends SourceDeclaration {
  readonly kind: "function" | "async function" | "class";
}

const loadDeclaration = lazyImport(() => import("./source/declaration.js"));
const loadLocation = lazyImport(() => import("./source/location.js"));
const loadBunSearch = lazyImport(() => import("./source/bun-search.js"));
const loadAcorn = lazyImport(() => import("acorn"));

const NO_INSPECTOR = { loss: { cause: "noInspector" } } as const;
const MAX_CACHED_TEXTS = 1_000;
const withSources = new WeakMap<object, Promise<FunctionSignature>>();
const withoutSources = new WeakMap<object, Promise<FunctionSignature>>();
const namesByText = new Map<string, string[] | undefined>();

/** A function's types and doc comment from its source, or failing that, the names of its parameters. */
export function signatureOf(fn: object, readSources: boolean): Promise<FunctionSignature> {
  return oncePerKey(readSources ? withSources : withoutSources, fn, () => readSignature(fn, readSources));
}

async function readSignature(fn: object, readSources: boolean): Promise<FunctionSignature> {
  const text = functionText(fn);
  const kind = /^class\b/.test(text) ? "class" : /^async\b/.test(text) ? "async function" : "function";
  // A file may be in a dialect that the parser does not know, and a source map may be malformed.
  const found = await declarationOf(fn, text, readSources).catch(ignoreFailure);
  if (found && "forms" in found) return { kind: found.isAsync ? "async function" : kind, ...found };
  const parameters = await parameterNames(text);
  const forms = parameters ? [{ generics: "", parameters, result: "" }] : [];
  return { kind, forms, types: [], owner: undefined, loss: found?.loss };
}

async function declarationOf(fn: object, text: string, readSources: boolean): Promise<DeclarationSearch | undefined> {
  const origin = originOf(fn, text);
  if (origin) return (await loadDeclaration()).declaredInCell(origin);
  const isHostFunction = !types.isProxy(fn) && !isAgentMade(fn) && text === Function.prototype.toString.call(fn);
  if (!readSources || !isHostFunction) return undefined;

  const parameters = /^class\b/.test(text) ? undefined : await parameterNames(text);
  const loaded = { text, parameters, name: ownValue(fn, "name"), length: ownValue(fn, "length") };
  if (RUNTIME === "bun") return (await loadBunSearch()).declaredInLoadedFiles(loaded);
  const found = await loadLocation()
    .then(({ locate }) => locate(fn))
    .catch((error) => ignoreFailure(error) ?? NO_INSPECTOR);
  if (!found) return undefined;
  if ("loss" in found) return text.endsWith("[native code] }") ? undefined : found;
  if ("script" in found) return (await loadDeclaration()).declaredAt(found, loaded);
  const target = await signatureOf(found.target, true);
  const isUnbound = (parameter: string, at: number) => at >= found.filled || parameter.startsWith("...");
  return {
    ...target,
    forms: target.forms.map((form) => ({ ...form, parameters: form.parameters.filter(isUnbound) })),
  };
}

/** Returns undefined for a class that has no constructor of its own. */
async function parameterNames(text: string): Promise<string[] | undefined> {
  if (namesByText.has(text)) return namesByText.get(text);
  const names = await parseNames(text);
  if (namesByText.size >= MAX_CACHED_TEXTS) namesByText.clear();
  if (text.length < 10_000) namesByText.set(text, names);
  return names;
}

async function parseNames(text: string): Promise<string[] | undefined> {
  const { parse } = await loadAcorn();
  const lenient = { allowSuperOutsideMethod: true, checkPrivateFields: false };
  const isClass = /^class\b/.test(text);
  // A method's text parses only inside an object, and `import.meta` only in a module.
  for (const wrapped of [`(${text})`, `({${text}})`]) {
    for (const sourceType of ["module", "script"] as const) {
      try {
        let own: SourceNode | undefined;
        walk(parse(wrapped, { ...lenient, ecmaVersion: "latest", sourceType }) as Node, (node, above) => {
          if (node.params && (!isClass || above.at(-1)?.kind === "constructor")) own ??= node;
        });
        return own?.params?.map(patternText);
      } catch {}
    }
  }
  return ["...args"];
}
