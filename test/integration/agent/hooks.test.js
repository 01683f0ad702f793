import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { configure, invoke, stream, tool, withOptions } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { approval, budgetPool } from "jaz-ts/hooks";
import { memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, replay, resume } from "jaz-ts/trace";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../support/loopback.js";
import {
  callEach,
  invoiceOf,
  isLearning,
  range,
  SUM,
  SUM_PROGRAM,
  statesOf,
  textOf,
  totalAgent,
  totalOf,
  train,
  warnings,
} from "./support.js";

const PRICE = "invoice.lines[0].price";

describe("learning never touches the caller's result", () => {
  test("the result comes while the learner has not answered, and a call's signal does not end learning", async () => {
    let answer;
    const { total } = totalAgent({
      programs: () =>
        new Promise((resolve) => {
          answer = resolve;
        }),
    });
    const controller = new AbortController();
    expect(await total(invoiceOf(1), { signal: controller.signal })).toBe(19);
    controller.abort();
    await expect.poll(() => answer).toBeDefined();
    expect(await total(invoiceOf(2))).toBe(24);
    answer(`return ${SUM_PROGRAM}`);
    await total.idle();
    expect(await total.programs()).toMatchObject([{ state: "candidate", trials: 1 }]);
  });

  test("the agent's own signal ends it", async () => {
    const [controller] = [new AbortController(), warnings()];
    const { total, model } = totalAgent({ signal: controller.signal, programs: () => new Promise(() => {}) });
    await total(invoiceOf(1));
    await expect.poll(() => model.lessons).toHaveLength(1);
    controller.abort();
    await total.idle();
    expect(await total.programs()).toEqual([]);
  });

  test("a learner that fails, or never ends its work, gives a warning", async () => {
    const seen = warnings();
    const failing = totalAgent({ programs: () => new Error("The provider is down.") });
    const endless = totalAgent({ programs: () => "console.log(1)" });
    for (const { total } of [failing, endless]) expect(await callEach(total, [invoiceOf(1)])).toEqual([19]);
    expect(endless.model.lessons).toHaveLength(4);
    await expect.poll(() => seen).toEqual([expect.stringContaining("is down"), expect.stringContaining("in 4 turns")]);
  });

  test("inside another invoke it neither holds that up nor appears in its stream or its conversation", async () => {
    let answer;
    const { total } = totalAgent({
      programs: () =>
        new Promise((resolve) => {
          answer = resolve;
        }),
    });
    const script = () => scripted(["const sum = await total(inputs); await learning(); return sum", "return 2"]);
    const inputs = {
      total,
      inputs: invoiceOf(1),
      learning: () =>
        expect
          .poll(() => answer)
          .toBeDefined()
          .then(() => {}),
    };
    const [run, roots] = [stream(inputs, { model: script() }), new Set()];
    for await (const event of run) if (event.depth === 1) roots.add(event.invokeId);
    expect([await run.result, roots.size]).toEqual([19, 1]);
    answer('return "no"');
    await total.idle();

    const second = totalAgent();
    const chat = conversation({ ...inputs, total: second.total }, { model: script() });
    expect(await chat.send("Total it")).toBe(19);
    await second.total.idle();
    expect([await chat.send("Again"), await statesOf(second.total)]).toEqual([2, ["candidate"]]);
  });
});

