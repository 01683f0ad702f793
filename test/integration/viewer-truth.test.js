// Each way in which the page could tell something other than what happened.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke, RateLimitError, RequestTimeoutError, tool } from "jaz-ts";
import { compaction, iterationLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, record } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { invokeOf, traceOf, turnOf } from "../support/traces.js";
import { eventually, heading, inSight, newPath, open, press, promptsOn, searchFor, texts } from "./viewer-support.js";

const usage = { inputTokens: 1000, outputTokens: 100 };

async function recorded(replies, { inputs, modelOptions, hooks = [], ...options } = {}) {
  const path = newPath("jsonl");
  const model = scripted(replies, { price: { input: 1, output: 10 }, ...modelOptions });
  await invoke({ task: "Work", ...inputs }, { model, ...options, hooks: [record(path), ...hooks] }).catch(() => {});
  const sent = model.requests.map(({ messages }) => messages.map(({ role, content }) => [role, content.trimEnd()]));
  return { path, trace: await readTrace(path), sent };
}

const hide = ({ role, content }) => ({ role, content: content.replaceAll("hunter2", "[redacted]") });
const redactor = { name: "redactor", queryEnter: () => ({ view: (messages) => messages.map(hide) }) };

describe("each call shows the messages that the model got, whole and in order", () => {
  const printing = ({ messages, turn }) =>
    messages[0].content.includes("notes") ? "Notes." : turn < 5 ? `print(key, "${turn}".repeat(900))` : "return 1";
  const small = { inputs: { key: "hunter2" }, modelOptions: { contextWindow: 1_400 } };

  test("under a redactor, with a retry", async () => {
    const replies = ["print(key)", new RateLimitError("Slow", { retryAfterMs: 1 }), "print(2)", "return 1"];
    const { trace, sent } = await recorded(replies, { inputs: { key: "hunter2" }, hooks: [redactor] });
    const page = await open(trace);
    expect(await promptsOn(page)).toEqual(sent);
    expect((await texts(page, ".fold:not(:has(> summary > .title:text-is('Inputs')))")).join()).not.toContain(
      "hunter2",
    );
    expect(await texts(page, ".turn > .output .text")).toContain("hunter2");
    await searchFor(page, "[redacted]");
    expect(await texts(page, "#matches .where > .quiet")).toEqual([0, 1].map((n) => `Turn ${n} · Model call · User`));
  });

  test("after compaction, whose own call is redacted too", async () => {
    const { trace, sent } = await recorded(printing, { ...small, hooks: [compaction(), redactor] });
    const page = await open(trace);
    expect(await texts(page, ".gist")).toContainEqual(expect.stringContaining("transcript edited by a hook"));
    expect(await texts(page, ".title")).toContain("Side call by a hook");
    expect(await promptsOn(page)).toEqual(sent);
  });

  test("when hooks that run before the journal add to an observation and rewrite the transcript", async () => {
    const reminder = { role: "user", content: "Hurry." };
    const early = {
      name: "early",
      phase: "intercept",
      onPrompt: ({ messages, parts }) => (parts ? undefined : { messages: [...messages, reminder] }),
      queryEnter: ({ transcript, turn }) => (turn === 2 ? { transcript: transcript.map(hide) } : undefined),
    };
    const replies = ["print(key)", "print(2)", "print(3)", "return 1"];
    const { trace, sent } = await recorded(replies, { inputs: { key: "hunter2" }, hooks: [early] });
    expect(await promptsOn(await open(trace))).toEqual(sent);
  });

  test("late in a long run", async () => {
    const { trace, sent } = await recorded(({ turn }) => (turn < 30 ? `print(${turn})` : "return 1"));
    const page = await open(trace, { hash: "#invoke=0&turn=30" });
    expect((await promptsOn(page, '[data-turn="30"]')).at(-1)).toEqual(sent.at(-1));
    expect((await texts(page, '[data-turn="30"] .prompt .label')).slice(-3)).toEqual([
      "60. User",
      "61. Assistant · new",
      "62. User · new",
    ]);
  });
});

