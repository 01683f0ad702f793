import { types } from "node:util";
import type { Caller, CellResult, StopPoint } from "../../core/repl.js";
import { type CellSource, isAgentMade } from "../../values/agent-code.js";
import { ReplError } from "../../values/errors.js";
import { CallbackGuard } from "../callbacks.js";
import { CellRegistry } from "../cell/cell-registry.js";
import type { TransformedCell } from "../cell/compile.js";
import type { CellEnding, EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { javaScriptLanguage } from "../javascript/adapter.js";
import type { JavaScriptMembrane } from "../javascript/encoding.js";
import type { JavaScriptGuest } from "../javascript/proxies.js";
import { type RequestHost, requestServer } from "../javascript/requests.js";
import { ListenerGuard } from "../listeners.js";
import { decodeValues } from "../membrane/decoder.js";
import type { ExportOrigin } from "../membrane/language.js";
import { Membrane } from "../membrane/membrane.js";
import { asError, printNote, unhandledNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import type { EnginePool } from "../quickjs/pool.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { isAtLimit, MAX_ALLOWANCE, StepCounter } from "../steps.js";
import { type ReplTask, TURN_ENDED } from "../task.js";
import { EngineLimiter } from "./limiter.js";
import { Scheduler } from "./scheduler.js";

export interface SandboxStart {
  readonly pool: EnginePool;
  readonly settings: ReplSettings;
  readonly memoryBytes: number;
  readonly variables: ReadonlyMap<string, unknown>;
  currentCaller(): Caller;
}

interface RunningTurn {
  readonly task: ReplTask;
  readonly steps: StepCounter | undefined;
  ending?: CellEnding;
}

/** Rows that the guest may cache take up to a quarter of its memory. */
const BYTES_PER_CACHED_ROW = 2000;
const MAX_ENGINE_FAILURES = 3;

/** The REPL of one invoke. It runs cells and callbacks, and keeps the membrane in step with snapshots and rollbacks. */
export class Sandbox implements JavaScriptGuest, RequestHost {
  readonly settings: ReplSettings;
  readonly limiter: EngineLimiter;
  readonly scheduler: Scheduler;
  readonly membrane: JavaScriptMembrane;
  readonly listeners: ListenerGuard;
  readonly iterators = new OpenIterators(() => this.#start.variables.values());
  readonly callbacks: CallbackGuard;
  readonly #start: SandboxStart;
  readonly #cells = new CellRegistry();
  readonly #files: { promises: object } | undefined;
  /** Notices whose effect a rollback would undo, so that they must be sent again. */
  #noticesSinceSnapshot: Wire[] = [];
  #snapshotIsStale = false;
  /** A snapshot for every call from the host would be too slow, so the next turn takes one for all of them. */
  #calledSinceSnapshot = false;
  #rolledBack = false;
  #failures = 0;
  #turn: RunningTurn | undefined;

  constructor(start: SandboxStart) {
    this.#start = start;
    this.settings = start.settings;
    this.limiter = new EngineLimiter(start.pool, start.memoryBytes, {
      ...requestServer(this),
      print: (text, task) => this.scheduler.taskFor(task).caller.print(text),
      compare: (a, b) => a.localeCompare(b),
      rolledBack: (reason) => this.#afterRollback(reason),
    });
    this.scheduler = new Scheduler(this.limiter);
    this.callbacks = new CallbackGuard(this.settings);
    this.listeners = new ListenerGuard(this.callbacks, isAgentMade);
    this.membrane = new Membrane(
      javaScriptLanguage(this),
      this.settings.properties,
      start.currentCaller().readonlyData,
    );
    this.#files = grantsFiles(this.settings) ? fileApi(this) : undefined;
    this.notify(["setProxyBudget", start.memoryBytes / BYTES_PER_CACHED_ROW]);
    for (const name of [...start.variables.keys(), ...(this.#files ? ["fs"] : [])]) this.notify(["set", name]);
  }

  /** On whose behalf the guest is running now. */
  currentCaller(): Caller {
    return this.limiter.running?.caller ?? this.#start.currentCaller();
  }

  notify(notice: Wire): void {
    this.#noticesSinceSnapshot.push(notice);
    this.scheduler.notices.push(notice);
  }

  async runCell(cell: TransformedCell, turn: number, caller: Caller): Promise<CellResult> {
    if (this.#rolledBack) {
      printNote(caller, "[A function of yours had to be stopped, and what it had changed was undone.]\n");
    }
    this.#rolledBack = false;
    this.#snapshotIsStale ||= this.#calledSinceSnapshot;
    this.#renewSnapshot();
    const task = this.scheduler.start(caller, timeLimitOf(cell.source.text, "//", this.settings), true);
    const running: RunningTurn = { task, steps: StepCounter.of(task) };
    this.#turn = running;
    this.callbacks.turn = task;
    const file = this.#cells.add(cell.source, turn);
    try {
      if (!task.ended) this.limiter.run(task, (engine) => engine.evaluate(cell.code, file));
      if (!task.ended) this.scheduler.send(task, "runCell");
    } catch (error) {
      task.end(error as Error);
    }
    this.scheduler.drainFor(task);
    await new Promise((resolve) => this.scheduler.afterUnwind(task, resolve));
    this.#turn = undefined;
    const recorded = caller.chance?.stop;
    if (recorded?.undone && !this.#rolledBack && this.limiter.isOpen) this.limiter.rollBack(recorded.error);
    this.#snapshotIsStale = true;

    const result = this.#resultOf(task, running.ending, turn);
    this.iterators.afterTurn(task, result);
    const stoppedAt = isAtLimit(result) && !recorded ? this.#stopPoint(running) : undefined;
    if (result.kind === "continue") this.#reportUnhandled(caller, turn);
    if (this.#rolledBack) printNote(caller, undoneNote(cell));
    this.#rolledBack = false;
    return { ...result, statement: running.ending?.statement, ...(stoppedAt && { stoppedAt }) };
  }

  /** How many steps the guest may take before it asks again, or 0 if it is about to be interrupted. */
  grantSteps(): number {
    if (this.limiter.mustStopAtStep()) return 0;
    const allowance = this.#turn?.steps?.grant() ?? MAX_ALLOWANCE;
    return this.#turn?.task.ended && this.limiter.mustStopAtStep() ? 0 : allowance;
  }

  #stopPoint({ task, steps }: RunningTurn): StopPoint | undefined {
    if (this.#rolledBack) return { undone: true };
    try {
      steps?.refund(Number(this.callGuest("stepsLeft", [], task.caller)));
      return steps && { steps: steps.taken };
    } catch {
      // The guest's memory is too full to answer.
      return this.#rolledBack ? { undone: true } : undefined;
    }
  }

  finishCell(task: ReplTask, ending: CellEnding): void {
    if (task !== this.#turn?.task) return;
    this.#turn.ending = ending;
    task.bodyDone = true;
    if (ending.outcome === "done") return;
    task.leftWorkRunning = this.scheduler.hasWork;
    task.end(TURN_ENDED);
  }

  #resultOf({ error: stopped }: ReplTask, ending: CellEnding | undefined, turn: number): CellResult {
    const broke = stopped instanceof ReplError;
    this.#failures = broke ? this.#failures + 1 : 0;
    if (this.#failures >= MAX_ENGINE_FAILURES) throw stopped;
    if (stopped && stopped !== TURN_ENDED) return { kind: "continue", error: stopped };
    if (!ending || ending.outcome === "done") return { kind: "continue" };
    if (ending.outcome === "return") return { kind: "return", value: ending.value };
    const thrown = asError(ending.value, this.settings);
    // A promise's executor turns running out of memory into an ordinary rejection.
    const error =
      thrown.name === "InternalError" && /out of memory/.test(thrown.message) ? this.limiter.outOfMemory() : thrown;
    if (ending.outcome === "throw" && this.settings.allowThrow) return { kind: "throw", error };
    return { kind: "continue", error, trace: this.#cells.trace(ending.stack, turn) };
  }

  #reportUnhandled(caller: Caller, turn: number): void {
    if (!this.limiter.takeRejections()) return;
    try {
      for (const [reason, stack] of this.callGuest("takeUnhandled", [], caller) as [unknown, string][]) {
        printNote(caller, unhandledNote(asError(reason, this.settings), this.#cells.trace(stack, turn)));
      }
    } catch {
      printNote(caller, "[A promise was rejected, and nothing caught it.]\n");
    }
  }

  /** Runs guest code for the host, such as a function that the agent handed out, under a fresh time limit. */
  callGuest(operation: string, values: unknown[], caller = this.#start.currentCaller()): unknown {
    if (this.scheduler.idle && operation !== "takeUnhandled" && operation !== "stepsLeft") {
      this.#renewSnapshot();
      this.#calledSinceSnapshot = true;
    }
    const task = this.scheduler.start(caller, this.settings.timeoutMs, false);
    let result: unknown;
    let resumable = false;
    try {
      const [threw, mayResume, encoded] = this.scheduler.send(task, operation, () => this.#encodeAll(values));
      resumable = mayResume;
      [result] = this.decode(task, encoded as EncodedValues);
      if (threw) throw result;
      this.iterators.markShared([result]);
      return result;
    } finally {
      const done = () => {
        task.bodyDone = true;
        this.scheduler.drainFor(task);
      };
      if (types.isPromise(result)) {
        this.scheduler.drainFor(task);
        result.then(done, done);
      } else if (resumable || (this.limiter.hasJobs && !this.limiter.running)) done();
      else task.end();
    }
  }

  /** Queues a message for the guest, on the task's time or, if that has ended, on the next one's. */
  postToGuest(task: ReplTask, operation: string, values: unknown[], origin?: ExportOrigin): void {
    this.scheduler.post(task, (live) => this.scheduler.send(live, operation, () => this.#encodeAll(values, origin)));
  }

  #encodeAll(values: unknown[], origin?: ExportOrigin): Wire[] {
    return values.map((value) => {
      try {
        return this.membrane.encode(value, origin);
      } catch {
        // Only a revoked proxy or an error with a throwing getter gets here, and the engine is not at fault.
        return [];
      }
    });
  }

  encodeThrown(error: unknown): Wire {
    return this.#encodeAll([error])[0] as Wire;
  }

  encodeVariable(name: string): Wire {
    if (name === "fs" && this.#files) return this.membrane.encode(this.#files, "service");
    return this.membrane.encode(this.#start.variables.get(name), name === "__history__" ? "history" : undefined);
  }

  isFileApi(fn: unknown): boolean {
    return [this.#files, this.#files?.promises].some((api) => api && Object.values(api).includes(fn));
  }

  ownsCell(source: CellSource): boolean {
    return this.#cells.has(source);
  }

  releaseImport(id: number): void {
    this.scheduler.notices.push(["releaseExport", id]);
  }

  decode(task: ReplTask, encoded: EncodedValues, onExport?: (id: number) => void): unknown[] {
    this.membrane.imports.onPromise = (abandon) => this.scheduler.afterUnwind(task, (error) => error && abandon(error));
    return decodeValues(this.membrane, encoded, onExport);
  }

  close(): void {
    this.iterators.end();
    if (!this.membrane.imports.needsGuest) this.limiter.close();
  }

  #renewSnapshot(): void {
    if (!this.#snapshotIsStale || this.limiter.running) return;
    this.#snapshotIsStale = this.#calledSinceSnapshot = false;
    this.limiter.takeSnapshot();
    this.membrane.exports.snapshotTaken();
    this.membrane.imports.snapshotTaken();
    this.#noticesSinceSnapshot = this.scheduler.notices.filter((notice) => this.#noticesSinceSnapshot.includes(notice));
  }

  #afterRollback(reason: Error): void {
    this.#rolledBack = true;
    for (const task of [...this.scheduler.liveTasks()]) task.end(reason);
    this.membrane.exports.rolledBack();
    this.membrane.imports.rolledBack(reason);
    this.scheduler.notices = [["endAllTasks"], ...this.#noticesSinceSnapshot];
    this.scheduler.post(this.scheduler.noTask, (live) => this.scheduler.send(live, "watchAgain"));
  }
}

function undoneNote({ declared }: TransformedCell): string {
  const lost = declared.size > 0 ? ` Lost: what it gave ${[...declared].slice(0, 30).join(", ")}.` : "";
  return `[The REPL was put back to how it was before this turn.${lost} Calls and changes to given objects stand.]\n`;
}
