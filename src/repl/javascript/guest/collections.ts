import { askHost } from "./channel.js";
import { handlerOf, idOf, sweepIfDue } from "./import-table.js";
import { noteStored } from "./stores.js";
import { UNCACHED_TRAPS } from "./traps.js";

// The built-in methods of maps and sets refuse a proxy, and those of arrays would move one element at a time.

function prototypeWith(parent: object, members: object): object {
  const descriptors = Object.getOwnPropertyDescriptors(members);
  for (const key of Reflect.ownKeys(descriptors)) Reflect.get(descriptors, key).enumerable = false;
  return Object.create(parent, descriptors);
}

const STORING = /^(push|unshift|splice|set|add)$/;

function forwarded(names: string): object {
  const forward = (name: string) =>
    function (this: object, ...args: unknown[]) {
      sweepIfDue(1, 0);
      const result = askHost("method", idOf(this), name, ...args);
      if (STORING.test(name)) args.forEach(noteStored);
      if (Array.isArray(this)) Object.setPrototypeOf(handlerOf(this), UNCACHED_TRAPS);
      return result;
    };
  return Object.fromEntries(names.split(" ").map((name) => [name, forward(name)]));
}

const { overwriteElements } = forwarded("overwriteElements") as { overwriteElements(items: unknown[]): unknown };

export const HOST_ARRAY = prototypeWith(Array.prototype, {
  ...forwarded("push pop shift unshift splice reverse"),
  sort(this: unknown[], compare?: (a: unknown, b: unknown) => number) {
    return overwriteElements.call(this, this.slice().sort(compare));
  },
});

type CollectionEntry = [key: unknown, value: unknown];

function* walk<T>(collection: object, pick: (entry: CollectionEntry) => T): Generator<T> {
  const cursor = askHost("iterate", idOf(collection));
  for (;;) {
    sweepIfDue(1, 0);
    const entry = askHost("next", idOf(cursor)) as CollectionEntry | undefined;
    if (!entry) return;
    yield pick(entry);
  }
}

function collection(parent: object, own: object, iterated: (entry: CollectionEntry) => unknown): object {
  const walker = (pick: (entry: CollectionEntry) => unknown) =>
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
      return askHost("method", idOf(this), "size");
    },
  };
  return prototypeWith(parent, members);
}

const onCopy = (name: string) =>
  function (this: Set<unknown>, other: unknown) {
    return Reflect.get(Set.prototype, name).call(new Set(this), other);
  };
const SET_ALGEBRA = "union intersection difference symmetricDifference isSubsetOf isSupersetOf isDisjointFrom".split(
  " ",
);

export const HOST_MAP = collection(Map.prototype, forwarded("get set has delete clear"), (entry) => entry);
export const HOST_SET = collection(
  Set.prototype,
  { ...forwarded("add has delete clear"), ...Object.fromEntries(SET_ALGEBRA.map((name) => [name, onCopy(name)])) },
  (entry) => entry[0],
);
