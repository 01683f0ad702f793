// What the sandbox needs of an engine, wherever that runs.
import type { GuestChannel } from "../channel/channel.js";
import type { Computation, Tenant } from "../tenant.js";
import type { EngineCommand, EngineOutcome, Headed } from "./protocol.js";

/** The host's side of one command. */
export interface EngineClient {
  /** Answers a request, and never throws. The answer is a computation if it takes more agent code. */
  serve(kind: string, request: Buffer | string): string | Computation<string>;
  /** Checks the limits, and returns an `ORDER`. */
  order(): number;
  /** Sends the reply, if any, and yields the channel once. Then charges the time that the guest has used. */
  waitFor(channel: GuestChannel, reply?: string): Computation<void>;
  /** For an engine that has to watch its memory from outside. */
  stopForMemory(): void;
}

export interface EngineTraits {
  /** The most steps that recorded code takes before it asks for more. */
  readonly maxSteps: number;
  /** What keeping a REPL costs, besides the heap that it reports. */
  readonly weightBytes: number;
}

/** The heap of one REPL. */
export interface SandboxEngine {
  readonly id: number;
  readonly traits: EngineTraits;
  /** Waits until `run` can start at once. */
  prepare(): Computation<void>;
  /** `message` is for the guest runtime's `receive`, and the text of the result is its answer. */
  run(command: EngineCommand, message: string, client: EngineClient): Computation<Headed<EngineOutcome>>;
  /** Only while none of its code runs, like `close`. Without snapshots, a REPL whose heap is broken starts afresh. */
  readonly snapshots?: { take(): void; restore(): void };
  /** Frees the heap. That also happens when this object is garbage collected. */
  close(): void;
}

export interface EngineSetup {
  readonly tenant: Tenant;
  readonly memoryBytes: number;
  readonly totalBytes: number;
  /** The thread or process has died, and the heap with it. Not called during a command, whose outcome says so. */
  onLost(reason: string): void;
}

export interface EngineProvider {
  create(setup: EngineSetup): SandboxEngine;
  /** Starts what a root's engines will need, and keeps it until the result is called. */
  reserve?(tenant: Tenant, totalBytes: number): () => void;
}

/** The outcome of a command whose thread or process has died. */
export const lostOutcome = (status: EngineOutcome["status"], reason?: string): Headed<EngineOutcome> => [
  { status, reason, broken: true, lost: true, hasJobs: false },
  "",
];
