import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { scripted } from "jaz-ts/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { SECTIONS } from "../trace/fixtures/release-1/programs.js";
import { byDepth, byTurn, cutBefore, linesOf, newPath, textOf } from "../trace/support.js";
import { firstJournal, later, RELEASES, run, SETTLED, testFirstJournals, today } from "../trace/upgrade-support.js";

const NOTHING_NEW = { effects: [], requests: [] };

describe("a journal of the first release", () => {
  testFirstJournals("sandbox");
  testFirstJournals("native");

  test.each(RELEASES)("with the user's sections, a picture and compaction is replayed by %s", async (_, jaz) => {
    expect(await run(jaz, "library", jaz.replay(firstJournal("library")))).toEqual({ value: 9, ...NOTHING_NEW });
  });

  test.each(RELEASES)("with turns that limits stopped is replayed by %s", async (_, jaz) => {
    expect(await run(jaz, "limits", jaz.resume(firstJournal("limits")))).toEqual({ value: "kept", ...NOTHING_NEW });
  });

  test("has its files written by a replay, and nothing appended twice by a resume", async ({ onTestFinished }) => {
    const [folder, home] = [newPath("work"), process.cwd()];
    mkdirSync(`${folder}/out`, { recursive: true });
    process.chdir(folder);
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => void [process.chdir(home), warn.mockRestore()]);
    expect((await run(later, "files", later.replay(firstJournal("files")))).value).toBe("row\n");
    const cut = cutBefore(firstJournal("files"), "query", 2);
    const resumed = await run(later, "files", later.resume(cut));
    expect([resumed.value, readFileSync("out/report.md", "utf8")]).toEqual(["row\n", "# Report\nAll is well.\n"]);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/no record of the files/)]]);
    writeFileSync("out/report.md", "Written since");
    expect((await run(later, "files", later.resume(cut))).value).toBe("row\n");
    expect(readFileSync("out/report.md", "utf8")).toBe("Written since");
  });
});

const ORDER = { repl: "sandbox" };

async function recordedToday(program, setup) {
  const path = newPath();
  await run(today, program, today.record(path), setup);
  return path;
}

const journals = {
  first: { order: firstJournal("sandbox-no-key-finished"), library: firstJournal("library") },
  today: { order: await recordedToday("order", ORDER), library: await recordedToday("library") },
};

