import { performance, setImmediate } from "../values/real-time.js";

const MAX_BUSY_MS = 10;
let busySince: number | undefined;
let scheduled = false;
/** The `resolve` of each waiting caller, with whether that caller asked for `inOrder`. */
const waiting = new Map<() => void, boolean>();
let waitingInOrder = 0;

/**
 * If the event loop has been blocked for a while, returns a promise that resolves on a later pass of it.
 * Work that only ever awaits settled promises would otherwise starve timers, sockets and signals.
 * With `inOrder`, the caller never gets ahead of an earlier one that also asked for it.
 */
export function yieldIfBusy(inOrder = false): Promise<void> | undefined {
  busySince ??= performance.now();
  schedule();
  if (performance.now() - busySince <= MAX_BUSY_MS && !(inOrder && waitingInOrder > 0)) return undefined;
  if (inOrder) waitingInOrder++;
  return new Promise((resolve) => waiting.set(resolve, inOrder));
}

function schedule(): void {
  if (!scheduled) setImmediate(releaseOne);
  scheduled = true;
}

/** Resumes one caller per pass of the event loop, so that thousands are not half way through a turn at once. */
function releaseOne(): void {
  scheduled = false;
  busySince = undefined;
  for (const [resolve, inOrder] of waiting) {
    waiting.delete(resolve);
    if (inOrder) waitingInOrder--;
    if (waiting.size > 0) schedule();
    resolve();
    break;
  }
}