describe("learning is under the call's hooks", () => {
  const places = {
    "the agent": (hooks) => [totalAgent({ hooks }), (call) => call()],
    "the call": (hooks) => [totalAgent(), (call) => call({ hooks })],
    withOptions: (hooks) => [totalAgent(), (call) => withOptions({ hooks }, call)],
    configure(hooks) {
      configure({ hooks });
      onTestFinished(() => configure({ hooks: undefined }));
      return [totalAgent(), (call) => call()];
    },
  };

  test.each(Object.keys(places))("a budget of %s that is spent allows none", async (place) => {
    const seen = warnings();
    const [{ total, model }, around] = places[place]([budgetPool({ calls: 1 })]);
    expect(await around((options) => total(invoiceOf(1), options))).toBe(19);
    await total.idle();
    expect(model.requests).toHaveLength(1);
    await expect.poll(() => seen).toEqual([expect.stringMatching(/could not learn.*budget/i)]);
  });

  test("the budget and the redactor of an enclosing invoke apply", async () => {
    const { total, model } = totalAgent();
    const budget = budgetPool({ calls: 10 });
    const redact = (message) => ({ ...message, content: message.content.replaceAll("hunter2", "[redacted]") });
    const redactor = { name: "redactor", queryEnter: () => ({ view: (messages) => messages.map(redact) }) };
    const inputs = { total, inputs: invoiceOf(1, { password: "hunter2" }) };
    await invoke(inputs, { model: scripted(["return total(inputs)"]), hooks: [budget, redactor] });
    await total.idle();
    expect([budget.spent.calls, textOf(model.lessons[0]).includes("hunter2")]).toEqual([3, false]);
  });

  test("attempts that a budget refuses do not put off learning, and trials that it refuses do not stop serving", async () => {
    warnings();
    const discounted = `${SUM} - (invoice.discount ?? 0)`;
    const asking = `async ({ invoice }) => await invoke({ invoice }) && ${discounted}`;
    const { total } = totalAgent({ answer: `return ${discounted}`, programs: [SUM_PROGRAM, asking] });
    const tight = (n) => total(invoiceOf(n), { hooks: [budgetPool({ calls: 1 })] }).then(total.idle);
    for (const n of range(11, 20)) await tight(n);
    await train(total);
    await callEach(total, [invoiceOf(5, { discount: 1 })]);
    expect(await statesOf(total)).toEqual(["serving", "candidate"]);
    for (const n of range(21, 30)) await tight(n);
    expect(total.stats.reused).toBe(4);
  });

  test("a call's own journal and stream are not the learner's, so a retry of that call can open the journal", async () => {
    let answer;
    const { total } = totalAgent({ programs: () => new Promise((resolve) => (answer = resolve)) });
    const [store, texts] = [memoryStore(), []];
    const hooks = () => [resume({ store, id: "call" }), { name: "stream", onText: ({ delta }) => texts.push(delta) }];
    await total(invoiceOf(1), { hooks: hooks() });
    await expect.poll(() => answer).toBeDefined();
    expect(await total(invoiceOf(1), { hooks: hooks() })).toBe(19);
    answer('return "no"');
    await total.idle();
    expect(texts).toEqual([`return ${SUM}`]);
  });

  test("of many tenants, only a few learn at once", async () => {
    const answers = [];
    const { total } = totalAgent({ programs: () => new Promise((resolve) => answers.push(resolve)) });
    for (const n of range(1, 8)) await total(invoiceOf(n), { tenant: `t${n}` });
    for (const done of [0, 4]) {
      await expect.poll(() => answers).toHaveLength(done + 4);
      await sleep(100);
      expect(answers).toHaveLength(done + 4);
      for (const answer of answers) answer('return "no"');
    }
  });

  test("a served call needs no budget", async () => {
    const { total } = totalAgent({ hooks: [budgetPool({ calls: 5 })] });
    expect(
      (
        await callEach(
          total,
          range(1, 8).map((n) => invoiceOf(n)),
        )
      ).at(-1),
    ).toBe(totalOf(8));
  });
});

