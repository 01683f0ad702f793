import { types } from "node:util";
import { isIdentifier } from "../values/kinds.js";
import { isContainer, membersOf, replaceDeep } from "../values/plain-data.js";
import { dataOf } from "../values/readonly-view.js";
import { clip } from "../values/text.js";
import type { Frame } from "./frame.js";
import type { ExecResult } from "./repl.js";

const MAX_PATH_CHARS = 200;
/** A result may be a million of the host's own rows, and the search must not stall the host. */
const RESULT_LIMITS = { objects: 100_000, members: 10_000 };
const NO_LIMITS = { objects: Infinity, members: Infinity };

/** Each object that can be reached through those that `looksInto` accepts, with the object that led to it. */
function reach(
  roots: readonly unknown[],
  looksInto: (object: object) => boolean,
  max: typeof NO_LIMITS,
): Map<object, object | undefined> {
  const holders = new Map<object, object | undefined>();
  const add = (value: unknown, holder?: object) => {
    if (typeof value === "object" && value !== null && !holders.has(value)) holders.set(value, holder);
  };
  for (const root of roots) add(root);
  for (const object of holders.keys()) {
    if (holders.size > max.objects) break;
    if (looksInto(object)) for (const [, member] of membersOf(object, max.members)) add(member, object);
  }
  return holders;
}

function stepTo(member: object, holder: object): string {
  if (types.isMap(holder) || types.isSet(holder)) return ".values()";
  const [key] = [...membersOf(holder, RESULT_LIMITS.members)].find(([, value]) => value === member) ?? [];
  return typeof key === "string" && isIdentifier(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function pathTo(found: object, holders: ReadonlyMap<object, object | undefined>): string {
  const steps: string[] = [];
  for (let at = found, holder = holders.get(at); holder; at = holder, holder = holders.get(at)) {
    steps.push(stepTo(at, holder));
  }
  return clip(`result${steps.reverse().join("")}`, MAX_PATH_CHARS);
}

/** Whether `returns` wants promises where the value has them, and so refuses something else in their place. */
async function asksForPromises({ returns, lifetime }: Frame, value: unknown, promises: readonly object[]) {
  if (!returns) return false;
  const left = new Set(promises);
  const probe = replaceDeep(value, (object) => (left.has(object) ? {} : undefined));
  const verdict = await lifetime.race(returns.check(probe)).catch(() => undefined);
  lifetime.check();
  return !verdict || "problem" in verdict;
}

/**
 * What to tell the model if its result holds promises that it forgot to await. The turn's end has cancelled their
 * work, so the caller would get promises that reject, or `{}` in JSON. `result` has passed `returns`, if there is one.
 */
export async function unawaitedPromises(frame: Frame, result: ExecResult): Promise<string | undefined> {
  if (result.kind !== "return" || !isContainer(result.value)) return undefined;
  const inputs = Object.values(frame.variables).map(dataOf);
  const isInput = new Set(inputs);
  const holders = reach([result.value], (object) => isContainer(object) && !isInput.has(object), RESULT_LIMITS);
  const found = [...holders.keys()].filter(types.isPromise);
  if (found.length === 0) return undefined;

  const given = reach(inputs, (object) => !types.isProxy(object) && !ArrayBuffer.isView(object), NO_LIMITS);
  const promises = found.filter((promise) => !given.has(promise));
  const [first] = promises;
  if (!first || (await asksForPromises(frame, result.value, promises))) return undefined;
  const count = promises.length === 1 ? "a promise" : "promises";
  // A path quotes keys, which may be hidden from the agent.
  const where = frame.repl.hides ? "" : `, ${promises.length === 1 ? "" : "the first "}at ${pathTo(first, holders)}`;
  return (
    `The result holds ${count} that you did not await${where}. Await every promise, also those in a list, and ` +
    "return their values. Unfinished sub-invokes were cancelled, but calls that had started may have had their effect."
  );
}
