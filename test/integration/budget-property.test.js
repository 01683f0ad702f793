import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { ConnectionError, invoke, ModelError, RateLimitError } from "jaz-ts";
import { budgetPool, concurrencyLimit } from "jaz-ts/hooks";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { failureOf, NO_WAIT, settle } from "../hooks/support.js";

const FACTS = { price: { input: 1, output: 4, cacheWrite: 2 }, maxOutputTokens: 2_000 };
const POOLS = 3;
const ROUNDING = 1e-12;

const limits = fc
  .record(
    {
      usd: fc.integer({ min: 0, max: 400 }).map((tenths) => tenths / 1_000),
      calls: fc.integer({ min: 0, max: 60 }),
      tokens: fc.integer({ min: 0, max: 150_000 }),
    },
    { requiredKeys: [] },
  )
  .filter((given) => Object.keys(given).length > 0);
/** Indexes of the pools, and after them of two concurrency limits, in any order. */
const someHooks = (minLength, maxLength) => fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength, maxLength });
const attempt = fc.record({
  ticks: fc.nat(4),
  ending: fc.constantFrom("full", "full", "short", "short", "unmetered", "refused", "broken", "rejected", "cancelled"),
});
const tree = (depth) =>
  fc.record({
    hooks: depth === 1 ? someHooks(1, 5) : someHooks(0, 2),
    attempts: fc.array(attempt, { maxLength: 3 }),
    turns: fc.integer({ min: 1, max: 2 }),
    padding: fc.nat(1_000),
    cached: fc.nat(7).map((roll) => roll === 7),
    wait: fc.constantFrom("all", "allSettled", "race"),
    children: depth === 3 ? fc.constant([]) : fc.array(tree(depth + 1), { maxLength: 4 }),
  });
const scenario = fc.record({
  limits: fc.array(limits, { minLength: POOLS, maxLength: POOLS }),
  slots: fc.tuple(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 4 })),
  roots: fc.array(tree(1), { minLength: 1, maxLength: 4 }),
});

/** Runs the trees on a scripted provider that keeps its own bill, of each request and the hooks that covered it. */
async function runTrees(roots, hooks) {
  const [bill, running, repl] = [[], new Map(), nativeRepl()];
  const peaks = hooks.map(() => 0);
  const codeOf = ({ node }, turn) => (turn + 1 < node.turns ? "print(1)" : "return await children()");

  const model = scripted(async ({ invokeId, turn, messages, maxOutputTokens = 2_000, signal }) => {
    const state = running.get(invokeId);
    const { ticks, ending } = state.attempts.shift() ?? { ticks: 1, ending: "short" };
    // The worst tokenizer and the dearest cache, so that no slack hides a fault.
    const inputTokens = messages.reduce((sum, { content }) => sum + Buffer.byteLength(content) + 4, 0);
    const outputTokens = ending === "short" ? 10 : maxOutputTokens;
    const free = ending === "refused" || ending === "rejected";
    const charge = free
      ? { usd: 0, tokens: 0 }
      : { usd: (2 * inputTokens + 4 * outputTokens) / 1e6, tokens: inputTokens + outputTokens };
    const line = { ...charge, calls: 1, under: state.under, maxOutputTokens, signal, open: true, known: free };
    bill.push(line);
    for (const index of state.under) {
      const open = bill.filter((other) => other.open && !other.signal.aborted && other.under.has(index));
      peaks[index] = Math.max(peaks[index], open.length);
    }
    for (let passed = 0; passed < ticks; passed++) await tick();
    if (ending === "cancelled") state.controller.abort();
    line.open = false;
    if (signal.aborted) line.known = false;
    if (ending === "refused") return new RateLimitError("later", { status: 429 });
    if (ending === "rejected") return new ModelError("never", { status: 400 });
    if (ending === "broken") return new ConnectionError("reset");
    if (ending === "unmetered") return codeOf(state, turn);
    line.known = !signal.aborted;
    return { text: codeOf(state, turn), usage: { inputTokens, cacheWriteTokens: inputTokens, outputTokens } };
  }, FACTS);

  function run(node, inherited) {
    const under = new Set([...inherited, ...node.hooks]);
    const state = { node, under, attempts: [...node.attempts], controller: new AbortController() };
    const own = {
      name: "own",
      invokeEnter: ({ invokeId }) => void running.set(invokeId, state),
      querySend: ({ turn }) => (node.cached ? { supply: { text: codeOf(state, turn), costUsd: 1 } } : undefined),
    };
    const children = () => node.children.length && Promise[node.wait](node.children.map((child) => run(child, under)));
    const options = { model, repl, retry: NO_WAIT, signal: state.controller.signal, local: { hooks: [own] } };
    // An agent whose children failed gives up, which keeps the tree finite.
    const inputs = { padding: "é".repeat(node.padding), children: async () => children()?.catch?.(() => 0) };
    return invoke(inputs, { ...options, hooks: node.hooks.map((index) => hooks[index]) });
  }

  const endings = await Promise.allSettled(roots.map((root) => run(root, [])));
  await settle();
  return { bill, peaks, errors: endings.flatMap(({ reason }) => reason?.name ?? []) };
}

