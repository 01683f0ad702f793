import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { once } from "./once.js";

/** Node reads a module's imports in parallel, so one import can need many descriptors. */
const MIN_FREE_DESCRIPTORS = 64;

/** Whether the process or the system ran out of file descriptors. That is temporary, so it must not be cached. */
export function isOutOfDescriptors(error: unknown): boolean {
  const { code } = Object(error) as NodeJS.ErrnoException;
  return code === "EMFILE" || code === "ENFILE";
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

/**
 * Imports on first use and caches the result, since each `import()` runs every loader hook, even for a loaded module.
 * Node 20 caches a failed read of a module forever, so the import does not start while file descriptors are scarce.
 */
export const lazyImport = <T>(load: () => Promise<T>): (() => Promise<T>) =>
  once(async () => {
    checkFreeDescriptors();
    return load();
  });
