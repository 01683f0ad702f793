import { type AnyNode, type Function as FunctionNode, parse } from "acorn";
import { functionText } from "../../values/agent-code.js";
import { declaredSignature } from "../../values/describe.js";
import { ownValue } from "../../values/inspect-short.js";
import { isPlainObject } from "../../values/kinds.js";

/** A name for each parameter: undefined for a pattern, and `...` for the rest. */
type Parameters = readonly (string | undefined)[];

const known = new WeakMap<object, Parameters>();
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

function parametersOf(fn: object): Parameters {
  const read = () => {
    const text = functionText(fn);
    const names = functionIn(text)?.params.map((parameter) => {
      const target = parameter.type === "AssignmentPattern" ? parameter.left : parameter;
      return target.type === "Identifier" ? target.name : target.type === "RestElement" ? "..." : undefined;
    });
    return names ?? ["..."];
  };
  const parameters = known.get(fn) ?? read();
  known.set(fn, parameters);
  return parameters;
}

/** A tool's text does not tell the name that the prompt gives its parameter, and a call cannot wait to ask. */
export async function learnTools(value: unknown, depth = 2): Promise<void> {
  if (typeof value === "function" && !known.has(value)) {
    const signature = await declaredSignature(value)?.catch(() => undefined);
    if (signature !== undefined) known.set(value, [/^\(([\w$]+)/.exec(signature)?.[1]]);
  } else if (depth > 0 && isPlainObject(value)) {
    let count = 0;
    for (const key in value) {
      if (++count > MAX_MEMBERS) break;
      await learnTools(ownValue(value, key), depth - 1);
    }
  }
}

/** A keyword that names a parameter takes its place. The others go in one record, as JavaScript passes options. */
export function withKeywords(fn: object, name: string, given: readonly unknown[], keywords: object): unknown[] {
  const parameters = parametersOf(fn);
  const args = [...given];
  const options: [string, unknown][] = [];
  const entries = Object.entries(keywords);
  // For `run({ query, limit })` written as `(query) => …`, no mix of the two readings makes sense.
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
