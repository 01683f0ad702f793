import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { resourceLimits } from "node:worker_threads";
import { performance } from "../values/real-time.js";

const MEGABYTE = 2 ** 20;
/** A collection's verdict is trusted for this many times as long as the collection took. */
const TRUST_FACTOR = 5;

/** The last forced collection: what survived it, and until when that is taken to be so. */
let last = { liveBytes: 0, trustedUntil: 0 };
let limit: number | undefined;
let collect: (() => void) | undefined;

/** How many bytes of lasting objects the heap takes. V8's own figure adds the young generation, which takes none. */
export function heapLimit(): number {
  if (limit !== undefined) return limit;
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`;
  const flagged = [...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1];
  const megabytes = Number(flagged) || resourceLimits.maxOldGenerationSizeMb || Infinity;
  limit = Math.min(megabytes * MEGABYTE, getHeapStatistics().heap_size_limit);
  return limit;
}

/** Garbage included. */
export const heapUsed = (): number => getHeapStatistics().used_heap_size;

/** Node has no other way to collect synchronously. The flag affects only the one context made while it is set. */
function findCollector(): () => void {
  if (globalThis.gc) return globalThis.gc;
  setFlagsFromString("--expose-gc");
  const found: (() => void) | undefined = runInNewContext("globalThis.gc");
  setFlagsFromString("--no-expose-gc");
  return found ?? (() => {});
}

/**
 * Whether more than so many bytes of the heap are live. Garbage is collected before the answer is yes, so that it
 * does not depend on when V8 last did that. To keep collections rare, a no may be late by a sixteenth of the heap.
 */
export function liveBytesExceed(bytes: number, used = heapUsed()): boolean {
  if (used <= bytes) return false;
  const start = performance.now();
  const unchanged = used >= last.liveBytes && used < last.liveBytes + heapLimit() / 16;
  if (!unchanged || (last.liveBytes > bytes && start > last.trustedUntil)) {
    collect ??= findCollector();
    collect();
    const end = performance.now();
    last = { liveBytes: heapUsed(), trustedUntil: end + TRUST_FACTOR * (end - start) };
  }
  return last.liveBytes > bytes;
}
