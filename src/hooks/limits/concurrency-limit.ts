import type { Hook } from "../../core/hook.js";
import { checkKeys } from "../../values/options.js";
import { requireCount } from "../checks.js";
import { fifoGate } from "../fifo-gate.js";

export interface ConcurrencyLimitOptions {
  /** The most model calls in flight at once. */
  max: number;
}

/** Caps the model calls in flight over all that it covers. An invoke that waits for its children holds no slot. */
export function concurrencyLimit(options: ConcurrencyLimitOptions): Hook {
  checkKeys("concurrencyLimit", options, ["max"]);
  const { max } = options;
  requireCount("concurrencyLimit's max", max);
  let inFlight = 0;
  const permit = { release: () => inFlight-- };
  const tryAcquire = () => {
    if (inFlight >= max) return undefined;
    inFlight++;
    return permit;
  };
  return { name: "concurrencyLimit", ...fifoGate("slot", () => tryAcquire) };
}
