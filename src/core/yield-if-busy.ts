import { performance, setImmediate } from "../values/real-time.js";

const STRETCH_MS = 10;
let stretchStart: number | undefined;
let scheduled = false;
/** Those who were told to wait, each with whether it keeps its place. */
const waiting = new Map<() => void, boolean>();
let waitingInOrder = 0;

/**
 * A promise of a later turn of the event loop if that has been kept waiting for a while, else undefined.
 * Work that only ever awaits settled promises would otherwise starve timers, sockets and signals.
 * With `inOrder`, the caller never gets ahead of an earlier one that also asked for it.
 */
export function yieldIfBusy(inOrder = false): Promise<void> | undefined {
  stretchStart ??= performance.now();
  schedule();
  if (performance.now() - stretchStart <= STRETCH_MS && !(inOrder && waitingInOrder > 0)) return undefined;
  if (inOrder) waitingInOrder++;
  return new Promise((resolve) => waiting.set(resolve, inOrder));
}

function schedule(): void {
  if (!scheduled) setImmediate(releaseOne);
  scheduled = true;
}

/** One at a time, so that each gets far, rather than thousands being half way through a turn at once. */
function releaseOne(): void {
  scheduled = false;
  stretchStart = undefined;
  for (const [resolve, inOrder] of waiting) {
    waiting.delete(resolve);
    if (inOrder) waitingInOrder--;
    if (waiting.size > 0) schedule();
    resolve();
    break;
  }
}
