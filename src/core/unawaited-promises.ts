import { types } from "node:util";
import { accessorText } from "../values/inspect-short.js";
import { isIdentifier, isPlainObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { isContainer, membersOf, replaceDeep } from "../values/plain-data.js";
import { dataOf } from "../values/readonly-view.js";
import { clip } from "../values/text.js";
import type { Frame } from "./frame.js";
import type { ExecResult } from "./repl.js";

const MAX_PATH_CHARS = 200;
/** A result may be a million of the host's own rows, and the search must not stall the host. */
const RESULT_LIMITS = { objects: 100_000, members: 10_000 };
const NO_LIMITS = { objects: Infinity, members: Infinity };
const MAX_FIELDS = 100;
const ASSIGNED_FIELD = /(?:\.|\[["'])([\w$]+)(?:["']\])? ?(?:\?\?|\|\|)?=(?!=)/g;
const COMPUTED_KEY = /\] ?(?:(?:\?\?|\|\|)?=(?!=)|:)|\bfromEntries\b/;

/** Each object that was reached, with the object that led to it. */
type Holders = ReadonlyMap<object, object | undefined>;

/** Each object that can be reached through those that `looksInto` accepts. */
function reach(roots: readonly unknown[], looksInto: (object: object) => boolean, max: typeof NO_LIMITS): Holders {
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

const keyOf = (member: object, holder: object) =>
  [...membersOf(holder, RESULT_LIMITS.members)].find(([, value]) => value === member)?.[0] as string | number;

function stepTo(member: object, holder: object): string {
  if (types.isMap(holder) || types.isSet(holder)) return ".values()";
  return accessorText(keyOf(member, holder));
}

function pathTo(found: object, holders: Holders): string {
  const steps: string[] = [];
  for (let at = found, holder = holders.get(at); holder; at = holder, holder = holders.get(at)) {
    steps.push(stepTo(at, holder));
  }
  return clip(`result${steps.reverse().join("")}`, MAX_PATH_CHARS);
}

/**
 * Leaves out the host's own promises. Nothing records who put a promise in a record, so the code's text decides. One in
 * the inputs is the host's unless the code assigns to a field of that name. One in another record, as in a function's
 * `{ id, done }`, is the host's if the code cannot have written that field.
 */
function withoutHostPromises(promises: readonly object[], holders: Holders, inputs: readonly unknown[], code: string) {
  const given = reach(inputs, (object) => !types.isProxy(object) && !ArrayBuffer.isView(object), NO_LIMITS);
  const words = new Set(code.match(/[\p{ID_Continue}$]+/gu));
  const assigned = code.includes("Object.assign(")
    ? words
    : new Set(Array.from(code.matchAll(ASSIGNED_FIELD), ([, name]) => name));
  const computesKeys = COMPUTED_KEY.test(code);
  const fieldLists = new Map<object, [key: string | number, member: unknown][]>();
  return promises.filter((promise) => {
    const holder = given.has(promise) ? given.get(promise) : holders.get(promise);
    const fields = isPlainObject(holder) ? cached(fieldLists, holder, () => [...membersOf(holder, MAX_FIELDS)]) : [];
    const name = fields.find(([, value]) => value === promise)?.[0] as string | undefined;
    if (given.has(promise)) return name !== undefined && assigned.has(name);
    if (name === undefined || !isIdentifier(name) || words.has(name) || computesKeys) return true;
    // A library's `mapValues` makes a record of nothing but promises.
    return fields.every(([, value]) => types.isPromise(value));
  });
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
 * `cells` is the code of every turn so far.
 */
export async function unawaitedPromises(
  frame: Frame,
  result: ExecResult,
  cells: readonly string[],
): Promise<string | undefined> {
  if (result.kind !== "return" || !isContainer(result.value)) return undefined;
  const holders = reach([result.value], isContainer, RESULT_LIMITS);
  const found = [...holders.keys()].filter(types.isPromise);
  if (found.length === 0) return undefined;

  const promises = withoutHostPromises(found, holders, Object.values(frame.variables).map(dataOf), cells.join("\n"));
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
