import type { Caller } from "../../core/repl.js";
import type { Wire } from "../channel/wire.js";
import type { Membrane } from "../membrane/membrane.js";
import { printNote } from "../outcome.js";
import type { EngineLimiter } from "./limiter.js";
import { RESTART_NOTE, STOPPED_CALL_NOTE, UNSENT_CHANGES_NOTE, undoneNote } from "./notes.js";
import type { Scheduler } from "./scheduler.js";

interface SnapshotOwner {
  readonly limiter: EngineLimiter;
  readonly scheduler: Scheduler;
  readonly membrane: Membrane;
}

/** Decides when the guest's heap is copied, and keeps the membrane and the model in step with a rollback to that copy. */
export class Snapshots {
  /** Whether the heap has gone for good, with every variable. The next turn needs a new sandbox. */
  isLost = false;
  /** Whether the model has yet to be told of a rollback, or of the loss. */
  hasUnreportedRollback = false;
  /** Notices whose effect a rollback would undo, so that they must be sent again. */
  #notices: Wire[] = [];
  #isStale = false;
  /** A snapshot for every call from the host would be too slow, so the next turn takes one for all of them. */
  #wasCalled = false;
  /** Whether the guest had replicas at its latest rollback. */
  #mayHaveLostChanges = false;

  constructor(private readonly owner: SnapshotOwner) {}

  /** Queues a notice for the guest, and does so again if a rollback undoes it. */
  notify(notice: Wire): void {
    this.#notices.push(notice);
    this.owner.scheduler.notices.push(notice);
  }

  beforeTurn(caller: Caller): void {
    if (this.hasUnreportedRollback && !this.isLost) {
      printNote(caller, STOPPED_CALL_NOTE);
      this.hasUnreportedRollback = false;
    }
    this.#isStale ||= this.#wasCalled;
    this.renew();
  }

  afterTurn(): void {
    this.#isStale = true;
  }

  /** Call it before the host runs a function of the agent's. */
  beforeCall(): void {
    if (!this.owner.scheduler.idle) return;
    this.renew();
    this.#wasCalled = true;
  }

  renew(): void {
    const { limiter, membrane, scheduler } = this.owner;
    if (!this.#isStale || limiter.runs.task) return;
    this.#isStale = this.#wasCalled = false;
    limiter.takeSnapshot();
    membrane.exports.snapshotTaken();
    membrane.imports.snapshotTaken();
    this.#notices = scheduler.notices.filter((notice) => this.#notices.includes(notice));
  }

  rolledBack(reason: Error, isLost: boolean): void {
    const { membrane, scheduler } = this.owner;
    this.hasUnreportedRollback = true;
    this.isLost = isLost;
    this.#mayHaveLostChanges = membrane.replicas.guestMayChange;
    for (const task of [...scheduler.liveTasks()]) task.end(reason);
    membrane.exports.rolledBack();
    membrane.imports.rolledBack(reason);
    membrane.replicas.rolledBack();
    if (isLost) return;
    scheduler.notices = [["endAllTasks"], ...this.#notices];
    scheduler.post(scheduler.noTask, (live) => scheduler.send(live, "watchAgain"));
  }

  /** Tells the model if the turn that `declared` these names was undone. */
  reportRollback(caller: Caller, declared: ReadonlySet<string>): void {
    if (!this.hasUnreportedRollback) return;
    printNote(caller, this.isLost ? RESTART_NOTE : undoneNote(declared));
    if (this.#mayHaveLostChanges) printNote(caller, UNSENT_CHANGES_NOTE);
    this.hasUnreportedRollback = false;
  }
}
