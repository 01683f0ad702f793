import { readFileSync } from "node:fs";
import { join } from "node:path";
import { invoke, tool } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { approval } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { record, replay } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/loopback.js";
import {
  callEach,
  invoiceOf,
  range,
  SUM,
  statesOf,
  teacher,
  textOf,
  totalAgent,
  totalOf,
  train,
  warnings,
} from "./support.js";

const programOf = (code) => `async ({ invoice }) => { ${code} }`;
const PRICE = "invoice.lines[0].price";

class Bank {
  #paid;
  constructor(paid) {
    this.#paid = paid;
    this.accounts = { pay: async (amount) => this.pay(amount) };
  }
  /** Sends the money. */
  pay(amount) {
    this.#paid.push(amount);
    return `receipt ${amount}`;
  }
  _pay(amount) {
    return this.pay(amount);
  }
}

const payTool = (paid) => tool({ description: "Pays", run: (amount) => new Bank(paid).pay(amount) });

/** Each way to hand an agent an effect: the call, and the scope that notes it in `paid`. */
const EFFECTS = [
  ["a tool", "pay", (paid) => ({ pay: payTool(paid) })],
  ["a tool in a record", "shop.pay", (paid) => ({ shop: { pay: payTool(paid) } })],
  ["an async function", "pay", (paid) => ({ pay: async (amount) => new Bank(paid).pay(amount) })],
  ["a sync function", "pay", (paid) => ({ pay: (amount) => new Bank(paid).pay(amount) })],
  ["a function that calls a tool", "pay", (paid) => ({ pay: (amount) => payTool(paid)(amount) })],
  ["a method", "bank.pay", (paid) => ({ bank: new Bank(paid) })],
  ["a member of a field", "bank.accounts.pay", (paid) => ({ bank: new Bank(paid) })],
  [
    "a member of a function",
    "http.post",
    (paid) => ({ http: Object.assign(() => {}, { post: (amount) => new Bank(paid).pay(amount) }) }),
  ],
  ["a method with an underscore", "bank._pay", (paid) => ({ bank: new Bank(paid) })],
  ["a proxy", "api.pay", (paid) => ({ api: new Proxy({ pay: (amount) => new Bank(paid).pay(amount) }, {}) })],
  [
    "a thenable",
    "query",
    // biome-ignore lint/suspicious/noThenProperty: a query builder runs when it is awaited
    (paid) => ({ query: (amount) => ({ then: (resolve) => resolve(new Bank(paid).pay(amount)) }) }),
  ],
  ["an instance that a call gave", "open().pay", (paid) => ({ open: () => new Bank(paid) })],
  [
    "a constructor",
    "((amount) => new Payment(amount).receipt)",
    (paid) => ({
      Payment: class Payment {
        constructor(amount) {
          this.receipt = new Bank(paid).pay(amount);
        }
      },
    }),
  ],
  [
    "a tool that starts an invoke",
    "pay",
    (paid) => ({
      pay: tool({
        description: "Pays",
        run: (amount) => invoke({ amount, send: payTool(paid) }, { model: scripted(["return send(amount)"]) }),
      }),
    }),
  ],
  [
    "another agent",
    "((amount) => payer({ amount }))",
    (paid) => ({
      payer: agent({
        name: "payer",
        task: "Pay",
        scope: { send: payTool(paid) },
        model: teacher("return send(amount)", '"no"'),
      }),
    }),
  ],
];

describe.each(EFFECTS)("through %s", (_, pay, scopeOf) => {
  test("no effect happens twice in learning, trials or a fallback", async () => {
    const [paid, code] = [[], `await ${pay}(${PRICE}); return ${SUM}`];
    const program = programOf(`await ${pay}(${PRICE}); if (${PRICE} > 100) throw new Error("dear"); return ${SUM}`);
    // The learner tries the call, and the model repeats it in two replies.
    const programs = () => `await ${pay}(1); return ${program}`;
    const answer = ({ turn }) => (turn === 1 ? `console.log(await ${pay}(${PRICE}))` : code);
    const { total, model } = totalAgent({ scope: scopeOf(paid), answer, programs });
    await train(total);
    expect([await total(invoiceOf(5)), await total(invoiceOf(500))]).toEqual([totalOf(5), totalOf(500)]);
    expect(paid).toEqual([1, 2, 3, 4, 5, 500]);
    expect(total.stats).toMatchObject({ reused: 1, fallbacks: 1 });
    const [told, shown] = model.requests.slice(5, 7).map(({ messages }) => messages.at(-1).content);
    expect(told).toMatch(/500.*\) gave /);
    expect(shown).toContain("receipt 500");
    await total.idle();
    expect(paid).toHaveLength(6);
  });
});

