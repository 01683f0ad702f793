// The memory of child processes, which a process's own figures leave out. It is read from Linux's /proc.
import { existsSync, readdirSync, readFileSync } from "node:fs";

export const SEES_CHILD_PROCESSES = existsSync(`/proc/self/task/${process.pid}/children`);

/** A process or thread can end at any moment, and then counts as empty. */
function orEmpty(read, empty) {
  try {
    return read();
  } catch {
    return empty;
  }
}

const textOf = (path) => orEmpty(() => readFileSync(path, "latin1"), "");
const peakMbOf = (pid) => Number(/VmHWM:\s*(\d+)/.exec(textOf(`/proc/${pid}/status`))?.[1] ?? 0) / 1024;

const childrenOf = (pid) =>
  orEmpty(() => readdirSync(`/proc/${pid}/task`), []).flatMap(
    (thread) => textOf(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? [],
  );

/** The sum of the peak resident sizes of a process's living descendants. Shared pages count once for each. */
export const descendantsPeakMb = (pid) =>
  childrenOf(pid).reduce((sum, child) => sum + peakMbOf(child) + descendantsPeakMb(child), 0);
