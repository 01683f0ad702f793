import { ConnectionError, invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { model as providerModel } from "jaz-ts/models";
import { scripted } from "jaz-ts/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { allAtOnce, failureOf, gate, lastMessage, NO_WAIT, reply } from "./support.js";

/** A cent for a thousand tokens of output. */
const price = { input: 0, output: 10 };
const listed = (model, facts) => ({ ...model, outputLimit: 128_000, ...facts });
const ceilingsOf = ({ requests }) => requests.map(({ maxOutputTokens }) => maxOutputTokens);

/** Needs so many tokens before it gives any code. */
const thinker = (needed, facts) =>
  scripted(
    ({ maxOutputTokens = Infinity }) => {
      const ceiling = Math.min(maxOutputTokens, facts?.maxOutputTokens ?? Infinity);
      return ceiling < needed ? { ...reply("", 100, ceiling), finish: "length" } : reply("return 1", 100, needed);
    },
    { price, ...facts },
  );

test.each([
  [100, 128_000],
  [1, 50_000],
  [0.5, 32_768],
  [0.3, 22_500],
])("with $%d, a model that reasons for 20,000 tokens may write %i, and answers at once", async (usd, ceiling) => {
  const model = listed(thinker(20_000));
  expect(await invoke({}, { model, hooks: [budgetPool({ usd })] })).toBe(1);
  expect(ceilingsOf(model)).toEqual([expect.closeTo(ceiling, -1)]);
});

test("a model that has needed 20,000 tokens gets the last of the money, with none kept for a retry", async () => {
  const [model, hooks] = [listed(thinker(20_000)), [budgetPool({ usd: 0.42 })]];
  expect([await invoke({}, { model, hooks }), await invoke({}, { model, hooks })]).toEqual([1, 1]);
  expect(model.requests).toHaveLength(2);
});

test("a model whose limit is unknown gets more after a reply was cut off, in later runs too", async () => {
  const [model, hooks] = [thinker(20_000), [budgetPool({ usd: 100 })]];
  expect([await invoke({}, { model, hooks }), await invoke({}, { model, hooks })]).toEqual([1, 1]);
  expect(ceilingsOf(model)).toEqual([16_384, 65_536, 65_536]);
});

test.each([
  [1, {}, 0.5],
  [0.25, {}, 0.1875],
  [1, { exceedsCeiling: true }, 0.164],
])("under $%d, a call of a model with %j that breaks off leaves money for its retry", async (usd, facts, spent) => {
  const model = listed(scripted([new ConnectionError("Cut."), reply("return 1")], { price }), facts);
  const pool = budgetPool({ usd });
  expect(await invoke({}, { model, hooks: [pool], retry: NO_WAIT })).toBe(1);
  expect(pool.spent.usd).toBeCloseTo(spent, 3);
});

test("children share the money, so a long limit does not make them take turns", async () => {
  const model = listed(allAtOnce(20, { price }));
  const [all, started] = [gate(), new Set()];
  const together = {
    name: "together",
    queryEnter({ depth, invokeId }) {
      if (depth > 1 && started.add(invokeId).size === 20) all.open();
      return depth > 1 ? all.opened : undefined;
    },
  };
  expect(await invoke({}, { model, hooks: [together, budgetPool({ usd: 5 })] })).toHaveLength(20);
  expect(Math.min(...ceilingsOf(model))).toBeGreaterThan(20_000);
});

test("when the money runs out in the middle of a reply, the error says so", async () => {
  const error = await failureOf(invoke({}, { model: listed(thinker(20_000)), hooks: [budgetPool({ usd: 0.1 })] }));
  expect(error.name).toBe("BudgetExhaustedError");
  expect(error.message).toMatch(/cut off at the budget's ceiling of 10,000 tokens.*raise it/);
});

test.each([
  [{ maxOutputTokens: 500 }, [], "at 500 tokens, reasoning included, by its maxOutputTokens"],
  [
    {},
    [{ name: "short", querySend: () => ({ maxOutputTokens: 700 }) }],
    "at 700 tokens, reasoning included, by the ceiling of",
  ],
])("replies that are always cut off name the limit, not a weak model: %j", async (facts, hooks, words) => {
  const error = await failureOf(invoke({}, { model: thinker(20_000, facts), hooks }));
  expect(error).toMatchObject({ name: "NoProgressError", message: expect.stringContaining(words) });
});

test("where no ceiling binds the reasoning, as at xAI, only one call can pass the budget, with a warning", async () => {
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { exceedsCeiling } = providerModel("xai/grok-4.7");
  const model = listed(
    scripted(() => reply("return 1", 100, 60_000), { price, maxOutputTokens: 100 }),
    { exceedsCeiling },
  );
  const hooks = [budgetPool({ usd: 1 })];
  await Promise.allSettled(Array.from({ length: 20 }, () => invoke({}, { model, hooks })));
  expect(model.requests).toHaveLength(2);
  expect(warned.mock.calls).toEqual([[expect.stringContaining("may pass the budget")]]);
});

test.each([
  [{ usd: 100 }, { usd: 99.9997 }],
  [{ calls: 100 }, { calls: 97 }],
  [
    { tokens: 1e6, calls: 10 },
    { tokens: 999_670, text: "nearly spent" },
  ],
])("under %j, the warning at %j left comes with the fourth call", async (limits, warn) => {
  const model = scripted(({ turn }) => reply(turn < 4 ? "1" : "return 1"), { price });
  await invoke({}, { model, hooks: [budgetPool({ ...limits, warn })] });
  expect(model.requests.map((request) => lastMessage(request).includes("nearly spent"))).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
});

test.each([
  [{ usd: 1 }, "warn.usd needs a limit on usd"],
  [{ calls: -1 }, "warn.calls must be a whole number"],
  [{ dollars: 1 }, 'no option "dollars"; use at, text, usd'],
])("the warning %j is refused", (warn, words) => {
  expect(() => budgetPool({ calls: 5, warn })).toThrow(words);
});

test("the ceiling of a model whose limit is unknown stops growing at 131,072", async () => {
  const model = thinker(100_000);
  await invoke({}, { model, hooks: [budgetPool({ usd: 100 })] });
  expect(ceilingsOf(model)).toEqual([16_384, 65_536, 131_072]);
});