describe("a program that does not make the model's calls is retired", () => {
  const look = tool({ description: "Reads", idempotent: true, run: () => 1 });
  const afterFirst = (code, wrong) => programOf(`if (${PRICE} === 1) { ${code} } ${wrong}; return ${SUM}`);

  test.each([
    ["leaves one out", `await hold(${PRICE})`, "It left out pay(2)"],
    [
      "adds one",
      `await hold(${PRICE}); await pay(${PRICE}); await pay(0).catch(() => {})`,
      "pay(0), which the model did not",
    ],
    ["doubles one", `await hold(${PRICE}); await pay(${PRICE}); await pay(${PRICE})`, "more often than the model"],
    [
      "swaps two calls of one tool",
      `await hold(${PRICE}); await pay(0); await pay(${PRICE})`,
      "calls of pay in another order",
      `await hold(${PRICE}); await pay(${PRICE}); await pay(0)`,
    ],
    [
      "reads before the effect",
      `await look(); await hold(${PRICE})`,
      "calls of look in another order",
      `await hold(${PRICE}); await look()`,
    ],
    ["calls a plain function less often", "label(1)", "It left out label(1)", "label(1); label(1)"],
    ["swaps two", `await pay(${PRICE}); await hold(${PRICE})`, "calls of pay in another order"],
  ])("if it %s", async (_, wrong, reason, right = `await hold(${PRICE}); await pay(${PRICE})`) => {
    const code = `${right}; return ${SUM}`;
    const paid = [];
    const scope = { pay: payTool(paid), hold: payTool([]), look, label: () => "ok" };
    const { total } = totalAgent({ scope, answer: code, programs: [afterFirst(code, wrong), '"no"'] });
    await callEach(total, [invoiceOf(1), invoiceOf(2)]);
    expect(await total.programs()).toMatchObject([{ state: "retired", reason: expect.stringContaining(reason) }]);
    expect(paid.filter(Boolean)).toEqual(right.includes("pay") ? [1, 2] : []);
  });

  test("but not for a read that the model made once to look and again to use", async () => {
    const rate = tool({ description: "Gives a rate", run: (price) => ({ factors: [price, 3] }) });
    const use = `const { factors } = await rate(${PRICE}); return factors.pop() * ${SUM}`;
    const answer = ({ turn }) => (turn ? use : `console.log(await rate(${PRICE}))`);
    const { total } = totalAgent({ scope: { rate }, answer, programs: programOf(use) });
    await train(total);
    expect([await total(invoiceOf(9)), total.stats.reused]).toEqual([3 * totalOf(9), 1]);
  });
});

test("a result of a new shape stops the program before its next effect, even if it catches the error", async () => {
  const paid = [];
  const owed = tool({ description: "Owed", run: (price) => ({ amount: price, ...(price > 100 && { credit: 100 }) }) });
  const answer = `const debt = await owed(${PRICE}); await pay(debt.amount - (debt.credit ?? 0)); return ${SUM}`;
  const programs = programOf(
    `const { amount } = await owed(${PRICE}).catch(() => ({ amount: 0 })); await pay(amount); return ${SUM}`,
  );
  const { total, model } = totalAgent({ scope: { owed, pay: payTool(paid) }, answer, programs });
  await train(total);
  await total(invoiceOf(500));
  expect(paid).toEqual([1, 2, 3, 4, 400]);
  expect(model.requests[5].messages.at(-1).content).toContain("the result of owed/credit is new");
});

test("a function that is still running when the program throws is waited for, and not called again", async () => {
  const paid = [];
  const pay = async (amount) => paid.push(await new Promise((resolve) => setTimeout(resolve, 30, amount)));
  const programs = programOf(
    `const paying = pay(${PRICE}); if (${PRICE} > 100) throw new Error("dear"); await paying; return ${SUM}`,
  );
  const { total } = totalAgent({ scope: { pay }, answer: `await pay(${PRICE}); return ${SUM}`, programs });
  await train(total);
  await total(invoiceOf(500));
  expect(paid).toEqual([1, 2, 3, 4, 500]);
});

test("a served call is approved as any other, and nobody is asked in a trial or twice in a fallback", async () => {
  const [asked, paid] = [[], []];
  const hooks = [approval(({ argument }) => asked.push(argument) > 0 && argument !== 6)];
  const answer = `await pay(${PRICE}); return ${SUM}`;
  const programs = programOf(`await pay(${PRICE}); if (${PRICE} > 100) throw new Error("dear"); return ${SUM}`);
  const { total } = totalAgent({
    scope: { pay: payTool(paid) },
    hooks,
    programs,
    answer: (request) => (textOf(request).includes("refused") ? "return 0" : answer),
  });
  await train(total);
  expect([await total(invoiceOf(6)), await total(invoiceOf(500))]).toEqual([0, totalOf(500)]);
  expect([asked, paid]).toEqual([
    [1, 2, 3, 4, 6, 500],
    [1, 2, 3, 4, 500],
  ]);
});

