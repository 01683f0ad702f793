// Carries out the host's commands on the heaps that live in one thread.

import { cached } from "../../values/once.js";
import { type HostLink, hostLink } from "../sandbox/host-link.js";
import { type EngineCommand, type EngineOutcome, FRAME, FULL_SHARE, type Headed, ORDER } from "../sandbox/protocol.js";
import { timeZoneOffset, unmarked } from "../sandbox/time-zone.js";
import { type EngineHost, EngineOutOfMemory, GuestAborted, type QuickJsEngine } from "./engine.js";
import { EngineSlot, type MovedHeap } from "./engine-slot.js";
import type { EnginePool } from "./pool.js";

/** How a running command reaches the host. */
export interface RunnerHost {
  exchange(kind: string, text: string): string;
  /** The heap has been loaded and copied, which is not the agent's time. */
  onStart?(): void;
  /** The host's latest `ORDER`. */
  order(): number;
}

/** What the host may ask about a heap whose code is not running. */
export type HeapRequest =
  | { readonly kind: "close" | "snapshot" | "rollBack" | "moveOut"; readonly repl: number }
  | { readonly kind: "moveIn"; readonly repl: number; readonly heap: MovedHeap };

/** Jobs run for this long in one command, so that the other agents of a root get their turn. */
const JOBS_MS = 5;
/** A longer reply is likely a page of rows, whose objects take less than `bytes` in the guest. */
const PAGE = { minChars: 4096, bytes: 4 * 2 ** 20 };
/** A change of time zone reaches only the thread that makes it. */
const FIRST_TIME_ZONE = process.env.TZ;

class Unwinding extends Error {}

function engineHost(engine: QuickJsEngine, command: EngineCommand, { exchange, order }: RunnerHost) {
  const state = { sawRejection: false, interruptible: false, hasEnded: false };
  const checkedOrder = () => {
    const given = order();
    if (given === ORDER.unwind) throw new Unwinding();
    return given;
  };
  const checkedExchange = (kind: string, text: string) => {
    const reply = exchange(kind, text);
    if (state.hasEnded) return reply;
    if (checkedOrder() === ORDER.interrupt) engine.pollSoon();
    if (reply.length < PAGE.minChars) return reply;
    engine.postponeCollection(PAGE.bytes, command.limitBytes / 2);
    engine.reserve(PAGE.bytes, command.limitBytes);
    return reply;
  };
  const link: HostLink = hostLink(checkedExchange, () => !state.hasEnded && engine.hasJobs);
  const host: EngineHost = {
    ...link,
    now: () => (command.asksForTime ? link.askNumber(FRAME.now) : Date.now()),
    timeZoneOffset(asked) {
      const time = command.usesLanguageV1 ? unmarked(asked) : asked;
      if (command.timeZone === FIRST_TIME_ZONE) return timeZoneOffset(time);
      return link.askNumber(FRAME.timeZoneOffset, String(time));
    },
    rejection: () => {
      state.sawRejection = true;
    },
    shouldStop: () => checkedOrder() === ORDER.interrupt && state.interruptible,
  };
  return { host, state };
}

function failureOf(thrown: unknown): Pick<EngineOutcome, "status" | "broken" | "reason"> {
  if (thrown instanceof GuestAborted) return { status: "aborted" };
  if (thrown instanceof Unwinding) return { status: "aborted", broken: true };
  if (thrown instanceof EngineOutOfMemory) return { status: "outOfMemory", broken: true };
  if (thrown instanceof RangeError && /stack/i.test(thrown.message)) return { status: "tooDeep", broken: true };
  return { status: "failed", broken: true, reason: String((thrown as Error | undefined)?.message) };
}

function cleanUp(engine: QuickJsEngine, { cleansUp, limitBytes }: EngineCommand): void {
  // Each job that is left is interrupted at its first step.
  while (engine.hasJobs) engine.dropJob();
  if (cleansUp !== "memory") return;
  engine.c.qjs_run_gc();
  if (engine.allocatedBytes > FULL_SHARE * limitBytes) throw new EngineOutOfMemory();
}

