import { checkRecordVersion, type RecordAddress, readLines, recordName, StoreError } from "../../store/store.js";
import { isPlainObject } from "../../values/kinds.js";
import { isAmount } from "./charges.js";
import { addSpending, Ledger, NO_SPENDING, type Spending, UNITS } from "./ledger.js";

const TYPE = "jaz-ts budget";
const VERSION = 1;

interface StoredReservation {
  readonly amount: Spending;
  /** Milliseconds since 1970. After this nobody waits for it, and it counts as spent. */
  readonly expiresAt: number;
}

/** What a store has of one budget. The limits are each pool's own. */
export interface BudgetRecord {
  spent: Spending;
  /** How many of the calls in `spent` were charged their worst case. */
  unmetered: number;
  /** By `queryId`. */
  readonly reservations: Map<string, StoredReservation>;
}

export interface BudgetCharge {
  readonly amount: Spending;
  readonly unmetered: boolean;
}

/**
 * Replaces a reservation with its charge. If the reservation is gone, the call was counted already, so nothing changes.
 */
export function settleReservation(record: BudgetRecord, queryId: string, { amount, unmetered }: BudgetCharge): void {
  if (!record.reservations.delete(queryId)) return;
  record.spent = addSpending(record.spent, amount);
  if (unmetered) record.unmetered++;
}

/** The record as a pool with these limits sees it. A reservation that expired before `now` counts as spent. */
export function ledgerOf(record: BudgetRecord, limits: Spending, now = Date.now()): Ledger {
  const ledger = new Ledger(limits, record.spent);
  ledger.unmetered = record.unmetered;
  for (const { amount, expiresAt } of record.reservations.values()) {
    if (expiresAt > now) ledger.reserve(amount);
    else {
      ledger.charge(amount);
      ledger.unmetered++;
    }
  }
  return ledger;
}

export const linesOfBudget = ({ spent, unmetered, reservations }: BudgetRecord): string[] => [
  JSON.stringify({ type: TYPE, version: VERSION }),
  JSON.stringify({ spent, unmetered, reservations: Object.fromEntries(reservations) }),
];

/** Rejects only with a `StoreError`. */
export async function readBudget(address: RecordAddress): Promise<BudgetRecord> {
  const lines = await readLines(address.store, address.id);
  if (lines.length === 0) return { spent: NO_SPENDING, unmetered: 0, reservations: new Map() };
  const [header, body] = lines.map(parseObject);
  const version = header?.type === TYPE ? header.version : undefined;
  if (typeof version === "number") checkRecordVersion(address, version, VERSION);
  const record = version === VERSION && lines.length === 2 && body && recordIn(body);
  if (record) return record;
  const fix = "It was left as it is; restore it, or use another key.";
  throw new StoreError(`${recordName(address)} is damaged, so what was spent is unknown. ${fix}`);
}

function parseObject(line: string): Record<string, unknown> | undefined {
  try {
    return Object(JSON.parse(line));
  } catch {
    return undefined;
  }
}

const isSpending = (value: unknown): value is Spending => UNITS.every((unit) => isAmount(Object(value)[unit]));

const isReservation = (value: unknown): boolean =>
  isSpending(Object(value).amount) && isAmount(Object(value).expiresAt);

function recordIn({ spent, unmetered, reservations }: Record<string, unknown>): BudgetRecord | undefined {
  if (!isSpending(spent) || !isAmount(unmetered) || !isPlainObject(reservations)) return undefined;
  const entries = Object.entries(reservations as Record<string, StoredReservation>);
  if (!entries.every(([, reservation]) => isReservation(reservation))) return undefined;
  return { spent: addSpending(NO_SPENDING, spent), unmetered, reservations: new Map(entries) };
}
