import type { Hook, HookEvent } from "../../core/hook.js";
import { type RecordAddress, type Store, storedId } from "../../store/store.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import { checkFraction } from "../checks.js";
import { fifoGate } from "../fifo-gate.js";
import { notice, readWarn, type Warn } from "../notices.js";
import { chargeCall } from "./charges.js";
import { Ledger, type Spending, spendingOf, UNITS } from "./ledger.js";
import { ReplyCeilings } from "./reply-ceilings.js";
import { hasRoomFor } from "./reservation.js";
import { storedGate } from "./stored-gate.js";
import { ledgerOf, readBudget } from "./stored-record.js";
import { type UsageBound, usageBoundOf } from "./usage-bound.js";

export interface BudgetPoolOptions extends Partial<Spending> {
  /** What counts as spent already, such as the `spent` of an earlier pool. */
  spent?: Partial<Spending>;
  /** Keeps the totals in a store, so that every pool with this store and `key` shares them, in any process. */
  store?: Store;
  key?: string;
  /**
   * Tells the model once no more than this fraction of a limit is left (0.2 for `true`), or an amount such as `{ usd:
   * 0.1 }`.
   */
  warn?: Warn | (Partial<Spending> & { at?: number; text?: string });
}

export interface BudgetPool extends Hook {
  /** The totals of the calls that have ended. With a store, they are as this pool last saw them. */
  readonly spent: Spending;
  /** The totals as they are now, read from the store if there is one. */
  readSpent(): Promise<Spending>;
}

/** The warning has no figures, so that the prompt does not depend on the timing of other invokes. */
const DEFAULT_WARNING = "The budget for this task is nearly spent. Start nothing new, and return your best result now.";
/** Guesses at what a turn adds to the next request: at most this much of its output, and an error with its markup. */
const SHOWN_OUTPUT_CHARS = 20_000;
const OBSERVATION_BYTES = 1_000;

/** One hard ceiling on dollars, calls and tokens for every invoke and run that has this hook. */
export function budgetPool(options: BudgetPoolOptions): BudgetPool {
  /** With a store, this is only a copy of what was last seen there. */
  let ledger = openLedger(options);
  const { limits } = ledger;
  const address = addressOf(options);
  const warn = warningOf(options.warn, limits);
  const ceilings = new ReplyCeilings();
  /** The running invokes that are not waiting for a child, any of which may call its model next. */
  const callers = new Set<string>();
  /** The latest call of each running invoke. */
  const latest = new Map<string, UsageBound>();

  function onArrival(call: HookEvent<"querySend">) {
    const { model, messages, maxOutputTokens, side, invokeId } = call;
    callers.add(invokeId);
    if (!side) latest.set(invokeId, usageBoundOf(model, messages, maxOutputTokens));
    return (current = ledger, sharers = 0) =>
      ceilings.reserve(current, call, ceilings.boundFor(current, call, Math.max(callers.size, sharers)));
  }
  function onSeen(seen: Ledger): void {
    ledger = seen;
  }
  async function readSpent(): Promise<Spending> {
    if (address) onSeen(ledgerOf(await readBudget(address), limits));
    return ledger.spent;
  }
  function warnIfLow({ model, transcript }: HookEvent<"queryEnter">) {
    // A small budget can refuse a call well before the fraction is reached.
    const low = warn && (isDownTo(ledger, warn.left) || !hasRoomFor(ledger, 2, usageBoundOf(model, transcript)));
    return low ? notice(warn.text ?? DEFAULT_WARNING) : undefined;
  }
  function isLastTurn({ invokeId, code, output }: HookEvent<"execComplete">): boolean {
    const bound = latest.get(invokeId);
    const added = Buffer.byteLength(code + output.slice(0, SHOWN_OUTPUT_CHARS)) + OBSERVATION_BYTES;
    return bound !== undefined && !hasRoomFor(ledger, 1, { ...bound, inputTokens: bound.inputTokens + added });
  }

  return {
    name: "budgetPool",
    wholeTree: true,
    ...(address ? storedGate(address, { limits, onArrival, onSeen }) : fifoGate("budget", onArrival)),
    budgetAccount: {
      countEarlierCall({ model, assumedTokens, reply, error }) {
        // With a store, the call is in the totals already, since it was reserved there before it was made.
        if (!address) chargeCall(ledger, { model, ...assumedTokens }, { sent: true, reply, error });
      },
    },
    readSpent,
    get spent() {
      return ledger.spent;
    },
    invokeEnter({ invokeId, parentId }) {
      callers.add(invokeId).delete(parentId ?? "");
      return { isLastTurn };
    },
    queryEnter(event) {
      if (!warn || event.side) return;
      const check = () => warnIfLow(event);
      // A store that is down is reported by the gate, which a replayed call never reaches.
      return address ? readSpent().then(check, check) : check();
    },
    invokeExit({ invokeId }) {
      latest.delete(invokeId);
      callers.delete(invokeId);
    },
  };
}