describe("a journal of this release, in a reworded one,", () => {
  test("is replayed", async () => {
    const { order, library } = journals.today;
    expect(await run(later, "order", later.replay(order), ORDER)).toEqual({ value: SETTLED, ...NOTHING_NEW });
    expect(await run(later, "library", later.replay(library))).toEqual({ value: 9, ...NOTHING_NEW });
  });

  test("goes on with the same call ids, and the model reads the new prompt", async () => {
    const path = cutBefore(journals.today.order, "result", -2);
    const { value, effects, requests } = await run(later, "order", later.resume(path), ORDER);
    const ids = linesOf(journals.today.order).flatMap(({ type, callId }) => (type === "call" ? [callId] : []));
    expect([value, effects.map(({ callId }) => callId)]).toEqual([SETTLED, ids.slice(-2)]);
    expect(requests.map(({ messages }) => messages[0].content)).toEqual([expect.stringMatching(/^You carry out/)]);
  });

  test("can be recorded anew while it is replayed, whichever hook comes first", async () => {
    const inputs = (jaz) => ({ echo: jaz.tool({ description: "Echoes", run: (_, { callId }) => callId }) });
    const path = newPath();
    const model = byTurn("print(1)", "return echo(1)");
    const id = await today.invoke(inputs(today), { model, hooks: [today.record(path)] });
    for (const order of [1, -1]) {
      const copy = newPath();
      const hooks = [later.record(copy), later.replay(path)];
      await later.invoke(inputs(later), { hooks: order > 0 ? hooks : hooks.reverse() });
      expect(await later.invoke(inputs(later), { hooks: [later.replay(copy, { tools: "live" })] })).toBe(id);
    }
  });

  test("keeps twins apart that two releases recorded", async () => {
    const path = newPath();
    const renew = async (jaz, customers) => {
      const hooks = [jaz.resume(path)];
      const results = [];
      for (const customer of customers) {
        const charge = jaz.tool({ description: "Charges", run: () => customer });
        results.push(await jaz.invoke({ charge }, { model: byTurn("return charge()"), hooks }));
      }
      return results;
    };
    await renew(today, ["ann"]);
    expect(await renew(later, ["?", "bob"])).toEqual(["ann", "bob"]);
    expect(await renew(later, ["?", "?"])).toEqual(["ann", "bob"]);
  });

  test("outlives new words for the built-in tools, for a search of tools and for a refusal", async () => {
    const path = newPath();
    const many = (jaz, description) =>
      Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`get${n}`, jaz.tool({ description, run: () => n })]));
    const inputs = (jaz, description = "Gets it") => ({ ...jaz.swe({ cwd: "." }), api: many(jaz, description) });
    const code = "print(await searchTools('get')); await import('node:os').catch((error) => print(error.message))";
    await today.invoke(inputs(today), { model: byTurn(code, "return 1"), hooks: [today.record(path)] });
    const replay = (jaz, ...changes) => jaz.invoke(inputs(jaz, ...changes), { hooks: [jaz.replay(path)] });
    expect(await replay(later)).toBe(1);
    await expect(replay(today, "Deletes it")).rejects.toThrow(/what the model is told/);
  });

  test("outlives a new text of an error that the code prints in a later turn", async () => {
    const path = newPath();
    const model = byTurn("return 'x'", "print('It said:', __history__[0].error.message)", "return 1");
    await today.invoke({}, { model, returns: Number, hooks: [today.record(path)] });
    expect(await later.invoke({}, { returns: Number, hooks: [later.replay(path)] })).toBe(1);
  });

  test.each([
    [
      "prints a stack",
      ["try { [0].map(() => null.x) } catch (error) { print(error.stack.replace(/:\\d+/, ':' + salt())) }"],
    ],
    ["passes its history on", ["await import('fs')", "Not code.", "await invoke({ earlier: __history__ })"]],
  ])("outlives it when the agent %s", async (_, turns) => {
    const [path, model] = [newPath(), byDepth([...turns, "return 1"], "return 2")];
    await today.invoke({ salt: () => 1 }, { model, hooks: [today.record(path)] });
    expect(await later.invoke({ salt: () => 2 }, { hooks: [later.replay(path)] })).toBe(1);
  });

  test("still diverges when the code prints or throws something else", async () => {
    for (const code of [
      "print(read())",
      "throw Error(read())",
      "await import('x').catch((e) => print(e.message, read()))",
    ]) {
      const path = newPath();
      await today.invoke({ read: () => "red" }, { model: byTurn(code, "return 1"), hooks: [today.record(path)] });
      const replay = (value) => later.invoke({ read: () => value }, { hooks: [later.replay(path)] });
      expect(await replay("red")).toBe(1);
      await expect(replay("blue")).rejects.toThrow(/what the model is told/);
    }
  });
});

/** Rounds an amount down. */
const round = (amount) => Math.floor(amount);
/** The shop's stock. */
class Warehouse {
  city = "Leeds";

  /** How many of an item are in stock. */
  drop(item) {
    return item.length;
  }
}
const history = (length, first) => Array.from({ length }, (_, id) => ({ id, note: id ? `Order ${id}` : first }));