/** Whatever is left of the pool must still be there for one more call, which would wait for ever on a leak. */
async function expectNothingHeld(hook, limit) {
  const model = scripted(["return 1"], { ...FACTS, maxOutputTokens: 1e9 });
  const fresh = limit ? budgetPool({ ...limit, spent: hook.spent }) : concurrencyLimit({ max: 1 });
  const probe = { name: "probe", last: true, querySend: (event) => ({ abort: new Error(`${event.maxOutputTokens}`) }) };
  const offer = async (from) => {
    const { name, message } = await failureOf(invoke({}, { model, hooks: [from, probe] }));
    return name === "Error" ? message : name;
  };
  expect(await offer(hook)).toBe(await offer(fresh));
}

test("no tree of delays, retries, failures, cancellations and nested pools overshoots, hangs, leaks or counts twice", async () => {
  const seen = { requests: 0, lowered: 0, exact: 0, errors: new Set() };
  const holds = fc.asyncProperty(scenario, async ({ limits, slots, roots }) => {
    const hooks = [...limits.map((limit) => budgetPool(limit)), ...slots.map((max) => concurrencyLimit({ max }))];
    const { bill, peaks, errors } = await runTrees(roots, hooks);

    for (const [index, limit] of limits.entries()) {
      const lines = bill.filter(({ under }) => under.has(index));
      const { spent } = hooks[index];
      expect(spent.calls).toBe(lines.length);
      for (const unit of Object.keys(limit)) {
        const charged = lines.reduce((sum, line) => sum + line[unit], 0);
        expect(spent[unit]).toBeLessThanOrEqual(limit[unit] + ROUNDING);
        expect(spent[unit]).toBeGreaterThanOrEqual(charged - ROUNDING);
        if (lines.length === 0 || !lines.every(({ known }) => known)) continue;
        expect(spent[unit]).toBeCloseTo(charged, 10);
        seen.exact++;
      }
    }
    for (const [index, max] of slots.entries()) expect(peaks[POOLS + index]).toBeLessThanOrEqual(max);
    for (const [index, hook] of hooks.entries()) await expectNothingHeld(hook, limits[index]);
    expect(bill.filter(({ maxOutputTokens }) => maxOutputTokens < 16)).toEqual([]);

    seen.requests += bill.length;
    seen.lowered += bill.filter(({ maxOutputTokens }) => maxOutputTokens < FACTS.maxOutputTokens).length;
    for (const name of errors) seen.errors.add(name);
  });
  await fc.assert(holds, {
    seed: Number(process.env.SEED ?? 4),
    numRuns: Number(process.env.RUNS ?? 100),
    unbiased: true,
  });

  // The cases must have reached what they are meant to try.
  expect([...seen.errors].sort()).toEqual(["BudgetExhaustedError", "CancelledError", "ModelError"]);
  expect(seen.requests).toBeGreaterThan(500);
  expect(Math.min(seen.lowered, seen.exact)).toBeGreaterThan(10);
}, 120_000);