export class QuickJsRunner {
  readonly #slots = new Map<number, EngineSlot>();

  constructor(private readonly pool: EnginePool) {}

  run(command: EngineCommand, message: string, runnerHost: RunnerHost): Headed<EngineOutcome> {
    const slot = this.#slotOf(command.repl);
    let engine: QuickJsEngine | undefined;
    let outerHost: EngineHost | undefined;
    let state = { sawRejection: false, interruptible: false, hasEnded: false };
    const outcomeOf = (ending: Pick<EngineOutcome, "status" | "broken">): EngineOutcome => ({
      ...ending,
      hasJobs: !ending.broken && engine?.hasJobs === true,
      sawRejection: state.sawRejection,
      heldBytes: ending.broken ? slot.snapshotBytes : slot.heldBytes,
    });
    try {
      engine = slot.enter(command.limitBytes);
      outerHost = engine.host;
      ({ host: engine.host, state } = engineHost(engine, command, runnerHost));
      runnerHost.onStart?.();
      // An error that an earlier command left pending would be taken for a dropped job.
      engine.forgetPendingError();
      if (command.seed) engine.seed(command.seed);
      if (command.notices) engine.notify(command.notices);
      state.interruptible = true;
      if (command.cleansUp) cleanUp(engine, command);
      if (command.cell) engine.evaluate(command.cell.code, command.cell.file);
      const answer = command.cleansUp ? "" : engine.send(message);
      const until = command.runsJobs ? performance.now() + JOBS_MS : 0;
      for (;;) {
        if (!command.cleansUp && engine.heapBytes > FULL_SHARE * command.limitBytes) engine.checkNothingDropped();
        if (!engine.hasJobs || performance.now() >= until || runnerHost.order() !== ORDER.proceed) break;
        engine.runJob();
      }
      return [outcomeOf({ status: "done" }), answer];
    } catch (thrown) {
      const failure = failureOf(thrown);
      if (failure.broken) slot.isDamaged = true;
      return [outcomeOf(failure), ""];
    } finally {
      state.hasEnded = true;
      engine?.host?.flush();
      if (engine) engine.host = outerHost;
      slot.leave();
    }
  }

  /** Runs a loop of so many steps. V8 compiles a function when it is first called, and optimizes it once it is hot. */
  warmUp(steps: number): void {
    const body = `let sum = 0; for (let n = 0; n < ${steps}; n++) sum += n % 7; return [sum, { task: $jaz.here() }];`;
    const cell = { code: `(async function ($jaz) { ${body} })`, file: "warm-up" };
    const command = { repl: 0, limitBytes: 2 ** 24, notices: '[["set","x"]]', cell, runsJobs: true };
    this.run(command, '["runCell",1,[]]', { exchange: () => "[0,[]]", order: () => ORDER.proceed });
    this.handle({ kind: "close", repl: 0 });
  }

  /** Returns the heap for "moveOut", and how many bytes became garbage. */
  handle(request: HeapRequest): { moved?: MovedHeap; droppedBytes: number } {
    const slot = this.#slotOf(request.repl);
    if (request.kind === "snapshot") {
      slot.takeSnapshot();
      return { droppedBytes: 0 };
    }
    const droppedBytes = slot.heldBytes + slot.snapshotBytes;
    if (request.kind === "moveIn") slot.moveIn(request.heap);
    else if (request.kind === "rollBack") slot.rollBack();
    else {
      const moved = request.kind === "moveOut" ? slot.moveOut() : undefined;
      slot.close();
      this.#slots.delete(request.repl);
      this.pool.prepareNext();
      return { moved, droppedBytes };
    }
    return { droppedBytes };
  }

  #slotOf(repl: number): EngineSlot {
    return cached(this.#slots, repl, () => new EngineSlot(this.pool));
  }
}
