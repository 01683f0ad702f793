import { markError } from "../../core/mark-error.js";
import type { EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { MessageContents } from "../membrane/language.js";
import type { Membrane } from "../membrane/membrane.js";
import type { PassedCall } from "../membrane/passed-copies.js";
import { REPLICA_REQUESTS, SYNC_FIRST } from "../membrane/replica-requests.js";
import { asError } from "../outcome.js";
import type { ReplTask } from "../task.js";
import { COLLECTION_REQUESTS, WRITES } from "./collections.js";
import { RawWire } from "./encoding.js";
import { type InterpreterClient, STOP_REPLY } from "./interpreter.js";
import type { PythonJob } from "./job.js";
import { OBJECT_REQUESTS } from "./objects.js";
import type { PythonRequestContext, PythonRequests, RequestRealm } from "./request-context.js";
import { LOOP_REQUESTS, SERVICE_REQUESTS } from "./services.js";

const REQUESTS: PythonRequests = { ...COLLECTION_REQUESTS, ...OBJECT_REQUESTS, ...SERVICE_REQUESTS, ...LOOP_REQUESTS };

type PythonRequest = [name: string, values: EncodedValues, released: number[], hasSlept: boolean, hasSynced: boolean];

const STORING = new Set(["set", "put", "splice", "patch"]);
/** These need no sync first: Python sends its patches before `call` by itself, and `file` runs no user code. */
const SYNCED = new Set(["call", "patch", "file"]);
const SYNC_FIRST_REPLY = JSON.stringify(["syncFirst", null, 0]);

/** Loading modules is free for this long, so that an import that hangs still ends. */
const MAX_LOADING_MS = 60_000;
/** A call into C ignores interrupts, but often ends by itself. It gets this share of the limit before a kill. */
const KILL_AFTER = { share: 0.2, minMs: 1000, maxMs: 10_000 };

/** One call from the host into Python. It times the code, and serves the requests that the code makes. */
export class CallFrame implements InterpreterClient, PythonRequestContext {
  readonly membrane: Membrane<number>;
  #runningSince: number;
  #pauses = 0;
  #loads = 0;
  #loadingSince = 0;
  #hostRan = false;
  #ranUserCode = false;
  #mustSyncFirst = false;
  /** The copies that the running call was given. */
  #passed: PassedCall | undefined;
  #spentMs = 0;

  constructor(
    readonly realm: RequestRealm,
    readonly job: PythonJob | undefined,
    /** The time limit if there is no job. */
    private readonly limitMs = Math.max(realm.settings.timeoutMs, 1000),
  ) {
    this.membrane = realm.membrane;
    this.#runningSince = realm.python.now();
  }

  get killAfterMs(): number {
    const limitMs = this.job?.task.limitMs ?? this.realm.settings.timeoutMs;
    return Math.min(Math.max(KILL_AFTER.share * limitMs, KILL_AFTER.minMs), KILL_AFTER.maxMs);
  }

  get task(): ReplTask {
    if (!this.job) throw new Error("The turn that started this has ended.");
    return this.job.task;
  }

  get leftMs(): number {
    const left = this.job?.task.leftMs ?? this.limitMs - this.#spentMs;
    return this.#pauses > 0 ? left : left - (this.realm.python.now() - this.#runningSince);
  }

  pauseClock(): void {
    if (this.#pauses++ > 0) return;
    const ms = this.realm.python.now() - this.#runningSince;
    this.#spentMs += ms;
    this.realm.totalMs += ms;
    if (this.job) this.job.task.spentMs += ms;
  }

  resumeClock(): void {
    if (--this.#pauses === 0) this.#runningSince = this.realm.python.now();
  }

  setLoading(started: boolean): void {
    if (started && this.#loads++ === 0) {
      this.#loadingSince = this.realm.python.now();
      this.pauseClock();
    } else if (!started && this.#loads > 0 && --this.#loads === 0) this.resumeClock();
  }

  outOfMemory(error: Error, canWait: boolean): void {
    this.job?.outOfMemory(error, canWait);
  }

  checkMemory(bytes: number): void {
    this.job?.task.caller.checkMemory?.(bytes);
  }

  mustStop(betweenSteps = false): boolean {
    if (this.#loads > 0 && this.realm.python.now() - this.#loadingSince > MAX_LOADING_MS) {
      this.#loads = 0;
      this.resumeClock();
    }
    // An import is left to finish, since a library that was interrupted in one may never load again.
    if (this.#pauses > 0) return false;
    const task = this.job?.task;
    if (!task) return this.leftMs < 0 || this.realm.python.failure !== undefined;
    const graceMs = betweenSteps ? 0 : task.graceMs;
    if (task.isOverdue(this.realm.python.now() - this.#runningSince - graceMs)) task.end(task.outOfTime());
    return task.error !== undefined;
  }

  print(text: string): void {
    // What a subprocess printed before the stop arrives only after it.
    if (this.realm.python.isRemote || !this.job?.task.error) this.job?.task.caller.print(text);
  }

  runUserCode<T>(code: () => T): T {
    if (this.#mustSyncFirst) throw SYNC_FIRST;
    const { task } = this;
    this.pauseClock();
    this.realm.python.pinnedLists?.release();
    const before = this.realm.totalMs;
    try {
      return code();
    } finally {
      this.#ranUserCode = true;
      // If the host called back into this realm, that time is the agent's after all.
      task.spentMs += this.realm.totalMs - before;
      this.resumeClock();
    }
  }

  afterCall(fn: object, self: unknown, args: readonly unknown[], result: unknown): void {
    this.realm.iterators.onHostCall(this.task, fn, self, args, result);
    this.#endCall(result);
  }

  #endCall(result?: unknown): void {
    if (this.#passed) this.membrane.passedCopies.returned(this.#passed, result);
    this.#passed = undefined;
  }

  serve(message: string, hostRan = false): string {
    this.#hostRan ||= hostRan;
    // A remote computation may be resumed from any async context.
    const caller = this.realm.python.isRemote ? this.job?.task.caller : undefined;
    return caller ? caller.run(() => this.#serve(message)) : this.#serve(message);
  }

  #perform(name: string, values: unknown[], contents: MessageContents): unknown {
    const { replicas, passedCopies } = this.membrane;
    if (name === "call") this.#passed = passedCopies.begin(values[0] as object, values.slice(1), contents);
    const perform = () =>
      Object.hasOwn(REPLICA_REQUESTS, name)
        ? new RawWire(REPLICA_REQUESTS[name]?.(this, values) as Wire)
        : REQUESTS[name]?.(this, ...(values as never[]));
    return STORING.has(name) ? replicas.storing(contents, perform) : perform();
  }

  #serve(message: string): string {
    const [name, encoded, released, hasSlept, hasSynced] = JSON.parse(message) as PythonRequest;
    const { replicas } = this.membrane;
    if (hasSlept) this.realm.python.pinnedLists?.release();
    // The event loop's bookkeeping goes on, so that stopped tasks can unwind.
    const stops = () => !(name in LOOP_REQUESTS) && this.mustStop();
    const contents: MessageContents = { copies: [], exportIds: [] };
    let reply: [string, Wire] | undefined;
    this.#ranUserCode = false;
    this.#mustSyncFirst = replicas.guestMayChange && !hasSynced && !SYNCED.has(name);
    try {
      this.checkMemory(2 * message.length);
      // The first two values are a target and a key, or a function and its object. The host may keep the rest.
      const values = this.realm.decode(encoded, released, 2, contents);
      if (stops()) return STOP_REPLY;
      const result = this.#perform(name, values, contents);
      if (!stops()) reply = ["ok", this.realm.encoder.encode(result)];
    } catch (thrown) {
      if (thrown === SYNC_FIRST) return SYNC_FIRST_REPLY;
      this.#endCall();
      if (!stops()) reply = ["error", this.#encodeThrown(thrown)];
    }
    // Reads alone keep the caches, or a long pass over a table would lose them every few milliseconds.
    const isStale = this.#ranUserCode || (this.#hostRan && WRITES.has(name));
    const updates = replicas.updatesAfter(isStale, name === "call" ? contents : undefined);
    // Python notices the updates that it does not get, and asks for its replicas anew.
    if (!reply) return STOP_REPLY;
    if (isStale) {
      this.#hostRan = false;
      this.realm.python.pinnedLists?.release();
    }
    return JSON.stringify([...reply, Number(isStale), ...(updates ? [updates] : [])]);
  }

  #encodeThrown(thrown: unknown): Wire {
    if (this.job) markError(this.job.task.caller, thrown, this.#ranUserCode);
    return this.realm.encoder.encode(asError(thrown, this.realm.settings, this.job?.task.caller));
  }
}
