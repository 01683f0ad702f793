import { readFileSync } from "node:fs";
import { join } from "node:path";
import { invoke, tool } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { approval } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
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
    expect(told).toMatch(/500.*\) gave .*receipt 500/);
    expect(shown).toContain("receipt 500");
    await total.idle();
    expect(paid).toHaveLength(6);
  });
});

describe("a program that does not make the model's calls is retired", () => {
  const code = `await hold(${PRICE}); await pay(${PRICE}); return ${SUM}`;
  const afterFirst = (wrong) => programOf(`if (${PRICE} === 1) { ${code} } ${wrong}; return ${SUM}`);

  test.each([
    ["leaves one out", `await hold(${PRICE})`, "It left out pay(2)"],
    [
      "adds one",
      `await hold(${PRICE}); await pay(${PRICE}); await pay(0).catch(() => {})`,
      "pay(0), which the model did not",
    ],
    ["doubles one", `await hold(${PRICE}); await pay(${PRICE}); await pay(${PRICE})`, "more often than the model"],
    ["swaps two", `await pay(${PRICE}); await hold(${PRICE})`, "in the order pay, hold"],
  ])("if it %s", async (_, wrong, reason) => {
    const paid = [];
    const scope = { pay: payTool(paid), hold: payTool([]) };
    const { total } = totalAgent({ scope, answer: code, programs: [afterFirst(wrong), '"no"'] });
    await callEach(total, [invoiceOf(1), invoiceOf(2)]);
    expect(await total.programs()).toMatchObject([{ state: "retired", reason: expect.stringContaining(reason) }]);
    expect(paid).toEqual([1, 2]);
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

test("data in the scope is read-only, since a trial would write to it again", async () => {
  const seen = [];
  const { total, model } = totalAgent({
    scope: { seen },
    answer: ({ turn }) => (turn ? `return ${SUM}` : "seen.push(1)"),
  });
  await total(invoiceOf(1));
  expect([seen, textOf(model.requests[1])]).toEqual([[], expect.stringContaining("This data is read-only")]);
});

test("an object in the scope is shown as in any invoke, and its fields follow its methods", async () => {
  class Counter {
    count = 0;
    /** Adds to the count. */
    add(amount) {
      this.count += amount;
    }
    get double() {
      return 2 * this.count;
    }
  }
  const code = "counter.add(2); return counter.count + counter.double";
  const plain = scripted([code]);
  await invoke({}, { scope: { counter: new Counter(), bank: new Bank([]) }, model: plain });
  const { total, model } = totalAgent({ scope: { counter: new Counter(), bank: new Bank([]) }, answer: code });
  expect(await total(invoiceOf(1))).toBe(6);
  expect(model.requests[0].messages[0].content).toBe(plain.requests[0].messages[0].content);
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
  await expect.poll(() => seen).toEqual([expect.stringContaining("it writes files")]);
});
