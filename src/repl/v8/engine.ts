import { performance } from "../../values/real-time.js";
import { MILLISECOND, type Waitable } from "../channel/channel.js";
import {
  type EngineClient,
  type EngineProvider,
  type EngineSetup,
  type EngineTraits,
  lostOutcome,
  type SandboxEngine,
} from "../sandbox/engine.js";
import {
  type EngineCommand,
  type EngineOutcome,
  FRAME,
  type Headed,
  joinHeader,
  ORDER,
  splitHeader,
} from "../sandbox/protocol.js";
import type { Computation } from "../tenant.js";
import { maxTakenBytes, V8Process } from "./process.js";
import { V8_FRAME } from "./protocol.js";

const TRAITS: EngineTraits = { maxSteps: 2 ** 19, weightBytes: 48 * 2 ** 20 };
/** Code that ignores its interrupt gets this much more processor time, memory and elapsed time before it is killed. */
const BEFORE_KILL = { cpuMs: 500, bytes: 256 * 2 ** 20, ms: 10_000 };
/** Memory that was freed may stay resident, so a command is stopped only once it has added this much. */
const MIN_GROWTH_BYTES = 32 * 2 ** 20;
const MAX_EXIT_WAIT_MS = 50;

/** A REPL's part in a process. It is a separate object, so that it can be freed after its engine is collected. */
interface ProcessMembership {
  readonly id: number;
  readonly child: V8Process;
  heldBytes: number;
}

function leave({ id, child, heldBytes }: ProcessMembership): void {
  if (!child.residents.delete(id)) return;
  child.closedRepls.push(id);
  child.heldBytes -= heldBytes;
  child.release();
}

const collected = new FinalizationRegistry(leave);
let lastId = 0;

/** A V8 context in its root's child process. */
class V8Engine implements SandboxEngine {
  readonly id = ++lastId;
  readonly traits = TRAITS;
  readonly #membership: ProcessMembership;
  /** How many commands are in progress. If the process ends during one, its outcome reports that, and not `onLost`. */
  #waiting = 0;
  #isOpen = false;

