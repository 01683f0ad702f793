import { setMaxListeners } from "node:events";
import { DivergenceError } from "../../journal/errors.js";
import { StallDetector } from "../../journal/replay/stall-detector.js";
import { JazError, toError } from "../../values/errors.js";
import { retryTransient, type SdkClient } from "../connection.js";
import { type InvokeArgs, loadArgs } from "../invoke-args.js";
import type {
  ActivityInput,
  ActivityResult,
  ChildPosition,
  InvokeOutcome,
  Notification,
  PayloadRef,
} from "../messages.js";
import { errorOutcome, loadOutcome } from "../outcomes.js";
import { forEachConcurrently, type PayloadReader, PayloadWriter } from "../payloads.js";
import { type SecretRedactor, secretRedactor } from "../secrets.js";
import { runAgent } from "./agent.js";
import { approvalAsker, askers } from "./ask-client.js";
import type { BudgetClient } from "./budget-client.js";
import { CallBarrier } from "./call-barrier.js";
import { ChildReplayGuard } from "./child-replay-guard.js";
import { childWorkflowsHook } from "./children.js";
import type { WorkerConfig } from "./module.js";
import { PendingRequests } from "./pending-requests.js";
import type { SlotSupplier } from "./slot-supplier.js";
import { WaitTracker } from "./wait-tracker.js";
import { WorkflowChannel } from "./workflow-channel.js";

const TICK_MS = 250;
/** Minimum idle times. Children get longest: most end soon, and a suspended parent is replayed for each of them. */
const MIN_IDLE_MS = {
  beforeReuse: 250,
  crowded: 1_000,
  beforeDivergence: 10_000,
  forApprovals: 10_000,
  forChildren: 600_000,
};
/** A long journal is slow to replay, so its invoke stays in memory for longer. */
const EXTRA_IDLE_MS_PER_TURN = 100;
/** The longest that a child is held back in a run that never becomes idle, such as one with an interval timer. */
const MAX_HELD_MS = 600_000;

/** What the activities of one worker share. */
export interface WorkerContext {
  readonly client: SdkClient;
  readonly taskQueue: string;
  readonly config: WorkerConfig;
  readonly secrets: readonly string[];
  readonly reader: PayloadReader;
  readonly slots: SlotSupplier;
  warn(text: string): void;
}

/** One run of the activity: replays the journal, then runs the invoke until it ends, hands over or is suspended. */
export class InvokeActivity {
  readonly #redactor: SecretRedactor;
  readonly #writer: PayloadWriter;
  readonly #channel: WorkflowChannel;
  readonly #requests: PendingRequests;
  readonly #barrier: CallBarrier;
  readonly #replayGuard = new ChildReplayGuard((turn) => turn < this.#channel.lastTurn);
  readonly #stall = new StallDetector(TICK_MS, (idleMs) => this.#tick(idleMs));
  readonly #waits = new WaitTracker(() => this.#stall.noteProgress());
  readonly #stopAgent = new AbortController();
  readonly #stopRpcs = new AbortController();
  readonly #pendingCharges = new Set<Promise<void>>();
  /** Set if the activity ends early: the result to return, or the error to throw, instead of the agent's outcome. */
  #earlyEnd: ActivityResult | Error | undefined;
  #notificationCount = 0;
  #heldMs = 0;
  #listening = false;
  #warnedOfReuse = false;
  #reclaimSlot: (() => void) | undefined;

