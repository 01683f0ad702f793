import { setTimeout as sleep } from "node:timers/promises";
import { ContextOverflowError, invoke, QuotaError, tool } from "jaz-ts";
import { approval, budgetPool, compaction, readBeforeReturn, validateReturn } from "jaz-ts/hooks";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, replay, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import {
  byDepth,
  byTurn,
  cutBefore,
  echoTool,
  failureOf,
  gate,
  never,
  newPath,
  recorded,
  replayed,
  textOf,
} from "./support.js";

test("a replay needs no model, runs no tool, calls plain functions again and writes nothing", async () => {
  const { echo, calls } = echoTool();
  let plain = 0;
  const inputs = { echo, count: () => ++plain };
  const { path } = await recorded(
    byDepth(["print(await echo(2)); count()  && 0", "return invoke({ n: 4 })"], "return n"),
    inputs,
  );
  const before = textOf(path);
  expect(await replayed(path, inputs)).toBe(4);
  expect([calls.length, plain, textOf(path)]).toEqual([1, 2, before]);
});

test('tools: "live" runs the tools, and what they give is what the code gets', async () => {
  let runs = 0;
  const { echo } = echoTool({ run: () => ++runs });
  const { path } = await recorded("return echo()", { echo });
  expect(await replayed(path, { echo }, { tools: "live" })).toBe(2);
});

test("the clock, random numbers and ids repeat", async () => {
  const busy = "let spins = 0; for (const end = Date.now() + 20; Date.now() < end; ) spins++;";
  const all = "return [spins, Date.now(), new Date(), Math.random(), crypto.randomUUID(), await invoke({})]";
  const { path, value } = await recorded(byDepth([busy, all], "return Math.random()"));
  expect(await replayed(path)).toEqual(value);
});

test("a race has the same winner, whichever is quicker now", async () => {
  const racers = (winner, lose) => ({ run: (name) => (name === winner ? Promise.resolve(name) : lose(50, name)) });
  const { path, value } = await recorded("return Promise.race([run('a'), run('b')])", racers("b", never));
  expect([value, await replayed(path, racers("a", sleep))]).toEqual(["b", "b"]);
});

test.each([
  ["sandbox", undefined],
  ["native", nativeRepl()],
])("a child that lost a race while it waited for the model waits again, in the %s REPL", async (_, repl) => {
  const asked = gate();
  const model = scripted(({ depth, messages }) => {
    if (depth === 1) return "return Promise.race([invoke({ name: 'tortoise' }), invoke({ name: 'hare' })])";
    if (messages[1].content.includes("hare")) return asked.opened.then(() => "return name");
    asked.open();
    return never();
  });
  const { path } = await recorded(model, {}, { repl });
  expect(await replayed(path, {}, { repl })).toBe("hare");
});

test("a hook's edit is made once", async () => {
  const editor = {
    name: "editor",
    queryComplete: ({ result }) => ({ replace: { text: `${result.text} + 1` } }),
    callComplete: ({ result }) => ({ replace: { kind: "return", value: result.value * 10 } }),
  };
  const { echo } = echoTool();
  const { path, value } = await recorded("return await echo(2)", { echo }, { hooks: [editor] });
  expect([value, await replayed(path, { echo }, { hooks: [editor] })]).toEqual([21, 21]);
});

test("nobody is asked again about a call that was approved or refused", async () => {
  const { echo } = echoTool();
  const code = "return [await echo('yes'), await echo('no').catch((error) => error.message)]";
  const { path, value } = await recorded(code, { echo }, { hooks: [approval(({ argument }) => argument === "yes")] });
  expect(await replayed(path, { echo }, { hooks: [approval(never)] })).toEqual(value);
});

test("what a tool does inside is not expected again, and is not mistaken for the agent's own", async () => {
  let runs = 0;
  const { echo: next } = echoTool({ run: () => ++runs });
  const outer = tool({ description: "Nests", run: async () => [await next(), await invoke({ next })] });
  const model = byDepth("return [await outer(), await next(), await invoke({ next })]", "return next()");
  const { path, value } = await recorded(model, { outer, next });
  expect(value).toEqual([[1, 2], 3, 4]);
  expect(await replayed(path, { outer, next })).toEqual(value);
});

test("children with one prompt keep their own records when a hook makes them overtake each other", async () => {
  const inputs = {
    rows: [0, 1].map(
      (id) =>
        new (class Row {
          id = id;
        })(),
    ),
    echo: echoTool().echo,
  };
  const parent = "return Promise.all(rows.map((row) => invoke({ row, echo })))";
  const model = byDepth(parent, ["print(await echo(row.id))", "return row.id"]);
  const delaying = (late) => {
    const passed = gate();
    return {
      name: "delay",
      invokeEnter: ({ depth, order }) => (depth === 2 && order === late ? passed.opened : undefined),
      querySend: ({ depth }) => void (depth === 2 && passed.open()),
    };
  };
  const { path } = await recorded(model, inputs, { hooks: [delaying(1)] });
  expect(await replayed(path, inputs, { hooks: [delaying(0)] })).toEqual([0, 1]);
});

test("a model's failure comes again, to a parent that caught it and to the caller", async () => {
  const spent = new QuotaError("No credit", { status: 429 });
  const model = byDepth(["await invoke({})", spent], spent);
  const path = newPath();
  await failureOf(invoke({}, { model, hooks: [record(path)] }));
  const error = await failureOf(replayed(path));
  expect([error instanceof QuotaError, error.message, error.status]).toEqual([true, "No credit", 429]);
});

