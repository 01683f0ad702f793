import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { once } from "./once.js";
import { clearTimeout, setTimeout } from "./real-time.js";
import { nodeGlobal } from "./realm.js";

/** Node reads a module's imports in parallel, so one import can need many descriptors. */
const MIN_FREE_DESCRIPTORS = 64;
/** A load may itself wait for a later one, so the wait for earlier loads has to end. */
const MAX_QUEUED_MS = 10_000;

let lastLoad: Promise<unknown> = Promise.resolve();

/** Whether the process or the system ran out of file descriptors. That is temporary, so it must not be cached. */
export function isOutOfDescriptors(error: unknown): boolean {
  const { code } = Object(error) as NodeJS.ErrnoException;
  return code === "EMFILE" || code === "ENFILE";
}

/** For work that may fail without harm. Its outcome is cached, so a temporary failure is thrown again. */
export function ignoreFailure(error: unknown): undefined {
  if (isOutOfDescriptors(error)) throw error;
  return undefined;
}

function checkFreeDescriptors(): void {
  const opened: number[] = [];
  try {
    while (opened.length < MIN_FREE_DESCRIPTORS) opened.push(openSync(devNull, "r"));
  } catch (error) {
    if (isOutOfDescriptors(error)) throw error;
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

/** Under Jest on Node 20, two imports at once fail if they share a module that is not loaded yet. */
function afterEarlierLoads<T>(load: () => Promise<T>): Promise<T> {
  const loading = new Promise<void>((start) => {
    const timer = setTimeout(start, MAX_QUEUED_MS);
    void lastLoad.then(() => start(clearTimeout(timer)));
  }).then(load);
  lastLoad = loading.catch(() => {});
  return loading;
}

/**
 * Imports on first use and caches the result, since each `import()` runs every loader hook, even for a loaded module.
 * Node 20 caches a failed read of a module forever, so the import does not start while file descriptors are scarce.
 */
export const lazyImport = <T>(load: () => Promise<T>): (() => Promise<T>) =>
  once(async () => {
    checkFreeDescriptors();
    return nodeGlobal === globalThis ? load() : afterEarlierLoads(load);
  });
