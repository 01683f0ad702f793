import type { ListPage, RowBatch } from "../../channel/messages.js";
import { define } from "../../channel/wire.js";
import { membrane, request, stringify } from "./channel.js";
import { HOST_ARRAY } from "./collections.js";
import { beforeSweep, known, type Link, linkOf, probed, sweepIfDue } from "./known.js";
import { currentEpoch, empty, has, isFresh, read } from "./traps.js";

const LARGEST_PAGE = 2048;
const { create, hasOwn, setPrototypeOf } = Object;
const compile = Function;

export function fillRecord(target: object, keys: readonly string[], values: readonly unknown[]): void {
  const old = Object.keys(target);
  let same = old.length === keys.length;
  for (let at = 0; same && at < keys.length; at++) same = old[at] === keys[at];
  if (!same) for (const key of old) Reflect.deleteProperty(target, key);
  for (let at = 0; at < keys.length; at++) {
    const key = keys[at] as string;
    if (same || !(key in target)) (target as Record<string, unknown>)[key] = values[at];
    else define(target, key, values[at]);
  }
}

type Builder = (columns: unknown[][]) => (row: number) => object;
const builders = new Map<string, Builder>();

/** An object literal is several times faster than setting each key. */
function builderFor(keys: readonly string[]): Builder {
  const fields = keys.map((key, at) => `${key === "__proto__" ? '["__proto__"]' : stringify(key)}: c${at}[row]`).join();
  if (builders.size > 100) builders.clear();
  if (!builders.has(fields)) {
    builders.set(fields, compile(`[${keys.map((_, at) => `c${at}`)}]`, `return (row) => ({ ${fields} })`) as Builder);
  }
  return builders.get(fields) as Builder;
}

/** Puts rows into a list from a position on, and gives the position after them. */
function addRows(list: unknown[], start: number, [keys, ranges, wires]: RowBatch): number {
  const columns = wires.map(membrane.decode) as unknown[][];
  const fill = (target: object, row: number) => {
    const values = [];
    for (let at = 0; at < columns.length; at++) values[at] = (columns[at] as unknown[])[row];
    fillRecord(target, keys, values);
    return target;
  };
  const build = (columns[0]?.length ?? 0) >= 16 ? builderFor(keys)(columns) : (row: number) => fill({}, row);
  // Local variables are quicker than imports.
  const [{ whole }, proxies, newLink, NewProxy] = [currentEpoch(), known, create, Proxy];
  let row = 0;
  for (let range = 0; range < ranges.length; range += 2) {
    for (let id = ranges[range] as number, end = ranges[range + 1] as number; id < end; id++, row++) {
      if (id >= proxies.length || proxies[id] === undefined) {
        const link = newLink(whole);
        link.id = id;
        list[start + row] = proxies[id] = new NewProxy(build(row), link);
      } else {
        setPrototypeOf(linkOf(proxies[id] as object), whole);
        fill(probed.target as object, row);
        list[start + row] = proxies[id];
      }
    }
  }
  return start + row;
}

interface Window {
  /** The prototype of the target, which is asked for each element that the target lacks. */
  readonly gaps: object;
  /** The latest page. Pages grow while each is next to the one before. */
  start: number;
  size: number;
  filled: boolean;
}

const windows = new WeakMap<object, Window>();

function indexIn(key: PropertyKey): number {
  const index = typeof key === "string" ? Number(key) : -1;
  return index >>> 0 === index && String(index) === key ? index : -1;
}

function makeWindow(link: Link, target: unknown[]): Window {
  const loaded = (key: PropertyKey) => {
    const index = indexIn(key);
    if (index >= 0) load(link, target, index);
    return index >= 0 && hasOwn(target, index);
  };
  const beyond = (key: PropertyKey) => indexIn(key) >= target.length;
  const gaps = new Proxy(HOST_ARRAY, {
    get(base, key, receiver) {
      if (key in base || beyond(key)) return Reflect.get(base, key, receiver);
      return loaded(key) ? Reflect.get(target, key) : read(link, key, receiver);
    },
    has: (base, key) => key in base || (!beyond(key) && (loaded(key) || has(link, key))),
  });
  const window = { gaps, start: 0, size: 0, filled: false };
  windows.set(target, window);
  return window;
}

export function openWindow(link: Link, target: unknown[], length: number): void {
  if (isFresh(link)) return;
  const window = windows.get(target) ?? makeWindow(link, target);
  window.size = 0;
  empty(target);
  target.length = length;
  setPrototypeOf(target, window.gaps);
  setPrototypeOf(link, currentEpoch().window);
}

function load(link: Link, target: unknown[], index: number): void {
  const window = windows.get(target) as Window;
  const backwards = index === window.start - 1;
  const adjacent = backwards || index === window.start + window.size;
  const size = adjacent ? Math.min(4 * window.size || 1, LARGEST_PAGE) : 1;
  const start = backwards ? Math.max(0, index - size + 1) : index;
  sweepIfDue(size, 0);

  const [length, runs] = request("page", [link.id, start, size]) as ListPage;
  openWindow(link, target, length);
  let end = start;
  setPrototypeOf(target, Array.prototype);
  try {
    for (const run of runs) {
      if (run.length === 1) target[end++] = membrane.decode(run[0]);
      else end = addRows(target, end, run);
    }
  } finally {
    setPrototypeOf(target, window.gaps);
  }
  window.start = start;
  window.size = end - start;
  if (window.filled) return;
  window.filled = true;
  beforeSweep(() => {
    window.filled = false;
    empty(target);
  });
}