describe("time and cost", () => {
  test("are each call's own, and the list of calls sorts by them", async () => {
    const call = (index, ms, costUsd) => {
      const turn = turnOf({ index, start: 10_000 * index });
      const [query] = turn.queries;
      return {
        ...turn,
        end: turn.start + 3330,
        queries: [{ ...query, end: query.start + ms, reply: { usage, costUsd } }],
      };
    };
    const page = await open(traceOf(invokeOf("task", [call(0, 300, 0.02), call(1, 900), call(2, 500, 0.03)])));
    expect((await texts(page, ".prompt .note"))[0]).toBe("1,000 in · 100 out · $0.0200 · 300 ms");
    expect(await texts(page, '[data-turn="0"] .facts > *')).toContain("whole turn 3.33 s");
    await page.getByRole("tab", { name: "Calls" }).click();
    await page.getByRole("button", { name: "Time" }).click();
    expect(await texts(page, "#calls .time")).toEqual(["900 ms", "500 ms", "300 ms"]);
    await page.getByRole("button", { name: "Cost" }).click();
    expect(await texts(page, "#calls .cost")).toEqual(["$0.0300", "$0.0200", "unknown"]);
    await page.getByRole("option").first().click();
    expect(await inSight(page, '[data-turn="2"] .prompt[open] .text')).toBe(true);
  });

  test("of a call that a kill cut off are unknown, and a total that lacks them is a lower bound", async () => {
    const { path } = await recorded(({ depth }) => ({
      text: depth === 1 ? "return invoke({ n: 1 })" : "return 1",
      usage,
    }));
    const lines = readFileSync(path, "utf8").split("\n");
    writeFileSync(
      path,
      `${lines
        .slice(
          0,
          lines.findLastIndex((line) => line.includes('"type":"reply"')),
        )
        .join("\n")}\n`,
    );
    const page = await open(await readTrace(path), { hash: "#invoke=1" });
    expect(await texts(page, "#tree .cost")).toEqual(["≥$0.0020", "unknown"]);
    expect(await texts(page, "#tree .tokens")).toEqual(["≥1.1k", "unknown"]);
    expect(await texts(page, ".prompt .note")).toEqual(["no reply · cost unknown"]);
    expect(await texts(page, ".notice")).toEqual([expect.stringContaining("leave out 1 model call")]);
    expect(await page.locator("body").innerText()).not.toMatch(/\$0\.00\b/);
  });

  test("of a call that timed out are unknown, while one that was refused is free", async () => {
    const failures = [
      new RequestTimeoutError("Too slow"),
      new RateLimitError("Later", { status: 429, retryAfterMs: 1 }),
    ];
    const page = await open((await recorded([...failures, { text: "return 1", usage }])).trace);
    await page.getByRole("tab", { name: "Calls" }).click();
    await page.reload();
    expect(await texts(page, "#calls .cost")).toEqual(["unknown", "$0.00", "$0.0020"]);
  });

  test("of a call that was cancelled are unknown too", async () => {
    const slow = async () => sleep(2000, "return 1");
    const { trace } = await recorded(slow, { signal: AbortSignal.timeout(500) });
    expect(await texts(await open(trace), "#tree .cost, #errors-count")).toEqual(["0", "unknown"]);
  });

  test.each([1270, 1000, 800, 390])("keep their columns at %i pixels", async (width) => {
    const root = invokeOf("root", [turnOf({ children: [invokeOf("child")] })]);
    const page = await open(traceOf(root), { viewport: { width, height: 800 } });
    for (const column of ["time", "tokens", "cost"]) expect(await inSight(page, `#tree .${column}`)).toBe(true);
    expect((await page.locator("#tree .lead").first().boundingBox()).width).toBeGreaterThan(150);
  });
});

describe("search", () => {
  const filler = "a line of output\n".repeat(400);
  const output = `needle one\n${filler}needle two\n${filler}needle three`;
  const turns = [turnOf({ output, observation: `<output>\n${output}\n</output>` }), turnOf({ index: 1 })];
  const trace = traceOf(invokeOf("root", [turnOf({ children: [invokeOf("child", turns)] })]));
  const activeText = (page) =>
    page.locator("mark.active").evaluate((mark) => mark.nextSibling.textContent.split("\n")[0]);

  test("counts each hit once, and goes to each in turn", async () => {
    const page = await open(trace);
    await searchFor(page, "needle");
    expect(await texts(page, "#matches-count")).toEqual(["3"]);
    for (const word of [" one", " two", " three"]) {
      expect([await activeText(page), await inSight(page, "mark.active")]).toEqual([word, true]);
      await press(page, "Enter");
    }
  });

  test("finds what a hook added to a message, although the turn before has the same word", async () => {
    const warn = (messages) => messages.with(-1, { role: "user", content: `${messages.at(-1).content}\nNo refund!` });
    const hooks = [{ name: "warn", queryEnter: ({ turn }) => (turn > 0 ? { view: warn } : undefined) }];
    const page = await open((await recorded(["const refund = 1; print('refund')", "return 1"], { hooks })).trace);
    await searchFor(page, "refund");
    const places = ["Turn 0 · Code", "Turn 0 · Code", "Turn 0 · Output", "Turn 1 · Model call · User"];
    expect(await texts(page, "#matches .where > .quiet")).toEqual(places);
  });

  test("survives a reload, and goes on from the same hit", async () => {
    const page = await open(trace);
    await searchFor(page, "needle");
    await press(page, "Enter");
    await page.reload();
    expect([await activeText(page), await inSight(page, "mark.active")]).toEqual([" two", true]);
    expect(await page.getByRole("searchbox").inputValue()).toBe("needle");
    await press(page, "n");
    expect(await activeText(page)).toBe(" three");
  });

  test.each([
    ["a search", (page) => searchFor(page, "needle").then(() => press(page, "Enter"))],
    ["steps by key", (page) => press(page, "j", "k", "j")],
  ])("Back returns to where the reader was before %s, and Forward undoes that", async (_, move) => {
    const page = await open(trace);
    await move(page);
    await page.goBack();
    await eventually(() => heading(page)).toBe("root");
    expect(await page.getByRole("searchbox").inputValue()).toBe("");
    await page.goForward();
    await eventually(() => heading(page)).toBe("child");
  });

  test("for a letter that occurs a million times says that there are more than it lists", async () => {
    const page = await open(traceOf(invokeOf("task", [turnOf({ output: "q".repeat(1e6) })])));
    await searchFor(page, "q");
    await press(page, "Shift+Enter");
    expect([await texts(page, "#matches-count"), await inSight(page, "mark.active")]).toEqual([["100,000+"], true]);
  });
});

