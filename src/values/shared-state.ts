// npm installs a second copy of this package when a library depends on another version. The copies of one process
// share the state below, which holds only plain data, functions and public types, never an internal class.

/** Raise it when a slot's contents change in a way that a released copy would misread. A new slot needs no change. */
const CONTRACT_VERSION = 2;

type SharedSlot =
  // The running invoke and the options around it
  | "ambient"
  | "configured"
  // What is known of values
  | "descriptions"
  | "appendedTexts"
  | "runtimeNotes"
  | "describedOriginals"
  | "invokeDescriptions"
  | "builtInDescriptions"
  | "signatures"
  | "tools"
  | "prompts"
  | "handles"
  | "errorClasses"
  | "failureDetails"
  | "contentParts"
  | "readonlyViews"
  | "sourceWarnings"
  // What agent code made
  | "agentMade"
  | "cells"
  | "functionProxies"
  | "builtIns"
  | "draws"
  // The order in which model calls acquire permits, and the calls that each budget has counted
  | "gateOrder"
  | "budgetAccounts"
  // The work that waits for each id of a store
  | "storeQueues"
  // The functions that `agent` made, and the call of one that is running
  | "agents"
  | "agentContext";

/** The key and this shape are the same in every version, so that copies can at least tell that they disagree. */
interface Registry {
  /** The contract version of each copy, in the order of loading. */
  readonly versions: number[];
  readonly slots: Map<string, unknown>;
}

const KEY = Symbol.for("jaz-ts.copies");

// The sandbox never lets `globalThis` cross, so agent code cannot get at this.
if (!Object.hasOwn(globalThis, KEY)) {
  Object.defineProperty(globalThis, KEY, { value: { versions: [], slots: new Map() } satisfies Registry });
}
const { versions, slots }: Registry = Reflect.get(globalThis, KEY);
versions.push(CONTRACT_VERSION);

/** The one value that all copies use for a slot. The first copy to ask makes it. */
export function sharedState<T>(slot: SharedSlot, make: () => T): T {
  const key = `${CONTRACT_VERSION}:${slot}`;
  if (!slots.has(key)) slots.set(key, make());
  return slots.get(key) as T;
}

export const hasOtherCopies = (): boolean => versions.length > 1;
export const copiesAgree = (): boolean => versions.every((version) => version === CONTRACT_VERSION);