  constructor(
    private readonly worker: WorkerContext,
    private readonly input: ActivityInput,
    private readonly workflow: { workflowId: string; runId: string },
  ) {
    setMaxListeners(0, this.#stopRpcs.signal);
    this.#redactor = secretRedactor(worker.secrets, input.task.job.prefix);
    this.#writer = new PayloadWriter(input.task.job, this.#redactor);
    const events = { onHandOver: () => this.handOver(), onFailure: (error: unknown) => this.abandon(error) };
    const { epoch } = input;
    const { signal } = this.#stopRpcs;
    this.#channel = new WorkflowChannel({ ...worker, ...events, workflow, epoch, writer: this.#writer, signal });
    this.#requests = new PendingRequests(this.#channel, this.#replayGuard, () => this.#onRequestsChanged());
    this.#barrier = new CallBarrier(this.#channel, this.#stall.liveCalls);
  }

  /** Ends the activity as soon as no call is in flight, so that another can continue the invoke. */
  handOver(): void {
    this.#barrier.halt(() => this.#endEarly({}));
  }

  cancel(): void {
    this.#stopAgent.abort("its job or its parent was stopped.");
  }

  /** Fails the activity and sends nothing more, because another activity has taken over or is about to. */
  abandon(cause: unknown): void {
    if (!this.#stopRpcs.signal.aborted) this.#earlyEnd = toError(cause);
    this.#channel.close();
    this.#stopRpcs.abort(cause);
    this.#stopAgent.abort("another worker has taken over.");
  }

  async run(budgetClient: BudgetClient | undefined): Promise<ActivityResult> {
    const { client, taskQueue } = this.worker;
    this.#stall.start();
    try {
      const outcome = await this.#runInvoke(budgetClient).catch((error: unknown) => {
        if (!(error instanceof JazError)) throw error;
        return this.#errorOutcome(error);
      });
      await Promise.all([this.#channel.flush(), ...this.#pendingCharges]);
      if (this.#earlyEnd instanceof Error) throw this.#earlyEnd;
      const end = this.#earlyEnd ?? { lines: this.#channel.takeLines(), outcome };
      await this.#writer.upload(client, taskQueue, this.#stopRpcs.signal);
      return end;
    } finally {
      this.#stall.stop();
      this.#stopRpcs.abort();
      this.#takeSlotBack();
    }
  }

  #errorOutcome(error: Error): InvokeOutcome {
    return errorOutcome(error, { writer: this.#writer, redactor: this.#redactor, names: this.worker.config.names });
  }

  async #runInvoke(budgetClient: BudgetClient | undefined): Promise<InvokeOutcome> {
    const { config } = this.worker;
    const { task } = this.input;
    const [requests, writer, redactor] = [this.#requests, this.#writer, this.#redactor];
    const argsList: InvokeArgs[] = JSON.parse(await this.#readPayload(task.work));
    const args = await loadArgs(argsList[task.index] as InvokeArgs, (ref) => this.#readPayload(ref), config.names);
    const lines = await this.#readLog();
    // "live" discards the later turns, and the model's new replies would start their sub-invokes again.
    const keepsToJournal = config.onDivergence === "live" && this.#replayGuard.hasChildren;
    const journal = this.#channel.journal(lines, keepsToJournal ? "ignore" : config.onDivergence);

    const context = { task, config, writer, redactor, requests, ...this.workflow };
    const children = childWorkflowsHook(context);
    askers.set(children, approvalAsker(context));
    let budgetRemains = true;
    const budget = budgetClient?.hook({
      onCharge: (charged) => {
        this.#pendingCharges.add(charged);
        charged.then(() => this.#pendingCharges.delete(charged));
      },
      onExhausted: () => {
        budgetRemains = false;
      },
    });
    const hooks = {
      outer: [this.#barrier.hook, journal, this.#waits.hook, children],
      inner: budget ? [budget] : [],
    };
    // The last lines go with the activity's result, which saves an update.
    const onExit = () => this.#channel.close();
    const outcome = await runAgent(args, { ...context, hooks, signal: this.#stopAgent.signal, onExit });
    return outcome.error?.name === "BudgetExhaustedError" ? { ...outcome, budgetRemains } : outcome;
  }

  async #readPayload(ref: PayloadRef): Promise<string> {
    const { reader } = this.worker;
    this.#writer.markStored(ref);
    return this.#redactor.restore(await this.#retryRead(() => reader.read(ref)));
  }

  /** Activities share cached downloads, so a read gets a signal that the end of this activity does not abort. */
  #retryRead<T>(read: () => Promise<T>): Promise<T> {
    const { client } = this.worker;
    const uncancellable = () => client.withAbortSignal(new AbortController().signal, read);
    return retryTransient(client, this.#stopRpcs.signal, uncancellable);
  }

  /** Downloads everything before the replay starts, because a replay treats a long wait as a divergence. */
  async #readLog(): Promise<string[]> {
    const lines: string[][] = [];
    const entries = await this.#retryRead(() => this.worker.reader.readEntries(this.input.log));
    await forEachConcurrently(entries, async (entry, at) => {
      if ("lines" in entry) lines[at] = (await this.#readPayload(entry.lines)).split("\n");
      else if ("started" in entry) this.#requests.started.add(entry.started);
      else if ("ended" in entry) await this.#receive({ id: entry.ended, outcome: entry.outcome });
      else await this.#receive({ id: entry.answered, answer: entry.answer });
    });
    for (const [at, entry] of entries.entries()) this.#replayGuard.read(entry, lines[at] ?? []);
    return lines.flat();
  }

  async #receive(notification: Notification): Promise<void> {
    const read = (ref: PayloadRef) => this.#readPayload(ref);
    if ("answer" in notification) return this.#requests.settle(notification.id, notification.answer);
    const result = await loadOutcome(notification.outcome, read, this.worker.config.names);
    this.#requests.settle(notification.id, { result, fatal: notification.outcome.fatal === true });
  }

  #onRequestsChanged(): void {
    this.#stall.noteProgress();
    const waiting = this.#requests.count > 0 && !this.#stopRpcs.signal.aborted;
    if (waiting) this.#reclaimSlot ??= this.worker.slots.lend();
    else this.#takeSlotBack();
    if (waiting && !this.#listening) this.#listen().catch((error: unknown) => this.abandon(error));
  }

  #takeSlotBack(): void {
    this.#reclaimSlot?.();
    this.#reclaimSlot = undefined;
  }

  async #listen(): Promise<void> {
    this.#listening = true;
    while (this.#requests.count > 0) {
      const { news } = await this.#channel.listen(this.#notificationCount);
      for (const notification of news) await this.#receive(notification);
      this.#notificationCount += news.length;
      this.#stall.noteProgress();
    }
    this.#listening = false;
  }

  #tick(idleMs: number): void {
    const idle = idleMs > 0 && this.#waits.waitsOnlyFor(this.#requests.count);
    const held = this.#requests.heldBack;
    this.#heldMs = held ? this.#heldMs + TICK_MS : 0;
    if (held) this.#resolveHeldBackChild(held, idleMs, idle);
    else if (idle) this.#suspendIfDue(idleMs);
  }

  /** A replay has asked for a child that the first run did not. Applies `onDivergence` once nothing else can happen. */
  #resolveHeldBackChild(held: ChildPosition, idleMs: number, idle: boolean): void {
    const overdue = this.#heldMs > MAX_HELD_MS;
    const stuck = overdue || (idle && idleMs > this.#withReplayCost(MIN_IDLE_MS.beforeDivergence));
    if (this.worker.config.onDivergence === "throw") {
      if (stuck) this.#diverge(held);
      return;
    }
    // Reuse waits until the code is blocked, since it may yet request an earlier child with the original inputs.
    const blocked = idleMs > MIN_IDLE_MS.beforeReuse && this.#waits.isBlockedOn(this.#requests.count);
    if (overdue || blocked) this.#reuseChildren();
    if (stuck) this.#requests.startHeldBack();
  }

  #reuseChildren(): void {
    if (this.#requests.reuseForHeldBack() === 0 || this.#warnedOfReuse) return;
    this.#warnedOfReuse = true;
    this.worker.warn(
      `${this.workflow.workflowId} was repeated from its journal and asked for a sub-invoke with other inputs. ` +
        "It gets the result for the first inputs. Make a tool() of any function whose result varies.",
    );
  }

  #withReplayCost(ms: number): number {
    return ms + EXTRA_IDLE_MS_PER_TURN * this.#waits.turns;
  }

  #suspendIfDue(idleMs: number): void {
    const uncrowded = this.#withReplayCost(
      this.#requests.hasApprovals ? MIN_IDLE_MS.forApprovals : MIN_IDLE_MS.forChildren,
    );
    const dueMs = this.worker.slots.crowded ? MIN_IDLE_MS.crowded : uncrowded;
    if (this.#replayGuard.hasUnusedAnswers || idleMs <= dueMs) return;
    const heard = this.#notificationCount;
    this.#barrier.halt(() => this.#endEarly({ heard }));
  }

  #diverge(place: ChildPosition): void {
    const error = new DivergenceError(
      `${this.workflow.workflowId} was repeated from its journal, and turn ${place[0]?.[0]} asked for a sub-invoke ` +
        "that it had not asked for the first time. Make a tool() of any function whose result varies, " +
        'or set onDivergence to "live" in the workers\' module.',
    );
    this.#barrier.halt(() => this.#endEarly({ outcome: { ...this.#errorOutcome(error), fatal: true } }));
  }

  /** Closes the channel before aborting the agent, so the journal shows no cancellation and can be resumed. */
  #endEarly(end: ActivityResult): void {
    if (this.#earlyEnd || this.#stopAgent.signal.aborted) return;
    this.#earlyEnd = end;
    this.#channel.flush().then(() => {
      this.#channel.close();
      this.#stopAgent.abort("it goes on later, or on another worker.");
    });
  }
}
