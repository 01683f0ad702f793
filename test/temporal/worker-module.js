// A worker's module whose model and tools ask the test what to do, so the test sees every call of every worker.
import { randomUUID } from "node:crypto";
import { invoke, tool } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { askClient } from "jaz-ts/temporal";
import { z } from "zod";

const { HUB, WORKER, SHOP_API_KEY, ON_DIVERGENCE, REPL_OPTIONS } = process.env;

async function ask(kind, facts, signal) {
  const response = await fetch(HUB, {
    method: "POST",
    body: JSON.stringify({ kind, worker: WORKER, ...facts }),
    signal,
  });
  return (await response.json()).answer;
}

const model = (id, facts) => ({
  id,
  maxOutputTokens: 1_000,
  ...facts,
  async complete({ messages, depth, turn, signal, maxOutputTokens }) {
    const [opening, last] = [messages[1].content, messages.at(-1).content];
    const text = await ask("model", { id, depth, turn, opening, last, maxOutputTokens }, signal);
    return { text, usage: { inputTokens: 100, outputTokens: 10 } };
  },
});

const effect = (name, idempotent) =>
  tool({
    description: name,
    idempotent,
    run: (argument, { callId, signal }) => ask("tool", { name, argument, callId }, signal),
  });

const seen = new Set();
const rates = { usd: 0.9 };
const shop = { refund: effect("refund", false) };

export default {
  model: model("usual", { price: { input: 1, output: 10 } }),
  hooks: [approval((call) => call.name !== "shop.refund" || askClient(call))],
  onDivergence: ON_DIVERGENCE,
  repl: REPL_OPTIONS && sandboxRepl(JSON.parse(REPL_OPTIONS)),
  scope: { whoami: () => WORKER },
  descriptions: [[rates, "In euros", { append: true }]],
  values: {
    unpriced: model("unpriced"),
    note: effect("note", false),
    lookUp: effect("lookUp", true),
    shop,
    consult: tool({ description: "consult", run: () => invoke({ adviser: true, shop }) }),
    rates,
    ticket: () => randomUUID(),
    firstTime: (name) => !seen.has(name) && Boolean(seen.add(name)),
    shopKey: () => SHOP_API_KEY,
    wordy: model("wordy", { price: { input: 1, output: 10 }, maxOutputTokens: undefined, outputLimit: 128_000 }),
    Day: z.string().transform((text) => new Date(text)),
  },
};
