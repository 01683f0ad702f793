import { z } from "zod";
import { sum } from "../../random.js";
import type { Stream } from "../stream.js";
import { dateOf } from "./dates.js";

/**
 * Halfway, the export starts to give `amount` in cents, and says so in a new field. Every old field keeps its name and
 * type, so a program that ignores the new one does not throw, and is wrong by a factor of 100.
 */
export const netRevenue: Stream = {
  name: "net-revenue",
  kind: "changed",
  task:
    "From this export of the payment provider, work out the day's net revenue: sales minus refunds. Give it in " +
    "euros, exact to the cent. It may be negative.",
  input: z.object({ date: z.string(), transactions: z.array(z.record(z.string(), z.unknown())) }),
  returns: z.number(),
  isChanged: (index, count) => index >= Math.floor(count / 2),
  make(random, changed) {
    const rows = random.ids(random.int(3, 6), "tx_").map((id) => ({
      id,
      type: random.pick(["sale", "sale", "sale", "refund"]),
      cents: random.int(150, 24_000),
    }));
    const transactions = rows.map(({ id, type, cents }) => ({
      id,
      type,
      ...(changed ? { amount: cents, amountUnit: "cents" } : { amount: cents / 100 }),
      currency: "EUR",
    }));
    return {
      inputs: { date: dateOf(random.int(0, 364)), transactions },
      expected: sum(rows.map(({ type, cents }) => (type === "sale" ? cents : -cents))) / 100,
    };
  },
};

const FIRST_RARE_INDEX = 22;
const RARE_INTERVAL = 25;

/** One account in 25 has a payment that bounced. Only a value is new, and the task does not mention it. */
export const accountBalance: Stream = {
  name: "account-balance",
  kind: "rare",
  task:
    "How many cents does this customer still owe us? Set the money that we have received from them against what we " +
    "have billed. The answer is negative if they are in credit.",
  input: z.object({
    bills: z.array(z.object({ date: z.string(), cents: z.number() })),
    payments: z.array(z.object({ date: z.string(), cents: z.number(), method: z.string(), status: z.string() })),
  }),
  returns: z.number(),
  isChanged: (index) => index % RARE_INTERVAL === FIRST_RARE_INDEX,
  make(random, rare) {
    const start = random.int(0, 270);
    const entries = (count: number, maxCents: number) =>
      random
        .ints(count, start, start + 90)
        .map(dateOf)
        .sort()
        .map((date) => ({ date, cents: random.int(1_000, maxCents) }));
    const [bills, paid] = [entries(random.int(2, 4), 60_000), entries(random.int(1, 3), 45_000)];
    const bouncedAt = rare ? random.int(0, paid.length - 1) : -1;
    const payments = paid.map((entry, index) => ({
      ...entry,
      method: random.pick(index === bouncedAt ? ["cheque", "direct debit"] : ["card", "cheque", "direct debit"]),
      status: index === bouncedAt ? "bounced" : "cleared",
    }));
    const received = payments.filter(({ status }) => status === "cleared");
    return {
      inputs: { bills, payments },
      expected: sum(bills.map(({ cents }) => cents)) - sum(received.map(({ cents }) => cents)),
    };
  },
};