test("a child that its own signal stopped is stopped again, and the run goes on", async () => {
  const asking = (stop) => {
    const controller = new AbortController();
    const hang = () => stop(controller) ?? never();
    return { ask: () => invoke({ hang }, { signal: controller.signal }) };
  };
  const model = byDepth(["await ask()", "return __history__[0].error.name"], "await hang()");
  const { path } = await recorded(
    model,
    asking((controller) => controller.abort()),
  );
  expect(
    await replayed(
      path,
      asking(() => {}),
    ),
  ).toBe("CancelledError");
});

test.each([
  ["a full window", { contextWindow: 1_500 }, Infinity],
  ["an overflow", {}, 7_000],
])("compaction after %s repeats from the record", async (_, facts, limit) => {
  const model = scripted(({ messages, turn }) => {
    if (messages[0].content.includes("notes")) return "I printed letters.";
    if (messages.reduce((size, { content }) => size + content.length, 0) > limit)
      return new ContextOverflowError("Too long");
    return turn < 8 ? `print("${turn}".repeat(900))` : "return 'done'";
  }, facts);
  const { path } = await recorded(model, {}, { hooks: [compaction()] });
  const queries = (await readTrace(path)).roots[0].turns.flatMap((turn) => turn.queries);
  expect([queries.some(({ side }) => side), queries.some(({ edit }) => edit)]).toEqual([true, true]);
  expect(await replayed(path, {}, { hooks: [compaction()] })).toBe("done");
});

test.each([
  [{ contextWindow: 2_000 }, {}],
  [{ contextWindow: 2_000 }, { contextWindow: 2_000, inputLimit: 1_200 }],
  [{}, { contextWindow: 2_000 }],
])("a run compacted under %j resumes, and then replays, when the model's limits have become %j", async (then, now) => {
  const script = ({ messages, turn }) => {
    if (messages[0].content.includes("notes")) return "I printed letters.";
    return turn < 8 ? `print("${turn}".repeat(900))` : "return 'done'";
  };
  const { path } = await recorded(scripted(script, then), {}, { hooks: [compaction()] });
  const last = (await readTrace(path)).roots[0].turns.flatMap(({ queries }) => queries).length - 1;
  const [cut, model] = [cutBefore(path, "query", last), { ...scripted(script), ...now }];
  expect(await invoke({}, { model, hooks: [resume(cut), compaction()] })).toBe("done");
  expect(new Set(model.requests.map(({ turn }) => turn))).toEqual(new Set([8]));
  expect(await replayed(cut, {}, { hooks: [compaction()] })).toBe("done");
});

test("a return that stood only because the budget was spent stands again", async () => {
  const hooks = () => [budgetPool({ calls: 1 }), readBeforeReturn()];
  const { path } = await recorded("print(1); return 1", {}, { hooks: hooks() });
  expect(await replayed(path, {}, { hooks: hooks() })).toBe(1);
});

test("the invokes that hooks start are replayed too", async () => {
  const judge = validateReturn((answer, { depth }) => depth > 1 || invoke({ answer }));
  const guard = {
    name: "guard",
    invokeEnter: async ({ depth }) => void (depth === 1 && (await invoke({ answer: 9 }))),
  };
  const model = byDepth(["return 1", "return 2"], "return answer > 1");
  const { path } = await recorded(model, {}, { hooks: [judge, guard] });
  expect(await replayed(path, {}, { hooks: [judge, guard] })).toBe(2);
});

test("where the record ends a replay asks the model, or says that there is none", async () => {
  const { path } = await recorded(["const kept = 5", "return 0"]);
  const cut = cutBefore(path, "query", 1);
  const model = scripted(["return kept"]);
  expect([await replayed(cut, {}, { model }), model.requests.length]).toEqual([5, 1]);
  expect((await failureOf(replayed(cut))).message).toMatch(/no reply for turn 1 of the run, and no model is chosen/);
});

test.each([
  ["before", (hooks) => hooks],
  ["after", (hooks) => hooks.toReversed()],
])("a replay can be recorded by a hook listed %s it", async (_, arrange) => {
  const { echo } = echoTool();
  const { path, value } = await recorded("return [Math.random(), Date.now(), await echo(1)]", { echo });
  const copy = newPath();
  expect(await invoke({ echo }, { hooks: arrange([record(copy), replay(path)]) })).toEqual(value);
  expect([await replayed(copy, { echo }), (await readTrace(copy)).usage.calls]).toEqual([value, 0]);
});

test("runs with one prompt get their records in turn, and there is none for one more", async () => {
  const path = newPath();
  const recording = { model: scripted(["return 'first'", "return 'second'"]), hooks: [record(path)] };
  const replaying = { model: byTurn(), hooks: [replay(path)] };
  for (const options of [recording, replaying]) {
    expect([await invoke({}, options), await invoke({}, options)]).toEqual(["first", "second"]);
  }
  expect((await failureOf(invoke({}, replaying))).name).toBe("DivergenceError");
});

test.each(["invokeEnter", "invokeSend"])(
  "a tool that a hook calls in %s is not recorded, and runs again",
  async (stage) => {
    let runs = 0;
    const count = tool({ description: "Counts", run: () => ++runs });
    const hooks = [{ name: "counter", [stage]: async () => void (await count()) }];
    const { path } = await recorded(["return 1"], {}, { hooks });
    expect([await replayed(path, {}, { hooks }), runs]).toEqual([1, 2]);
  },
);
