// Ensures that every change to a replica has landed when a turn, or a burst of calls between turns, is over.
import { type Caller, type CellResult, usesLanguageV1 } from "../../core/repl.js";
import { toError } from "../../values/errors.js";
import { setImmediate } from "../../values/real-time.js";
import { printNote } from "../outcome.js";
import type { Membrane } from "./membrane.js";

interface SyncedGuest {
  readonly membrane: Membrane;
  /**
   * Has the guest send all its changes, under a fresh time limit. Rejects if one is refused, and gives true if one was
   * found after scans had been skipped.
   */
  syncFully(caller: Caller): Promise<unknown>;
}

const LATE_CHANGE =
  "This turn made too many calls to share every change with each of them. All changes have landed now, but a call, or " +
  "your code, may have seen an old value of data that you stored, or of a date or bytes that you were given. Go on if " +
  "that does not matter. To avoid it, make such changes before or after the loop of calls, not inside it.";

export class TurnSync {
  #isInTurn = false;
  #isDue = false;

  constructor(private readonly guest: SyncedGuest) {}

  startTurn({ chance }: Caller): void {
    this.#isInTurn = true;
    this.guest.membrane.replicas.startTurn(!usesLanguageV1(chance));
  }

  /** Gives the turn's result, or an error in its place if a change was refused or came late. */
  async endTurn(caller: Caller, result: CellResult): Promise<CellResult> {
    const error = await this.#landChanges(caller);
    return error && !("error" in result) ? { kind: "continue", error } : result;
  }

  async #landChanges(caller: Caller): Promise<Error | undefined> {
    const { replicas, passedCopies } = this.guest.membrane;
    this.#isInTurn = false;
    for (const note of passedCopies.takeNotes()) printNote(caller, note);
    const hostWasLate = replicas.endTurn();
    try {
      const guestWasLate = replicas.wereUsed && (await this.guest.syncFully(caller)) === true;
      return hostWasLate || guestWasLate ? new RangeError(LATE_CHANGE) : undefined;
    } catch (error) {
      return toError(error);
    }
  }

  /** Call it after the host has used one of the agent's functions or instances. */
  afterCall(caller: Caller): void {
    if (this.#isInTurn || this.#isDue || this.guest.membrane.replicas.schedule.isCheap) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      if (!this.#isInTurn && this.guest.membrane.replicas.guestMayChange) this.guest.syncFully(caller).catch(() => {});
    });
  }
}
