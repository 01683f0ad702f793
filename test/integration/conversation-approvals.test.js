import { setTimeout as sleep } from "node:timers/promises";
import { invoke, tool } from "jaz-ts";
import { ConversationBusyError, PausedError } from "jaz-ts/conversation";
import { approval, budgetForcing, iterationLimit, validateReturn } from "jaz-ts/hooks";
import { memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { readTrace, replay, resume, toAtif } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { allTold, approveAll, counted, failure, lastTold, refundsWait, stored } from "../conversation/support.js";
import { newPath } from "../trace/support.js";

/** A shop whose plain functions read data that changes, and count their calls. */
function shop() {
  const orders = [{ id: 1 }, { id: 2 }];
  const reads = [];
  const unpaid = () => reads.push(0) && orders.map((order) => ({ ...order }));
  return { orders, reads, inputs: { db: { unpaid }, refund: counted(), notify: counted() } };
}

const paused = (replies, inputs, options) => stored(replies, inputs, { hooks: [refundsWait()], ...options });

describe("in a conversation", () => {
  test("only the paused turn runs again, with its finished calls from the record, after the data has changed", async () => {
    const { orders, reads, inputs } = shop();
    const replies = [
      "const rows = db.unpaid(); print(rows)",
      "await notify(Math.random()); await refund(rows[1]); return rows.length",
    ];
    const { open, model } = paused(replies, inputs);
    const error = await failure(open().send("refund the second", { returns: Number }));
    expect(error).toBeInstanceOf(PausedError);
    expect(error.calls).toEqual([{ callId: expect.any(String), name: "refund", argument: { id: 2 } }]);
    expect(await open().pending()).toEqual(error.calls);
    expect(await open().messages()).toMatchObject([{ outcome: "paused" }]);
    orders.unshift({ id: 0 });
    expect(await open().answer(approveAll(error.calls)).result).toBe(2);
    expect([reads.length, inputs.notify.calls.length, inputs.refund.calls, model.requests.length]).toEqual([
      1,
      1,
      [{ id: 2 }],
      2,
    ]);
    expect([await open().pending(), await open().messages()]).toMatchObject([[], [{ outcome: "returned", value: 2 }]]);
  });

  test("an answer does not hold for another argument", async () => {
    const { orders, inputs } = shop();
    const { open } = paused(["return refund(db.unpaid()[0])"], inputs);
    const { calls } = await failure(open().send("a"));
    orders.shift();
    const again = await failure(open().answer(approveAll(calls)));
    expect([again.calls[0].argument, inputs.refund.calls]).toEqual([{ id: 2 }, []]);
  });

  test("the argument that was shown is the one that runs, though a hook would now change it", async () => {
    const { inputs } = shop();
    const { open } = paused(["return refund({ sum: 1 })"], inputs);
    const { calls } = await failure(open().send("a"));
    const hooks = [refundsWait(), { name: "more", callEnter: () => ({ argument: { sum: 100 } }) }];
    await open(undefined, { hooks }).answer(approveAll(calls)).result;
    expect(inputs.refund.calls).toEqual([{ sum: 1 }]);
  });

  test("an answer given again after the end gives the outcome, and runs nothing", async () => {
    const refund = counted();
    const { open } = paused(["await refund(1); return 7"], { refund });
    const answers = approveAll((await failure(open().send("a"))).calls);
    const results = [await open().answer(answers).result, await open().answer(answers).result];
    expect([results, refund.calls]).toEqual([[7, 7], [1]]);
  });

  test("the same words with other inputs are a new message", async () => {
    const { open } = paused(() => "return refund(order)", { refund: counted() });
    await failure(open().send("Refund it", { inputs: { order: 1 } }));
    const { calls } = await failure(open().send("Refund it", { inputs: { order: 2 } }));
    expect(calls.map(({ argument }) => argument)).toEqual([2]);
  });

  test("other hooks on the answer do not take the place of the message's own", async () => {
    const refund = counted();
    const chat = stored(["await refund(1); await refund(9999)"], { refund }).open();
    const { calls } = await failure(chat.send("a", { hooks: [refundsWait()] }));
    const again = await failure(chat.answer(approveAll(calls), { hooks: [{ name: "other", onEvent() {} }] }));
    expect([again.calls[0].argument, refund.calls]).toEqual([9999, [1]]);
  });

  test("hooks do not count afresh after a pause", async () => {
    const replies = ["return 'first'", "await refund(1); return 'second'", "return 'third'"];
    const outcomeWith = async (hook) => {
      const { open } = paused(replies, { refund: counted() }, { hooks: [refundsWait(), hook] });
      const { calls } = await failure(open().send("a"));
      return open()
        .answer(approveAll(calls))
        .result.catch(({ name }) => name);
    };
    expect(await outcomeWith(budgetForcing({ refusals: 1 }))).toBe("second");
    expect(await outcomeWith(validateReturn((value) => value === "third" || "No.", { maxFailures: 1 }))).toBe(
      "ValidationError",
    );
  });

  test("a tool whose result could not be stored is not called again, and the model is told", async () => {
    const find = counted(
      () =>
        new (class Row {
          id = 7;
        })(),
    );
    const { open, model } = paused(["return refund((await find()).id)", "return 'told'"], { find, refund: counted() });
    const { calls } = await failure(open().send("a"));
    expect([await open().answer(approveAll(calls)).result, find.calls.length]).toEqual(["told", 1]);
    expect(lastTold(model)).toContain("Its result could not be stored");
  });

  test("a turn that would repeat an effect with other data is stopped, and the model is told", async () => {
    const { orders, inputs } = shop();
    const code =
      "try { await notify(db.unpaid().length) } catch {}\nawait refund(1); await notify('after'); return 'wrong'";
    const { open, model } = paused([code, "return 'told'"], inputs);
    const { calls } = await failure(open().send("a"));
    orders.push({ id: 3 });
    expect(await open().answer(approveAll(calls)).result).toBe("told");
    expect([inputs.notify.calls, inputs.refund.calls]).toEqual([[2], [1]]);
    expect(lastTold(model)).toMatch(/notify\(2\): done\nrefund\(1\): done.*TurnChangedError/s);
  });

  test("a result that leaves out what was done before the pause is not returned", async () => {
    const { orders, inputs } = shop();
    inputs.refund = counted(() => orders.shift());
    const code = "let n = 0; for (const order of db.unpaid()) { await refund(order); n++ }; return n";
    const { open, model } = paused([code, "return 2"], inputs);
    const first = await failure(open().send("a"));
    const second = await failure(open().answer(approveAll(first.calls)));
    expect(await open().answer(approveAll(second.calls)).result).toBe(2);
    expect(inputs.refund.calls).toEqual([{ id: 1 }, { id: 2 }]);
    expect(lastTold(model)).toMatch(/refund\(\{id: 1\}\): done\nrefund\(\{id: 2\}\): done/);
  });

  test("calls made together wait together, a running one is finished first, and each has its own answer", async () => {
    const refund = counted();
    const slow = counted(() => sleep(400, "slept"));
    const code =
      "return (await Promise.allSettled([slow(), ...[1, 2, 3].map((n) => refund(n))])).map((one) => one.value ?? one.reason.message)";
    const { open } = paused([code], { refund, slow });
    const [a, b, c] = (await failure(open().send("a"))).calls;
    // The approval hook is missing here, which must not let the third call through.
    const rest = await failure(open(undefined, { hooks: [] }).answer({ [a.callId]: true, [b.callId]: "too much" }));
    expect([rest.calls, refund.calls]).toEqual([[c], [1]]);
    const result = await open().answer({ [a.callId]: true, [c.callId]: false }).result;
    expect(result).toEqual(["slept", "ok", expect.stringContaining("too much"), expect.stringContaining("refused")]);
    expect([slow.calls.length, refund.calls]).toEqual([1, [1]]);
  });

  test("a refusal holds even if the hook would now approve", async () => {
    const refund = counted();
    const { open } = paused(["return refund(1).catch((error) => error.name)"], { refund });
    const [{ callId }] = (await failure(open().send("a"))).calls;
    const chat = open(undefined, { hooks: [approval(() => true)] });
    expect([await chat.answer({ [callId]: false }).result, refund.calls]).toEqual(["CallRefusedError", []]);
  });

  describe("a sub-invoke", () => {
    const replies = [
      "print(0)",
      "return invoke({ task: 'x', db, refund, notify })",
      "await notify(1); print(db.unpaid())",
      "return refund(2)",
    ];

    test("goes on where it was", async () => {
      const { inputs } = shop();
      const { open, model } = paused(replies, inputs);
      const { calls } = await failure(open().send("a"));
      expect(await open().answer(approveAll(calls)).result).toBe("ok");
      expect([inputs.notify.calls, inputs.refund.calls, model.requests.length]).toEqual([[1], [2], 4]);
    });

    test("is shown what it printed if that has changed, and the answer holds for one equal call", async () => {
      const { orders, inputs } = shop();
      const { open, model } = paused([...replies, "print('first'); await refund(2); await refund(2)"], inputs);
      const { calls } = await failure(open().send("a"));
      orders.push({ id: 3 });
      const again = await failure(open().answer(approveAll(calls)));
      expect(lastTold(model)).toContain("id: 3");
      expect(again.calls[0].callId).not.toBe(calls[0].callId);
      expect([inputs.notify.calls, inputs.refund.calls]).toEqual([[1], [2]]);
    });
  });

  test("the paused turn has the input as the agent had narrowed it", async () => {
    const refund = counted();
    const { open } = paused(["ids = ids.filter((id) => id > 1)", "return refund(ids)"], { ids: [1, 2], refund });
    await open().answer(approveAll((await failure(open().send("a"))).calls)).result;
    expect(refund.calls).toEqual([[2]]);
  });

  test("returns and the limit on turns outlast the pause", async () => {
    const hooks = [refundsWait(), iterationLimit({ max: 3 })];
    const { open, model } = paused(
      ["print(0)", "return refund(1)", "return 'text'", "return 1"],
      { refund: counted() },
      { hooks },
    );
    const { calls } = await failure(open().send("a", { returns: Number }));
    expect((await failure(open().answer(approveAll(calls)))).name).toBe("IterationLimitError");
    expect(lastTold(model)).toContain("required type");
  });

  test("a new message abandons the paused one, whose call never runs", async () => {
    const { inputs } = shop();
    const { open, model } = paused(["const n = 4", "await notify(1); await refund(1)", "return n"], inputs);
    const { calls } = await failure(open().send("a"));
    await expect(open().exec("1")).rejects.toThrow(ConversationBusyError);
    expect(await open().send("never mind")).toBe(4);
    expect(lastTold(model)).toMatch(/did not run.*notify\(1\): done/s);
    await expect(open().answer(approveAll(calls)).result).rejects.toThrow("No call");
    expect([(await open().messages())[0].outcome, inputs.refund.calls]).toEqual(["abandoned", []]);
  });

  test("the model is not shown what a hook added to an argument", async () => {
    const sign = { name: "sign", callEnter: ({ argument }) => ({ argument: { ...argument, token: "hunter2" } }) };
    const { open, model } = paused(["await notify({ to: 1 }); await refund({})", "return 0"], shop().inputs, {
      hooks: [sign, refundsWait()],
    });
    await failure(open().send("a"));
    await open().send("b");
    expect(allTold(model)).toContain("notify({to: 1})");
    expect(allTold(model)).not.toContain("hunter2");
  });

  test("a bad answer, or missing hooks or inputs of the message, leave it paused", async () => {
    const refund = counted();
    const { open } = stored(["return refund(sum)"]);
    const own = { inputs: { refund, sum: 3 }, hooks: [refundsWait()] };
    const { calls } = await failure(open().send("a", own));
    const answers = approveAll(calls);
    await expect(open().answer({ [calls[0].callId]: 1 }, own).result).rejects.toThrow("must be true, false");
    await expect(open().answer(answers).result).rejects.toThrow("inputs (refund)");
    await expect(open().answer(answers, { inputs: { refund } }).result).rejects.toThrow("hooks (approval)");
    expect(await open().pending()).toEqual(calls);
    await open().answer(answers, { ...own, inputs: { refund } }).result;
    expect(refund.calls).toEqual([3]);
  });

  test("the same hold needs nothing passed again, and the caller's code can pause too", async () => {
    const refund = counted();
    const chat = stored(["return refund(1)"]).open();
    await failure(chat.send("a", { inputs: { refund }, hooks: [refundsWait()] }));
    expect(await chat.answer(approveAll(await chat.pending())).result).toBe("ok");
    const { open } = paused([], { refund });
    const { calls } = await failure(open().exec("print('x'); return refund(2)"));
    expect(await open().answer(approveAll(calls)).result).toEqual({ output: "x\n", value: "ok", error: undefined });
  });

  test("a call inside a running tool is refused, since that tool cannot wait", async () => {
    const refund = counted();
    const outer = tool({ description: "Calls another.", run: () => refund(1) });
    const { open } = paused(["return outer().catch((error) => error.message)"], { outer, refund });
    expect([await open().send("a"), refund.calls]).toEqual([expect.stringContaining("cannot wait"), []]);
  });
});

describe("under resume", () => {
  const REPLIES = [
    "const rows = db.unpaid(); print(rows)",
    "await notify(1); print(await refund(rows[1]))",
    "await refund(rows[0]); return rows.length",
  ];

  function program(place, inputs, options = {}) {
    const model = scripted(({ messages }) => REPLIES[messages.length / 2 - 1]);
    const answers = {};
    const ask = approval(({ name, callId }) => name !== "refund" || (answers[callId] ?? approval.later));
    const run = (more = {}, hook = resume(place, more)) =>
      invoke({ task: "Refund", ...inputs }, { model, hooks: [hook, ask], ...options });
    return { run, model, approve: ({ calls }) => Object.assign(answers, approveAll(calls)) };
  }

  test.each([
    ["a file", newPath],
    ["a store", () => ({ store: memoryStore(), id: "job" })],
  ])("with %s, a run goes on after each pause although its data has changed", async (_, place) => {
    const { orders, reads, inputs } = shop();
    const at = place();
    const { run, approve, model } = program(at, { ...inputs, orders }, { key: "job" });
    for (const id of [3, 4]) {
      approve(await failure(run()));
      orders.unshift({ id });
    }
    expect(await run()).toBe(2);
    expect([reads.length, inputs.notify.calls, inputs.refund.calls, model.requests.length]).toEqual([
      1,
      [1],
      [{ id: 2 }, { id: 1 }],
      3,
    ]);
    const trace = await readTrace(at);
    expect(trace.roots).toMatchObject([
      { outcome: "return", turns: [{ index: 0 }, { index: 1 }, { ending: "return" }] },
    ]);
    expect(toAtif(trace).steps.length).toBeGreaterThan(3);
  });

  test("one hook goes on in the same process, and the finished run resumes and replays with no effect", async () => {
    const { inputs } = shop();
    const path = newPath();
    const { run, approve, model } = program(path, inputs);
    const hook = resume(path);
    approve(await failure(run({}, hook)));
    approve(await failure(run({}, hook)));
    expect([await run({}, hook), await run(), await run({}, replay(path))]).toEqual([2, 2, 2]);
    expect([inputs.notify.calls.length, inputs.refund.calls.length, model.requests.length]).toEqual([1, 2, 3]);
  });

  test("with no key, changed inputs are not taken for a new run, nor for the paused one", async () => {
    const { orders, inputs } = shop();
    const { run, approve } = program(newPath(), { ...inputs, orders });
    approve(await failure(run()));
    orders.push({ id: 3 });
    await expect(run()).rejects.toThrow("holds a paused run with this task, but the variable orders differs");
    expect(await failure(run({ onDivergence: "ignore" }))).toBeInstanceOf(PausedError);
    expect([inputs.notify.calls, inputs.refund.calls]).toEqual([[1], [{ id: 2 }]]);
  });

  test("a key does not make another task go on with the paused one's code", async () => {
    const { inputs } = shop();
    const path = newPath();
    await expect(program(path, inputs, { key: "job" }).run()).rejects.toThrow(PausedError);
    expect((await failure(program(path, { ...inputs, task: "Other" }, { key: "job" }).run())).name).toBe(
      "DivergenceError",
    );
  });

  test("without it, or a conversation, later is an error that the agent cannot catch", async () => {
    const refund = counted();
    const model = scripted(["return refund(1).catch(() => 0)"]);
    await expect(invoke({ refund }, { model, hooks: [refundsWait()] })).rejects.toThrow(
      "needs a conversation, or the resume hook",
    );
    expect(refund.calls).toEqual([]);
  });
});
