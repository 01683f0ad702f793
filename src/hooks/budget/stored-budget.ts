import { enqueue, openWhenFree } from "../../store/queue.js";
import { type RecordAddress, type Store, type StoreWriter, storeFailure } from "../../store/store.js";
import { cached } from "../../values/once.js";
import { clearTimeout, type RealTimer, setTimeout } from "../../values/real-time.js";
import { NO_SPENDING, type Spending, spendingOf } from "./ledger.js";
import { type BudgetCharge, type BudgetRecord, linesOfBudget, readBudget, settleReservation } from "./stored-record.js";

/**
 * A reservation expires this long after it was last renewed. That outlasts PostgreSQL's default lease, during which a
 * process that was killed in an update keeps all others from renewing.
 */
const RESERVATION_MS = 30_000;
const HEARTBEAT_MS = 5_000;
/** An expired reservation is kept this long for a late release to correct, and is then added to `spent`. */
const KEEP_EXPIRED_MS = 3_600_000;
/** How often a call that waits for other processes' calls looks again. */
const POLL_MS = { min: 25, max: 500 };

/** A model call that waits for a reservation. */
export interface ReservationRequest {
  readonly queryId: string;
  /**
   * Gives the amount to reserve, "refused" or "wait". `waiting` counts the requests in line, this one included. It must
   * not throw.
   */
  decide(record: BudgetRecord, waiting: number): Spending | "refused" | "wait";
  /** Called once the decision is stored. */
  resolve(record: BudgetRecord): void;
  reject(error: Error): void;
}

const budgets = new WeakMap<Store, Map<string, StoredBudget>>();

/** Call this for each use rather than keeping the result, because an idle `StoredBudget` is dropped. */
export function storedBudgetAt(address: RecordAddress): StoredBudget {
  const ofStore = cached(budgets, address.store, () => new Map());
  return cached(ofStore, address.id, () => new StoredBudget(address));
}

const largerOf = (a: Spending, b: Spending = NO_SPENDING) => spendingOf((unit) => Math.max(a[unit], b[unit]));

/**
 * This process's side of one stored budget, shared by all its pools with that store and key. Whatever arises during one
 * update of the record goes into the next together, so more model calls do not mean more updates.
 */
class StoredBudget {
  /** First come, first served. */
  readonly #requests = new Set<ReservationRequest>();
  /** The `queryId`s whose reservations this process renews. */
  readonly #live = new Set<string>();
  /** The charges that are not known to be stored, by `queryId`. */
  readonly #charges = new Map<string, BudgetCharge>();
  /** The queued update, until it reads `#requests`, `#live` and `#charges`. Changes made before then join it. */
  #next: Promise<BudgetRecord | undefined> | undefined;
  #timer: RealTimer | undefined;
  #pollMs = POLL_MS.min;

  constructor(private readonly address: RecordAddress) {}

  request(request: ReservationRequest): void {
    this.#requests.add(request);
    void this.#sync();
  }

  /** Takes a request out of the line, unless it has been decided. */
  cancel(request: ReservationRequest): void {
    if (this.#requests.delete(request)) void this.#sync();
  }

  /** Gives the record once the charge is in it. If the store fails, it gives undefined and a later update has it. */
  release(queryId: string, charge: BudgetCharge): Promise<BudgetRecord | undefined> {
    this.#live.delete(queryId);
    // Two pools with one key may cover a call, each assuming an amount only in the units that it limits.
    const other = this.#charges.get(queryId);
    const unmetered = charge.unmetered || other?.unmetered === true;
    this.#charges.set(queryId, { amount: largerOf(charge.amount, other?.amount), unmetered });
    return this.#sync();
  }

  get #isIdle(): boolean {
    return this.#requests.size + this.#live.size + this.#charges.size === 0;
  }

