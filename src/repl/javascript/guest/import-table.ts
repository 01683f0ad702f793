// The guest's import table: its counterpart of each host object, and the sweep that releases unused ones.
import { membrane, request } from "./channel.js";

/** The handler of the proxy for one host object. Its prototype decides which operations are trapped: see `traps.ts`. */
export interface HostObjectHandler extends ProxyHandler<object> {
  id: number;
  /** Where to look for what the host object inherits from a built-in prototype. */
  base: object;
  /** Whether the host may send the contents for caching. */
  cacheable: boolean;
  /** How much of the contents the target holds, and is valid. It is inherited from the set of traps. */
  readonly cached: "all" | "pages" | "none";
  readonly?: boolean;
}

/** The proxy, error, promise or symbol for each host object, by its id. The guest's imports are the host's exports. */
export const imported: unknown[] = [];
export const nonProxyIds = new WeakMap<object, number>();

/** Set by the `isExtensible` trap. Finding a proxy's handler that way is far cheaper than a WeakMap entry per row. */
export const lastProbe = {
  handler: undefined as HostObjectHandler | undefined,
  target: undefined as object | undefined,
};
const { isExtensible } = Reflect;

/** The handler, if the value is the proxy for a host object. */
export function handlerOf(value: object): HostObjectHandler | undefined {
  lastProbe.handler = undefined;
  isExtensible(value);
  const handler = lastProbe.handler as HostObjectHandler | undefined;
  return handler && imported[handler.id] === value ? handler : undefined;
}

export function idOf(value: unknown): number {
  const handler = Object(value) === value ? handlerOf(value as object) : undefined;
  if (!handler) throw new TypeError("This method was called on the wrong object.");
  return handler.id;
}

const MIN_RESULTS_PER_SWEEP = 64;
/** `results` and `made` count the call results and rows since the last sweep, and `held` what survived that. */
const sweeping = { results: 0, made: 0, held: 0, maxMade: 0, cacheClearers: [] as (() => void)[] };

export function setProxyBudget(count: number): void {
  sweeping.maxMade = count;
}

export const fitsBudget = (rows: number): boolean => 2 * rows <= sweeping.maxMade;

/** Registers a cache to be emptied before the next sweep. */
export function beforeSweep(clear: () => void): void {
  sweeping.cacheClearers.push(clear);
}

/** Counts the rows that a page brought. The budget is in live rows of a few fields. */
export function countRows(count: number, fields: number, frozen: boolean): void {
  sweeping.made += count * ((frozen ? 0.3 : 0.8) + fields / 20);
}

/** Rows of a list stay alive on the host anyway, but the results of calls do not, so those count for more. */
export function sweepIfDue(rows: number, results: number): void {
  sweeping.made += rows;
  sweeping.results += results;
  const { made, held, maxMade } = sweeping;
  if (made > Math.max(maxMade, held) || sweeping.results > Math.max(MIN_RESULTS_PER_SWEEP, (held + made) / 4)) sweep();
}

/** Tells the host which objects agent code no longer holds. QuickJS counts references, so it knows at once. */
function sweep(): void {
  membrane.invalidate();
  for (const clear of sweeping.cacheClearers.splice(0)) clear();
  lastProbe.target = undefined;
  const released: number[] = [];
  let held = 0;
  for (let id = 0; id < imported.length; id++) {
    if (imported[id] === undefined) continue;
    const weak = new WeakRef(imported[id] as object);
    imported[id] = undefined;
    imported[id] = weak.deref();
    if (imported[id] === undefined) released.push(id);
    else held++;
  }
  Object.assign(sweeping, { results: 0, made: 0, held });
  if (released.length > 0) request("release", [released.join()]);
}
