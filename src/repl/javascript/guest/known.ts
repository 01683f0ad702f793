import { membrane, request } from "./channel.js";

/** The handler of the proxy for one host object. Its prototype decides which operations are trapped. */
export interface Link extends ProxyHandler<object> {
  id: number;
  /** Where to look for what the host object inherits from a built-in prototype. */
  base: object;
  /** Whether the host may give the contents for caching. */
  cacheable: boolean;
}

/** What stands for each host object, by its id. */
export const known: unknown[] = [];
/** The ids of those that are not proxies: errors, promises and symbols. */
export const otherIds = new WeakMap<object, number>();

/** The last proxy whose `isExtensible` trap ran. That is far cheaper than a WeakMap entry for every row. */
export const probed = { link: undefined as Link | undefined, target: undefined as object | undefined };
const { isExtensible } = Reflect;

export function linkOf(value: object): Link | undefined {
  probed.link = undefined;
  isExtensible(value);
  const link = probed.link as Link | undefined;
  return link && known[link.id] === value ? link : undefined;
}

export function idOf(value: unknown): number {
  const link = Object(value) === value ? linkOf(value as object) : undefined;
  if (!link) throw new TypeError("This method was called on the wrong object.");
  return link.id;
}

const FEWEST_RESULTS = 64;
const sweeping = { results: 0, made: 0, held: 0, mostMade: 0, beforehand: [] as (() => void)[] };

export function allowProxies(count: number): void {
  sweeping.mostMade = count;
}

/** Registers a cache to be emptied before the next sweep. */
export function beforeSweep(empty: () => void): void {
  sweeping.beforehand.push(empty);
}

/** RowBatch of a list stay alive on the host anyway, but the results of calls do not, so those count for more. */
export function sweepIfDue(rows: number, results: number): void {
  sweeping.made += rows;
  sweeping.results += results;
  const { made, held, mostMade } = sweeping;
  if (made > Math.max(mostMade, held) || sweeping.results > Math.max(FEWEST_RESULTS, (held + made) / 4)) sweep();
}

/** Tells the host which objects agent code no longer holds. QuickJS counts references, so it knows at once. */
function sweep(): void {
  membrane.invalidate();
  for (const empty of sweeping.beforehand.splice(0)) empty();
  probed.target = undefined;
  const released: number[] = [];
  let held = 0;
  for (let id = 0; id < known.length; id++) {
    if (known[id] === undefined) continue;
    const weak = new WeakRef(known[id] as object);
    known[id] = undefined;
    known[id] = weak.deref();
    if (known[id] === undefined) released.push(id);
    else held++;
  }
  Object.assign(sweeping, { results: 0, made: 0, held });
  if (released.length > 0) request("release", [released.join()]);
}
