import { totalmem } from "node:os";
import { getHeapStatistics, type HeapInfo, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { resourceLimits } from "node:worker_threads";
import { performance } from "../values/real-time.js";
import { RUNTIME } from "../values/runtime.js";

const MEGABYTE = 2 ** 20;
/** The result of a forced garbage collection is reused for this many times as long as the collection took. */
const TRUST_FACTOR = 5;

/** The bytes that survived the last forced collection, and until when that figure is reused. */
let last = { liveBytes: 0, trustedUntil: 0 };
let limit: number | undefined;
let collect: (() => void) | undefined;

/**
 * The heap's figures in bytes. Bun's `getHeapStatistics` visits every object, and makes up a limit from the peak so
 * far. Its heap has no limit, so half of the memory stands in for one.
 */
export function heapStatistics(): Pick<HeapInfo, "used_heap_size" | "external_memory" | "heap_size_limit"> {
  if (RUNTIME !== "bun") return getHeapStatistics();
  limit ??= Math.min(process.constrainedMemory() || Infinity, totalmem()) / 2;
  // Bun counts binary data as part of the heap.
  return { used_heap_size: process.memoryUsage().heapUsed, external_memory: 0, heap_size_limit: limit };
}

/** The size limit of V8's old generation. V8's own figure adds the young generation, where no object stays for long. */
export function heapLimit(): number {
  if (limit !== undefined) return limit;
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`;
  const flagged = [...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1];
  const megabytes = Number(flagged) || resourceLimits.maxOldGenerationSizeMb || Infinity;
  limit = Math.min(megabytes * MEGABYTE, heapStatistics().heap_size_limit);
  return limit;
}

/** The bytes in use on the heap, garbage included. */
export const heapUsed = (): number => heapStatistics().used_heap_size;

/** Node has no other way to collect synchronously. The flag affects only the one context made while it is set. */
function findCollector(): () => void {
  if (RUNTIME === "bun") return () => Reflect.get(globalThis, "Bun").gc(true);
  if (globalThis.gc) return globalThis.gc;
  setFlagsFromString("--expose-gc");
  const found: (() => void) | undefined = runInNewContext("globalThis.gc");
  setFlagsFromString("--no-expose-gc");
  return found ?? (() => {});
}

export function collectGarbage(): void {
  collect ??= findCollector();
  collect();
}

/**
 * Whether more than `bytes` of the heap are live. Garbage is collected before returning true, so the answer does not
 * depend on V8's timing. To keep collections rare, it may return false until the heap has grown by another sixteenth.
 */
export function liveBytesExceed(bytes: number, used = heapUsed()): boolean {
  if (used <= bytes) return false;
  const start = performance.now();
  const unchanged = used >= last.liveBytes && used < last.liveBytes + heapLimit() / 16;
  if (!unchanged || (last.liveBytes > bytes && start > last.trustedUntil)) {
    collectGarbage();
    const end = performance.now();
    last = { liveBytes: heapUsed(), trustedUntil: end + TRUST_FACTOR * (end - start) };
  }
  return last.liveBytes > bytes;
}