const CHANGES = [
  ["the task", "order", { inputs: { task: "Cancel the order, and tell everyone." } }],
  ["a field of an input", "order", { inputs: { rows: [{ item: "tea", price: 3.5, on: new Date(0) }] } }],
  ["the size of a large table", "order", { inputs: { history: history(25_001, "Order 0") } }],
  ["a row of a large table", "order", { inputs: { history: history(25_000, "Order nil") } }],
  ["the inputs, by one more", "order", { inputs: { extra: 1 } }],
  ["the scope", "order", { scope: { rate: 1.5 } }],
  ["a tool's description", "order", { description: "Sends a letter.\nIt cannot be called back." }],
  ["a tool's description, by cutting it", "order", { description: "Sends an email." }],
  ["the description of a tool in an object", "order", { nestedDescription: "Refunds pence" }],
  ["a tool's input", "order", { input: z.object({ to: z.string().describe("Who sent it") }) }],
  ["data beside tools", "order", { shop: { name: "Other shop" } }],
  ["the tools in an object", "order", { shop: { close: () => 0 } }],
  ["a tool's input, to a list", "order", { input: z.object({ to: z.array(z.string()).describe("Who gets it") }) }],
  [
    "a tool's input, to an optional one",
    "order",
    { input: z.object({ to: z.string().optional().describe("Who gets it") }) },
  ],
  ["a method of a class", "order", { inputs: { warehouse: new Warehouse() } }],
  ["an object's description", "order", { described: "What the bank needs" }],
  ["a function's doc comment", "order", { inputs: { round } }],
  [
    "the type of the result",
    "order",
    { returns: z.object({ total: z.number(), sent: z.array(z.unknown()).optional(), note: z.string().optional() }) },
  ],
  ["the prompt, by a section of their own", "order", { sections: { method: "Be quick." } }],
  ["the prompt, by leaving a section out", "order", { sections: { method: false } }],
  ["their section", "library", { sections: { ...SECTIONS, method: "Be quick." } }],
  ["their addition to a section", "library", { sections: { ...SECTIONS, role: (usual) => `${usual} You work.` } }],
  ["their sections, by dropping them", "library", { sections: {} }],
  ["a picture", "library", { cover: "another" }],
  ["the instructions for compaction", "library", { compaction: { instructions: "Write a poem." } }],
];

describe.each(["first", "today"])("a journal of the %s release diverges when the user has changed", (writer) => {
  test.each(CHANGES)("%s", async (_, program, changes) => {
    for (const [, jaz] of RELEASES) {
      const { value, ...anew } = await run(jaz, program, jaz.replay(journals[writer][program]), { ...ORDER, changes });
      expect([value?.name, anew]).toEqual(["DivergenceError", NOTHING_NEW]);
    }
  });
});

test("a REPL's limits may be raised before a resume, and the model is told the new ones", async () => {
  const path = newPath();
  const model = byTurn("print(1)", "return 2");
  await today.invoke({}, { model, hooks: [today.record(path)] });
  const [cut, repl] = [cutBefore(path, "query", 1), today.sandboxRepl({ timeoutMs: 42_000 })];
  expect(await today.invoke({}, { model, repl, hooks: [today.resume(cut)] })).toBe(2);
  expect(model.requests.slice(2).map(({ messages }) => messages[0].content)).toEqual([expect.stringContaining("42 s")]);
});

