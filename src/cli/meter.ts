import type { Hook, HookEvent } from "../core/hook.js";
import { chargeOf } from "../core/model.js";
import { addUsage, NO_USAGE, type RunUsage } from "../core/usage.js";
import { wasFree } from "../hooks/budget/charges.js";

export interface MeteredUsage extends RunUsage {
  /** Calls that ended without a reply or a usage report, but that the provider may still have charged for. */
  readonly unfinished: number;
}

export interface UsageMeter extends Hook {
  readonly usage: MeteredUsage;
  /** Returns the usage since the previous call of this method. */
  takeRecent(): MeteredUsage;
}

const ZERO_USAGE: MeteredUsage = { ...NO_USAGE, unfinished: 0 };

/** Whether any call was made that may have cost money. */
export const mayHaveSpent = ({ turns, unfinished }: MeteredUsage): boolean => turns + unfinished > 0;

function addCall(usage: MeteredUsage, event: HookEvent<"queryExit">): MeteredUsage {
  const { sent, original, error, signal } = event;
  const unfinished = sent && !original && !chargeOf(error) && (signal.aborted || !wasFree(error));
  return { ...addUsage(usage, event), unfinished: usage.unfinished + Number(unfinished) };
}

/** An observer hook that totals the usage of the model calls under it. */
export function usageMeter(): UsageMeter {
  let [usage, recent] = [ZERO_USAGE, ZERO_USAGE];
  return {
    name: "meter",
    observer: true,
    get usage() {
      return usage;
    },
    takeRecent() {
      const past = recent;
      recent = ZERO_USAGE;
      return past;
    },
    queryExit(event) {
      usage = addCall(usage, event);
      recent = addCall(recent, event);
    },
  };
}
