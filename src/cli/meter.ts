import type { Hook, HookEvent } from "../core/hook.js";
import { chargeOf } from "../core/model.js";
import { addUsage, NO_USAGE, type RunUsage } from "../core/usage.js";
import { wasFree } from "../hooks/budget/ledger.js";

export interface MeteredUsage extends RunUsage {
  /** Calls that gave no reply, and that the provider may have charged for all the same. */
  readonly unfinished: number;
}

export interface Meter extends Hook {
  readonly usage: MeteredUsage;
  /** The usage since the last time that this was called. */
  lap(): MeteredUsage;
}

const NOTHING: MeteredUsage = { ...NO_USAGE, unfinished: 0 };

/** Whether money may have been spent. */
export const isDue = ({ turns, unfinished }: MeteredUsage): boolean => turns + unfinished > 0;

function add(usage: MeteredUsage, event: HookEvent<"queryExit">): MeteredUsage {
  const { sent, original, error, signal } = event;
  const unfinished = sent && !original && !chargeOf(error) && (signal.aborted || !wasFree(error));
  return { ...addUsage(usage, event), unfinished: usage.unfinished + Number(unfinished) };
}

/** Adds up the model calls that it sees. */
export function meter(): Meter {
  let [usage, recent] = [NOTHING, NOTHING];
  return {
    name: "meter",
    observer: true,
    get usage() {
      return usage;
    },
    lap() {
      const past = recent;
      recent = NOTHING;
      return past;
    },
    queryExit(event) {
      usage = add(usage, event);
      recent = add(recent, event);
    },
  };
}