test("a protocol or a REPL of the user's own is compared word for word, also where it wraps ours", async () => {
  const own = (jaz, word) => {
    const [protocol, repl] = [jaz.codeOnly(), jaz.sandboxRepl()];
    const open = async (brief) => [...(await protocol.open(brief)), { role: "user", content: word }];
    const brief = ({ repl }) => `${Object.values(repl.describe({ recursion: true, history: true })).join(" ")} ${word}`;
    return [
      { protocol: { ...protocol, open: (given) => [{ role: "user", content: brief(given) }] } },
      { protocol: { ...protocol, open } },
      { repl: { ...repl, describe: (f) => ({ ...repl.describe(f), word }) } },
    ];
  };
  for (const at of [0, 1, 2]) {
    const path = newPath();
    await today.invoke({}, { ...own(today, "Please")[at], model: byTurn("return 1"), hooks: [today.record(path)] });
    const replay = (word) => later.invoke({}, { ...own(later, word)[at], hooks: [later.replay(path)] });
    expect(await replay("Please")).toBe(1);
    await expect(replay("Now")).rejects.toThrow(/The change is in the caller's own sections/);
  }
});

test("a hook that edits the prompt before the journal sees it has its edit made once", async () => {
  const sign = ({ turn, transcript }) =>
    turn > 0 ? undefined : { transcript: transcript.map((one) => ({ ...one, content: `${one.content}!` })) };
  const [path, first] = [newPath(), { name: "sign", first: true, queryEnter: sign }];
  await today.invoke({}, { model: byTurn("print(1)", "return 2"), hooks: [first, today.record(path)] });
  const before = textOf(path);
  expect([await today.invoke({}, { hooks: [first, today.resume(path)] }), textOf(path)]).toEqual([2, before]);
});

describe("two runs with no key are not taken for one", () => {
  const table = (last) => Array.from({ length: 30_000 }, (_, id) => (id < 20_000 ? { id } : { id, [last]: 1 }));
  const greeting = (name) => ({
    name: "greeting",
    first: true,
    queryEnter: ({ turn, transcript: [system, ...rest] }) =>
      turn > 0 ? undefined : { transcript: [{ ...system, content: `You serve ${name}. ${system.content}` }, ...rest] },
  });

  test.each([
    ["a proxy", (name) => [{ user: new Proxy({ name }, {}) }]],
    ["the class of an error", (name) => [{ error: name === "ann" ? new TypeError("No") : new RangeError("No") }]],
    ["the late rows of a table", (name) => [{ rows: table(name) }]],
    ["the type of the result", (name) => [{}, { returns: name === "ann" ? "string" : "string | string[]" }]],
    ["what an earlier hook adds to the prompt", (name) => [{}, { hooks: [greeting(name)] }]],
  ])("when they differ in %s", async (_, setup) => {
    for (const [, second] of RELEASES) {
      const path = newPath();
      const go = (jaz, name) => {
        const [inputs, { hooks = [], ...options } = {}] = setup(name);
        const who = jaz.tool({ description: "Says who", run: (_, { callId }) => `${name} ${callId}` });
        const model = byTurn("return who()");
        return jaz.invoke({ ...inputs, who }, { ...options, model, hooks: [...hooks, jaz.resume(path)] });
      };
      const [ann, bob] = [await go(today, "ann"), await go(second, "bob")];
      expect([bob.slice(0, 3), bob.slice(4) === ann.slice(4)]).toEqual(["bob", false]);
      expect([await go(second, "bob"), await go(second, "ann")]).toEqual([bob, ann]);
    }
  });
});

describe("when a new root starts", () => {
  async function warningsOf(replies, start) {
    const path = newPath();
    const email = today.tool({ description: "Sends", run: () => "sent" });
    const go = (hook, task) => today.invoke({ task, email }, { model: byTurn(...replies), hooks: [hook] });
    await go(today.record(path), "Write to Ann");
    const hook = today.resume(cutBefore(path, "query", 1));
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    await start((task) => go(hook, task));
    const warnings = warn.mock.calls.map(([message]) => message);
    warn.mockRestore();
    return warnings;
  }

  test("while one with a finished tool call is unmatched, resume warns once", async () => {
    const warnings = await warningsOf(["await email()", "return 1"], (go) =>
      go("Write to Ann!").then(() => go("More")),
    );
    expect(warnings).toEqual([expect.stringMatching(/1 unfinished run with finished tool calls.*may repeat/)]);
  });

  test("there is no warning if that one is resumed alongside, or had no effects", async () => {
    expect(
      await warningsOf(["await email()", "return 1"], (go) => Promise.all([go("New"), go("Write to Ann")])),
    ).toEqual([]);
    expect(await warningsOf(["print(1)", "return 1"], (go) => go("New"))).toEqual([]);
  });
});

test.each(RELEASES)("a history with an error, handed over in the first release, replays in %s", async (_, jaz) => {
  const path = fileURLToPath(new URL("../trace/fixtures/passed-history.jsonl", import.meta.url));
  expect(await jaz.invoke({ task: "Read" }, { model: scripted([]), hooks: [jaz.replay(path)] })).toBe(3);
});

test("a conversation replays in a reworded release, though its earlier messages keep their old words", async () => {
  const about = "This belongs to the ticket desk, which lets users open, view and close tickets of the support team.";
  async function talk(jaz, hook, model, texts) {
    const described = (name) => jaz.tool({ description: `${about} ${name}`, input: Number, run: () => 1 });
    const inputs = { open: described("Opens.") };
    const chat = jaz.conversation(inputs, { id: "chat", model, hooks: [hook] });
    onTestFinished(() => chat.close());
    const first = await chat.send(texts[0]);
    inputs.close = described("Closes.");
    return [first, await chat.send(texts[1])];
  }
  const path = newPath();
  await talk(today, today.record(path), scripted(["print(1)", "return 1 + 1", "return 3"]), ["Refund A", "Yes"]);
  expect(await talk(later, later.replay(path), scripted([]), ["Refund A", "Yes"])).toEqual([2, 3]);
  const changed = talk(later, later.replay(path), scripted([]), ["Refund A", "No"]);
  await expect(changed).rejects.toMatchObject({ name: "DivergenceError" });
});