describe("journals", () => {
  function paying(paid, options) {
    const owed = tool({
      description: "Owed",
      idempotent: true,
      run: (price) => ({ price, ...(price === 66 && { late: true }) }),
    });
    const pay = tool({ description: "Pays", run: (amount) => `receipt ${paid.push(amount)}` });
    const fine = tool({ description: "Fines", run: () => paid.push("fine") });
    const steps = `await pay((await owed(${PRICE})).price);`;
    const answer = `${steps} if (${PRICE} > 100) await fine(); return ${SUM}`;
    const programs = [
      `async ({ invoice }) => { ${steps} if (${PRICE} > 100) throw new Error("dear"); return ${SUM} }`,
      '"no"',
    ];
    return totalAgent({ scope: { owed, pay, fine }, answer, programs, ...options });
  }

  test("learning, trials, served calls and fallbacks are recorded, and replay with no model and no programs", async () => {
    const [file, paid] = [join(scratchFolder(), "run.jsonl"), []];
    const prices = [1, 2, 3, 4, 5, 66, 500];
    const calls = prices.map((n) => invoiceOf(n));
    await callEach(paying(paid, { hooks: [record(file)] }).total, calls);
    const { roots, usage } = await readTrace(file);
    const kinds = roots.map(({ turns }) => {
      const { program } = turns[0].queries[0].reply;
      return program ? (program.isTrial ? "trial" : ["served", "fallback"][turns.length - 1]) : "model";
    });
    expect(kinds.join(" ")).toBe(
      "model model trial model trial model trial model trial served fallback trial fallback trial model",
    );
    expect(usage.calls).toBe(8);

    const again = paying(paid, { hooks: [replay(file)], model: scripted([]) }).total;
    expect(await callEach(again, calls)).toEqual(prices.map(totalOf));
    expect([paid, await again.programs()]).toEqual([[...prices, "fine"], []]);
  });

  test("under resume, a second call with the same inputs is not mistaken for the first one's trial", async () => {
    const [file, paid] = [join(scratchFolder(), "run.jsonl"), []];
    await callEach(paying(paid, { hooks: [resume(file)] }).total, [invoiceOf(1)]);
    await callEach(paying(paid, { hooks: [resume(file)] }).total, [invoiceOf(1), invoiceOf(1)]);
    expect(paid).toEqual([1, 1]);
  });

  test("a fallback that pauses for approval repeats no effect of the program's when a new process goes on", async () => {
    const [store, paid] = [memoryStore(), []];
    await train(paying(paid, { store }).total);
    const attempt = (answer) => {
      const hooks = [resume({ store, id: "call" }), approval(({ name }) => name !== "fine" || answer)];
      return paying(paid, { store }).total(invoiceOf(500), { hooks });
    };
    await expect(attempt(approval.later)).rejects.toMatchObject({ name: "PausedError" });
    expect(await attempt(true)).toBe(totalOf(500));
    expect(paid).toEqual([1, 2, 3, 4, 500, "fine"]);
  });

  test("nor one of a plain function, which is another object there", async () => {
    const [store, paid] = [memoryStore(), []];
    const options = () => {
      const fine = tool({ description: "Fines", run: () => {} });
      return { store, scope: { owed: async (price) => ({ price }), pay: (amount) => void paid.push(amount), fine } };
    };
    await train(paying(paid, options()).total);
    const attempt = (answer) =>
      paying(paid, options()).total(invoiceOf(500), { hooks: [resume({ store, id: "call" }), approval(() => answer)] });
    await expect(attempt(approval.later)).rejects.toMatchObject({ name: "PausedError" });
    expect([await attempt(true), paid]).toEqual([totalOf(500), [1, 2, 3, 4, 500]]);
  });

  test("a served call that pauses goes on as that program, though it has been retired", async () => {
    const [store, paid] = [memoryStore(), []];
    const { total, model } = paying(paid, { store });
    await train(total);
    const attempt = (answer) =>
      total(invoiceOf(9), { hooks: [resume({ store, id: "call" }), approval(({ name }) => name !== "pay" || answer)] });
    await expect(attempt(approval.later)).rejects.toMatchObject({ name: "PausedError" });
    await total.retire((await total.programs())[0].id);
    expect(await attempt(true)).toBe(totalOf(9));
    expect([paid, model.requests.filter((request) => !isLearning(request)).length]).toEqual([[1, 2, 3, 4, 9], 4]);
  });
});
