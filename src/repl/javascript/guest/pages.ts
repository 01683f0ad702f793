// Long host lists, which are loaded a page at a time as their elements are read.
import { type ListPage, MAX_PAGE_ROWS } from "../../channel/messages.js";
import { request } from "./channel.js";
import { HOST_ARRAY } from "./collections.js";
import { epochFor, shadowVersion, UNCACHED_TRAPS } from "./epochs.js";
import { beforeSweep, type HostObjectHandler, sweepIfDue } from "./import-table.js";
import { addRuns } from "./rows.js";
import { clearList, has, isFresh, read } from "./traps.js";

const { hasOwn, setPrototypeOf } = Object;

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
  // Host code may run between two requests, so the length can change within an epoch.
  if (isFresh(handler) && target.length === length) return;
  setPrototypeOf(handler, UNCACHED_TRAPS);
  const paging = pagingStates.get(target) ?? createPagingState(handler, target);
  paging.size = 0;
  clearList(target);
  target.length = length;
  setPrototypeOf(target, paging.loader);
  setPrototypeOf(handler, epochFor(handler).paged);
}

function load(handler: HostObjectHandler, target: unknown[], index: number): void {
  const paging = pagingStates.get(target) as PagingState;
  const backwards = index === paging.start - 1;
  const adjacent = backwards || index === paging.start + paging.size;
  const size = adjacent ? Math.min(4 * paging.size || 1, MAX_PAGE_ROWS) : 1;
  const start = backwards ? Math.max(0, index - size + 1) : index;
  sweepIfDue(0, 0);

  const [length, runs] = request("page", [handler.id, start, size, shadowVersion.applied]) as ListPage;
  startPaging(handler, target, length);
  let end = start;
  setPrototypeOf(target, Array.prototype);
  try {
    end = addRuns(target, start, runs);
  } finally {
    setPrototypeOf(target, paging.loader);
  }
  paging.start = start;
  paging.size = end - start;
  if (paging.filled) return;
  beforeSweep(() => {
    paging.filled = false;
    setPrototypeOf(handler, UNCACHED_TRAPS);
    clearList(target);
  });
  paging.filled = true;
}
