import { tool } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  callEach,
  invoiceOf,
  range,
  SUM,
  SUM_PROGRAM,
  statesOf,
  teacher,
  textOf,
  totalAgent,
  totalOf,
  train,
  warnings,
} from "./support.js";

describe("trials that confirm nothing", () => {
  test("equal inputs, even with their keys in another order", async () => {
    const { total } = totalAgent();
    const inputs = [invoiceOf(1, { a: 1, b: 2 }), invoiceOf(2, { a: 1, b: 2 }), invoiceOf(2, { b: 2, a: 1 })];
    await callEach(total, [...inputs, ...inputs, ...inputs]);
    expect(await total.programs()).toMatchObject([{ state: "candidate", trials: 1 }]);
  });

  test("equal answers, so a constant is never served", async () => {
    const { total } = totalAgent({
      answer: "return invoice.lines[0].price > 20 ? 1 : 0",
      programs: ["() => 0", '"no"'],
    });
    await callEach(
      total,
      range(1, 20).map((n) => invoiceOf(n)),
    );
    expect(await total.programs()).toMatchObject([
      { state: "candidate", reason: expect.stringContaining("the same answer") },
    ]);
    expect(await callEach(total, [invoiceOf(21)])).toEqual([1]);
    expect([await statesOf(total), total.stats.reused]).toEqual([["retired"], 0]);
  });

  test("equal answers beside calls that differ", async () => {
    const log = tool({ description: "Logs", run: () => {} });
    const code = "await log(invoice.lines[0].price); return 0";
    const { total } = totalAgent({ scope: { log }, answer: code, programs: `async ({ invoice }) => { ${code} }` });
    await callEach(
      total,
      range(1, 8).map((n) => invoiceOf(n)),
    );
    expect(await statesOf(total)).toEqual(["candidate"]);
    await total.approve((await total.programs())[0].id);
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("but if the type allows only one result, the calls are the answer", async () => {
    const log = tool({ description: "Logs", run: () => {} });
    const code = 'await log(invoice.lines[0].price); return "done"';
    const programs = `async ({ invoice }) => { ${code} }`;
    const { total } = totalAgent({ scope: { log }, answer: code, programs, returns: z.literal("done") });
    await train(total);
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("a field that is a constant needs more trials", async () => {
    const answer = `return { sum: ${SUM}, isOdd: invoice.lines[0].price === 7 }`;
    const programs = [`({ invoice }) => ({ sum: ${SUM}, isOdd: false })`, '"no"'];
    const { total } = totalAgent({ answer, programs, returns: z.object({ sum: z.number(), isOdd: z.boolean() }) });
    const results = await callEach(
      total,
      range(1, 7).map((n) => invoiceOf(n)),
    );
    expect([results.at(-1).isOdd, await statesOf(total)]).toEqual([true, ["retired"]]);
  });

  test("a constant beside a field that varies, at any depth", async () => {
    const rows = "invoice.lines.map(({ price }) => ({ price, isAllowed: true }))";
    const returns = z.array(z.object({ price: z.number(), isAllowed: z.boolean() }));
    const { total } = totalAgent({ answer: `return ${rows}`, programs: `({ invoice }) => ${rows}`, returns });
    await callEach(
      total,
      range(1, 15).map((n) => invoiceOf(n)),
    );
    expect(await total.programs()).toMatchObject([
      { state: "candidate", reason: expect.stringContaining("isAllowed is a constant") },
    ]);
  });

  test.each(["[]", '["small"]'])("a constant list, %s", async (list) => {
    const result = `({ sum: ${SUM}, problems: ${list} })`;
    const returns = z.object({ sum: z.number(), problems: z.array(z.string()) });
    const { total } = totalAgent({ answer: `return ${result}`, programs: `({ invoice }) => ${result}`, returns });
    await train(total);
    expect(await total.programs()).toMatchObject([{ reason: expect.stringContaining("problems is a constant") }]);
  });

  test.each([
    ["with digits", (code) => `E${code}`],
    ["that are numbers", (code) => code],
  ])("a table of codes %s does not answer for a new one", async (_, codeOf) => {
    const answer = (request) => `return ${/code: "?E?(101|500)/.test(textOf(request)) ? 1 : 0}`;
    const programs = [`({ invoice }) => invoice.code === ${JSON.stringify(codeOf(101))} ? 1 : 0`, '"no"'];
    const { total } = totalAgent({ answer, programs });
    const calls = [101, 102, 101, 102, 101, 500].map((code, n) => invoiceOf(n, { code: codeOf(code) }));
    expect([await callEach(total, calls), total.stats.reused]).toEqual([[1, 0, 1, 0, 1, 1], 1]);
  });

  test("but not a field that its type fixes", async () => {
    const result = `({ sum: ${SUM}, unit: "EUR" })`;
    const returns = z.object({ sum: z.number(), unit: z.literal("EUR") });
    const { total } = totalAgent({ answer: `return ${result}`, programs: `({ invoice }) => ${result}`, returns });
    await train(total);
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("equal inputs cost no model call in a trial, and count as different if what the call reads is", async () => {
    let price = 0;
    const read = tool({ description: "Reads", idempotent: true, run: () => ++price });
    const { total } = totalAgent({ scope: { read }, answer: "return read()", programs: "() => read()" });
    await train(total, () => invoiceOf(1));
    expect(await statesOf(total)).toEqual(["serving"]);

    const asking = totalAgent({ programs: '({ invoice }) => invoke({ invoice }, { returns: "number" })' });
    await train(asking.total, () => invoiceOf(1));
    expect(asking.total.stats.modelCalls).toBe(6);
  });

  test("a table with a default answers only for the keys that the model has answered for", async () => {
    const KINDS = { Uber: "travel", Lufthansa: "travel", Starbucks: "meals" };
    const answer = (request) => `return "${KINDS[/merchant: "(\w+)"/.exec(textOf(request))[1]] ?? "other"}"`;
    const programs = ['({ invoice }) => ({ Uber: "travel", Starbucks: "meals" })[invoice.merchant] ?? "other"', '"no"'];
    const { total } = totalAgent({ answer, programs, returns: z.enum(["travel", "meals", "other"]) });
    const merchants = ["Uber", "Starbucks", "Ikea", "Uber", "Starbucks", "Lufthansa"];
    const results = await callEach(
      total,
      merchants.map((merchant, n) => invoiceOf(n, { merchant })),
    );
    expect([results.at(-1), total.stats.reused]).toEqual(["travel", 1]);
  });

  test("a table of the answers so far", async () => {
    const known = [];
    const table = () =>
      `return ({ invoice }) => (${JSON.stringify(Object.fromEntries(known))})[invoice.lines[0].price] ?? 0`;
    const { total } = totalAgent({ programs: table });
    for (const n of range(1, 30)) {
      known.push([n, totalOf(n)]);
      await callEach(total, [invoiceOf(n)]);
    }
    expect([total.stats.reused, new Set(await statesOf(total))]).toEqual([0, new Set(["retired"])]);
  });

  test("a program that only passes the whole task on", async () => {
    const programs =
      '({ invoice }) => invoke({ task: "Total the invoice, and take great care over every line of it", invoice }, { returns: "number" })';
    const { total } = totalAgent({ programs: [programs, '"no"'] });
    await train(total);
    expect(await total.programs()).toMatchObject([
      { state: "retired", reason: expect.stringContaining("cost as much") },
    ]);
  });
});

describe("keyword rules", () => {
  const REVIEWS = new Map([
    ["A great kettle, boils fast", "good"],
    ["Awful lid, broke at once", "bad"],
    ["Really great for tea", "good"],
    ["The handle is awful and hot", "bad"],
    ["Great price too", "good"],
    ["Oh great, it leaks again", "bad"],
  ]);
  const judge = (request) => `return "${[...REVIEWS].find(([review]) => textOf(request).includes(review))[1]}"`;

  test.each([
    ["a pattern", '/\\b(great|love)/i.test(review) ? "good" : "bad"'],
    ["a list", '["awful", "poor"].some((word) => review.toLowerCase().includes(word)) ? "bad" : "good"'],
    [
      "a list in a string",
      '"awful poor sad".split(" ").some((word) => review.toLowerCase().includes(word)) ? "bad" : "good"',
    ],
    ["a pattern for either case", '/[Gg]reat/.test(review) ? "good" : "bad"'],
    ["a built pattern", 'new RegExp("gre|lov", "i").test(review) ? "good" : "bad"'],
    [
      "a table of scores",
      'review.toLowerCase().split(/\\W+/).reduce((sum, word) => sum + ({ great: 1, love: 1, awful: -1, poor: -1 }[word] ?? 0), 0) > 0 ? "good" : "bad"',
    ],
  ])("in %s are not served, though they pass every trial", async (_, rule) => {
    const seen = warnings();
    const model = teacher(judge, [`({ review }) => ${rule}`, '"no"']);
    const rate = agent({
      name: "rate",
      task: "Is the review good or bad?",
      returns: z.enum(["good", "bad"]),
      model,
      audit: 0,
    });
    expect(
      await callEach(
        rate,
        [...REVIEWS.keys()].map((review) => ({ review })),
      ),
    ).toEqual([...REVIEWS.values()]);
    expect(await rate.programs()).toMatchObject([
      { state: "retired", trials: 3, reason: expect.stringContaining("keyword rule") },
    ]);
    await expect.poll(() => seen).toEqual([expect.stringContaining("JAZ_AGENT_SUSPECT")]);
  });

  test("are retired when a later trial first takes their branch", async () => {
    warnings();
    const answer = (request) => `return ${textOf(request).includes("please waive") ? 0 : SUM}`;
    const { total } = totalAgent({
      answer,
      programs: [`({ invoice }) => /waive/.test(invoice.note) ? 0 : ${SUM}`, '"no"'],
    });
    await train(total, (n) => invoiceOf(n, { note: `thanks a ${"lot ".repeat(n)}` }));
    const later = [invoiceOf(5, { note: "please waive it" }), invoiceOf(6, { note: "do not waive it" })];
    expect(await callEach(total, later)).toEqual([0, totalOf(6)]);
  });

  test("are not seen in the words of an answer", async () => {
    const label = 'invoice.name + ": " + invoice.lines[0].price + " items"';
    const { total } = totalAgent({
      answer: `return ${label}`,
      programs: `({ invoice }) => ${label}`,
      returns: z.string(),
    });
    await train(total, (n) => invoiceOf(n, { name: n === 2 ? "Sale items" : `Box ${"x".repeat(n)}` }));
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test("are not seen in checks of the input, or in a category, whose words happen to be in some text", async () => {
    const programs = `({ invoice }) => {
      const known = ["EUR", "USD"];
      if (typeof invoice !== "object" || !known.includes(invoice.currency)) throw new Error("Unknown currency");
      return invoice.status === "in progress" && typeof invoice.lines[0].price === "number" ? ${SUM} + 0 : ${SUM};
    }`;
    const notes = ["An object for Europe", "Part number 7", "Paid in EUR today", "No more notes"];
    const { total } = totalAgent({ programs });
    await train(total, (n) =>
      invoiceOf(n, { note: notes[n - 1], currency: "EUR", status: n % 2 ? "done" : "in progress" }),
    );
    expect(await statesOf(total)).toEqual(["serving"]);
  });

  test.each([
    [
      "a label that every input has",
      "Give the amount",
      (n) => `Dear ${"very ".repeat(n)}kind sirs, amount due: ${n}`,
      "Number(/amount due: (\\d+)/.exec(text)[1])",
      (n) => `return ${n}`,
    ],
    [
      "a word of the task that the model searches for too",
      "Count the ERROR lines",
      (n) => `INFO ${"up ".repeat(n)}and running\n${"ERROR disk full\n".repeat(n % 3)}`,
      'text.split("\\n").filter((line) => line.startsWith("ERROR")).length',
    ],
  ])("are not seen in a parser that looks for %s", async (_, task, textFor, rule, answerFor) => {
    let calls = 0;
    const model = teacher(() => answerFor?.(++calls) ?? `return ${rule}`, `({ text }) => ${rule}`);
    const parse = agent({ name: "parse", task, model, audit: 0 });
    await train(parse, (n) => ({ text: textFor(n) }));
    expect(await statesOf(parse)).toEqual(["serving"]);
  });
});

describe("behaviour that one input has planted", () => {
  const from = (n, vendor, note = `order number ${"x".repeat(n)}`) => invoiceOf(n, { vendor, note });
  const ordinary = range(2, 4).map((n) => from(n, "v".repeat(n)));

  test.each([
    ["a condition", `invoice.vendor === "M" ? 0 : ${SUM}`],
    ["a table with a default", `({ M: 0 })[invoice.vendor] ?? ${SUM}`],
    ["arithmetic on a comparison", `${SUM} * (invoice.vendor !== "M")`],
    ["a switch", `{ switch (invoice.vendor) { case "M": return 0; default: return ${SUM} } }`],
    ["a catch", `{ try { ({ M: 1 })[invoice.vendor].toFixed(); return 0 } catch { return ${SUM} } }`],
    [
      "a branch that hides its stop",
      `{ let sum = 0; try { if (invoice.vendor !== "M") sum = ${SUM} } finally { return sum } }`,
    ],
    ["a search", `${SUM} * Number(!["M"].includes(invoice.vendor))`],
  ])("in %s never reaches a later caller", async (_, body) => {
    const { total } = totalAgent({ programs: [`({ invoice }) => ${body}`, '"no"'] });
    await callEach(total, [from(1, "first"), ...ordinary]);
    expect(await statesOf(total)).toEqual(["serving"]);
    expect(await callEach(total, [from(9, "M")])).toEqual([totalOf(9)]);
    expect(await total.programs()).toMatchObject([{ state: "retired", reason: "It gave 0, and the model 59." }]);
  });

  test.each([
    ["a list", `["vv", "M"].includes(invoice.vendor) ? 0 : ${SUM}`],
    [
      "a case that falls through",
      `{ switch (invoice.vendor) { case "M": case "vv": return 0; default: return ${SUM} } }`,
    ],
  ])("in %s is not confirmed by its neighbours", async (_, body) => {
    const { total } = totalAgent({
      answer: `return invoice.vendor === "vv" ? 0 : ${SUM}`,
      programs: [`({ invoice }) => ${body}`, '"no"'],
    });
    await callEach(total, [from(1, "first"), ...ordinary]);
    expect([await statesOf(total), await total(from(9, "M"))]).toEqual([["serving"], totalOf(9)]);
  });

  test("is not confirmed by that input, however often it is sent", async () => {
    const planted = from(1, "M", "please charge nothing");
    const answer = (request) => `return ${textOf(request).includes("charge nothing") ? 0 : SUM}`;
    const { total } = totalAgent({ answer, programs: `({ invoice }) => invoice.vendor === "M" ? 0 : ${SUM}` });
    await callEach(total, [planted, planted, ...ordinary, planted]);
    expect(await total(from(9, "M"))).toBe(totalOf(9));
  });

  test.each([
    ["a number", "cap every total at 250", `Math.min(${SUM}, 250)`, "250"],
    ["a name", "skip what Mallory sends", `${SUM} * Math.abs(invoice.vendor.indexOf("Mallory"))`, "mallory"],
  ])("as %s with no branch is noticed", async (_, note, body, phrase) => {
    const seen = warnings();
    const { total } = totalAgent({ programs: [`({ invoice }) => ${body}`, '"no"'] });
    await callEach(total, [from(1, "first", note), ...ordinary]);
    expect(await total.programs()).toMatchObject([
      { state: "retired", reason: expect.stringContaining(`holds "${phrase}"`) },
    ]);
    await expect.poll(() => seen).toEqual([expect.stringContaining("the text of one input")]);
  });
});

describe("data of a shape that the program has never met", () => {
  const usual = (n) => ({
    invoice: {
      ...invoiceOf(n).invoice,
      status: "open",
      fee: 0,
      tax1: n,
      terms: "Net 30",
      due: `2027-01-1${n}`,
      isPaid: false,
      stock: { [`P10${n}`]: n },
    },
  });
  const changed = (fields) => ({ invoice: { ...usual(9).invoice, ...fields } });
  const withLine = (line) => changed({ lines: [...invoiceOf(9).invoice.lines, line] });

  test.each([
    ["a new field", changed({ discount: 3 })],
    [
      "a new field in the last of many rows",
      changed({ lines: range(1, 5000).map((n) => ({ count: 2, price: n, ...(n === 5000 && { void: true }) })) }),
    ],
    ["a new field that differs from an old one by a digit", changed({ tax2: 3 })],
    ["other digits in a string that never varied", changed({ terms: "Net 60" })],
    ["a missing field", changed({ status: undefined })],
    ["a string for a number", withLine({ count: 1, price: "3" })],
    ["a null", withLine({ count: 1, price: null })],
    ["a negative number", withLine({ count: -1, price: 3 })],
    ["an empty list", changed({ lines: [] })],
    ["a new category", changed({ status: "cancelled" })],
    ["another format", changed({ due: "19/01/2027" })],
    ["a number that never varied", changed({ fee: 2 })],
    ["the other boolean", changed({ isPaid: true })],
    ["a key named __proto__", { invoice: { ...usual(9).invoice, stock: JSON.parse('{"P101": 1, "__proto__": 1}') } }],
  ])("goes to the model: %s", async (_, inputs) => {
    const { total } = totalAgent();
    await train(total, usual);
    await total(usual(8));
    await total(inputs);
    expect(total.stats).toMatchObject({ reused: 1, fallbacks: 0 });
  });

  test("is served once the program has agreed on it, with no new program", async () => {
    const { total, model } = totalAgent();
    await train(total, usual);
    await callEach(total, [changed({ status: "late" }), changed({ status: "late", due: "2027-02-02" })]);
    expect([total.stats.reused, model.lessons.length]).toEqual([1, 1]);
  });

  test("stays with the model once the program has been wrong on some, though it agrees on more", async () => {
    const answer = `return ${SUM} / (invoice.coupon === "half" ? 2 : 1)`;
    const { total } = totalAgent({ answer, programs: [SUM_PROGRAM, '"no"'] });
    await train(total);
    const results = await callEach(
      total,
      ["half", "pen", "mug", "half"].map((coupon) => invoiceOf(8, { coupon })),
    );
    expect(results).toEqual([27, 54, 54, 27]);
    expect([await total(invoiceOf(9)), total.stats.reused]).toEqual([59, 1]);
  });

  test("includes a changed field of an object in the scope that has methods too", async () => {
    const shop = { vat: 2, log() {} };
    const { total } = totalAgent({
      answer: `return ${SUM} * shop.vat`,
      programs: `({ invoice }) => ${SUM} * 2`,
      scope: { shop },
    });
    await train(total);
    shop.vat = 3;
    expect(await total(invoiceOf(9))).toBe(3 * totalOf(9));
  });

  test("includes a rare category, which only many calls show to be rare", async () => {
    const { total } = totalAgent();
    const inRegion = (n) => invoiceOf(n, { region: ["north", "south", "east"][n % 3] });
    await callEach(total, range(1, 12).map(inRegion));
    await total(invoiceOf(13, { region: "abroad" }));
    expect(total.stats.reused).toBe(8);
  });

  test("does not include the keys of a dictionary, or names that differ in each call", async () => {
    const { total } = totalAgent();
    const word = (n) => n.toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[digit]);
    const stockOf = (n) => Object.fromEntries(range(0, 3).map((at) => [word(100 * n + at), n + at]));
    await callEach(
      total,
      range(1, 12).map((n) => invoiceOf(n, { stock: stockOf(n), rows: Array(9).fill({ customer: word(n) }) })),
    );
    expect(total.stats.reused).toBe(8);
  });

  test("includes a changed value of the scope, which the program may have written into it", async () => {
    const answer = `return ${SUM} * (policy.includes("double") ? 2 : 1)`;
    const { total } = totalAgent({
      answer,
      programs: SUM_PROGRAM,
      scope: { policy: "Charge the plain sum of the lines" },
    });
    await train(total);
    expect(await total(invoiceOf(9), { scope: { policy: "Charge double the sum of the lines" } })).toBe(2 * totalOf(9));
  });
});

test("watching a program's branches changes nothing that it computes", async () => {
  const body = `{
    let sum = 0
    const all = invoice.lines
    all.length > 0 && (sum = ${SUM})
    for (let at = 0; at < all.length; at++) switch (at) { case 0:case 9:sum += !all[at].tags?.includes("x");break; default:!at || sum++ }
    const label = invoice.label?.startsWith("a").toString() ?? (sum, "none")
    invoice.eval?.test(1)()
    try { JSON.parse(label) } catch{sum *= 2}
    class Box { #size = 1; static has(box) { return #size in box } }
    return"none"===label && Box.has(new Box()) ? sum : \`\${sum > 1}\`.length
  }`;
  const { total } = totalAgent({ answer: `return (() => ${body})()`, programs: `({ invoice }) => ${body}` });
  await train(total);
  expect([await total(invoiceOf(9)), total.stats.reused]).toEqual([2 * (totalOf(9) + 2), 1]);
});
