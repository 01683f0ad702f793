import { readTrace, record } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { invokeOf, traceOf, turnOf } from "../support/traces.js";
import { learnServeAndFallBack } from "./saved-programs-support.js";
import { newPath, open, searchFor, texts } from "./viewer-support.js";

let recording;

/** The page of a journal of scripted replies, which is recorded once. */
async function openJournal(options) {
  recording ??= (async () => {
    const path = newPath("jsonl");
    const { id } = await learnServeAndFallBack([record(path)]);
    return { id, trace: await readTrace(path) };
  })();
  const { id, trace } = await recording;
  return { id, page: await open(trace, options) };
}

const choose = (page, name) => page.getByRole("treeitem", { name }).first().locator(".name").click();
const totalOf = (page, name) => texts(page, `#totals dt:text-is("${name}") + dd`);
const styleOf = (locator, name) => locator.first().evaluate((element, key) => getComputedStyle(element)[key], name);

test("served calls, fallbacks and trials do not look alike, and only served calls are counted", async () => {
  const { page, id } = await openJournal();
  expect(await texts(page, "#tree .program")).toEqual([
    expect.stringMatching(new RegExp(`^Trial (?!${id})`)),
    ...["Trial", "Trial", "Trial", "Trial", "Served", "Served", "Fell back", "Trial"].map((word) => `${word} ${id}`),
  ]);
  const colours = ["served", "fell_back", "trial"].map((name) => styleOf(page.locator(`#tree .${name}`), "color"));
  expect(new Set(await Promise.all(colours)).size).toBe(3);
  expect(await totalOf(page, "Served")).toEqual(["2"]);
});

test("a program's turn is not shown as the model's, and the turn after a fallback is", async () => {
  const { page, id } = await openJournal();
  await choose(page, /Served/);
  expect(await texts(page, "#detail .code > .label")).toEqual([`Program ${id}`]);
  expect(await texts(page, ".turn .facts > *")).toContain("no model call");
  expect(await texts(page, ".head .facts > *")).not.toContain("scripted");
  expect(await texts(page, ".prompt .note")).toEqual(["not sent"]);
  expect(await page.locator("#tree .row:has(.served) path.model").count()).toBe(0);

  await choose(page, /Fell back/);
  expect(await texts(page, "#detail .code > .label")).toEqual([`Program ${id}`, "Code"]);
  expect(await texts(page, ".head .facts > *")).toContain("scripted");
  expect(await texts(page, ".prompt .title")).toEqual(["Prompt", "Model call"]);
});

test("a trial that did not finish is no failure of the run, but its reason can be read", async () => {
  const { page } = await openJournal();
  const red = await styleOf(page.locator("#fatal-count"), "color");
  await choose(page, /Did not finish/);
  expect(await page.locator("#tree .row:has(.trial) :is(.failed, .bad, .fault)").count()).toBe(0);
  expect(await texts(page, ".error .text")).toEqual([
    "Error: The program did not finish its trial.",
    expect.stringMatching(/^TypeError/),
  ]);
  expect(await styleOf(page.locator(".error .text"), "color")).not.toBe(red);
  await page.getByRole("tab", { name: "Errors" }).click();
  const errors = (await texts(page, "#errors .excerpt")).join("\n");
  expect(errors).toContain("The rate service is down.");
  expect(errors).not.toContain("did not finish its trial");
});

test("search finds a program's id, which is in no text of a served call", async () => {
  const { page, id } = await openJournal();
  await searchFor(page, id);
  expect((await texts(page, "#matches .excerpt")).filter((text) => text.startsWith(`Served ${id}`))).toHaveLength(2);
  expect(await texts(page, "#matches-count")).toEqual(["8"]);
});

test("on a phone, the count pushes no total off the screen and a badge hides no name", async () => {
  const { page } = await openJournal({ viewport: { width: 390, height: 1400 } });
  const { x, width } = await page.locator("#totals dd").last().boundingBox();
  expect(x + width).toBeLessThanOrEqual(390);
  expect((await page.locator("#tree .row:has(.served) .name").first().boundingBox()).width).toBeGreaterThan(20);
});

test("a key that reads like a trial's makes no trial, and a run without programs has no count", async () => {
  const error = { name: "Error", message: "The program did not finish its trial." };
  const invoke = invokeOf("Total", [turnOf()], { key: "trial 1234abcd x", outcome: "failed", error });
  const page = await open(traceOf(invoke));
  expect(await texts(page, ".program")).toEqual([]);
  expect(await totalOf(page, "Served")).toEqual([]);
  expect(await texts(page, "#errors-count")).toEqual(["1"]);
});
