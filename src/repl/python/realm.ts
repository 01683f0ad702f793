import type { Caller } from "../../core/repl.js";
import { performance, queueMicrotask } from "../../values/real-time.js";
import { CallbackGuard } from "../callbacks.js";
import type { EncodedValues } from "../channel/messages.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { decodeValues } from "../membrane/decoder.js";
import { Membrane } from "../membrane/membrane.js";
import type { ReplSettings } from "../settings.js";
import type { StepCounter } from "../steps.js";
import { pythonLanguage } from "./adapter.js";
import { CallFrame } from "./call-frame.js";
import { PythonEncoder } from "./encoding.js";
import { type Interpreter, STOP_REPLY } from "./interpreter.js";
import { PythonJob } from "./job.js";
import type { PythonGuest } from "./proxies.js";
import type { RequestRealm } from "./request-context.js";

const CLOSE_TIMEOUT_MS = 1000;
let lastId = 0;

/**
 * Python holds only a realm's number, so the host's collector can find a cycle that runs through both heaps.
 * This frees Python's half once the last function that the agent handed out is gone.
 */
const finalizer = new FinalizationRegistry<{ python: Interpreter; id: number }>(({ python, id }) => free(python, id));

function free(python: Interpreter, id: number): void {
  const deadline = performance.now() + CLOSE_TIMEOUT_MS;
  const client = { serve: () => STOP_REPLY, print() {}, mustStop: () => performance.now() > deadline };
  try {
    python.enter([id, 0, "close", [id]], client);
  } catch {
    // The interpreter crashed, and took the realm with it.
  }
}

/** The host's half of one invoke's namespace in the shared interpreter. Python's half is `Realm` in `state.py`. */
export class PythonRealm implements PythonGuest, RequestRealm {
  readonly jobs = new Map<number, PythonJob>();
  readonly membrane: Membrane<number>;
  readonly encoder: PythonEncoder;
  readonly callbacks: CallbackGuard;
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
    this.membrane = new Membrane(pythonLanguage(this), settings.properties, currentCaller().readonlyData);
    this.encoder = new PythonEncoder(this.membrane, isRuntimeObject);
    this.callbacks = new CallbackGuard(settings);
  }

  /** `released` are the exports that Python has dropped. `sharedFrom` is the first value that the host may keep. */
  decode(encoded: EncodedValues, released: readonly number[], sharedFrom = 0): unknown[] {
    try {
      const values = decodeValues(this.membrane, encoded);
      this.iterators.markShared(values.slice(sharedFrom));
      return values;
    } finally {
      for (const value of released.map((id) => this.membrane.exports.release(id))) this.iterators.onReleased(value);
    }
  }

  enter(operation: string, values: readonly unknown[], job: PythonJob | undefined, jobId = job?.id ?? 0): unknown {
    if (job?.task.error) throw job.task.error;
    const message = [this.#id, jobId, operation, values.map((value) => this.encoder.encode(value))] as const;
    const frame = new CallFrame(this, job);
    const run = () => this.python.enter(message, frame);
    job?.task.resume();
    const [status, encoded, released, usesLoop] = job ? job.task.caller.run(run) : run();
    frame.pauseClock();
    const [value, trace] = this.decode(encoded, released);
    if (job) {
      job.usesLoop = usesLoop;
      job.trace = ((status === "stop" ? value : trace) as string | null) ?? undefined;
      if (job.task.leftMs < 0 && status === "stop") job.task.end(job.task.outOfTime());
      if (job.task.error) throw job.task.error;
    }
    if (status === "ok") return value;
    throw status === "error" ? value : new Error("The code was interrupted.");
  }

  housekeep(operation: string, values: readonly unknown[], jobId = 0): unknown {
    try {
      return this.#freed ? undefined : this.enter(operation, values, undefined, jobId);
    } catch {
      return undefined;
    }
  }

  callGuest(operation: string, ...values: unknown[]): unknown {
    return new PythonJob(this, this.currentCaller(), this.settings.timeoutMs, false).callExport([operation, ...values]);
  }

  releaseImport(id: number): void {
    this.housekeep("release", [id]);
  }

  close(): void {
    if (this.membrane.imports.needsGuest) return void finalizer.register(this, { python: this.python, id: this.#id });
    // Deferred, so that it follows the microtask in which the last job cleans up.
    queueMicrotask(() => {
      this.#freed = true;
      free(this.python, this.#id);
    });
  }
}
