import fc from "fast-check";
import { expect, test } from "vitest";
import { BudgetState } from "../../dist/temporal/workflows/budget-state.js";

const TERMS = { limits: { tokens: 100, calls: 30 }, leaseMs: 10 };
const step = fc.record({
  call: fc.nat(40),
  act: fc.constantFrom("claim", "claim", "renew", "finish", "wait", "continue as new"),
  amount: fc.integer({ min: 1, max: 60 }),
  twice: fc.boolean(),
});

test("no order of claims, repeats, silences and late charges lets calls use more than the budget", () => {
  const holds = (steps) => {
    let state = new BudgetState(TERMS);
    let now = 0;
    /** What each call that was let go may use at most, and later what it did use. */
    const calls = new Map();
    const finished = new Set();
    for (const { call, act, amount, twice } of steps) {
      const id = String(call);
      const exchange = { claims: [], inFlight: [], charges: [] };
      const flying = calls.has(id) && !finished.has(id);
      if (act === "wait") now += amount;
      if (act === "continue as new") state = new BudgetState(TERMS, JSON.parse(JSON.stringify(state.snapshot)));
      if (act === "claim" && !calls.has(id)) exchange.claims.push([id, { usd: 0, calls: 1, tokens: amount }]);
      if (act === "renew" && flying) exchange.inFlight.push(id);
      if (act === "finish" && flying) {
        calls.set(id, Math.min(amount, calls.get(id)));
        finished.add(id);
        exchange.charges.push([id, { usd: 0, calls: 1, tokens: calls.get(id) }]);
      }
      const grants = state.exchange(exchange, now);
      if (twice) expect(state.exchange(exchange, now)).toEqual(grants);
      for (const [, spent] of grants) calls.set(id, Math.min(amount, 100 - spent.tokens));

      const atWorst = [...calls.values()].reduce((sum, tokens) => sum + tokens, 0);
      expect([atWorst <= 100, state.spentAt(Infinity).tokens]).toEqual([true, atWorst]);
    }
    // Once every silent worker has been given up on, nothing waits for it.
    const last = { claims: [["last", { usd: 0, calls: 1, tokens: 100 }]], inFlight: [], charges: [] };
    expect(state.exchange(last, now + TERMS.leaseMs)).toHaveLength(1);
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 80, size: "max" }), holds), { seed: 9, numRuns: 200 });
});

test("a claim that can never fit is answered at once, reserves nothing and keeps no other waiting", () => {
  const state = new BudgetState(TERMS);
  const tokens = (count) => ({ usd: 0, calls: 1, tokens: count });
  const claim = (...claims) => state.exchange({ claims, inFlight: [], charges: [] }, 0).map(([id]) => id);
  claim(["first", tokens(40), tokens(10)]);
  expect(claim(["huge", tokens(500), tokens(101)], ["small", tokens(40), tokens(10)])).toEqual(["huge", "small"]);
  expect(claim(["just fits", tokens(500), tokens(100)])).toEqual([]);
  expect(state.spentAt(Infinity).tokens).toBe(80);
});
