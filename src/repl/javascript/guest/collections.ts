import { ask } from "./channel.js";
import { idOf, linkOf, sweepIfDue } from "./known.js";
import { noteStored } from "./stores.js";
import { STALE } from "./traps.js";

// The built-in methods of maps and sets refuse a proxy, and those of arrays would move one element at a time.

function methods(parent: object, members: object): object {
  const descriptors = Object.getOwnPropertyDescriptors(members);
  for (const key of Reflect.ownKeys(descriptors)) Reflect.get(descriptors, key).enumerable = false;
  return Object.create(parent, descriptors);
}

const STORING = /^(push|unshift|splice|set|add)$/;

function forwarded(names: string): object {
  const forward = (name: string) =>
    function (this: object, ...args: unknown[]) {
      sweepIfDue(1, 0);
      const result = ask("method", idOf(this), name, ...args);
      if (STORING.test(name)) args.forEach(noteStored);
      if (Array.isArray(this)) Object.setPrototypeOf(linkOf(this), STALE);
      return result;
    };
  return Object.fromEntries(names.split(" ").map((name) => [name, forward(name)]));
}

const { replaceAll } = forwarded("replaceAll") as { replaceAll(items: unknown[]): unknown };

export const HOST_ARRAY = methods(Array.prototype, {
  ...forwarded("push pop shift unshift splice reverse"),
  sort(this: unknown[], compare?: (a: unknown, b: unknown) => number) {
    return replaceAll.call(this, this.slice().sort(compare));
  },
});

type Entry = [key: unknown, value: unknown];

function* walk<T>(collection: object, pick: (entry: Entry) => T): Generator<T> {
  const cursor = ask("iterate", idOf(collection));
  for (;;) {
    sweepIfDue(1, 0);
    const entry = ask("next", idOf(cursor)) as Entry | undefined;
    if (!entry) return;
    yield pick(entry);
  }
}

function collection(parent: object, own: object, iterated: (entry: Entry) => unknown): object {
  const walker = (pick: (entry: Entry) => unknown) =>
    function (this: object) {
      return walk(this, pick);
    };
  const members = {
    ...own,
    entries: walker((entry) => entry),
    keys: walker((entry) => entry[0]),
    values: walker((entry) => entry[1]),
    [Symbol.iterator]: walker(iterated),
    forEach(this: object, visit: (value: unknown, key: unknown, all: object) => void, self?: unknown) {
      for (const [key, value] of walk(this, (entry) => entry)) visit.call(self, value, key, this);
    },
    get size() {
      return ask("method", idOf(this), "size");
    },
  };
  return methods(parent, members);
}

const onACopy = (name: string) =>
  function (this: Set<unknown>, other: unknown) {
    return Reflect.get(Set.prototype, name).call(new Set(this), other);
  };
const ALGEBRA = "union intersection difference symmetricDifference isSubsetOf isSupersetOf isDisjointFrom".split(" ");

export const HOST_MAP = collection(Map.prototype, forwarded("get set has delete clear"), (entry) => entry);
export const HOST_SET = collection(
  Set.prototype,
  { ...forwarded("add has delete clear"), ...Object.fromEntries(ALGEBRA.map((name) => [name, onACopy(name)])) },
  (entry) => entry[0],
);
