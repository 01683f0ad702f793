import { setTimeout as sleep } from "node:timers/promises";
import { ContentFilterError, invoke, QuotaError } from "jaz-ts";
import { budgetPool, concurrencyLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { cutBefore, echoTool, failureOf, linesOf, newPath, replayed, resumed, textOf } from "../trace/support.js";

/** Answers with `code[depth - 1][turn]` until its credit is spent. `paid` lists what it answered. */
function account(code, credit = Infinity) {
  const paid = [];
  const model = scripted(async ({ depth, turn }) => {
    if (paid.length < credit) return paid.push(`${depth}/${turn}`) && code[depth - 1][turn];
    // What starts in the millisecond of a failure is taken to follow from it.
    await sleep(5);
    return new QuotaError("No credit");
  });
  return { model, paid };
}

const TOLD = "return 'was told of an error'";
const FAN = "return (await Promise.all([1, 2].map((m) => invoke({ n: 10 * n + m })))).join()";
const RUNS = {
  "a fan-out": [
    [FAN, TOLD],
    ["print(n)", "return n"],
  ],
  "nested fan-outs": [["print(n)", FAN, TOLD], [FAN, TOLD], ["return n"]],
  "a loop that catches errors": [
    [
      "const all = []; for (const m of [1, 2]) all.push(await invoke({ n: m }).catch(String)); print(all)",
      "return all",
    ],
    ["return n"],
  ],
};

test.each(Object.keys(RUNS))("wherever credit runs out in %s, a resume pays only for the rest", async (name) => {
  const whole = account(RUNS[name]);
  const expected = await invoke({ n: 1 }, { model: whole.model });
  for (let credit = 1; credit < whole.paid.length; credit++) {
    const [path, first, second] = [newPath(), account(RUNS[name], credit), account(RUNS[name])];
    expect((await failureOf(resumed(path, { n: 1 }, { model: first.model }))).name).toBe("QuotaError");
    expect(await resumed(path, { n: 1 }, { model: second.model })).toEqual(expected);
    expect([...first.paid, ...second.paid].sort()).toEqual(whole.paid.toSorted());
    expect(await replayed(path, { n: 1 })).toEqual(expected);
  }
});

test("one hook gets through several outages, and so does a resume that is killed as it begins", async () => {
  const [path, code] = [newPath(), RUNS["a fan-out"]];
  const hooks = [resume(path)];
  for (const credit of [2, 0, 1]) await failureOf(invoke({ n: 1 }, { model: account(code, credit).model, hooks }));
  const last = account(code);
  expect([await invoke({ n: 1 }, { model: last.model, hooks }), last.paid.length]).toEqual(["11,12", 2]);
  expect(await resumed(cutBefore(path, "reopen", 1), { n: 1 }, { model: account(code).model })).toBe("11,12");
});

test("a child's failure stands once the turn has acted on it", async () => {
  const [path, { echo: alert, calls }] = [newPath(), echoTool()];
  const code = [
    ["const got = await invoke({ n: 1 }).catch(() => alert('failed')); print(got)", "return got"],
    ["return n"],
  ];
  await failureOf(resumed(path, { alert }, { model: account(code, 1).model }));
  const { model, paid } = account(code);
  await resumed(path, { alert }, { model });
  expect([paid, calls.length]).toEqual([["1/1"], 1]);
});

test("a child's failure stands once a model has been told of it", async () => {
  const path = newPath();
  const replies = ["await invoke({ n: 1 })", "print('without it')"];
  const failing = scripted(({ depth, turn }) => (depth === 1 && replies[turn]) || new QuotaError("No credit"));
  await failureOf(resumed(path, {}, { model: failing }));
  expect(await resumed(path, {}, { model: scripted(["return 2"]) })).toBe(2);
  expect((await readTrace(path)).roots[0].turns[0].children[0].outcome).toBe("failed");
  expect(linesOf(path).filter(({ type }) => type === "fork")).toEqual([]);
});

test("a replay repeats the outage, and a resume that diverges takes nothing back", async () => {
  const [path, code] = [newPath(), RUNS["a fan-out"]];
  await failureOf(resumed(path, { n: 1 }, { key: "k", model: account(code, 1).model }));
  const before = textOf(path);
  expect((await failureOf(replayed(path, { n: 1 }, { key: "k" }))).name).toBe("QuotaError");
  expect((await failureOf(resumed(path, { n: 2 }, { key: "k" }))).name).toBe("DivergenceError");
  expect(textOf(path)).toBe(before);
});

test.each([
  ["NoProgressError", ""],
  ["ContentFilterError", { text: "return 1", finish: "filter" }],
])("a %s that came from the recorded replies recurs, until the key changes", async (name, reply) => {
  const [path, model] = [newPath(), scripted(["return 2"])];
  await failureOf(resumed(path, {}, { key: "a", model: scripted(() => reply) }));
  expect([(await failureOf(resumed(path, {}, { key: "a", model }))).name, model.requests]).toEqual([name, []]);
  expect(await resumed(path, {}, { key: "b", model })).toBe(2);
});

test("a request that a content filter refused is sent again", async () => {
  const path = newPath();
  await failureOf(resumed(path, {}, { model: scripted([new ContentFilterError("Blocked")]) }));
  expect(await resumed(path, {}, { model: scripted(["return 2"]) })).toBe(2);
});

test("a fan-out that spent its budget goes on under a higher one, and pays for no item twice", async () => {
  const fanOut = "return (await Promise.allSettled([1, 2, 3].map((n) => invoke({ n })))).map(({ value }) => value)";
  const [path, { model, paid }] = [newPath(), account([[fanOut], ["return n"]])];
  const attempt = (calls) => resumed(path, {}, { model, hooks: [budgetPool({ calls }), concurrencyLimit({ max: 1 })] });
  expect((await failureOf(attempt(3))).name).toBe("BudgetExhaustedError");
  expect([await attempt(4), paid.length]).toEqual([[1, 2, 3], 4]);
});
