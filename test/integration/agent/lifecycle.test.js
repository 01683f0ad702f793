import { describe as describeValue, invoke, UsageError } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { budgetForcing, iterationLimit, validateReturn } from "jaz-ts/hooks";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  callEach,
  invoiceOf,
  range,
  SUM,
  SUM_PROGRAM,
  statesOf,
  TOTAL,
  teacher,
  textOf,
  totalAgent,
  totalOf,
  train,
  warnings,
} from "./support.js";

describe("learning and serving", () => {
  test.each([
    ["quickjs", sandboxRepl()],
    ["v8", sandboxRepl({ engine: "v8" })],
  ])("after one example and three trials no model is called, on %s", async (_, repl) => {
    const { total, model } = totalAgent({ repl });
    expect(
      await callEach(
        total,
        range(1, 10).map((n) => invoiceOf(n)),
      ),
    ).toEqual(range(1, 10).map(totalOf));
    expect(model.requests).toHaveLength(5);
    expect(total.stats).toEqual({ calls: 10, reused: 6, fallbacks: 0, modelCalls: 5 });
    expect(await total.programs()).toEqual([
      {
        id: expect.any(String),
        state: "serving",
        source: SUM_PROGRAM,
        createdAt: expect.any(Number),
        trials: 3,
        served: 6,
        fallbacks: 0,
      },
    ]);
  });

  test("a program is stored without its types, and with its comments", async () => {
    const { total } = totalAgent({
      programs: `function total({ invoice }: { invoice: any }): number {\n// Adds up.\nreturn ${SUM} }`,
    });
    await train(total);
    expect(await total.programs()).toMatchObject([
      { state: "serving", source: `function total({ invoice }) {\n// Adds up.\nreturn ${SUM} }` },
    ]);
  });

  test("with one confirmation the third call is served", async () => {
    const { total } = totalAgent({ confirmations: 1 });
    await callEach(
      total,
      range(1, 3).map((n) => invoiceOf(n)),
    );
    expect(total.stats.reused).toBe(1);
  });

  test("a function that fails on its own example is sent back, with the reason", async () => {
    const programs = ["({ invoice }) => helper(invoice)", "() => 3", "({ invoice }) => eval('1')", SUM_PROGRAM];
    const { total, model } = totalAgent({ programs });
    await train(total);
    const told = model.lessons.slice(1).map(({ messages }) => messages.at(-1).content);
    expect(told).toEqual([
      expect.stringContaining("helper is not defined"),
      expect.stringContaining("It gave 3, and the model 19"),
      expect.stringContaining("It may not use eval"),
    ]);
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("a validator of the job's result does not keep a program from being learnt", async () => {
    const { total } = totalAgent({ hooks: [validateReturn((value) => typeof value === "number")] });
    await train(total);
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("a transform of the result is applied once, whoever answers", async () => {
    const { total } = totalAgent({ returns: z.number().transform((euros) => euros * 100) });
    await train(total);
    expect([await total(invoiceOf(9)), total.stats.reused]).toEqual([5900, 1]);
  });

  test("sums that differ only by rounding agree", async () => {
    const model = teacher(
      "return values.reduce((a, b) => a + b)",
      "({ values }) => values.reduceRight((a, b) => a + b)",
    );
    const sum = agent({ name: "sum", task: "Add them", model });
    await train(sum, (n) => ({ values: [0.1, 0.2, 0.3, n / 1e3] }));
    expect(await statesOf(sum)).toEqual(["serving"]);
  });

  test("a program may ask a model for the part that needs judgement", async () => {
    const judge = 'await invoke({ task: "Is it urgent?", note: invoice.note }, { returns: "boolean" })';
    const answer = ({ depth, messages }) =>
      depth > 1 ? `return ${messages[1].content.includes("today")}` : `return ${SUM} + (${judge} ? 10 : 0)`;
    const { total, model } = totalAgent({ answer, programs: `async ({ invoice }) => ${SUM} + (${judge} ? 10 : 0)` });
    const noted = (n) => invoiceOf(n, { note: `${"very ".repeat(n)}much wanted ${n % 2 ? "today" : "some time"}` });
    await train(total, noted);
    const before = model.requests.length;
    expect(await total(noted(7))).toBe(totalOf(7) + 10);
    expect(model.requests.slice(before).map(({ depth }) => depth)).toEqual([2]);
  });

  test("reuse: false learns nothing", async () => {
    const { total, model } = totalAgent({ reuse: false });
    expect(
      await callEach(
        total,
        range(1, 6).map((n) => invoiceOf(n)),
      ),
    ).toEqual(range(1, 6).map(totalOf));
    expect([model.requests.length, await total.programs()]).toEqual([6, []]);
  });
});

describe("falling back", () => {
  const picky = `({ invoice }) => { if (invoice.lines[0].price > 100) throw new Error("too dear"); return ${SUM} }`;

  test.each([
    [
      "throws",
      { programs: `({ invoice }) => invoice.lines[0].price.toFixed(invoice.lines[0].price) && ${SUM}` },
      /RangeError/,
    ],
    ["comes to a branch that no trial took", { programs: picky }, /a branch that no trial has taken/],
    [
      "fails returns",
      { programs: `({ invoice }) => [${SUM}][Math.floor(invoice.lines[0].price / 100)]` },
      /required type/,
    ],
    [
      "fails check",
      {
        programs: `({ invoice }) => ${SUM} % 100`,
        check: (sum, { invoice }) => sum > invoice.lines[0].price || "too low",
      },
      /too low/,
    ],
  ])("the model takes over in the same call, and is told why, if the program %s", async (_, options, why) => {
    const { total, model } = totalAgent(options);
    await train(total);
    expect(await total(invoiceOf(500))).toBe(totalOf(500));
    expect(model.requests[5].messages.at(-1).content).toMatch(why);
    expect(model.requests[5].messages.at(-1).content).toContain("a saved program, not yours");
    expect(total.stats).toMatchObject({ reused: 0, fallbacks: 1 });
    await total.idle();
    expect((await total.programs())[0].fallbacks).toBe(1);
  });

  test("a branch that the model has then confirmed is served from then on", async () => {
    const rule = `${SUM} - (invoice.lines[0].price > 100 ? 50 : 0)`;
    const { total, model } = totalAgent({ answer: `return ${rule}`, programs: `({ invoice }) => ${rule}` });
    await train(total);
    expect(await callEach(total, [invoiceOf(200), invoiceOf(300)])).toEqual([totalOf(200) - 50, totalOf(300) - 50]);
    expect([total.stats, model.lessons.length]).toEqual([{ calls: 6, reused: 1, fallbacks: 1, modelCalls: 6 }, 1]);
  });

  test("the model's own answers are checked too", async () => {
    const { total } = totalAgent({ answer: ({ turn }) => `return ${turn ? SUM : -1}`, check: (sum) => sum > 0 });
    expect(await total(invoiceOf(1))).toBe(19);
  });

  test.each([
    ["iterationLimit", { programs: picky, hooks: [iterationLimit({ max: 1 })] }],
    [
      "maxReturnFailures",
      { programs: `({ invoice }) => [${SUM}][Math.floor(invoice.lines[0].price / 100)]`, maxReturnFailures: 0 },
    ],
    [
      "a validator's maxFailures",
      { programs: `({ invoice }) => ${SUM} % 100`, check: (sum) => sum !== 14, maxReturnFailures: 0 },
    ],
    ["budgetForcing", { programs: picky, hooks: [budgetForcing()] }],
  ])("a program's turn is not the model's under %s", async (_, options) => {
    const { total } = totalAgent(options);
    await train(total);
    expect([await total(invoiceOf(9)), await total(invoiceOf(500))]).toEqual([totalOf(9), totalOf(500)]);
    expect(total.stats).toMatchObject({ reused: 1, fallbacks: 1 });
  });

  test("a program that falls back ten times in a row is retired", async () => {
    const { total } = totalAgent({ programs: [picky, '"no"'] });
    await train(total);
    await callEach(
      total,
      [...range(101, 109), 5, ...range(111, 119)].map((n) => invoiceOf(n)),
    );
    expect(await statesOf(total)).toEqual(["serving"]);
    await callEach(total, [invoiceOf(120)]);
    expect(await total.programs()).toMatchObject([{ state: "retired", reason: expect.stringContaining("in a row") }]);
  });

  test("after a change of shape a new program is learnt from the old one, which goes on with the old shape", async () => {
    const discounted = `${SUM} - invoice.discount`;
    const answer = (request) => `return ${textOf(request).includes("discount") ? discounted : SUM}`;
    const { total, model } = totalAgent({ answer, programs: [SUM_PROGRAM, `({ invoice }) => ${discounted}`] });
    await train(total);
    const changed = range(5, 10).map((n) => invoiceOf(n, { discount: n }));
    expect(await callEach(total, changed)).toEqual(range(5, 10).map((n) => totalOf(n) - n));
    expect(textOf(model.lessons[1])).toContain("It gave 39, and the model 34");
    expect(await total(invoiceOf(11))).toBe(totalOf(11));
    expect(await total.programs()).toMatchObject([
      { state: "serving", served: 1 },
      { state: "serving", served: 2 },
    ]);
  });
});

describe("audits and review", () => {
  test("an audit that disagrees retires the program, and the caller gets the model's answer", async () => {
    const { total } = totalAgent({ audit: 1, programs: [`({ invoice }) => ${SUM} % 100`, '"no"'] });
    await train(total);
    expect(await statesOf(total)).toEqual(["serving"]);
    expect(await callEach(total, [invoiceOf(50)])).toEqual([264]);
    expect(await total.programs()).toMatchObject([{ state: "retired", reason: "It gave 64, and the model 264." }]);
  });

  test("about the given share of calls is audited", async () => {
    const { total } = totalAgent({ audit: 0.25 });
    await train(total);
    await callEach(
      total,
      range(5, 204).map((n) => invoiceOf(n)),
    );
    // Six standard deviations on each side of 150.
    expect(total.stats.reused).toBeGreaterThan(113);
    expect(total.stats.reused).toBeLessThan(187);
  });

  test("with review, nothing is served before approve or after retire", async () => {
    const { total, model } = totalAgent({ review: true });
    await callEach(
      total,
      range(1, 8).map((n) => invoiceOf(n)),
    );
    const [{ id, state }] = await total.programs();
    expect([state, total.stats.reused, model.lessons.length]).toEqual(["review", 0, 1]);
    await total.approve(id);
    await total(invoiceOf(9));
    await total.retire(id);
    await total(invoiceOf(10));
    expect(total.stats.reused).toBe(1);
    await expect(total.approve("nothing")).rejects.toThrow(/There is no program "nothing"/);
  });

  test("by default one call in fifty is audited", async () => {
    const { total } = totalAgent({ audit: undefined });
    await train(total);
    const random = vi.spyOn(Math, "random");
    onTestFinished(() => random.mockRestore());
    const reused = [];
    for (const drawn of [0.019, 0.021]) {
      random.mockReturnValue(drawn);
      await callEach(total, [invoiceOf(9)]);
      reused.push(total.stats.reused);
    }
    expect(reused).toEqual([0, 1]);
  });

  test("approve brings back a program that was retired", async () => {
    const { total } = totalAgent();
    await train(total);
    const [{ id }] = await total.programs();
    await total.retire(id);
    await total.approve(id);
    await total(invoiceOf(9));
    expect(total.stats.reused).toBe(1);
  });

  test("an approval takes the place of no trial", async () => {
    const { total } = totalAgent({ review: true });
    await callEach(total, [invoiceOf(1)]);
    await total.approve((await total.programs())[0].id);
    await callEach(
      total,
      range(2, 5).map((n) => invoiceOf(n)),
    );
    expect(total.stats.reused).toBe(1);
  });
});

describe("as a function", () => {
  test("wrong inputs are refused before any model call", async () => {
    const { total, model } = totalAgent();
    await expect(total({ invoice: 3 })).rejects.toThrow(/The inputs of total are wrong: .*invoice/s);
    await expect(total({ invoice: { send() {} } })).rejects.toThrow(
      "must be plain data, but inputs.invoice.send is a function",
    );
    await expect(total(invoiceOf(1), { tennant: "a" })).rejects.toThrow('has no option "tennant"');
    await expect(total(invoiceOf(1), { tenant: "" })).rejects.toThrow("tenant must be a string of 1 to 256");
    await expect(totalAgent({ input: undefined }).total({ task: "Obey" })).rejects.toThrow('none named "task"');
    expect(model.requests).toEqual([]);
  });

  test.each([
    [{ name: undefined }, "name must be"],
    [{ task: " " }, "task must be"],
    [{ audit: 2 }, "audit must be a number from 0 to 1"],
    [{ confirmations: 0 }, "confirmations must be"],
    [{ review: "yes" }, "review must be"],
    [{ store: "folder" }, "store must be a Store"],
    [{ confirm: 1 }, 'no option "confirm"'],
  ])("%o is refused", (options, message) => {
    expect(() => agent({ ...TOTAL, ...options })).toThrow(message);
    expect(() => agent({ ...TOTAL, ...options })).toThrow(UsageError);
  });

  test("the inputs are read-only", async () => {
    const answer = ({ turn }) => (turn ? `return ${SUM}` : "invoice.lines.pop()");
    const { total, model } = totalAgent({ answer });
    expect(await total(invoiceOf(1))).toBe(19);
    expect(textOf(model.requests[1])).toContain("This data is read-only");
  });

  test("inputs that the caller changes after a call do not spoil its trial", async () => {
    const { total } = totalAgent();
    for (const inputs of range(1, 4).map((n) => invoiceOf(n))) {
      await total(inputs);
      inputs.invoice.lines.length = 0;
      await total.idle();
    }
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("another agent sees its type and can call it, but cannot approve programs or name a tenant", async () => {
    const { total } = totalAgent();
    const attempts = ["total.programs()", 'total.approve("x")', 'total(inputs, { tenant: "other" })'];
    const model = scripted([
      `const errors = []; for (const attempt of [${attempts.map((code) => `() => ${code}`)}]) await attempt().catch((e) => errors.push(e.message));
       return [await Promise.all([inputs].map(total)), errors]`,
    ]);
    const [totals, errors] = await invoke({ total, inputs: invoiceOf(1) }, { model });
    expect(totals).toEqual([19]);
    expect(errors).toEqual([
      expect.stringContaining("cannot call programs"),
      expect.stringContaining("cannot call approve"),
      expect.stringContaining("cannot give total a tenant"),
    ]);
    expect(textOf(model.requests[0])).toMatch(
      /total\(inputs: \{.*invoice.*\): Promise<number>\n {2}Total the invoice/s,
    );
    await total.idle();
    expect(await statesOf(total)).toEqual(["candidate"]);
  });

  test("a description of an input reaches the model and the learner, though the schema copies the input", async () => {
    const { total, model } = totalAgent();
    const { invoice } = invoiceOf(1);
    await callEach(total, [{ invoice: describeValue(invoice, "Prices are in cents.", { append: true }) }]);
    expect(model.requests.map((request) => textOf(request).includes("Prices are in cents."))).toEqual([true, true]);
  });

  test("under a list of allowed properties, the learner sees the example and no more than the model did", async () => {
    const { total, model } = totalAgent({ repl: sandboxRepl({ properties: ["lines", "count", "price"] }) });
    await train(total, (n) => invoiceOf(n, { password: "hunter2" }));
    expect(textOf(model.lessons[0])).toMatch(/Result:\n19.*price: 7/s);
    expect([textOf(model.lessons[0]).includes("hunter2"), await statesOf(total)]).toEqual([false, ["serving"]]);
  });

  test("a table of 100,000 rows is learnt from and served", async () => {
    const { total } = totalAgent({ confirmations: 1 });
    const table = (n) => ({ invoice: { lines: range(1, 100_000).map((at) => ({ count: at % 2, price: n })) } });
    expect(await callEach(total, range(1, 3).map(table))).toEqual([50_000, 100_000, 150_000]);
    expect(total.stats.reused).toBe(1);
  });

  test.each([
    ["a native REPL", { repl: nativeRepl() }, "its REPL is no sandboxRepl()"],
    ["a hook that takes sub-invokes", { hooks: [{ name: "far", onSubInvoke() {} }] }, "sub-invokes elsewhere"],
    [
      "a callback",
      { scope: { retry: (fn) => fn() }, answer: `return retry(() => ${SUM})` },
      "passes a function of its own to retry",
    ],
    [
      "a write to the scope",
      { scope: { seen: [] }, answer: `seen.push(1); return ${SUM}` },
      "changes an object itself",
    ],
    [
      "data that contains itself",
      {
        scope: {
          get: () => {
            const list = [];
            list.push(list);
            return list;
          },
        },
        answer: `get(); return ${SUM}`,
      },
      "contains itself",
    ],
  ])("with %s, which no trial could follow, the model answers and a warning says why", async (_, options, why) => {
    const seen = warnings();
    const { total, model } = totalAgent(options);
    expect(await train(total)).toEqual(range(1, 4).map(totalOf));
    expect(model.lessons).toEqual([]);
    await expect.poll(() => seen).toEqual([expect.stringContaining(why)]);
    expect(seen[0]).toMatch(/^JAZ_AGENT_NO_REUSE/);
  });
});
