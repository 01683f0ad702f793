import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke, UsageError } from "jaz-ts";
import { BudgetExhaustedError, budgetPool } from "jaz-ts/hooks";
import { memoryStore, StoreError } from "jaz-ts/store";
import { expect, onTestFinished, test, vi } from "vitest";
import { budgetIn, dollarModel, failureOf, fixture, gate, linesOf, never, put, run, unreliable } from "./support.js";

const poolOn = (store, options) => budgetPool({ usd: 10, store, key: "k", ...options });
/** Another process's view of the same data: it shares no queue, and no pending release. */
const elsewhere = (store) => ({ ...store });

/** Starts a run, and waits until its model has been called. */
async function inFlight(...hooks) {
  const [asked, answer] = [gate(), gate()];
  const model = dollarModel(() => asked.open() ?? answer.opened);
  const running = run(model, ...hooks);
  await asked.opened;
  return { finish: (reply = "return 1") => answer.open(reply) ?? running };
}

function moveClock(ms) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => vi.useRealTimers());
}

test("a reservation is stored before the model is called, and the charge before the run goes on", async () => {
  const [store, seen] = [memoryStore(), []];
  const slow = { ...store, open: (id) => sleep(20).then(() => store.open(id)) };
  const look = async () => void seen.push(await budgetIn(store, "k"));
  const model = dollarModel(() => look().then(() => "return 1"));
  await run(model, poolOn(slow), { name: "look", phase: "final", queryExit: look });
  const reserved = seen.map(({ reservations }) => Object.values(reservations).map(({ amount }) => amount.usd));
  expect([reserved, seen.map(({ spent }) => spent.usd)]).toEqual([
    [[2], []],
    [0, 1],
  ]);
});

test("a call waits for another process's call, and a cancelled one holds up nobody", async () => {
  const [inner, model, cancel] = [memoryStore(), dollarModel(), new AbortController()];
  const [first, store] = [await inFlight(poolOn(inner, { usd: 3 })), unreliable(inner)];
  const cancelled = failureOf(invoke({}, { model, hooks: [poolOn(store, { usd: 3 })], signal: cancel.signal }));
  await expect.poll(() => store.reads).toBeGreaterThan(1);
  const waiting = run(model, poolOn(store, { usd: 3 }));
  cancel.abort();
  await cancelled;
  expect([model.requests, store.writes]).toEqual([[], 0]);
  await Promise.all([first.finish(), waiting]);
  expect([model.requests.length, (await budgetIn(inner, "k")).spent.usd]).toEqual([1, 2]);
});

test("a call waits while another process has the record, and can be cancelled meanwhile", async () => {
  const [inner, model, cancel] = [memoryStore(), dollarModel(), new AbortController()];
  const [holder, store] = [await inner.open("budget/k"), { ...inner, open: vi.fn(inner.open) }];
  const cancelled = failureOf(invoke({}, { model, hooks: [poolOn(store)], signal: cancel.signal }));
  await expect.poll(() => store.open.mock.calls.length).toBeGreaterThan(1);
  cancel.abort();
  await cancelled;
  const waiting = run(model, poolOn(store));
  await holder.close();
  expect([await waiting, (await budgetIn(inner, "k")).spent.calls]).toEqual([1, 1]);
});