describe("errors", () => {
  test.each([
    ["bare", "const a = 1;\nconst b = (a +;\nreturn b;"],
    ["in a fence", "Here it is:\n```js\nconst a = 1;\nconst b = (a +;\n```"],
  ])("a syntax error, %s, is called one, marked and listed", async (_, reply) => {
    const page = await open((await recorded([reply, "", "return 1"])).trace);
    expect(await texts(page, ".turn .badge")).toEqual(["Syntax error", "Not run", "Returned"]);
    expect(await texts(page, ".line.stopped")).toEqual(["const b = (a +;"]);
    await press(page, "e");
    expect(await texts(page, "#errors .excerpt")).toEqual([
      expect.stringMatching(/^SyntaxError: .* at line 2/),
      expect.stringContaining("your reply was empty"),
    ]);
  });

  test.each([
    ["a throw that ends the invoke", 'if (task) {\n  throw new Error("No");\n}', [], '  throw new Error("No");'],
    ["an error in the last turn", "print(1);\nnull.size;", [iterationLimit({ max: 1 })], "null.size;"],
    ["an error at line 110", `${"print(1);\n".repeat(109)}null.size;\n${"print(2);\n".repeat(90)}`, [], "null.size;"],
  ])("the line of %s is marked and in sight", async (_, code, hooks, line) => {
    const page = await open((await recorded([code, "return 1"], { hooks })).trace, { hash: "#invoke=0&turn=0" });
    expect([await texts(page, ".line.stopped"), await inSight(page, ".line.stopped")]).toEqual([[line], true]);
  });

  test("one failed child stands out from 40 recovered errors", async () => {
    const root = "return Promise.allSettled(Array.from({ length: 41 }, (_, n) => invoke({ n }))).then(() => 1)";
    const child = 'if (n === 30) throw new Error("Out of stock");\nflaky.size.of;';
    const replies = ({ depth, turn }) => (depth === 1 ? root : turn === 0 ? child : "return 1");
    const page = await open(
      (await recorded(replies, { scope: { flaky: tool({ description: "x", run() {} }) } })).trace,
    );
    expect(await texts(page, "#errors-tab .count")).toEqual(["41", "1 fatal"]);
    await press(page, "c");
    expect([await texts(page, "#tree .bad"), await texts(page, "#tree .warn")]).toEqual([["1"], ["40"]]);
    await press(page, "e");
    expect((await texts(page, "#errors .badge")).slice(0, 3)).toEqual(["Fatal", "Recovered", "Recovered"]);
    expect(await texts(page, ".sought .text")).toEqual(["Error: Out of stock"]);
  });
});

describe("siblings are told apart by the first words of their rows", () => {
  const start = "Read the following part of the annual report with care. ";
  test.each([
    ["tasks with a common start", `{ task: "${start}Part " + n + " of 200" }`, /Part 7 of 200/],
    ["tasks that differ only beyond their previews", `{ task: "${start.repeat(9)}Part " + n }`, /Part 7 ·/],
    ["inputs with a common start", `{ task: "Sum up", row: { source: "${start}", part: n } }`, /part: 7/],
    ["no difference at all", '{ task: "Vote" }', /^#8 · Vote/],
  ])("with %s", async (_, inputs, eighth) => {
    const root = `await Promise.all(Array.from({ length: 20 }, (_, n) => invoke(${inputs}))); return 1`;
    const page = await open((await recorded(({ depth }) => (depth === 1 ? root : "return 1"))).trace);
    const names = (await texts(page, "#tree .name")).slice(1);
    expect(new Set(names.map((name) => name.slice(0, 20))).size).toBe(20);
    expect(names[7]).toMatch(eighth);
  });
});
