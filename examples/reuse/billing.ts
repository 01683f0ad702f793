// A made-up billing service. From invoice 13 on, it gives prices in cents and puts discounts on lines.
import { tool } from "jaz-ts";
import { z } from "zod";

export const FIRST_CHANGED = 13;

const ITEMS = ["paper", "toner", "stapler", "lamp", "cable"];
const RATES = { USD: 0.92, GBP: 1.17 };

function linesOf(number: number) {
  return Array.from({ length: 2 + (number % 3) }, (_, at) => ({
    item: ITEMS[(number + at) % ITEMS.length],
    quantity: 1 + ((number * 7 + at * 3) % 9),
    cents: 150 + ((number * 911 + at * 577) % 4_000),
    discountPercent: number < FIRST_CHANGED ? 0 : 5 * (at % 3),
  }));
}

const currencyOf = (number: number) => (number % 2 === 0 ? "USD" : "GBP");

export const fetchInvoice = tool({
  description: "Gives the invoice with this number.",
  input: z.number(),
  idempotent: true,
  run: (number) => ({
    currency: currencyOf(number),
    lines: linesOf(number).map(({ cents, discountPercent, ...line }) =>
      number < FIRST_CHANGED ? { ...line, price: cents / 100 } : { ...line, price: { cents }, discountPercent },
    ),
  }),
});

export const rate = tool({
  description: "Gives the euros that one unit of a currency is worth.",
  input: z.enum(["USD", "GBP"]),
  output: z.number(),
  idempotent: true,
  run: (currency) => RATES[currency],
});

/** The right answer, which the agent never sees. */
export function rightTotal(number: number): number {
  const amounts = linesOf(number).map((line) => line.quantity * line.cents * (1 - line.discountPercent / 100));
  return Math.round(amounts.reduce((sum, cents) => sum + cents) * RATES[currencyOf(number)]) / 100;
}