test("an expired reservation is not waited for and counts in full, until a late release corrects it", async () => {
  const store = memoryStore();
  const [slow, pool] = [await inFlight(poolOn(store)), poolOn(elsewhere(store), { usd: 3 })];
  moveClock(31_000);
  await expect(run(dollarModel(), pool)).rejects.toThrow(/with \$2\S* spent \(1 call of unknown usage counted in full/);
  expect(pool.spent.usd).toBe(2);
  await slow.finish();
  expect([(await pool.readSpent()).usd, await run(dollarModel(), pool)]).toEqual([1, 1]);
});

test("a reservation that expired long ago leaves the record, stays counted, and is not counted again", async () => {
  const store = memoryStore();
  const slow = await inFlight(poolOn(store));
  moveClock(2 * 3_600_000);
  await run(dollarModel(), poolOn(elsewhere(store)));
  const folded = { spent: { usd: 3, calls: 2, tokens: 10 }, unmetered: 1, reservations: {} };
  expect(await budgetIn(store, "k")).toEqual(folded);
  await slow.finish();
  expect(await budgetIn(store, "k")).toEqual(folded);
});

test("a call that is cancelled in flight is charged its reservation", async () => {
  const [store, cancel] = [memoryStore(), new AbortController()];
  const model = dollarModel(() => cancel.abort() ?? never());
  await failureOf(invoke({}, { model, hooks: [poolOn(store)], signal: cancel.signal }));
  expect(await budgetIn(store, "k")).toMatchObject({ spent: { usd: 2, calls: 1 }, unmetered: 1 });
});

test("with the store down no model is called, and the same pool works once it is back", async () => {
  const [store, model] = [unreliable(memoryStore()), dollarModel()];
  const pool = poolOn(store, { warn: true });
  store.down = true;
  const error = await failureOf(run(model, pool));
  expect([error, error.message, model.requests]).toEqual([expect.any(StoreError), expect.stringMatching(/cable/), []]);
  await expect(pool.readSpent()).rejects.toThrow(StoreError);
  store.down = false;
  expect([await run(model, pool), pool.spent.usd]).toEqual([1, 1]);
});

test("a release that the store missed keeps the reply, and is applied by the next pool's update", async () => {
  const inner = memoryStore();
  const store = unreliable(inner);
  const call = await inFlight(poolOn(store));
  store.down = true;
  expect(await call.finish()).toBe(1);
  expect(Object.keys((await budgetIn(inner, "k")).reservations)).toHaveLength(1);
  store.down = false;
  await run(dollarModel(), poolOn(store));
  expect(await budgetIn(inner, "k")).toEqual({
    spent: { usd: 2, calls: 2, tokens: 20 },
    unmetered: 0,
    reservations: {},
  });
});

test.each([
  ["reservation", 1, 1],
  ["release", 2, 2],
])("a %s that was written but reported as failed counts nothing twice", async (_, failingWrite, usd) => {
  const [store, model] = [unreliable(memoryStore()), dollarModel()];
  store.afterWrite = () => {
    if (store.writes === failingWrite) throw new Error("the answer was lost");
  };
  await run(model, poolOn(store)).catch(() => {});
  await run(model, poolOn(store));
  const { spent, reservations } = await budgetIn(store, "k");
  expect([spent.usd, model.requests.length, reservations]).toEqual([usd, usd, {}]);
});

test("two pools with one key count a call once, and concurrent calls under them do not deadlock", async () => {
  const [store, model] = [memoryStore(), dollarModel()];
  const pools = () => [poolOn(store, { usd: 5 }), poolOn(store, { usd: 5, calls: 9 })];
  await Promise.all([1, 2, 3, 4].map(() => run(model, ...pools())));
  expect((await budgetIn(store, "k")).spent).toEqual({ usd: 4, calls: 4, tokens: 40 });
});

test("runs whose pools were made in opposite orders do not each hold what the other waits for", async () => {
  const [store, model] = [memoryStore(), dollarModel()];
  const under = (...keys) => run(model, ...keys.map((key) => poolOn(store, { usd: 3, key })));
  expect(await Promise.all([under("a", "b"), under("b", "a")])).toEqual([1, 1]);
});

test("a raised limit goes on from what is stored, and another key starts from nothing", async () => {
  const [store, model] = [memoryStore(), dollarModel()];
  await run(model, poolOn(store, { calls: 1 }));
  await expect(run(model, poolOn(store, { calls: 1 }))).rejects.toThrow(BudgetExhaustedError);
  const [raised, other] = [poolOn(store, { calls: 2 }), poolOn(store, { calls: 1, key: "other" })];
  await run(model, raised, other);
  expect([raised.spent.calls, other.spent.calls]).toEqual([2, 1]);
});

test("a new pool warns on its first call, and knows a last turn, from what others spent", async () => {
  const [store, model, lastTurns] = [memoryStore(), dollarModel(), []];
  const watch = { name: "watch", execComplete: (event) => void lastTurns.push(event.isLastTurn()) };
  for (let n = 0; n < 3; n++) await run(model, poolOn(store, { calls: 3, warn: { calls: 1, text: "Hurry" } }), watch);
  expect(model.requests.map(({ messages }) => messages.at(-1).content.includes("Hurry"))).toEqual([false, false, true]);
  expect(lastTurns).toEqual([false, false, true]);
});

test("a pool whose gate a wrapper leaves out still holds", async () => {
  const [store, model] = [memoryStore(), dollarModel()];
  const { querySend, queryExit } = poolOn(store, { calls: 1 });
  await run(model, { name: "wrapper", querySend, queryExit });
  await expect(run(model, { name: "wrapper", querySend, queryExit })).rejects.toThrow(BudgetExhaustedError);
});

const stored = readFileSync(fixture("budget-1.jsonl"), "utf8").trimEnd().split("\n");

test("the record that the first release wrote is still read, with its dead process's reservation", async () => {
  const store = memoryStore();
  await put(store, "budget/k", stored);
  const pool = poolOn(store);
  moveClock(Date.UTC(2100) - Date.now());
  expect(await pool.readSpent()).toEqual({ usd: 5, calls: 3, tokens: 10 });
  await run(dollarModel(), pool);
  expect(pool.spent.usd).toBe(6);
});

test.each([
  ["a newer version", [stored[0].replace("1", "2"), "{}"], /has version 2.*upgrade/],
  ["no totals", [stored[0]], /damaged/],
  ["another header", ['{"type":"notes","version":1}', stored[1]], /damaged/],
  ["a total that is no amount", [stored[0], stored[1].replace('"usd":3', '"usd":null')], /damaged/],
  ["a reservation that is no amount", [stored[0], stored[1].replace('"usd":2', '"usd":-2')], /damaged/],
  ["a line too many", [...stored, stored[1]], /damaged/],
])("a record with %s stops the run, and is left as it is", async (_, lines, reason) => {
  const [store, model] = [memoryStore(), dollarModel()];
  await put(store, "budget/k", lines);
  const error = await failureOf(run(model, poolOn(store)));
  expect([error.name, error.message]).toEqual(["StoreError", expect.stringMatching(reason)]);
  expect([model.requests, await linesOf(store, "budget/k")]).toEqual([[], lines]);
});

test("a store needs a key, a key needs a store, and neither goes with spent", () => {
  const store = memoryStore();
  for (const bad of [{ store }, { key: "k" }, { store: "folder", key: "k" }, { store, key: "k", spent: { usd: 1 } }]) {
    expect(() => budgetPool({ usd: 1, ...bad })).toThrow(UsageError);
  }
});

test("a call reserves nothing in a unit that its pool does not limit", async () => {
  const store = memoryStore();
  const call = await inFlight(budgetPool({ calls: 5, store, key: "k" }));
  const [{ amount }] = Object.values((await budgetIn(store, "k")).reservations);
  await call.finish();
  expect([amount, (await budgetIn(store, "k")).spent.usd]).toEqual([{ usd: 0, calls: 1, tokens: 0 }, 1]);
});
