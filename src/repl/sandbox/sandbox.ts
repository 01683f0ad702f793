import type { Caller, CellResult, StopPoint } from "../../core/repl.js";
import { type CellSource, isAgentMade } from "../../values/agent-code.js";
import { ReplError } from "../../values/errors.js";
import { CallbackGuard } from "../callbacks.js";
import { CellRegistry } from "../cell/cell-registry.js";
import type { TransformedCell } from "../cell/compile.js";
import { printHint } from "../cell/hints.js";
import type { CellEnding, EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { javaScriptLanguage } from "../javascript/adapter.js";
import type { JavaScriptMembrane } from "../javascript/encoding.js";
import type { JavaScriptGuest } from "../javascript/proxies.js";
import type { RequestHost } from "../javascript/request-context.js";
import { serveRequest } from "../javascript/requests.js";
import { ListenerGuard } from "../listeners.js";
import { decodeValues } from "../membrane/decoder.js";
import type { ExportOrigin, MessageContents } from "../membrane/language.js";
import { Membrane } from "../membrane/membrane.js";
import { TurnSync } from "../membrane/turn-sync.js";
import { asError, printNote, unhandledNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { isAtLimit, StepCounter } from "../steps.js";
import { type ReplTask, TURN_ENDED } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import { encodeAll, runInGuest, runOnProxy } from "./guest-calls.js";
import { EngineLimiter, type LimiterSetup } from "./limiter.js";
import type { MemoryShare } from "./memory-share.js";
import { droppedNote } from "./notes.js";
import type { RunStack } from "./run-stack.js";
import { Scheduler } from "./scheduler.js";
import { Snapshots } from "./snapshots.js";
import { TurnLanguage } from "./turn-language.js";

export interface SandboxStart extends LimiterSetup {
  readonly settings: ReplSettings;
  readonly variables: ReadonlyMap<string, unknown>;
  currentCaller(): Caller;
}

interface RunningTurn {
  readonly task: ReplTask;
  readonly steps: StepCounter | undefined;
  readonly declared: ReadonlySet<string>;
  ending?: CellEnding;
  /** Whether what it declared was deleted to free memory. */
  variablesDropped?: boolean;
}

/** Rows that the guest may cache take up to a quarter of its memory. */
const BYTES_PER_CACHED_ROW = 2000;
/** A shorter reply is no part of a table or a long text. */
const MIN_BULK_CHARS = 4096;

/** The REPL of one invoke. It runs the turns, and is the host that the guest's requests reach. */
export class Sandbox implements JavaScriptGuest, RequestHost {
  readonly settings: ReplSettings;
  readonly tenant: Tenant;
  readonly limiter: EngineLimiter;
  readonly memory: MemoryShare;
  readonly runs: RunStack;
  readonly scheduler: Scheduler;
  readonly membrane: JavaScriptMembrane;
  readonly listeners: ListenerGuard;
  readonly iterators = new OpenIterators(() => this.#start.variables.values());
  readonly callbacks: CallbackGuard;
  readonly snapshots = new Snapshots(this);
  readonly turnSync = new TurnSync(this);
  readonly language = new TurnLanguage(this);
  /** Whether the latest turn ended because the engine failed. */
  engineFailed = false;
  /** How much of the host's data the guest has read, in characters. */
  bulkChars = 0;
  readonly #start: SandboxStart;
  readonly #cells = new CellRegistry();
  readonly #files: { promises: object } | undefined;
  #turn: RunningTurn | undefined;

  constructor(start: SandboxStart) {
    this.#start = start;
    this.settings = start.settings;
    this.tenant = start.tenant;
    this.limiter = new EngineLimiter(start, {
      ask: (request) => this.#serve(request),
      print: (text, task) => this.scheduler.taskFor(task).caller.print(text),
      newVariables: () => (this.#turn ? [...this.#turn.declared, "_"] : []),
      variablesDropped: () => {
        if (this.#turn) this.#turn.variablesDropped = true;
      },
      rolledBack: (reason, isLost) => this.snapshots.rolledBack(reason, isLost),
    });
    this.memory = this.limiter.memory;
    this.runs = this.limiter.runs;
    this.callbacks = new CallbackGuard(this.settings);
    this.listeners = new ListenerGuard(this.callbacks, isAgentMade);
    this.membrane = new Membrane(
      javaScriptLanguage(this),
      this.settings.properties,
      start.currentCaller().readonlyData,
      this.tenant.pinnedLists,
    );
    this.scheduler = new Scheduler(this.limiter, this.tenant, this.membrane);
    this.#files = grantsFiles(this.settings) ? fileApi(this) : undefined;
    this.notify(["start", start.memoryBytes / BYTES_PER_CACHED_ROW]);
    for (const name of [...start.variables.keys(), ...(this.#files ? ["fs"] : [])]) this.notify(["set", name]);
  }

  /** On whose behalf the guest is running now. */
  currentCaller(): Caller {
    return this.runs.task?.caller ?? this.#start.currentCaller();
  }

  notify(notice: Wire): void {
    this.snapshots.notify(notice);
  }

  async runCell(cell: TransformedCell, turn: number, caller: Caller, limitMs?: number): Promise<CellResult> {
    const running = await this.scheduler.call(caller, this.#startTurn(cell, turn, caller, limitMs));
    const { task } = running;
    await new Promise((resolve) => this.scheduler.afterUnwind(task, resolve));
    this.#turn = undefined;
    if (running.variablesDropped && !this.snapshots.isLost) printNote(caller, droppedNote(cell.declared));
    const recorded = caller.chance?.stop;
    const damage = this.language.endTurn();
    if (damage) await this.scheduler.call(caller, this.#undo(damage.error, !damage.isFromThisTurn));
    if (recorded?.undone) await this.scheduler.call(caller, this.#undo(recorded.error));
    this.snapshots.afterTurn();

    const result = await this.turnSync.endTurn(caller, this.#resultOf(task, running.ending, turn));
    this.iterators.afterTurn(task, result);
    await printHint(caller, result, { text: cell.source.text, stack: running.ending?.stack });
    const stoppedAt = isAtLimit(result) && task.error !== recorded?.error ? await this.#stopPoint(running) : undefined;
    if (result.kind === "continue" && this.limiter.takeRejections()) await this.#reportUnhandled(caller, turn);
    this.snapshots.reportRollback(caller, cell.declared);
    // The heap is copied for the next turn while the model writes.
    if (result.kind === "continue" && this.scheduler.idle && !this.tenant.isBusy) this.snapshots.renew();
    return { ...result, statement: running.ending?.statement, ...(stoppedAt && { stoppedAt }) };
  }

  *#startTurn(
    { source, code, declared }: TransformedCell,
    turn: number,
    caller: Caller,
    limitMs: number | undefined,
  ): Computation<RunningTurn> {
    this.snapshots.beforeTurn(caller);
    const task = this.scheduler.start(caller, limitMs ?? timeLimitOf(source.text, "//", this.settings), true);
    const running: RunningTurn = { task, steps: StepCounter.of(task), declared };
    this.#turn = running;
    this.turnSync.startTurn(caller);
    this.language.startTurn(task);
    this.callbacks.turn = task;
    const cell = { code, file: this.#cells.add(source, turn) };
    try {
      if (!task.ended) yield* this.scheduler.send(task, "runCell", undefined, { cell, runsJobs: true });
    } catch (error) {
      task.end(error as Error);
    }
    this.scheduler.drainFor(task);
    return running;
  }

  async syncFully(caller: Caller): Promise<unknown> {
    return this.limiter.isOpen && this.#askGuest("syncFully", caller);
  }

  /** Runs `save` of `guest/saving.ts`. If that breaks the engine, the REPL goes back to how it is now. */
  saveInGuest(request: string, caller: Caller, limitMs: number): Promise<unknown> {
    const guest = this;
    function* saving(): Computation<unknown> {
      yield* guest.limiter.prepare();
      guest.snapshots.beforeCall();
      return yield* runInGuest(guest, { operation: "saveVariables", values: [request], caller, limitMs });
    }
    return this.scheduler.call(caller, saving());
  }

  #askGuest(operation: string, caller: Caller, runsJobs = false): Promise<unknown> {
    return this.scheduler.call(caller, runInGuest(this, { operation, values: [], caller, runsJobs }));
  }

  /** Repeats the rollback of a recorded turn, or undoes damage to the built-ins. */
  *#undo(reason: Error, restarts = false): Computation<void> {
    yield* this.limiter.prepare();
    if (restarts) this.limiter.lose(reason);
    else if (!this.snapshots.hasUnreportedRollback && this.limiter.isOpen) this.limiter.rollBack(reason);
  }

  #serve(request: string): string | Computation<string> {
    const reply = serveRequest(this, request);
    if (typeof reply === "string" && reply.length >= MIN_BULK_CHARS) this.bulkChars += reply.length;
    return reply;
  }

  /** How many steps the guest may take before it asks again, or 0 if it is about to be interrupted. */
  grantSteps(): number {
    if (this.runs.mustStopAtStep()) return 0;
    const { maxSteps } = this.limiter.engine.traits;
    const allowance = this.#turn?.steps?.grant(maxSteps) ?? maxSteps;
    return this.#turn?.task.ended && this.runs.mustStopAtStep() ? 0 : allowance;
  }

  async #stopPoint({ task: { caller }, steps }: RunningTurn): Promise<StopPoint | undefined> {
    if (this.snapshots.hasUnreportedRollback) return { undone: true };
    try {
      steps?.refund(Number(await this.#askGuest("stepsLeft", caller)));
      return steps && { steps: steps.taken };
    } catch {
      // The guest's memory is too full to answer.
      return this.snapshots.hasUnreportedRollback ? { undone: true } : undefined;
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

  #resultOf({ error: stopped, caller }: ReplTask, ending: CellEnding | undefined, turn: number): CellResult {
    this.engineFailed = stopped instanceof ReplError;
    if (stopped && stopped !== TURN_ENDED) return { kind: "continue", error: stopped };
    if (!ending || ending.outcome === "done") return { kind: "continue" };
    if (ending.outcome === "return") return { kind: "return", value: ending.value };
    const thrown = asError(ending.value, this.settings, caller);
    // A promise's executor turns running out of memory into an ordinary rejection.
    const error =
      thrown.name === "InternalError" && /out of memory/.test(thrown.message) ? this.memory.error() : thrown;
    const kind = ending.outcome === "throw" && this.settings.allowThrow ? "throw" : "continue";
    return { kind, error, trace: this.#cells.trace(ending.stack, turn) };
  }

  async #reportUnhandled(caller: Caller, turn: number): Promise<void> {
    if (this.snapshots.isLost) return;
    try {
      const unhandled = await this.#askGuest("takeUnhandled", caller, true);
      for (const [reason, stack] of unhandled as [unknown, string][]) {
        printNote(caller, unhandledNote(asError(reason, this.settings), this.#cells.trace(stack, turn)));
      }
    } catch {
      printNote(caller, "[A promise was rejected, and nothing caught it.]\n");
    }
  }

  callGuest(operation: string, values: unknown[]): unknown {
    return this.tenant.runBlocking(this.guestCall(operation, values));
  }

  guestCall(operation: string, values: unknown[]): Computation<unknown> {
    return runOnProxy(this, { operation, values, caller: this.#start.currentCaller() });
  }

  /** Queues a message for the guest, on the task's time or, if that has ended, on the next one's. */
  postToGuest(task: ReplTask, operation: string, values: unknown[], origin?: ExportOrigin): void {
    const encode = () => encodeAll(this.membrane, values, origin);
    this.scheduler.post(task, (live) => this.scheduler.send(live, operation, encode, { runsJobs: true }));
  }

  encodeThrown(error: unknown): Wire {
    return encodeAll(this.membrane, [error])[0] as Wire;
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

  decode(task: ReplTask, encoded: EncodedValues, contents?: MessageContents): unknown[] {
    this.membrane.imports.onPromise = (abandon) => this.scheduler.afterUnwind(task, (error) => error && abandon(error));
    return decodeValues(this.membrane, encoded, contents);
  }

  close(): void {
    this.iterators.end();
    if (this.membrane.imports.needsGuest) this.limiter.closeWhenCollected();
    else this.limiter.close();
  }
}
