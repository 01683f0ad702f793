import { expandPrompts, Prompt } from "../values/prompt.js";
import { BUILT_INS } from "../values/schema/constructors.js";
import type { Parcel } from "./messages.js";
import { type Names, unpack } from "./travel.js";

type Variables<Value> = readonly (readonly [name: string, value: Value])[];
type Packer = (value: unknown, path: string) => string;

/** What an invoke is given. Each value is a parcel of its own, so a large one that many invokes share is kept once. */
export interface Work<Value = Parcel> {
  readonly inputs: Variables<Value>;
  readonly scope: Variables<Value>;
  readonly model?: Value;
  /** The model was not chosen for this invoke, so a `byDepth` overrides it. */
  readonly inheritsModel?: boolean;
  readonly returns?: Value;
  /** In place of `returns`: the name of a constructor that every process has. */
  readonly builtIn?: string;
}

/** Packs named values, with those that prompts bring along. */
export function packVariables(values: object, path: string, packer: Packer): Variables<string> {
  const whole = new Set<string>();
  return Object.entries(expandPrompts(values, whole)).map(([name, value]) => [
    name,
    packer(whole.has(name) ? new Prompt(value as string, {}) : value, `${path}.${name}`),
  ]);
}

export function packReturns(returns: unknown, packer: Packer): Pick<Work<string>, "returns" | "builtIn"> {
  const builtIn = [...BUILT_INS.keys()].find((name) => Reflect.get(globalThis, name) === returns);
  return builtIn || returns === undefined ? { builtIn } : { returns: packer(returns, "returns") };
}

export function mapWork<From, To>(work: Work<From>, change: (value: From) => To): Work<To> {
  const each = (variables: Variables<From>) => variables.map(([name, value]) => [name, change(value)] as const);
  const one = (value: From | undefined) => (value === undefined ? undefined : change(value));
  return {
    ...work,
    inputs: each(work.inputs),
    scope: each(work.scope),
    model: one(work.model),
    returns: one(work.returns),
  };
}

export async function openWork(work: Work, open: (parcel: Parcel) => Promise<string>, names: Names) {
  const parcels: Parcel[] = [];
  const numbered = mapWork(work, (parcel) => parcels.push(parcel) - 1);
  const texts = await Promise.all(parcels.map(open));
  const { inputs, scope, model, returns, builtIn } = mapWork(numbered, (at) => unpack(texts[at] as string, names));
  return {
    inputs: Object.fromEntries(inputs),
    scope: Object.fromEntries(scope),
    model,
    inheritsModel: work.inheritsModel,
    returns: builtIn && BUILT_INS.has(builtIn) ? Reflect.get(globalThis, builtIn) : returns,
  };
}
