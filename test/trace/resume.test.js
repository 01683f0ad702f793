import { setTimeout as sleep } from "node:timers/promises";
import { invoke, QuotaError, ServerError, tool } from "jaz-ts";
import { approval, budgetPool, iterationLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, resume } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import {
  byDepth,
  byTurn,
  cutBefore,
  echoTool,
  failureOf,
  fileWith,
  linesOf,
  never,
  newPath,
  recorded,
  replayed,
  resumed,
  textOf,
} from "./support.js";

test("three turns are recorded, the model fails, and a resume asks only for the fourth", async () => {
  const path = newPath();
  const replies = ["let n = 1", "n += 1", "n *= 5"];
  await failureOf(resumed(path, {}, { model: byTurn(...replies, new QuotaError("No credit")) }));
  const model = scripted(["return n"]);
  expect(await resumed(path, {}, { model })).toBe(10);
  expect(model.requests.map(({ turn, messages }) => [turn, messages.length])).toEqual([[3, 8]]);
  const { roots } = await readTrace(path);
  expect(roots.map(({ outcome, error }) => [outcome, error])).toEqual([["return", undefined]]);
});

test("a run that has finished gives its result again, with no model and no change to the journal", async () => {
  const { echo, calls } = echoTool();
  const { path } = await recorded(byDepth("return [await invoke({}), await echo(2)]", "return 1"), { echo });
  const before = textOf(path);
  expect([await resumed(path, { echo }), calls.length, textOf(path)]).toEqual([[1, 2], 1, before]);
});

test("a run that a limit stopped goes on under a higher one", async () => {
  const [path, model] = [newPath(), byTurn("1", "2", "return 3")];
  await failureOf(resumed(path, {}, { model, hooks: [iterationLimit({ max: 2 })] }));
  expect([await resumed(path, {}, { model }), model.requests.length]).toEqual([3, 3]);
});

test("a turn whose reply, code and results hooks edit is not written twice", async () => {
  const editor = {
    name: "editor",
    queryComplete: ({ result }) => ({ replace: { text: `${result.text} + 1` } }),
    execEnter: ({ code }) => ({ code: `${code} + 1` }),
    callComplete: () => ({ replace: { kind: "return", value: 5 } }),
  };
  const [inputs, hooks] = [{ echo: echoTool().echo }, [editor]];
  const cut = cutBefore((await recorded("return await echo(1)", inputs, { hooks })).path, "end");
  expect(await resumed(cut, inputs, { hooks })).toBe(7);
  expect(
    linesOf(cut)
      .slice(-3)
      .map(({ type }) => type),
  ).toEqual(["chance", "finish", "end"]);
});

test("one hook resumes a run that failed under it, however often", async () => {
  const { echo, calls } = echoTool();
  const down = new ServerError("Down");
  const model = scripted(["await echo(1)", down, "await echo(2)", down, "return 3"]);
  const options = { model, hooks: [resume(newPath())], retry: { retries: 0 } };
  await failureOf(invoke({ echo }, options));
  await failureOf(invoke({ echo }, options));
  expect([await invoke({ echo }, options), calls.length]).toEqual([3, 2]);
});

test("a journal cut after any line resumes to the same result, repeating nothing that it holds", async () => {
  const parent = ["const all = await Promise.all([1, 2].map((n) => invoke({ n, echo })))", "return all"];
  const script = () => byDepth(parent, "return n + (await echo(n))");
  const { path, value } = await recorded(script(), { echo: echoTool({ idempotent: true }).echo });
  const lines = textOf(path).split("\n");
  for (let kept = 0; kept < lines.length; kept++) {
    // The next line is torn.
    const cut = fileWith(
      lines
        .slice(0, kept + 1)
        .join("\n")
        .slice(0, -5),
    );
    const held = (type) => lines.slice(0, kept).filter((line) => line.startsWith(`{"type":"${type}"`)).length;
    const [model, { echo, calls }] = [script(), echoTool({ idempotent: true })];
    expect(await resumed(cut, { echo }, { model })).toEqual(value);
    expect([model.requests.length, calls.length]).toEqual([4 - held("reply"), 2 - held("result")]);
    expect((await readTrace(cut)).roots.map(({ outcome }) => outcome)).toEqual(["return"]);
  }
});

describe("a call that started and never finished", () => {
  const code = "return echo(1).catch((error) => error.name)";

  test("is not run again, and the agent is told so on every later resume", async () => {
    const { echo, calls } = echoTool();
    const cut = cutBefore((await recorded(code, { echo })).path, "result");
    expect([await resumed(cut, { echo }), await replayed(cut, { echo })]).toEqual(
      Array(2).fill("CallInterruptedError"),
    );
    expect(calls).toHaveLength(1);
  });

  test("is run again with the same id if it is idempotent", async () => {
    const { echo, calls } = echoTool({ idempotent: true });
    const cut = cutBefore((await recorded(code, { echo })).path, "result");
    expect([await resumed(cut, { echo }), calls[1]]).toEqual([1, calls[0]]);
  });
});

