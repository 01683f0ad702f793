import { expandPrompts, Prompt } from "../values/prompt.js";
import { BUILT_IN_TYPES } from "../values/schema/constructors.js";
import type { PayloadRef } from "./messages.js";
import { deserialize, type NameTable } from "./serialize.js";

type VariableEntries<Value> = readonly (readonly [name: string, value: Value])[];
type ValueSerializer = (value: unknown, path: string) => string;

/** An invoke's arguments. Each value is a separate payload, so a large one that invokes share is stored once. */
export interface InvokeArgs<Value = PayloadRef> {
  readonly inputs: VariableEntries<Value>;
  readonly scope: VariableEntries<Value>;
  readonly model?: Value;
  /** The model was inherited rather than chosen for this invoke, so `byDepth` overrides it. */
  readonly inheritsModel?: boolean;
  readonly returns?: Value;
  /** In place of `returns`: the name of a constructor that every process has. */
  readonly builtIn?: string;
}

/** Serializes variables, including those that their prompts interpolate. */
export function serializeVariables(values: object, path: string, serializer: ValueSerializer): VariableEntries<string> {
  const whole = new Set<string>();
  return Object.entries(expandPrompts(values, whole)).map(([name, value]) => [
    name,
    serializer(whole.has(name) ? new Prompt(value as string, {}) : value, `${path}.${name}`),
  ]);
}

export function serializeReturns(
  returns: unknown,
  serializer: ValueSerializer,
): Pick<InvokeArgs<string>, "returns" | "builtIn"> {
  const builtIn = [...BUILT_IN_TYPES.keys()].find((name) => Reflect.get(globalThis, name) === returns);
  return builtIn || returns === undefined ? { builtIn } : { returns: serializer(returns, "returns") };
}

export function mapArgs<From, To>(args: InvokeArgs<From>, convert: (value: From) => To): InvokeArgs<To> {
  const each = (variables: VariableEntries<From>) => variables.map(([name, value]) => [name, convert(value)] as const);
  const one = (value: From | undefined) => (value === undefined ? undefined : convert(value));
  return {
    ...args,
    inputs: each(args.inputs),
    scope: each(args.scope),
    model: one(args.model),
    returns: one(args.returns),
  };
}

export type LoadedArgs = Awaited<ReturnType<typeof loadArgs>>;

export async function loadArgs(args: InvokeArgs, read: (ref: PayloadRef) => Promise<string>, names: NameTable) {
  const refs: PayloadRef[] = [];
  const numbered = mapArgs(args, (ref) => refs.push(ref) - 1);
  const texts = await Promise.all(refs.map(read));
  const { inputs, scope, model, returns, builtIn } = mapArgs(numbered, (at) => deserialize(texts[at] as string, names));
  return {
    inputs: Object.fromEntries(inputs),
    scope: Object.fromEntries(scope),
    model,
    inheritsModel: args.inheritsModel,
    returns: builtIn && BUILT_IN_TYPES.has(builtIn) ? Reflect.get(globalThis, builtIn) : returns,
  };
}
