import type { Hook, HookEvent, Permit } from "../../core/hook.js";
import { hashOfId } from "../../store/id-hash.js";
import type { RecordAddress } from "../../store/store.js";
import { toError } from "../../values/errors.js";
import { gateFields } from "../fifo-gate.js";
import { isAmount, spendingOfCall, worstCase } from "./charges.js";
import { type Ledger, type Spending, spendingOf } from "./ledger.js";
import type { BudgetPermit } from "./reservation.js";
import { type ReservationRequest, storedBudgetAt } from "./stored-budget.js";
import { type BudgetRecord, ledgerOf } from "./stored-record.js";
import { assumedUsage, type UsageBound } from "./usage-bound.js";

/** `sharers` counts the calls that are known to be in flight or waiting, under any pool with the same key. */
type TryReserve = (ledger: Ledger, sharers: number) => BudgetPermit | Error | undefined;

interface StoredGateOptions {
  readonly limits: Spending;
  onArrival(call: HookEvent<"querySend">): TryReserve;
  /** Receives the stored totals whenever a call of this pool has read or changed them. */
  onSeen(ledger: Ledger): void;
}

/**
 * Gates are acquired oldest first. Stored budgets must have one order in every process, whenever their pools were made,
 * or two calls could each hold a reservation that the other waits for. This puts them after every budget in memory.
 */
const rankOf = ({ store, id }: RecordAddress) =>
  2 ** 52 + Number.parseInt(hashOfId(`${store.name}\n${id}`).slice(0, 12), 16);

/**
 * The ledger for a call that has a reservation already, from another pool with the same key. The other reservations
 * count as spent, so that two such calls never wait for each other.
 */
function ledgerWithout(queryId: string, record: BudgetRecord, limits: Spending): Ledger {
  const reservations = new Map(record.reservations);
  reservations.delete(queryId);
  return ledgerOf({ ...record, reservations }, limits, Infinity);
}

/** The fields of a pool whose calls go ahead once their reservations are in the store. */
export function storedGate(
  address: RecordAddress,
  { limits, onArrival, onSeen }: StoredGateOptions,
): Pick<Hook, "queryGate" | "querySend" | "queryExit"> {
  /** The releases that are being stored, by `queryId`. */
  const releasing = new Map<string, Promise<void>>();

  /** JSON has no NaN or Infinity, so one from a model's facts would damage the record. */
  function storable(bound: UsageBound): Spending {
    const amount = worstCase(limits, bound);
    return spendingOf((unit) => (isAmount(amount[unit]) ? amount[unit] : 0));
  }

  const storingRelease = (queryId: string, permit: BudgetPermit): Permit => ({
    maxOutputTokens: permit.maxOutputTokens,
    release(outcome) {
      const charge = spendingOfCall(storable(assumedUsage(permit.granted)), outcome);
      const stored = storedBudgetAt(address).release(queryId, charge);
      const seen = stored.then((record) => {
        releasing.delete(queryId);
        if (record) onSeen(ledgerOf(record, limits));
      });
      releasing.set(queryId, seen);
      permit.release(outcome);
    },
  });

  const acquire = (call: HookEvent<"querySend">) =>
    new Promise<Permit | { abort: Error }>((resolve) => {
      const { queryId, signal } = call;
      const tryReserve = onArrival(call);
      let answer: Permit | { abort: Error };
      const request: ReservationRequest = {
        queryId,
        decide(record, waiting) {
          try {
            signal.throwIfAborted();
            const isHeld = record.reservations.has(queryId);
            const ledger = isHeld ? ledgerWithout(queryId, record, limits) : ledgerOf(record, limits);
            const permit = tryReserve(ledger, isHeld ? 0 : ledger.inFlight + waiting);
            if (!permit) return "wait";
            if (permit instanceof Error) throw permit;
            answer = storingRelease(queryId, permit);
            return storable(permit.granted);
          } catch (error) {
            answer = { abort: toError(error) };
            return "refused";
          }
        },
        resolve(record) {
          onSeen(ledgerOf(record, limits));
          resolve(answer);
        },
        reject: (error) => resolve({ abort: error }),
      };
      const budget = storedBudgetAt(address);
      budget.request(request);
      call.settled.then(() => budget.cancel(request));
    });

  return {
    ...gateFields({ kind: "budget", createdAt: rankOf(address), acquire }),
    queryExit: ({ queryId }) => releasing.get(queryId),
  };
}