  constructor(private readonly setup: EngineSetup) {
    this.#membership = { id: this.id, child: V8Process.acquire(setup.tenant, setup.totalBytes), heldBytes: 0 };
    this.#membership.child.residents.set(this.id, new WeakRef(this));
    collected.register(this, this.#membership);
  }

  *prepare(): Computation<void> {
    const { child } = this.#membership;
    if (this.#isOpen) return;
    const { channel } = child;
    const start: Waitable = { isPreparation: true, block: (ms) => channel.block(ms), wait: (ms) => channel.wait(ms) };
    channel.send(V8_FRAME.open, String(this.id));
    while (!this.#isOpen && !channel.closed) {
      yield start;
      this.#isOpen = channel.receive()?.kind === V8_FRAME.ready;
    }
    if (this.#isOpen) return void child.onReady();
    const ending = yield* this.#ending();
    this.setup.onLost(`its process did not start (${ending}). ${channel.errorOutput.trim().split("\n")[0]}`);
  }

  *run(command: EngineCommand, message: string, client: EngineClient): Computation<Headed<EngineOutcome>> {
    const { child } = this.#membership;
    const { channel, runs } = child;
    const outer = runs.at(-1);
    if (outer) outer.isArmed = false;
    const run = { isArmed: false };
    runs.push(run);
    this.#waiting++;
    try {
      if (!outer) for (const id of child.closedRepls.splice(0)) channel.send(V8_FRAME.close, String(id));
      channel.send(FRAME.command, joinHeader(command, message));
      const result = yield* this.#follow(run, command, client);
      if (!result) return yield* this.#crashOutcome();
      const { heldBytes = this.#membership.heldBytes } = result[0];
      child.heldBytes += heldBytes - this.#membership.heldBytes;
      this.#membership.heldBytes = heldBytes;
      return result;
    } finally {
      this.#waiting--;
      runs.pop();
    }
  }

  /** Serves a command to its end. Returns undefined if the process has ended. */
  *#follow(run: { isArmed: boolean }, { limitBytes, cleansUp }: EngineCommand, client: EngineClient) {
    const { child, heldBytes } = this.#membership;
    const { channel } = child;
    const allowed = maxTakenBytes(limitBytes + child.heldBytes - heldBytes);
    const maxBytes = Math.max(allowed, child.takenBytes + MIN_GROWTH_BYTES);
    let stopping: { readonly cpuMs: number; readonly at: number } | undefined;
    let isSignalled = false;
    let runsAgentCode = !cleansUp;
    for (let reply: string | undefined; !channel.closed; ) {
      yield* client.waitFor(channel, reply);
      const frame = channel.receive();
      reply = undefined;
      if (frame?.kind === V8_FRAME.armed) {
        // The time that a collection delayed the stop does not count towards a kill.
        if (!runsAgentCode) stopping = undefined;
        run.isArmed = runsAgentCode = true;
      } else if (frame?.kind === V8_FRAME.measuring) runsAgentCode = false;
      else if (isSignalled && frame?.kind === V8_FRAME.stopped) {
        channel.send(V8_FRAME.resume, "");
        return [{ status: "aborted", hasJobs: true, heldBytes }, ""] satisfies Headed<EngineOutcome>;
      } else if (!isSignalled && frame?.kind === V8_FRAME.filler) {
        channel.close();
        return lostOutcome("failed", "its process got a SIGINT from outside.");
      } else if (frame && !isSignalled) {
        if (frame.kind === FRAME.outcome) return splitHeader<EngineOutcome>(frame.body.toString());
        const served = client.serve(frame.kind, frame.body);
        reply = typeof served === "string" ? served : yield* served;
      }
      const { cpuMs, residentBytes } = channel.usage;
      if (child.takenBytes > maxBytes) client.stopForMemory();
      const order = client.order();
      if (order < ORDER.interrupt) continue;
      if (reply !== undefined && !cleansUp) {
        channel.send(V8_FRAME.arm, "");
        [reply, run.isArmed] = [undefined, false];
      }
      stopping ??= { cpuMs, at: performance.now() };
      if (run.isArmed && !isSignalled) {
        isSignalled = true;
        channel.send(V8_FRAME.halt, "");
        channel.signal("SIGINT");
      }
      const isLate =
        (runsAgentCode && cpuMs - stopping.cpuMs > BEFORE_KILL.cpuMs) ||
        performance.now() - stopping.at > BEFORE_KILL.ms;
      if ((order === ORDER.unwind && isLate) || residentBytes > maxBytes + BEFORE_KILL.bytes) channel.close();
    }
    return undefined;
  }

  *#crashOutcome(): Computation<Headed<EngineOutcome>> {
    const ending = yield* this.#ending();
    const isMemory = /out of memory|allocation failed|invalid (size|array length|table size)/i.test(
      this.#membership.child.channel.errorOutput,
    );
    return isMemory ? lostOutcome("outOfMemory") : lostOutcome("failed", `its process ended (${ending}).`);
  }

  *#ending(): Computation<string> {
    const { child } = this.#membership;
    for (let waited = 0; !child.ending && waited < MAX_EXIT_WAIT_MS; waited++) yield MILLISECOND;
    return child.ending ?? "for an unknown reason";
  }

  close(): void {
    leave(this.#membership);
  }

  onLost(): void {
    // Until the REPL is open, `prepare` reports the end, with its cause.
    if (this.#isOpen && this.#waiting === 0)
      this.setup.onLost("the process that it shares with the run's other invokes ended.");
  }
}

export const v8Engines: EngineProvider = {
  create: (setup) => new V8Engine(setup),
  reserve(tenant, totalBytes) {
    const child = V8Process.acquire(tenant, totalBytes);
    return () => child.release();
  },
};
