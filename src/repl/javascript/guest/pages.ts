// Long host lists, which are loaded a page at a time as their elements are read.
import type { ListPage, RowBatch } from "../../channel/messages.js";
import { define } from "../../channel/wire.js";
import { membrane, request, stringify } from "./channel.js";
import { HOST_ARRAY } from "./collections.js";
import { beforeSweep, type HostObjectHandler, handlerOf, imported, lastProbe, sweepIfDue } from "./import-table.js";
import { clearList, currentEpoch, has, isFresh, read } from "./traps.js";

const MAX_PAGE_ROWS = 2048;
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

type RowBuilder = (columns: unknown[][]) => (row: number) => object;
const builders = new Map<string, RowBuilder>();

/** An object literal is several times faster than setting each key. */
function builderFor(keys: readonly string[]): RowBuilder {
  const fields = keys.map((key, at) => `${key === "__proto__" ? '["__proto__"]' : stringify(key)}: c${at}[row]`).join();
  if (builders.size > 100) builders.clear();
  if (!builders.has(fields)) {
    builders.set(
      fields,
      compile(`[${keys.map((_, at) => `c${at}`)}]`, `return (row) => ({ ${fields} })`) as RowBuilder,
    );
  }
  return builders.get(fields) as RowBuilder;
}

/** Puts rows into a list from a position on, and returns the position after them. */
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
  const [{ cached }, proxies, newHandler, NewProxy] = [currentEpoch(), imported, create, Proxy];
  let row = 0;
  for (let range = 0; range < ranges.length; range += 2) {
    for (let id = ranges[range] as number, end = ranges[range + 1] as number; id < end; id++, row++) {
      if (id >= proxies.length || proxies[id] === undefined) {
        const handler = newHandler(cached);
        handler.id = id;
        list[start + row] = proxies[id] = new NewProxy(build(row), handler);
      } else {
        setPrototypeOf(handlerOf(proxies[id] as object), cached);
        fill(lastProbe.target as object, row);
        list[start + row] = proxies[id];
      }
    }
  }
  return start + row;
}

interface PagingState {
  /** The target's prototype: a proxy that loads each element that the target lacks. */
  readonly loader: object;
  /** The latest page. Pages grow while each is next to the one before. */
  start: number;
  size: number;
  filled: boolean;
}

const pagingStates = new WeakMap<object, PagingState>();

function indexIn(key: PropertyKey): number {
  const index = typeof key === "string" ? Number(key) : -1;
  return index >>> 0 === index && String(index) === key ? index : -1;
}

function createPagingState(handler: HostObjectHandler, target: unknown[]): PagingState {
  const loaded = (key: PropertyKey) => {
    const index = indexIn(key);
    if (index >= 0) load(handler, target, index);
    return index >= 0 && hasOwn(target, index);
  };
  const beyond = (key: PropertyKey) => indexIn(key) >= target.length;
  const loader = new Proxy(HOST_ARRAY, {
    get(base, key, receiver) {
      if (key in base || beyond(key)) return Reflect.get(base, key, receiver);
      return loaded(key) ? Reflect.get(target, key) : read(handler, key, receiver);
    },
    has: (base, key) => key in base || (!beyond(key) && (loaded(key) || has(handler, key))),
  });
  const paging = { loader, start: 0, size: 0, filled: false };
  pagingStates.set(target, paging);
  return paging;
}

export function startPaging(handler: HostObjectHandler, target: unknown[], length: number): void {
  if (isFresh(handler)) return;
  const paging = pagingStates.get(target) ?? createPagingState(handler, target);
  paging.size = 0;
  clearList(target);
  target.length = length;
  setPrototypeOf(target, paging.loader);
  setPrototypeOf(handler, currentEpoch().paged);
}

function load(handler: HostObjectHandler, target: unknown[], index: number): void {
  const paging = pagingStates.get(target) as PagingState;
  const backwards = index === paging.start - 1;
  const adjacent = backwards || index === paging.start + paging.size;
  const size = adjacent ? Math.min(4 * paging.size || 1, MAX_PAGE_ROWS) : 1;
  const start = backwards ? Math.max(0, index - size + 1) : index;
  sweepIfDue(size, 0);

  const [length, runs] = request("page", [handler.id, start, size]) as ListPage;
  startPaging(handler, target, length);
  let end = start;
  setPrototypeOf(target, Array.prototype);
  try {
    for (const run of runs) {
      if (run.length === 1) target[end++] = membrane.decode(run[0]);
      else end = addRows(target, end, run);
    }
  } finally {
    setPrototypeOf(target, paging.loader);
  }
  paging.start = start;
  paging.size = end - start;
  if (paging.filled) return;
  paging.filled = true;
  beforeSweep(() => {
    paging.filled = false;
    clearList(target);
  });
}