  #sync(): Promise<BudgetRecord | undefined> {
    this.#next ??= enqueue(this.address.store, this.address.id, () => this.#update());
    return this.#next;
  }

  /** Never rejects. A failure goes to the calls that wait, so none of them is made. */
  async #update(): Promise<BudgetRecord | undefined> {
    const decided: ReservationRequest[] = [];
    let writer: StoreWriter | undefined;
    let outcome: BudgetRecord | Error | undefined;
    try {
      try {
        writer = await openWhenFree(this.address, () => !this.#isIdle);
        outcome = writer && (await readBudget(this.address));
      } finally {
        this.#next = undefined;
      }
      if (writer && outcome) await this.#rewrite(outcome, writer, decided);
    } catch (cause) {
      outcome = storeFailure(this.address.store, cause);
      decided.push(...this.#requests);
      this.#requests.clear();
    }
    await writer?.close();
    for (const request of decided) {
      if (outcome instanceof Error) request.reject(outcome);
      else if (outcome) request.resolve(outcome);
    }
    this.#schedule(decided.length > 0);
    return outcome instanceof Error ? undefined : outcome;
  }

  async #rewrite(record: BudgetRecord, writer: StoreWriter, decided: ReservationRequest[]): Promise<void> {
    const before = linesOfBudget(record).join();
    const charges = [...this.#charges];
    for (const [queryId, charge] of charges) settleReservation(record, queryId, charge);
    this.#renewAndFold(record);
    const granted = this.#admit(record, decided);
    const lines = linesOfBudget(record);
    try {
      if (lines.join() !== before) await writer.replace(lines);
    } catch (error) {
      // The write may have landed all the same, and these calls will not be made.
      for (const queryId of granted) {
        this.#live.delete(queryId);
        this.#charges.set(queryId, { amount: NO_SPENDING, unmetered: false });
      }
      throw error;
    }
    for (const [queryId] of charges) this.#charges.delete(queryId);
  }

  #renewAndFold(record: BudgetRecord): void {
    const now = Date.now();
    for (const [queryId, { amount, expiresAt }] of record.reservations) {
      if (this.#live.has(queryId)) {
        // One that was renewed just now is left alone, so that a poll writes nothing.
        const isDue = expiresAt - now < RESERVATION_MS - HEARTBEAT_MS / 2;
        if (isDue) record.reservations.set(queryId, { amount, expiresAt: now + RESERVATION_MS });
      } else if (expiresAt + KEEP_EXPIRED_MS < now) settleReservation(record, queryId, { amount, unmetered: true });
    }
  }

  /** Moves the requests that need not wait to `decided`, and gives the `queryId`s of the new reservations. */
  #admit(record: BudgetRecord, decided: ReservationRequest[]): string[] {
    const granted: string[] = [];
    let isBlocked = false;
    for (const request of this.#requests) {
      const { queryId } = request;
      // A call that has reserved through another pool goes ahead, since those before it may be waiting for it.
      const held = record.reservations.get(queryId);
      if (isBlocked && !held) continue;
      const decision = request.decide(record, this.#requests.size);
      if (decision === "wait") {
        isBlocked = true;
        continue;
      }
      this.#requests.delete(request);
      decided.push(request);
      if (decision === "refused") continue;
      const amount = largerOf(decision, held?.amount);
      record.reservations.set(queryId, { amount, expiresAt: Date.now() + RESERVATION_MS });
      this.#live.add(queryId);
      granted.push(queryId);
    }
    return granted;
  }

  #schedule(progressed: boolean): void {
    clearTimeout(this.#timer);
    if (this.#next) return;
    if (this.#isIdle) {
      const ofStore = budgets.get(this.address.store);
      if (ofStore?.get(this.address.id) === this) ofStore.delete(this.address.id);
      return;
    }
    const isWaiting = this.#requests.size > 0;
    this.#pollMs = progressed || !isWaiting ? POLL_MS.min : Math.min(2 * this.#pollMs, POLL_MS.max);
    const pauseMs = isWaiting ? this.#pollMs * (0.5 + Math.random() / 2) : HEARTBEAT_MS;
    this.#timer = setTimeout(() => void this.#sync(), pauseMs);
    if (!isWaiting) this.#timer.unref?.();
  }
}
