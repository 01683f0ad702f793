// Saves and restores the agent's variables, with `../../saved/javascript.ts`.
import type { CellRuntime } from "../../cell/runtime.js";
import { type DefinitionFactory, restoreVariables, saveVariables } from "../../saved/javascript.js";
import { parse, stringify } from "./channel.js";
import { handlerOf, nonProxyIds } from "./import-table.js";
import { isLibrary } from "./modules.js";
import { frozenId } from "./readonly.js";
import { fetchedGlobals, isLazyGetter, standardGlobals } from "./scripts.js";
import { compiledSourceOf } from "./sources.js";

const global = globalThis;
const MARKED = /\/\*@\d+:\d+:\d+\*\/[)}]$/;

/** The globals that there were before the first cell ran, with their values unless they are lazy. */
let initial: Map<string, unknown> | undefined;

/** An engine adds globals of its own after this runtime has loaded, so this waits for the host's first notice. */
export function rememberInitialGlobals(): void {
  if (initial) return;
  initial = new Map();
  for (const name of Object.getOwnPropertyNames(global)) {
    initial.set(name, Reflect.getOwnPropertyDescriptor(global, name)?.value);
  }
}

/** Whether a global still has the value that the runtime or the host gave it. */
function isUntouched(name: string): boolean {
  const found = Reflect.getOwnPropertyDescriptor(global, name) as PropertyDescriptor;
  if (found.get) return isLazyGetter(found.get);
  const origin = fetchedGlobals.has(name) ? fetchedGlobals : initial;
  return origin?.has(name) === true && Object.is(origin.get(name), found.value);
}

function agentCodeOf(fn: object): string | undefined {
  const code = handlerOf(fn) ? "" : compiledSourceOf(fn);
  return MARKED.test(code.slice(-64)) ? code : undefined;
}

/** Returns a `GuestGraph` as JSON, and the host's objects. `given` names the variables that the host has set. */
export function save(modules: CellRuntime["modules"], request: string): [string, object[]] {
  const [given, byValue, maxChars] = parse(request) as [string[], string[], number];
  for (const name of byValue) Reflect.get(global, name);
  const all = Object.getOwnPropertyNames(global);
  const touched = all.filter((name) => !isUntouched(name));
  const names = all.filter((name) => touched.includes(name) || byValue.includes(name));
  const standard = new Map<string, unknown>();
  for (const [name, value] of initial ?? []) {
    standard.set(name, value ?? (given.includes(name) ? undefined : fetchedGlobals.get(name)));
  }
  const inputs = new Set(given.map((name) => !byValue.includes(name) && fetchedGlobals.get(name)));
  const isHostObject = (object: object) =>
    handlerOf(object) !== undefined ||
    frozenId(object) !== undefined ||
    (inputs.has(object) && nonProxyIds.has(object));
  const realm = { variables: global, standard, modules, isLibrary, isHostObject, agentCodeOf };
  const { hostObjects, ...graph } = saveVariables(realm, names, maxChars);
  return [stringify({ ...graph, replaced: touched.filter((name) => given.includes(name)) }), hostObjects];
}

/** Resolves to the nodes that failed, as JSON. */
export async function restore(
  { load }: CellRuntime,
  [graph, hostValues]: [string, unknown[]],
  factories: DefinitionFactory[],
): Promise<string> {
  const standard = standardGlobals();
  const realm = {
    variables: global,
    load,
    global: (name: string) => Reflect.get(name in standard ? standard : global, name),
  };
  return stringify(await restoreVariables(realm, parse(graph), [...hostValues], factories));
}
