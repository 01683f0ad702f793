import { tool } from "jaz-ts";
import { z } from "zod";
import { callEach, invoiceOf, SUM, totalAgent } from "./agent/support.js";

const IN_EUROS = `(${SUM}) * (await rate({ currency: "EUR" }))`;
const PROGRAM = `async ({ invoice }) => ${IN_EUROS}`;
const BROKEN_DRAFT = "({ invoice }) => invoice.rows.length";

export const callWith = (total, prices, options) =>
  callEach(
    total,
    prices.map((price) => invoiceOf(price)),
    options,
  );

/** An agent with scripted replies whose first draft fails its trial, and whose second has passed all of them. */
export async function trainedAgent(hooks) {
  const rates = { next: () => 1 };
  const run = () => {
    const { next } = rates;
    rates.next = () => 1;
    return next();
  };
  const rate = tool({ description: "An exchange rate", input: z.object({ currency: z.string() }), run });
  const options = { answer: `return ${IN_EUROS}`, programs: [BROKEN_DRAFT, PROGRAM], scope: { rate }, hooks };
  const { total } = totalAgent(options);
  await callWith(total, [1, 2, 3, 4]);
  const [{ id }] = await total.programs();
  return { total, id, rates };
}

export function serviceDown() {
  throw new Error("The rate service is down.");
}

/** After training, the program serves two calls and falls back in a third. */
export async function learnServeAndFallBack(hooks) {
  const trained = await trainedAgent(hooks);
  await callWith(trained.total, [5, 6]);
  trained.rates.next = serviceDown;
  await callWith(trained.total, [7]);
  return trained;
}
