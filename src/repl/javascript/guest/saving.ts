// Saves and restores the agent's variables, with `../../saved/javascript.ts`.
import type { CellRuntime } from "../../cell/runtime.js";
import { isLeaf } from "../../channel/patches.js";
import { define } from "../../channel/wire.js";
import { type DefinitionFactory, restoreVariables, saveVariables } from "../../saved/javascript.js";
import { markIn } from "../../saved/writer.js";
import { defineBuiltIns } from "./built-in-methods.js";
import { parse, stringify } from "./channel.js";
import { isData } from "./codec.js";
import { dateIdOf } from "./dates.js";
import { handlerOf, sweepIfDue } from "./import-table.js";
import { isLibrary } from "./modules.js";
import { frozenId } from "./readonly.js";
import { replicaId } from "./replicas.js";
import { fetchedGlobals, isLazyGetter, standardGlobals } from "./scripts.js";
import { compiledSourceOf } from "./sources.js";

const global = globalThis;
/** A save counts as this many results of calls towards the next sweep. */
const SWEEP_SHARE = 8;

/** The globals that there were before the first cell ran, with their values unless they are lazy. */
let initial: Map<string, unknown> | undefined;

/** The agent's own proxies, which nothing else tells from the objects that they show. */
const proxies = new WeakSet<object>();
/** What the running save has found to be only data. */
let checkedReplicas = new WeakSet<object>();

export function trackProxies(): void {
  const track = <T extends object>(proxy: T) => proxies.add(proxy) && proxy;
  const original = Proxy.revocable;
  defineBuiltIns(Proxy, {
    revocable(target: object, handler: object) {
      const made = original(target, handler);
      track(made.proxy);
      return made;
    },
  });
  define(global, "Proxy", new Proxy(Proxy, { construct: (real, args) => track(Reflect.construct(real, args)) }), false);
}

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
  return markIn(code) ? code : undefined;
}

const isSent = (object: object) =>
  handlerOf(object) !== undefined || frozenId(object) !== undefined || dateIdOf(object) !== undefined;

/** Whether the host has all of a replica. It has only a proxy for a function or an instance of the agent's. */
function holdsOnlyData(replica: object): boolean {
  const found = new Set([replica]);
  const add = (value: unknown) => void (Object(value) === value && found.add(value as object));
  for (const object of found) {
    if (proxies.has(object)) return false;
    if (isSent(object) || checkedReplicas.has(object) || isLeaf(object)) continue;
    if (typeof object === "function" || !isData(object)) return false;
    if (object instanceof Map || object instanceof Set) for (const pair of object.entries()) pair.forEach(add);
    else for (const key of Object.keys(object)) add(Reflect.getOwnPropertyDescriptor(object, key)?.value);
  }
  for (const object of found) checkedReplicas.add(object);
  return true;
}

/** A replica stands for an object of the host's, which may be a part of an input or of a function's result. */
const isHostObject = (object: object) => isSent(object) || (replicaId(object) !== undefined && holdsOnlyData(object));

/** Returns a `GuestGraph` as JSON, and the host's objects. `given` names the variables that the host has set. */
export function save(modules: CellRuntime["modules"], request: string): [string, object[]] {
  const [given, byValue, maxChars] = parse(request) as [string[], string[], number];
  checkedReplicas = new WeakSet();
  // Inputs that a later message has replaced are let go in time.
  sweepIfDue(0, SWEEP_SHARE);
  for (const name of byValue) Reflect.get(global, name);
  const all = Object.getOwnPropertyNames(global);
  const touched = all.filter((name) => !isUntouched(name));
  const names = all.filter((name) => touched.includes(name) || byValue.includes(name));
  const standard = new Map<string, unknown>();
  for (const [name, value] of initial ?? []) {
    standard.set(name, value ?? (given.includes(name) ? undefined : fetchedGlobals.get(name)));
  }
  const isProxy = (object: object) => proxies.has(object);
  const realm = { variables: global, standard, modules, isLibrary, isHostObject, isProxy, agentCodeOf };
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