test("a failure that the program passes over, and that no trial had, goes to the model", async () => {
  const send = tool({
    description: "Sends",
    run: (price) => (price === 9 ? Promise.reject(new Error("503")) : "sent"),
  });
  const answer = ({ turn }) => (turn ? "return -1" : `await send(${PRICE}); return ${SUM}`);
  const { total } = totalAgent({
    scope: { send },
    answer,
    programs: programOf(`await Promise.allSettled([send(${PRICE})]); return ${SUM}`),
  });
  await train(total);
  expect([await total(invoiceOf(8)), await total(invoiceOf(9))]).toEqual([totalOf(8), -1]);
});

test("an audit in which only the model makes some call retires the program", async () => {
  const alert = tool({ description: "Alerts", run: () => ({ ticket: 1 }) });
  const answer = `if (${PRICE} > 100) await alert(); return ${SUM}`;
  const { total } = totalAgent({ scope: { alert }, answer, audit: 1, programs: [programOf(`return ${SUM}`), '"no"'] });
  await callEach(
    total,
    [1, 2, 3, 4, 500].map((n) => invoiceOf(n)),
  );
  expect(await total.programs()).toMatchObject([
    { state: "retired", reason: expect.stringContaining("left out alert") },
  ]);
});

test("in a fallback an idempotent tool runs again under its old id, so a read is fresh and an effect happens once", async () => {
  const [charged, file] = [new Map(), join(scratchFolder(), "run.jsonl")];
  const charge = tool({
    description: "Charges",
    idempotent: true,
    run: (amount, { callId }) => void charged.set(callId, amount),
  });
  const count = tool({ description: "Counts", idempotent: true, run: () => charged.size });
  const steps = `await count(); await charge(${PRICE});`;
  const answer = ({ turn }) =>
    turn ? `await charge(${PRICE}); await charge(1); return count()` : `${steps} return ${SUM}`;
  const options = {
    scope: { charge, count },
    answer,
    programs: [programOf(`${steps} if (${PRICE} > 100) throw new Error("dear"); return ${SUM}`), '"no"'],
  };
  const calls = [1, 2, 3, 4, 500].map((n) => invoiceOf(n));
  const results = await callEach(totalAgent({ ...options, hooks: [record(file)] }).total, calls);
  expect([results.at(-1), [...charged.values()]]).toEqual([6, [1, 2, 3, 4, 500, 1]]);
  expect(await callEach(totalAgent({ ...options, hooks: [replay(file)] }).total, calls)).toEqual(results);
});

test("a program may sort a call's result, but is stopped before it writes to the scope", async () => {
  const [seen, prices] = [[], () => [3, 1, 2]];
  const body = `prices().sort()[0] * ${SUM}`;
  const programs = [programOf(`[[], seen][Math.floor(${PRICE} / 500)].push(1); return ${body}`), '"no"'];
  const { total } = totalAgent({ scope: { seen, prices }, answer: `return ${body}`, programs });
  await train(total);
  expect(await callEach(total, [invoiceOf(9), invoiceOf(500)])).toEqual([totalOf(9), totalOf(500)]);
  expect([seen, total.stats.reused]).toEqual([[], 1]);
});

test("a call that changes the data in its scope sees the change, and is not learnt from", async () => {
  const [seen, stock] = [warnings(), { widgets: 100 }];
  const take = tool({
    description: "Takes",
    run: (count) => void Object.assign(stock, { widgets: stock.widgets - count }),
  });
  const { total, model } = totalAgent({
    scope: { stock, take },
    answer: `stock.widgets; await take(${PRICE}); return stock.widgets`,
  });
  expect([await train(total), model.lessons]).toEqual([[99, 97, 94, 90], []]);
  await expect.poll(() => seen).toEqual([expect.stringContaining("stock.widgets in its scope changed")]);
});

test("objects in the scope are the caller's own, in the prompt, as arguments and as the result", async () => {
  const banks = [new Bank([]), new Bank([])];
  const scope = { banks, placeOf: tool({ description: "Finds", run: (bank) => banks.indexOf(bank) }) };
  const [code, plain] = ["return [await placeOf(banks[1]), banks[0]]", scripted(["return 1"])];
  await invoke({}, { scope, model: plain });
  const { total, model } = totalAgent({ scope, answer: code, returns: undefined });
  const [place, bank] = await total(invoiceOf(1));
  expect([place, bank === banks[0]]).toEqual([1, true]);
  expect(model.requests[0].messages[0]).toEqual(plain.requests[0].messages[0]);
});

