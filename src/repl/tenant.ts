import type { Chance } from "../core/repl.js";
import { yieldIfBusy } from "../core/yield-if-busy.js";
import { cached } from "../values/once.js";
import { performance } from "../values/real-time.js";
import type { Waitable } from "./channel/channel.js";
import { PinnedLists } from "./membrane/pinned-lists.js";
import { reserveStack } from "./stack-reserve.js";

/**
 * The host's side of a run of guest code. It serves the guest's requests, and yields whenever it must wait for the
 * next. It is resumed at least every `CHECK_MS`, even if no request has come, so that it can check its limits.
 */
export type Computation<T> = Generator<Waitable, T, void>;

/** How long the host stays with a computation in each phase, before it goes back to its event loop. */
const PHASE_MS = {
  /** It waits for the first request, which a loaded machine or a large snapshot may delay. */
  start: 10,
  /** That request has not come, and it looks for it between its other work. */
  late: 4,
  /** It serves requests from the first one on, so that short code is atomic. */
  slice: 20,
  /** The slice is over, and it serves requests between its other work. */
  burst: 4,
};
type Phase = keyof typeof PHASE_MS;
/** Between its other work, the host stays only while each request follows within this time. */
const BRIEF_WAIT_MS = 0.3;
const CHECK_MS = 10;

function phaseAfterPause(before: Phase, waitable: Waitable): Phase {
  if (before === "slice" || before === "burst") return "burst";
  return waitable.block(0) ? "slice" : "late";
}

/** The computation that `Tenant.run` is driving. */
interface CurrentComputation {
  /** Resumes it. Returns what it waits for, or undefined once it has ended. */
  advance(): Waitable | undefined;
  readonly onEnd: (() => void)[];
}

const tenants = new WeakMap<object, Tenant>();

/** The agents of one root invoke. They compute one at a time, and share a limit on memory. */
export class Tenant {
  /** How often the host has gone back to its event loop in the middle of a computation. */
  interleavings = 0;
  /** The memory that the root's sandboxes hold together. Each adds its own changes. */
  heldBytes = 0;
  /** How many calls of the agents' functions are in progress, one inside another. */
  nestedCalls = 0;
  readonly pinnedLists = new PinnedLists();
  readonly #queue = new Set<() => void>();
  #locked = false;
  #current: CurrentComputation | undefined;
  #depth = 0;

  static of(root: object): Tenant {
    return cached(tenants, root, () => new Tenant());
  }

  /** Whether the code that asks was called, however indirectly, by one of this tenant's computations. */
  get isOnStack(): boolean {
    return this.#depth > 0;
  }

  get isBusy(): boolean {
    return this.#locked || this.isOnStack;
  }

  /** Runs a computation once the earlier ones have ended, blocking the host for one slice at most. */
  async run<T>(computation: Computation<T>, chance: Chance | undefined): Promise<T> {
    if (this.#locked) await new Promise<void>((resolve) => this.#queue.add(resolve)).then(() => yieldIfBusy(true));
    this.#locked = true;
    let ending: { value: T } | { error: unknown } | undefined;
    const current: CurrentComputation = {
      onEnd: [],
      advance: () => {
        if (ending) return undefined;
        try {
          const step = this.#resume(computation);
          if (!step.done) return step.value;
          ending = { value: step.value };
        } catch (error) {
          ending = { error };
        }
        this.#current = undefined;
        for (const callback of current.onEnd) callback();
        return undefined;
      },
    };
    this.#current = current;
    let phase: Phase = "start";
    let deadline: number | undefined;
    for (let waitable = current.advance(); waitable; waitable = current.advance()) {
      if (!waitable.isPreparation) {
        deadline ??= performance.now() + PHASE_MS.start;
        const leftMs = deadline - performance.now();
        const isBrief = phase === "late" || phase === "burst";
        const waitMs = isBrief ? BRIEF_WAIT_MS : CHECK_MS;
        const hasInput = leftMs > 0 && waitable.block(Math.min(leftMs, waitMs));
        if (hasInput && (phase === "start" || phase === "late")) {
          phase = "slice";
          deadline = performance.now() + PHASE_MS.slice;
        }
        if (hasInput || (leftMs > 0 && !isBrief)) continue;
      }
      this.interleavings++;
      this.pinnedLists.pin();
      chance?.onComputing?.();
      await waitable.wait(CHECK_MS);
      await yieldIfBusy();
      if (waitable.isPreparation) continue;
      phase = phaseAfterPause(phase, waitable);
      deadline = performance.now() + PHASE_MS[phase];
    }
    this.#unlock();
    const ended = ending as NonNullable<typeof ending>;
    if ("error" in ended) throw ended.error;
    return ended.value;
  }

  /** Runs a computation to its end, for a synchronous call. Unless that is nested, it first ends the one in progress. */
  runBlocking<T>(computation: Computation<T>): T {
    reserveStack();
    const current = this.isOnStack ? undefined : this.#current;
    for (let waitable = current?.advance(); waitable; waitable = current?.advance()) waitable.block(CHECK_MS);
    for (;;) {
      const step = this.#resume(computation);
      if (step.done) return step.value;
      step.value.block(CHECK_MS);
    }
  }

  /** For code that a computation has called: resolves when that computation has ended. */
  whenSuspended(): Promise<void> | undefined {
    const current = this.isOnStack ? this.#current : undefined;
    return current && new Promise((resolve) => current.onEnd.push(resolve));
  }

  #resume<T>(computation: Computation<T>): IteratorResult<Waitable, T> {
    this.#depth++;
    let step: IteratorResult<Waitable, T> | undefined;
    try {
      step = computation.next();
      return step;
    } finally {
      this.#depth--;
      if (step?.done !== false) this.pinnedLists.release();
    }
  }

  #unlock(): void {
    const [next] = this.#queue;
    if (!next) this.#locked = false;
    else if (this.#queue.delete(next)) next();
  }
}
