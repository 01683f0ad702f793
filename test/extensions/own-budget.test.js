import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FatalError, HookError, invoke } from "jaz-ts";
import { budgetForcing, budgetPool, concurrencyLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { resume } from "jaz-ts/trace";
import { expect, onTestFinished, test } from "vitest";
import { gate } from "../core/support.js";

/** A budget on the public interface alone, for calls that cost a dollar each. */
function dollarBudget(limit) {
  const budget = {
    name: "dollarBudget",
    phase: "review",
    spent: 0,
    budgetAccount: { countEarlierCall: ({ reply }) => (budget.spent += reply?.costUsd ?? 1) },
    invokeEnter: () => ({ isLastTurn: () => budget.spent >= limit }),
    queryGate: {
      kind: "budget",
      acquire() {
        if (budget.spent >= limit) return { abort: new FatalError("Spent.") };
        budget.spent += 1;
        return { release: ({ sent }) => (budget.spent -= sent ? 0 : 1) };
      },
    },
  };
  return budget;
}

const atADollar = (reply) => scripted((request) => ({ text: reply(request), costUsd: 1 }));
const fiveTurns = () => atADollar(({ turn }) => (turn < 4 ? "console.log(1)" : "return 'done'"));

function newJournal() {
  const folder = mkdtempSync(join(tmpdir(), "jaz-own-budget-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "run.jsonl");
}

test("a budget of one's own gets the earlier spending on a resume, so a restart passes no limit", async () => {
  const path = newJournal();
  const attempt = async (limit) => {
    const [model, budget] = [fiveTurns(), dollarBudget(limit)];
    const result = await invoke({}, { model, hooks: [budget, resume(path)] }).catch(({ message }) => message);
    return { result, calls: model.requests.length, spent: budget.spent };
  };
  expect(await attempt(2)).toEqual({ result: "Spent.", calls: 2, spent: 2 });
  expect(await attempt(2)).toEqual({ result: "Spent.", calls: 0, spent: 2 });
  expect(await attempt(3)).toEqual({ result: "Spent.", calls: 1, spent: 3 });
  expect(await attempt(9)).toEqual({ result: "done", calls: 2, spent: 5 });
});

test("a resume in the same process does not count a call that the budget saw itself", async () => {
  const [path, budget] = [newJournal(), dollarBudget(9)];
  const failing = scripted(({ turn }) => (turn < 2 ? { text: "console.log(1)", costUsd: 1 } : "return 0"));
  const stop = { name: "stop", queryEnter: ({ turn }) => (turn === 2 ? { abort: new FatalError("Stop.") } : {}) };
  await expect(invoke({}, { model: failing, hooks: [budget, resume(path), stop] })).rejects.toThrow("Stop.");
  await invoke({}, { model: fiveTurns(), hooks: [budget, resume(path)] });
  expect(budget.spent).toBe(5);
});

test("a journal of one's own reports earlier calls to budgetPool, which counts each once", async () => {
  const [pool, model] = [budgetPool({ calls: 10 }), scripted(() => "return 1")];
  const earlier = { queryId: "a", model, assumedTokens: { inputTokens: 0, outputTokens: 0 }, reply: { text: "" } };
  const journal = {
    name: "myJournal",
    isJournal: true,
    invokeEnter({ budgets }) {
      for (const budget of budgets) budget.countEarlierCall(earlier);
    },
  };
  for (let run = 0; run < 2; run++) await invoke({}, { model, hooks: [journal, pool] });
  expect(pool.spent.calls).toBe(3);
});

test("its last turn keeps budgetForcing from refusing the only answer that it can pay for", async () => {
  const model = atADollar(() => "return 'first'");
  expect(await invoke({}, { model, hooks: [budgetForcing(), dollarBudget(1)] })).toBe("first");
});

/** Admits one model call at a time. */
function mutex() {
  let free = Promise.resolve();
  const queryGate = {
    kind: "slot",
    held: 0,
    async acquire() {
      const [before, permit] = [free, {}];
      free = new Promise((resolve) => (permit.release = () => resolve(queryGate.held--)));
      await before;
      queryGate.held++;
      // Gives another run the time to take a second lock first.
      await sleep(5);
      return permit;
    },
  };
  return { name: "mutex", queryGate };
}

test("two runs that list their locks in opposite orders do not wait for each other for ever", async () => {
  const hooks = [mutex(), concurrencyLimit({ max: 1 }), mutex()];
  const model = scripted(() => "return 1");
  const runs = [hooks, hooks.toReversed(), hooks].map((hooks) => invoke({}, { model, hooks }));
  expect(await Promise.all(runs)).toEqual([1, 1, 1]);
});

test("a permit that is granted after its call was cancelled is released", async () => {
  const [lock, controller] = [mutex(), new AbortController()];
  const model = scripted(() => "return 1");
  const cancel = { name: "cancel", phase: "record", querySend: () => void setImmediate(() => controller.abort()) };
  const cancelled = invoke({}, { model, hooks: [lock, cancel], signal: controller.signal });
  await expect(cancelled).rejects.toMatchObject({ name: "CancelledError" });
  expect(await invoke({}, { model, hooks: [lock] })).toBe(1);
  expect([lock.queryGate.held, model.requests.length]).toEqual([0, 1]);
});

test.each([
  ["gives nothing", () => {}],
  ["gives false", () => false],
  ["gives an error", () => new Error("no")],
  ["rejects", () => Promise.reject(new Error("down"))],
  ["gives a ceiling that is no number", () => ({ maxOutputTokens: "9", release() {} })],
])("a gate that %s stops the run before the model is called", async (_, acquire) => {
  const model = scripted(["return 1"]);
  const hooks = [{ name: "broken", queryGate: { kind: "budget", acquire } }];
  await expect(invoke({}, { model, hooks })).rejects.toThrow(HookError);
  expect(model.requests).toEqual([]);
});

test.each([
  [{ queryGate: { kind: "lock", acquire() {} } }, "queryGate of the hook odd"],
  [{ budgetAccount: { count() {} } }, "countEarlierCall"],
])("a malformed %o is refused", async (fields, message) => {
  await expect(invoke({}, { hooks: [{ name: "odd", ...fields }] })).rejects.toThrow(message);
});

test("a refusal wins over a permit that comes with it", async () => {
  const model = scripted(["return 1"]);
  const queryGate = { kind: "budget", acquire: () => ({ abort: new Error("No."), release() {} }) };
  await expect(invoke({}, { model, hooks: [{ name: "both", queryGate }] })).rejects.toThrow("No.");
  expect(model.requests).toEqual([]);
});

test("a gate that is listed before a cache does not make the cached reply need a budget", async () => {
  const cache = { name: "cache", querySend: () => ({ supply: { text: "return 'cached'" } }) };
  const hooks = [mutex(), budgetPool({ calls: 0 }), cache];
  expect(await invoke({}, { model: scripted([]), hooks })).toBe("cached");
});

test("a call that waits for its job's slot holds none of an older, shared limit, however they are listed", async () => {
  const [shared, ofJob] = [concurrencyLimit({ max: 2 }), concurrencyLimit({ max: 1 })];
  const { open, opened } = gate();
  const slow = scripted(() => opened.then(() => "return 1"));
  const job = [1, 2, 3].map(() => invoke({}, { model: slow, hooks: [ofJob, shared] }));
  await expect.poll(() => slow.requests.length).toBe(1);
  expect(await invoke({}, { model: scripted(["return 2"]), hooks: [shared] })).toBe(2);
  open();
  await Promise.all(job);
});

test("a wrapper that forwards only the handlers of a budgetPool keeps its limit", async () => {
  const [pool, model] = [budgetPool({ calls: 2 }), fiveTurns()];
  const handlers = Object.entries(pool).filter(([, value]) => typeof value === "function");
  const hooks = [{ name: "wrapper", ...Object.fromEntries(handlers) }];
  await expect(invoke({}, { model, hooks })).rejects.toThrow("budget of 2 calls");
  expect([model.requests.length, pool.spent.calls]).toEqual([2, 2]);
});