test("a run that writes a file is not learnt from", async () => {
  const [seen, folder] = [warnings(), scratchFolder()];
  const log = join(folder, "log.txt");
  const answer = `fs.appendFile(${JSON.stringify(log)}, "x"); return ${SUM}`;
  const { total } = totalAgent({ repl: sandboxRepl({ write: [folder] }), answer });
  await callEach(
    total,
    range(1, 2).map((n) => invoiceOf(n)),
  );
  expect([readFileSync(log, "utf8"), await statesOf(total)]).toEqual(["xx", []]);
  await expect.poll(() => seen).toEqual([expect.stringContaining("its code writes a file")]);
});

test.each([
  [
    "a field of an instance that a call gave",
    "load().items",
    (items) => ({ load: () => Object.assign(new Bank([]), { items }) }),
  ],
  ["an object with methods that a call gave", "load().items", (items) => ({ load: () => ({ items, save() {} }) })],
  [
    "what a getter gives",
    "cart.items",
    (items) => ({
      cart: {
        get items() {
          return items;
        },
      },
    }),
  ],
])("a write to %s is not made again by a trial", async (_, list, scopeOf) => {
  const [items, code] = [[], `${list}.push(${PRICE}); return ${SUM}`];
  warnings();
  await train(totalAgent({ scope: scopeOf(items), answer: code, programs: programOf(code) }).total);
  expect(items).toEqual([1, 2, 3, 4]);
});

test("a fallback reads anew an iterator that the program left half read, and the program is not retired for leaving it", async () => {
  function* amounts(price) {
    yield* [1, price, 2];
  }
  const adding = (guard) =>
    `let sum = 0; for (const amount of amounts(${PRICE})) { ${guard}; sum += amount } return sum`;
  const programs = [programOf(adding('if (amount > 100) throw new Error("dear")')), '"no"'];
  const { total } = totalAgent({ scope: { amounts }, answer: adding(""), programs });
  await train(total);
  expect(await callEach(total, [invoiceOf(500), invoiceOf(9)])).toEqual([503, 12]);
  expect(total.stats).toMatchObject({ reused: 1, fallbacks: 1 });
});

test.each([
  ["makes it too is served", `notify(${PRICE});`, 1],
  ["leaves it out is not", "", 0],
])("if the model does not wait for a call, a program that %s", async (_, call, reused) => {
  warnings();
  const notified = [];
  const notify = (price) => new Promise(() => notified.push(price));
  const { total } = totalAgent({
    scope: { notify },
    answer: `notify(${PRICE}); return ${SUM}`,
    programs: programOf(`${call} return ${SUM}`),
  });
  await callEach(
    total,
    range(1, 5).map((n) => invoiceOf(n)),
  );
  expect([notified, total.stats.reused]).toEqual([range(1, 5), reused]);
});

test("a call of the program's that never ends does not hold up the fallback for ever", async () => {
  const rate = async (price) => (price === 9 ? new Promise(() => {}) : 1);
  const late = 'new Promise((_, reject) => setTimeout(reject, 200, new Error("late")))';
  const code = `return ${SUM} * await Promise.race([rate(${PRICE}), ${late}])`;
  const { total } = totalAgent({
    scope: { rate },
    answer: ({ turn }) => (turn ? "return 0" : code),
    programs: programOf(code),
  });
  await train(total);
  expect([await total(invoiceOf(9)), total.stats.fallbacks]).toEqual([0, 1]);
});

test("recording runs no getter, and takes equal URLs for equal arguments", async () => {
  const broken = {
    get secret() {
      throw new Error("Not loaded.");
    },
  };
  const scope = { config: { broken }, get: async () => ({ broken }) };
  const code = `await get(new URL("https://example.com/" + ${PRICE})); return ${SUM}`;
  const { total } = totalAgent({ scope, answer: code, programs: programOf(code) });
  await train(total);
  expect([await total(invoiceOf(9)), total.stats.reused]).toEqual([59, 1]);
});

test("a row that is an instance has a shape, and inputs that recur can teach a new one", async () => {
  class Row {}
  let fields = {};
  const load = (price) => Object.assign(new Row(), { price }, fields);
  const code = `return load(${PRICE}).price`;
  const { total } = totalAgent({ scope: { load }, answer: code, programs: programOf(code) });
  await train(total);
  fields = { note: "new" };
  await callEach(total, [invoiceOf(2), invoiceOf(3)]);
  expect(total.stats).toMatchObject({ fallbacks: 1, reused: 1 });
});
