import { type AnyNode, type Function as FunctionNode, parse } from "acorn";
import { functionText } from "../../values/agent-code.js";
import { declaredSignature } from "../../values/describe.js";
import { ownValue } from "../../values/inspect-short.js";
import { isPlainObject } from "../../values/kinds.js";
import { cached } from "../../values/once.js";

/** A name for each parameter: undefined for a pattern, and `...` for the rest. */
type ParameterNames = readonly (string | undefined)[];

const parameterCache = new WeakMap<object, ParameterNames>();
const MAX_MEMBERS = 200;

function functionIn(text: string): FunctionNode | undefined {
  const options = { ecmaVersion: "latest", allowSuperOutsideMethod: true, checkPrivateFields: false } as const;
  // A method's text parses only inside an object.
  for (const wrapped of [`(${text})`, `({${text}})`]) {
    try {
      const [statement] = parse(wrapped, { ...options, allowImportExportEverywhere: true }).body;
      const node = (statement as { expression: AnyNode }).expression;
      if (node.type === "ObjectExpression") return (node.properties[0] as { value: FunctionNode }).value;
      if (node.type !== "ClassExpression") return node as FunctionNode;
      const maker = node.body.body.find(
        (member) => member.type === "MethodDefinition" && member.kind === "constructor",
      );
      return (maker as { value: FunctionNode } | undefined)?.value;
    } catch {}
  }
  return undefined;
}

function parametersOf(fn: object): ParameterNames {
  return cached(parameterCache, fn, () => {
    const text = functionText(fn);
    const names = functionIn(text)?.params.map((parameter) => {
      const target = parameter.type === "AssignmentPattern" ? parameter.left : parameter;
      return target.type === "Identifier" ? target.name : target.type === "RestElement" ? "..." : undefined;
    });
    return names ?? ["..."];
  });
}

/** Caches the parameter name that the prompt shows for each tool. Finding it is async, and a call cannot wait. */
export async function cacheToolParameters(value: unknown, depth = 2): Promise<void> {
  if (typeof value === "function" && !parameterCache.has(value)) {
    const signature = await declaredSignature(value)?.catch(() => undefined);
    if (signature !== undefined) parameterCache.set(value, [/^\(([\w$]+)/.exec(signature)?.[1]]);
  } else if (depth > 0 && isPlainObject(value)) {
    let count = 0;
    for (const key in value) {
      if (++count > MAX_MEMBERS) break;
      await cacheToolParameters(ownValue(value, key), depth - 1);
    }
  }
}

/** A keyword that names a parameter takes its place. The others go in one record, as JavaScript passes options. */
export function withKeywords(fn: object, name: string, given: readonly unknown[], keywords: object): unknown[] {
  const parameters = parametersOf(fn);
  const args = [...given];
  const options: [string, unknown][] = [];
  const entries = Object.entries(keywords);
  // Several keywords for a single parameter are all fields of one record, even if one has the parameter's name.
  const allOptions = parameters.length === 1 && entries.length > 1;
  for (const [key, value] of entries) {
    const at = allOptions ? -1 : parameters.indexOf(key);
    if (at < 0) options.push([key, value]);
    else if (at < given.length) throw new TypeError(`${name}() got multiple values for argument '${key}'`);
    else args[at] = value;
  }
  if (options.length === 0) return args;
  const open = [...parameters.keys()].filter((at) => !(at in args) && parameters[at] !== "...");
  const isRecord = (at: number) => /^(|.*(opt|config|setting|param|arg|init).*)$/i.test(parameters[at] ?? "");
  const at = open.find(isRecord) ?? open[0] ?? (parameters.includes("...") ? args.length : undefined);
  if (at === undefined) throw new TypeError(`${name}() got an unexpected keyword argument '${options[0]?.[0]}'`);
  args[at] = Object.fromEntries(options);
  return args;
}