describe("a run that is cancelled while a call awaits approval", () => {
  async function pause(code) {
    const [path, controller] = [newPath(), new AbortController()];
    const [charge, ship] = [echoTool(), echoTool()];
    const inputs = { charge: charge.echo, ship: ship.echo };
    const asked = [];
    const asking = (answer) => [approval(({ name, callId }) => name !== "ship" || (asked.push(callId) && answer()))];
    const hooks = asking(() => controller.abort() ?? never());
    const error = await failureOf(resumed(path, inputs, { model: byTurn(code), hooks, signal: controller.signal }));
    expect(error.name).toBe("CancelledError");
    const answer = (approved) => resumed(path, inputs, { hooks: asking(() => approved) });
    return { answer, asked, path, counts: () => [charge.calls.length, ship.calls.length] };
  }
  const inOrder = "const id = await charge(crypto.randomUUID()); return ship(id).then(() => 'sent', (e) => e.name)";

  test.each([
    [true, "sent", [1, 1]],
    [false, "CallRefusedError", [1, 0]],
  ])("asks again, charges once, and on %s ends with %s", async (approved, value, counts) => {
    const paused = await pause(inOrder);
    expect((await readTrace(paused.path)).roots[0].outcome).toBe("cancelled");
    expect([await paused.answer(approved), paused.counts()]).toEqual([value, counts]);
    expect(paused.asked).toEqual([paused.asked[0], paused.asked[0]]);
  });

  test("does not take a call that was about to start for one that had", async () => {
    const paused = await pause("return Promise.all([charge(1), ship(2)])");
    expect([await paused.answer(true), paused.counts()]).toEqual([
      [1, 2],
      [1, 1],
    ]);
  });
});

test("a turn that was cut off sees the time and the winner that it saw, and then the present", async () => {
  const [path, controller, seen] = [newPath(), new AbortController(), []];
  const note = tool({ description: "Notes", run: (fact) => void seen.push(fact) });
  const code =
    "await note([Date.now(), Math.random(), await Promise.race([run(1), run(2)])]); await stop(); return Date.now()";
  const inputs = (winner) => ({
    note,
    stop: () => controller.abort(),
    run: (n) => (n === winner ? Promise.resolve(n) : sleep(50, n)),
  });
  await failureOf(resumed(path, inputs(2), { model: byTurn(code), signal: controller.signal }));
  const restart = Date.now();
  expect(await resumed(path, inputs(1))).toBeGreaterThanOrEqual(restart);
  expect(seen).toHaveLength(1);
});

describe("a budget", () => {
  const paid = (text) => ({ text, usage: { inputTokens: 90, outputTokens: 10 }, costUsd: 0.25 });
  const endless = () => scripted(() => paid("1"), { price: { input: 1, output: 1 } });

  test("carries across restarts, each with a new pool", async () => {
    const [path, model] = [newPath(), endless()];
    for (const [calls, total] of [
      [3, 3],
      [3, 3],
      [5, 5],
    ]) {
      const pool = budgetPool({ calls });
      expect((await failureOf(resumed(path, {}, { model, hooks: [pool] }))).name).toBe("BudgetExhaustedError");
      expect([model.requests.length, pool.spent]).toEqual([
        total,
        { calls: total, tokens: 100 * total, usd: total / 4 },
      ]);
    }
  });

  test("counts nothing twice in a pool that outlives the run", async () => {
    const [path, pool] = [newPath(), budgetPool({ calls: 10 })];
    await failureOf(resumed(path, {}, { model: byTurn("1", new QuotaError("No", { status: 429 })), hooks: [pool] }));
    for (let again = 0; again < 2; again++) await resumed(path, {}, { model: byTurn("1", "return 1"), hooks: [pool] });
    expect(pool.spent.calls).toBe(3);
  });

  test("counts a call that was in flight at the kill as its worst case", async () => {
    const model = scripted(() => paid("return 1"), { maxOutputTokens: 5_000 });
    const { path } = await recorded(model, {}, { hooks: [budgetPool({ tokens: 1e6 })] });
    const pool = budgetPool({ tokens: 1e6 });
    await resumed(cutBefore(path, "reply"), {}, { model, hooks: [pool] });
    const { ceiling } = linesOf(path).find(({ type }) => type === "query");
    expect(pool.spent).toMatchObject({ calls: 2, tokens: ceiling.inputTokens + 5_000 + 100 });
  });

  const batch = (path, model, keys, poolOf) => {
    const journal = resume(path);
    return Promise.allSettled(keys.map((key) => invoke({}, { key, model, hooks: [journal, poolOf(key)] })));
  };

  test("for a whole batch holds even if the restart has only new items", async () => {
    const [path, model] = [newPath(), byTurn("return 1")];
    for (const keys of [
      ["a", "b"],
      ["c", "d"],
    ]) {
      const pool = budgetPool({ calls: 3 });
      await batch(path, model, keys, () => pool);
    }
    expect(model.requests).toHaveLength(3);
  });

  test("for each item counts only that item", async () => {
    const [path, model] = [newPath(), endless()];
    await batch(path, model, ["a", "b"], () => budgetPool({ calls: 1 }));
    await batch(path, model, ["c", "b", "a"], () => budgetPool({ calls: 2 }));
    expect((await readTrace(path)).roots.map(({ usage }) => usage.calls)).toEqual([2, 2, 2]);
  });
});

test("a model call that a kill cut off is counted as such, also after a resume", async () => {
  const { path } = await recorded(["return 1"]);
  expect((await readTrace(path)).usage.cutOffCalls).toBeUndefined();
  const killed = cutBefore(path, "reply");
  await resumed(killed, {}, { model: byTurn("return 1") });
  expect((await readTrace(killed)).usage).toMatchObject({ calls: 2, cutOffCalls: 1 });
});
