import type { Caller } from "../../core/repl.js";
import { queueMicrotask } from "../../values/real-time.js";
import { CallbackGuard } from "../callbacks.js";
import type { EncodedValues } from "../channel/messages.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { decodeValues } from "../membrane/decoder.js";
import type { MessageContents } from "../membrane/language.js";
import { Membrane } from "../membrane/membrane.js";
import { TurnSync } from "../membrane/turn-sync.js";
import { SAVE_TIMEOUT_MS } from "../saved/host.js";
import type { ReplSettings } from "../settings.js";
import type { StepCounter } from "../steps.js";
import type { Computation } from "../tenant.js";
import { pythonLanguage } from "./adapter.js";
import { CallFrame } from "./call-frame.js";
import { PythonEncoder } from "./encoding.js";
import { type Interpreter, replClosed, silentClient } from "./interpreter.js";
import { PythonJob } from "./job.js";
import type { PythonGuest } from "./proxies.js";
import type { RequestRealm } from "./request-context.js";

interface RetainedRealm {
  readonly python: Interpreter;
  readonly id: number;
  readonly release: () => void;
}

interface EnterOptions {
  readonly jobId?: number;
  /** The time limit if there is no job. */
  readonly limitMs?: number;
  /** As for `decode`. */
  readonly sharedFrom?: number;
}

const CLOSE_TIMEOUT_MS = 1000;
let lastId = 0;

/**
 * Python holds only a realm's number, so the host's collector can find a cycle that runs through both heaps.
 * This frees Python's half once the last function that the agent handed out is gone.
 */
const finalizer = new FinalizationRegistry<RetainedRealm>(({ python, id, release }) =>
  python.run(free(python, id)).then(release),
);

function* free(python: Interpreter, id: number): Computation<void> {
  try {
    yield* python.enter([id, 0, "close", [id]], silentClient(python, CLOSE_TIMEOUT_MS));
  } catch {
    // The interpreter has ended, and took the realm with it.
  }
}

/** The host's half of one invoke's namespace in the shared interpreter. Python's half is `Realm` in `state.py`. */
export class PythonRealm implements PythonGuest, RequestRealm {
  readonly jobs = new Map<number, PythonJob>();
  readonly membrane: Membrane<number>;
  readonly encoder: PythonEncoder;
  readonly callbacks: CallbackGuard;
  readonly turnSync = new TurnSync(this);
  totalMs = 0;
  steps: StepCounter | undefined;
  readonly #id = ++lastId;
  #freed = false;

  constructor(
    readonly python: Interpreter,
    readonly settings: ReplSettings,
    readonly currentCaller: () => Caller,
    readonly iterators: OpenIterators,
    isRuntimeObject: (object: object) => boolean,
  ) {
    this.membrane = new Membrane(
      pythonLanguage(this),
      settings.properties,
      currentCaller().readonlyData,
      python.pinnedLists,
    );
    this.encoder = new PythonEncoder(this.membrane, isRuntimeObject);
    this.callbacks = new CallbackGuard(settings);
  }

  /** `released` are the exports that Python has dropped. `sharedFrom` is the first value that the host may keep. */
  decode(encoded: EncodedValues, released: readonly number[], sharedFrom = 0, contents?: MessageContents): unknown[] {
    try {
      const values = decodeValues(this.membrane, encoded, contents);
      this.iterators.markShared(values.slice(sharedFrom));
      return values;
    } finally {
      for (const value of released.map((id) => this.membrane.exports.release(id))) this.iterators.onReleased(value);
    }
  }

  *enter(
    operation: string,
    values: readonly unknown[],
    job: PythonJob | undefined,
    { jobId = job?.id ?? 0, limitMs, sharedFrom }: EnterOptions = {},
  ): Computation<unknown> {
    if (job?.task.error) throw job.task.error;
    const encodeValues = () => values.map((value) => this.encoder.encode(value));
    const message = [this.#id, jobId, operation, ...this.membrane.encodeMessage(encodeValues)] as const;
    const frame = new CallFrame(this, job, limitMs);
    const { python } = this;
    const entering = python.enter(message, frame);
    job?.task.resume();
    // If the answer is refused for its size, Python must still be told when the job ends.
    if (job && python.isRemote) job.usesLoop = true;
    const [status, encoded, released, usesLoop] =
      job && !python.isRemote ? job.task.caller.run(() => python.runBlocking(entering)) : yield* entering;
    frame.pauseClock();
    const [value, trace] = this.decode(encoded, released, sharedFrom);
    if (job) {
      job.usesLoop = usesLoop;
      job.trace = ((status === "stop" ? value : trace) as string | null) ?? undefined;
      if (job.task.leftMs < 0 && status === "stop") job.task.end(job.task.outOfTime());
      if (job.task.error) throw job.task.error;
    }
    if (status === "ok") return value;
    throw status === "error" ? value : new Error("The code was interrupted.");
  }

  *housekeep(operation: string, values: readonly unknown[], jobId = 0): Computation<unknown> {
    try {
      return this.#freed ? undefined : yield* this.enter(operation, values, undefined, { jobId });
    } catch {
      return undefined;
    }
  }

  /** With no job, the agent's code that a save or a restore runs can neither print nor call the host's. */
  *transferVariables(operation: "save" | "restore", values: readonly unknown[]): Computation<unknown> {
    if (this.#freed) throw replClosed();
    return yield* this.enter(operation, values, undefined, { limitMs: SAVE_TIMEOUT_MS, sharedFrom: Infinity });
  }

  callGuest(operation: string, ...values: unknown[]): unknown {
    return this.python.runBlocking(this.#callExport(this.currentCaller(), [operation, ...values]));
  }

  async askGuest(operation: string, ...values: unknown[]): Promise<unknown> {
    const caller = this.currentCaller();
    // A computation of this root may be on the stack.
    await undefined;
    return this.python.run(this.#callExport(caller, [operation, ...values]), caller.chance);
  }

  *#callExport(caller: Caller, values: readonly unknown[]): Computation<unknown> {
    try {
      return yield* new PythonJob(this, caller, this.settings.timeoutMs, false).callExport(values);
    } finally {
      if (values[0] !== "syncFully") this.turnSync.afterCall(caller);
    }
  }

  async syncFully(caller: Caller): Promise<unknown> {
    const isOpen = !this.#freed && !this.python.failure;
    return isOpen && this.python.run(this.#callExport(caller, ["syncFully"]), caller.chance);
  }

  releaseImport(id: number): void {
    void this.python.run(this.#release(id));
  }

  *#release(id: number): Computation<void> {
    // Code that was running meanwhile may have handed the value out again.
    if (!this.membrane.imports.has(id)) yield* this.housekeep("release", [id]);
  }

  close(): void {
    const { python } = this;
    if (this.membrane.imports.needsGuest)
      return void finalizer.register(this, { python, id: this.#id, release: python.retain(this) });
    // Deferred, so that it follows the microtask in which the last job cleans up.
    queueMicrotask(() => void python.run(this.#free()));
  }

  *#free(): Computation<void> {
    this.#freed = true;
    yield* free(this.python, this.#id);
  }
}
