import { tool as sdkTool } from "@ai-sdk/provider-utils";
import { currentOptions, describe, invoke, readonly, tool, UsageError, withOptions } from "jaz-ts";
import { DivergenceError } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { z } from "zod";
import { byDepth, observe } from "../support/agent.js";
import { failureOf, recorded, replayed } from "../trace/support.js";
import { opening, previewOf } from "./support.js";

const append = { append: true };
const newTool = () => tool({ description: "Pays", input: Number, run: () => 1 });
const newSdkTool = () => sdkTool({ description: "Pays", inputSchema: z.number(), execute: () => 1 });

class Till {
  /** Opens the drawer. */
  open() {}
}

const KINDS = [
  ["data", () => [1, 2], "[1, 2]\nIn cents"],
  ["read-only data", () => readonly([1, 2]), "[1, 2]\nIn cents"],
  ["an instance", () => new Till(), "x.open()\n  Opens the drawer.\nIn cents"],
  ["a method", () => Till.prototype.open.bind(null), "x()\n  Opens the drawer.\n  In cents"],
  ["a tool", newTool, "x(argument: number): Promise<unknown>\n  Pays\n  In cents"],
  ["an AI SDK tool", newSdkTool, "x(argument: number): Promise<unknown>\n  Pays\n  In cents"],
  [
    "a record of AI SDK tools",
    () => ({ pay: newSdkTool() }),
    "x.pay(argument: number): Promise<unknown>\n  Pays\nIn cents",
  ],
];

test.each(KINDS)("a text is appended to %s for one invoke, or for all", async (_, make, text) => {
  const value = make();
  expect(await previewOf(value, { descriptions: [[value, "In cents", append]] })).toBe(text);
  expect(await previewOf(value)).not.toContain("cents");
  expect(describe(value, "In cents", append)).toBe(value);
  expect(await previewOf(value)).toBe(text);
});

test("an appended text follows a member, and a record whose functions are only searched", async () => {
  const prices = describe([1], "In cents", append);
  expect(await previewOf({ prices })).toBe("{prices: [1] /* In cents */}");
  expect(await previewOf({ prices, pay() {} })).toBe("x.prices = [1]\n  In cents\nx.pay()");
  const many = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`pay${n}`, newTool()]));
  describe(many.pay49, "Takes vouchers", append);
  expect((await opening({ many: describe(many, "In cents", append) })).user).toMatch(
    /50 more.*\n {2}many: In cents\n/s,
  );
  expect(await observe("print(await searchTools('voucher'))", { many })).toMatch(/pay49.*Takes vouchers/s);
});

test("appending never uncovers what a description hides, and describing again does not pile up", async () => {
  const keys = describe({ password: "hunter2" }, "The keys");
  for (const text of ["Old", "New"]) describe(keys, text, append);
  expect(await previewOf(keys)).toBe("The keys\nNew");
  expect(await previewOf(keys, { descriptions: [[keys, "Mine", append]] })).toBe("The keys\nNew\nMine");
  expect(await previewOf(describe(keys, "Only this"))).toBe("Only this");
});

test("tenants that run at once each read their own description, at every depth, of the very same object", async () => {
  const db = describe({ rows: [] }, "For anyone");
  const run = async (descriptions) => {
    const model = byDepth("return invoke({ db, nested: [db] })", "return db");
    expect(await invoke({ db }, { model, descriptions })).toBe(db);
    return model.requests.flatMap(({ messages }) => messages[1].content.match(/For \w+/g));
  };
  const seen = await Promise.all([run([[db, "For Acme"]]), run(new Map([[db, "For Bolt"]])), run(undefined)]);
  expect(seen).toEqual(["For Acme", "For Bolt", "For anyone"].map((text) => [text, text, text]));
});

test("an AI SDK tool keeps nothing of the tenant whose invoke first used it", async () => {
  const pay = newSdkTool();
  expect(await previewOf(pay, { descriptions: [[pay, "Pays Acme"]] })).toMatch(/\n {2}Pays Acme$/);
  expect(await previewOf(pay)).toMatch(/\n {2}Pays$/);
});

test("withOptions sets them around a call, whose own come after, and currentOptions can be passed back", async () => {
  const db = {};
  await withOptions({ descriptions: [[db, "Outer", append]] }, async () => {
    expect(await previewOf(db, { descriptions: [[db, "Inner", append]] })).toBe("{}\nOuter\nInner");
    expect(await previewOf(db, { descriptions: [[db, "Inner"]] })).toBe("Inner");
    expect(await previewOf(db, currentOptions())).toBe("{}\nOuter");
  });
});

test("a journal replays with the same descriptions, even of a tool's result, and diverges with others", async () => {
  const [db, rates] = [{ id: 1 }, { eur: 1 }];
  const inputs = { db, load: tool({ description: "Loads", run: () => rates }) };
  const optionsFor = (text) => ({
    descriptions: [
      [db, text, append],
      [rates, "Of today", append],
    ],
  });
  const model = byDepth("return invoke({ rates: await load() })", "return rates.eur");
  const { path } = await recorded(model, inputs, optionsFor("Acme's"));
  expect(model.requests[1].messages[1].content).toContain("{eur: 1}\nOf today");
  expect(await replayed(path, inputs, optionsFor("Acme's"))).toBe(1);
  expect(await failureOf(replayed(path, inputs, optionsFor("Bolt's")))).toBeInstanceOf(DivergenceError);
  expect(await previewOf(rates)).toBe("{eur: 1}");
});

test.each([
  [{ db: "text" }, /must be a Map, or a list/],
  [[{}, "text"], /must be a Map, or a list/],
  [[["db", "text"]], /Only objects/],
  [[[{}, 1]], /must be a string/],
  [[[{}, "text", { append: "yes" }]], /true or false/],
  [[[{}, "text", { apend: true }]], /apend/],
])("the descriptions %j are refused", async (descriptions, message) => {
  const error = await failureOf(invoke({}, { descriptions }));
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
});

test("what the tools of a service all begin with is shown once, and what differs is not lost", async () => {
  const about = "This belongs to the ticket desk, which lets users open, view and close tickets of the support team.";
  const described = (description) => tool({ description, input: Number, run: () => 1 });
  const { user } = await opening({
    open: described(`${about} Opens one.`),
    close: described(`${about} Opens nothing.`),
    shout: described("This belongs to the ticket desk. Shouts."),
  });
  expect(user.split(about)).toHaveLength(2);
  expect(user).toContain("(Starts like that of open.) Opens nothing.");
  expect(user).toContain("This belongs to the ticket desk. Shouts.");

  // A search's results are compared in a replay, and may be read without the one before.
  const desk = Object.fromEntries(
    Array.from({ length: 45 }, (_, at) => [`op${at}`, described(`${about} Does ${at}.`)]),
  );
  expect(await observe('print(await searchTools("ticket"))', { desk })).not.toContain("Starts like");
});
