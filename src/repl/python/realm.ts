import type { Caller } from "../../core/repl.js";
import { performance, queueMicrotask } from "../../values/real-time.js";
import { CallbackGuard } from "../callbacks.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { ReplSettings } from "../settings.js";
import type { StepCounter } from "../steps.js";
import type { Wire } from "../wire.js";
import { fromPython } from "./from-python.js";
import type { Interpreter } from "./interpreter.js";
import { Job } from "./job.js";
import { type Lender, StandIns } from "./stand-ins.js";
import { ToPython } from "./to-python.js";
import { Visit } from "./visit.js";

const TIDYING_MS = 1000;
let lastId = 0;

/**
 * Python holds only a realm's number, so the host's collector can find a cycle that runs through both heaps.
 * This frees Python's half once the last function that the agent handed out is gone.
 */
const unreachable = new FinalizationRegistry<{ python: Interpreter; id: number }>(({ python, id }) => free(python, id));

function free(python: Interpreter, id: number): void {
  const deadline = performance.now() + TIDYING_MS;
  const visitor = { serve: () => '["stop",null,0]', print() {}, overdue: () => performance.now() > deadline };
  try {
    python.enter([id, 0, "close", [id]], visitor);
  } catch {
    // It crashed, and took the realm with it.
  }
}

/** The host's half of one invoke's share of the interpreter. */
export class Realm implements Lender {
  readonly jobs = new Map<number, Job>();
  readonly refs: ToPython;
  readonly callbacks: CallbackGuard;
  /** All the time that its code has run. */
  totalMs = 0;
  /** Of the running turn, if it is recorded. */
  steps: StepCounter | undefined;
  readonly #id = ++lastId;
  readonly #standIns = new StandIns(this);
  #freed = false;

  constructor(
    readonly python: Interpreter,
    readonly settings: ReplSettings,
    readonly currentCaller: () => Caller,
    readonly iterators: OpenIterators,
  ) {
    this.refs = new ToPython(this.#standIns, settings.properties);
    this.callbacks = new CallbackGuard(settings);
  }

  /** `sharedFrom` is the position of the first value that the host may keep. */
  decode(wires: readonly Wire[], nodes: readonly Wire[], released: readonly number[], sharedFrom = 0): unknown[] {
    try {
      const values = fromPython(wires, nodes, this.refs, this.#standIns);
      this.iterators.share(values.slice(sharedFrom));
      return values;
    } finally {
      for (const value of this.refs.release(released)) this.iterators.dropped(value);
    }
  }

  /** Runs Python code for a job. Throws what that raised, or why it was stopped. */
  enter(operation: string, values: readonly unknown[], job: Job | undefined, jobId = job?.id ?? 0): unknown {
    if (job?.task.error) throw job.task.error;
    const message = [this.#id, jobId, operation, values.map((value) => this.refs.encode(value))] as const;
    const visit = new Visit(this, job);
    const run = () => this.python.enter(message, visit);
    job?.task.wake();
    const [status, wires, nodes, released, usesLoop] = job ? job.task.caller.run(run) : run();
    visit.pause();
    const [value, trace] = this.decode(wires, nodes, released);
    if (job) {
      job.usesLoop = usesLoop;
      job.trace = ((status === "stop" ? value : trace) as string | null) ?? undefined;
      if (job.task.leftMs < 0 && status === "stop") job.task.end(job.task.outOfTime());
      if (job.task.error) throw job.task.error;
    }
    if (status === "ok") return value;
    throw status === "error" ? value : new Error("The code was interrupted.");
  }

  /** Housekeeping, whose failure is nobody's news: a crash is reported by the next turn. */
  tidy(operation: string, values: readonly unknown[], jobId = 0): unknown {
    try {
      return this.#freed ? undefined : this.enter(operation, values, undefined, jobId);
    } catch {
      return undefined;
    }
  }

  use(operation: string, ...values: unknown[]): unknown {
    return new Job(this, this.currentCaller(), this.settings.timeoutMs, false).use([operation, ...values]);
  }

  released(id: number): void {
    this.tidy("release", [id]);
  }

  close(): void {
    if (this.#standIns.any) return void unreachable.register(this, { python: this.python, id: this.#id });
    // After the last job's own tidying.
    queueMicrotask(() => {
      this.#freed = true;
      free(this.python, this.#id);
    });
  }
}
