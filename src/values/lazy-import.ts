import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { once } from "./once.js";

/** Node reads the imports of a module in parallel. */
const MIN_FREE_DESCRIPTORS = 64;

/** Whether the process or the system had no file descriptor left, which passes. */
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
 * Imports on first use only, since even a loaded module takes a trip through every loader hook. Node 20 remembers for
 * good that it could not read a module, so the import is not begun while file descriptors are short.
 */
export const lazyImport = <T>(load: () => Promise<T>): (() => Promise<T>) =>
  once(async () => {
    checkFreeDescriptors();
    return load();
  });