/** Whether, in some unit, no more than the given amount is left. */
const isDownTo = ({ limits, spent }: Ledger, amounts: Partial<Spending>): boolean =>
  UNITS.some(
    (unit) => limits[unit] < Infinity && limits[unit] * (1 - 1e-12) - spent[unit] <= (amounts[unit] ?? -Infinity),
  );

/** Reads the `warn` option: the amount of each limit that is left when the model is warned, and the text. */
function warningOf(given: BudgetPoolOptions["warn"], limits: Spending) {
  const named = isPlainObject(given) ? (given as Partial<Spending> & { at?: number }) : undefined;
  if (named) checkKeys("budgetPool's warn", named, ["at", "text", ...UNITS]);
  const { usd, calls, tokens, ...others } = named ?? {};
  const warn = readWarn("budgetPool", named ? others : given, 0.2);
  if (!warn) return undefined;
  checkFraction("budgetPool's warn", warn.at);
  const amounts = { usd, calls, tokens };
  const byFraction = named?.at !== undefined || UNITS.every((unit) => amounts[unit] === undefined);
  const left: Partial<Record<keyof Spending, number>> = {};
  for (const unit of UNITS) {
    checkNumber(`budgetPool's warn.${unit}`, amounts[unit], { integer: unit !== "usd" });
    if (amounts[unit] !== undefined && limits[unit] === Infinity) {
      throw new UsageError(`budgetPool's warn.${unit} needs a limit on ${unit}; set one, or leave it out.`);
    }
    left[unit] = byFraction ? Math.max(warn.at * limits[unit], amounts[unit] ?? 0) : amounts[unit];
  }
  return { left, text: warn.text };
}

function addressOf({ store, key, spent }: BudgetPoolOptions): RecordAddress | undefined {
  if (store === undefined && key === undefined) return undefined;
  const id = storedId("budget", "budgetPool", store, key, "key");
  if (spent !== undefined) throw new UsageError("budgetPool takes no spent with a store, which has the totals itself.");
  return { store: store as Store, id };
}

function openLedger(options: BudgetPoolOptions): Ledger {
  checkKeys("budgetPool", options, [...UNITS, "spent", "warn", "store", "key"]);
  const { spent = {} } = options;
  checkKeys("budgetPool's spent", spent, UNITS);
  for (const unit of UNITS) {
    checkNumber(`budgetPool's ${unit}`, options[unit], { integer: unit !== "usd" });
    checkNumber(`budgetPool's spent.${unit}`, spent[unit], { integer: unit !== "usd" });
  }
  if (UNITS.every((unit) => options[unit] === undefined)) {
    throw new UsageError("budgetPool needs a limit: give it usd, calls or tokens.");
  }
  return new Ledger(
    options,
    spendingOf((unit) => spent[unit] ?? 0),
  );
}
