// An agent that gets cheaper with use, meets a change in its data, and gets cheaper again.
// Run it with `npx tsx examples/reuse/main.ts`. With JAZ_MODEL set, it asks that model.
import { readFileSync } from "node:fs";
import { agent } from "jaz-ts/agent";
import { budgetPool } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { z } from "zod";
import { FIRST_CHANGED, fetchInvoice, rate, rightTotal } from "./billing.js";

const CALLS = 24;
const PRICE = { input: 2, output: 8 };

const live = process.env.JAZ_MODEL;
const recorded = () => JSON.parse(readFileSync(new URL("replies.json", import.meta.url), "utf8"));
console.log(
  live
    ? `Asking ${live}.`
    : `Playing back a language model's recorded replies; their code really runs. Token counts are estimates,\npriced at $${PRICE.input} in and $${PRICE.output} out per million. To go live, set JAZ_MODEL.`,
);

const budget = budgetPool({ calls: 100 });
const total = agent({
  name: "invoice-total",
  task: "Give what is owed on the invoice with this number, in euros, rounded to cents at the end.",
  input: z.object({ number: z.number() }),
  returns: z.number(),
  scope: { fetchInvoice, rate },
  model: live ? undefined : scripted(recorded(), { id: "recorded", price: PRICE }),
  hooks: [budget],
  // Audits are drawn at random, and a recording has replies only for the calls that were recorded.
  audit: live ? undefined : 0,
});

const states = new Map<string, string>();

/** What has happened to the programs since the last look. */
async function changes(): Promise<string[]> {
  const programs = await total.programs();
  return programs.flatMap(({ id, state }, at) => {
    const isChanged = states.get(id) !== state;
    states.set(id, state);
    return isChanged ? `program ${at + 1} ${state === "candidate" ? "learnt" : `now ${state}`}` : [];
  });
}

const row = (...cells: string[]) =>
  console.log(
    [4, 9, 12, 7, 9, 0]
      .map((width, at) => cells[at]?.padEnd(width))
      .join("  ")
      .trimEnd(),
  );

console.log();
row("Call", "Euros", "Answered by", "Tokens", "Cost", "");
for (let number = 1; number <= CALLS; number++) {
  if (number === FIRST_CHANGED) console.log("--- The billing service changes its format ---");
  const [stats, spent] = [total.stats, { ...budget.spent }];
  const euros = await total({ number });
  // Learning goes on in the background. It is awaited here only so that its cost shows in this row.
  await total.idle();
  const { reused, fallbacks } = total.stats;
  const who = reused > stats.reused ? "program" : fallbacks > stats.fallbacks ? "fallback" : "model";
  const [tokens, usd] = [budget.spent.tokens - spent.tokens, budget.spent.usd - spent.usd];
  const notes = [...(Math.abs(euros - rightTotal(number)) < 0.011 ? [] : ["WRONG"]), ...(await changes())];
  row(String(number), euros.toFixed(2), who, String(tokens), `$${usd.toFixed(4)}`, notes.join(", "));
}

const { calls, reused, modelCalls } = total.stats;
console.log(
  `\nPrograms answered ${reused} of ${calls} calls. The model was called ${modelCalls} times, learning included.`,
);
for (const [at, { state, served, source }] of (await total.programs()).entries()) {
  console.log(`\nProgram ${at + 1} (${state}, ${served} calls served):\n${source}`);
}
