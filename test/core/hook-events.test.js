import { setTimeout as sleep } from "node:timers/promises";
import { invoke, ServerError, stream } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test } from "vitest";
import { byDepth, play, resultOf } from "../support/agent.js";
import { echoTool, failureOf, recorder } from "./support.js";

const span = (name, ...inside) => [`${name}Enter`, `${name}Send`, ...inside, `${name}Complete`, `${name}Exit`];

test("four spans nest, each with four stages", async () => {
  const log = recorder();
  await play("return echo(1)", { echo: echoTool().echo }, { hooks: [log.hook] });
  const expected = span("invoke", ...span("query"), ...span("exec", ...span("call")));
  expect(log.events.map(({ type }) => type)).toEqual(expected);
});

test("every event says where it happened", async () => {
  const [log, start] = [recorder(), Date.now()];
  await invoke({}, { model: byDepth(["1", "return invoke({})"], "return 1"), hooks: [log.hook] });
  const { invokeId } = log.events[0];
  expect(log.of("execSend")).toMatchObject([
    { invokeId, parentId: undefined, depth: 1, turn: 0, blackboard: {} },
    { invokeId, depth: 1, turn: 1 },
    { parentId: invokeId, depth: 2, turn: 0 },
  ]);
  expect(log.events.every(({ time }) => time >= start && time <= Date.now())).toBe(true);
});

test("no part of an event can be changed in place", async () => {
  const log = recorder();
  await play(["1", "return echo(1)"], { echo: echoTool().echo }, { hooks: [log.hook], returns: Number });
  const changeable = log.events.flatMap((event) => {
    const { type, blackboard, inputs, scope, messages = [], transcript = [], result, original } = event;
    const parts = [event, blackboard, inputs, scope, event.messages, event.transcript, result, original];
    return [...parts, ...messages, ...transcript].some((part) => !Object.isFrozen(part)) ? [type] : [];
  });
  expect(changeable).toEqual([]);
});

test("each attempt at a model call is its own span, announced by queryRetry", async () => {
  const [log, down] = [recorder(), new ServerError("down")];
  await play([down, "return 1"], {}, { hooks: [log.hook], retry: { waitMs: 0 } });
  const queries = log.events.filter(({ type }) => type.startsWith("query"));
  expect(queries.map(({ type }) => type)).toEqual([
    "queryEnter",
    "querySend",
    "queryExit",
    "queryRetry",
    ...span("query"),
  ]);
  expect(log.of("queryExit")).toMatchObject([
    { outcome: "failed", error: down, sent: true, attempt: 0 },
    { outcome: "completed", attempt: 1 },
  ]);
  expect(new Set(log.of("queryExit").map(({ queryId }) => queryId)).size).toBe(2);
});

test("a turn's Exit has its output, even when the turn returns", async () => {
  const log = recorder();
  await play("print('a'); return 1", {}, { hooks: [log.hook] });
  expect(log.of("execExit")).toMatchObject([{ output: "a\n", result: { kind: "return", value: 1 } }]);
});

test("handlers run one at a time, outermost first and last-flagged last, each seeing earlier changes", async () => {
  const adds = (name, ms, flags) => ({
    name,
    ...flags,
    execEnter: ({ code, depth }) => sleep(ms, depth === 2 ? { code: `${code} + "${name}"` } : undefined),
  });
  const ask = () => invoke({}, { hooks: [adds("c", 0)] });
  const hooks = [adds("z", 0, { last: true }), adds("a", 10), adds("b", 1)];
  expect(await invoke({ ask }, { model: byDepth("return ask()", 'return ""'), hooks })).toBe("abcz");
});

test("a hook may be an instance of a class", async () => {
  class Counter {
    name = "counter";
    #count = 0;
    execComplete() {
      return { replace: { kind: "return", value: ++this.#count } };
    }
  }
  expect(await resultOf("0", {}, { hooks: [new Counter()] })).toBe(1);
});

describe("the blackboard", () => {
  test("a write shows from the next event on, and Exit may write too", async () => {
    const log = recorder();
    const writer = {
      name: "writer",
      queryEnter: () => ({ write: { a: 1 } }),
      queryExit: () => ({ write: { b: 2 } }),
    };
    await play("return 1", {}, { hooks: [writer, log.hook] });
    const boards = ["queryEnter", "querySend", "queryExit", "execEnter"].map((type) => log.of(type)[0].blackboard);
    expect(boards).toEqual([{}, { a: 1 }, { a: 1 }, { a: 1, b: 2 }]);
  });

  test("each invoke has its own", async () => {
    const log = recorder();
    const writer = { name: "writer", invokeEnter: ({ depth }) => ({ write: { [depth]: true } }) };
    await invoke({}, { model: byDepth("return invoke({})", "return 1"), hooks: [writer, log.hook] });
    expect(log.of("invokeExit").map(({ blackboard }) => blackboard)).toEqual([{ 2: true }, { 1: true }]);
  });
});

describe("setup and teardown", () => {
  const bracket = (name, notes, fields) => ({
    name,
    setup: () => sleep(1).then(() => void notes.push(`+${name}`)),
    teardown: ({ error }) => sleep(1).then(() => void notes.push(`-${name}${error ? ` ${error.name}` : ""}`)),
    ...fields,
  });

  test("bracket a whole tree once, and unwind in reverse", async () => {
    const notes = [];
    const hooks = [bracket("a", notes), bracket("b", notes, { invokeExit: () => void notes.push("exit") })];
    await invoke({}, { model: byDepth("return invoke({})", "return 1"), hooks });
    expect(notes).toEqual(["+a", "+b", "exit", "exit", "-b", "-a"]);
  });

  test("bracket each of the concurrent runs that share an instance", async () => {
    const notes = [];
    const hooks = [bracket("a", notes)];
    await Promise.allSettled(["return 1", "throw new RangeError()"].map((code) => resultOf(code, {}, { hooks })));
    expect(notes.sort()).toEqual(["+a", "+a", "-a", "-a RangeError"]);
  });

  test("a failed setup starts nothing, and only finished ones are torn down", async () => {
    const [notes, model] = [[], scripted([])];
    const broken = bracket("b", notes, { setup: () => Promise.reject(new Error("no disk")) });
    const error = await failureOf(invoke({}, { model, hooks: [bracket("a", notes), broken, bracket("c", notes)] }));
    expect(error).toMatchObject({ name: "HookError", message: "The hook b failed in setup: no disk" });
    expect([notes, model.requests]).toEqual([["+a", "-a HookError"], []]);
  });

  test("a failed teardown fails the run, and the others still happen", async () => {
    const notes = [];
    const broken = { name: "b", teardown: () => Promise.reject(new Error("not flushed")) };
    const error = await failureOf(resultOf("return 1", {}, { hooks: [bracket("a", notes), broken] }));
    expect([error.name, notes]).toEqual(["HookError", ["+a", "-a HookError"]]);
  });
});

describe("work that a hook starts", () => {
  test("its invoke is a child that skips that one hook, down to the grandchildren", async () => {
    const [log, judged] = [recorder(), []];
    const judge = {
      name: "judge",
      async invokeComplete({ depth }) {
        judged.push(depth);
        return { replace: { kind: "return", value: await invoke({}) } };
      },
    };
    const model = byDepth("return 1", "return invoke({})", "return 'verdict'");
    expect(await invoke({}, { model, hooks: [judge, log.hook] })).toBe("verdict");
    expect(judged).toEqual([1]);
    expect(log.of("invokeEnter").map(({ depth }) => depth)).toEqual([1, 2, 3]);
  });

  test("two hooks that both invoke do not set each other off for ever", async () => {
    const judge = (name) => ({ name, invokeComplete: async () => void (await invoke({})) });
    const model = scripted(() => "return 1");
    await invoke({}, { model, hooks: [judge("a"), judge("b")] });
    expect(model.requests).toHaveLength(5);
  });

  test("a side query is seen by other hooks and counted, but is no turn and leaves the transcript alone", async () => {
    const log = recorder();
    const answers = [];
    const ask = [{ role: "user", content: "Summarise" }];
    const side = { name: "side", queryEnter: async ({ query }) => void answers.push((await query(ask)).text) };
    const model = scripted(["summary", "return __history__.length"]);
    const run = stream({}, { model, hooks: [side, log.hook] });
    expect([await run.result, answers]).toEqual([1, ["summary"]]);
    expect(log.of("querySend")).toMatchObject([{ side: true, messages: ask }, { side: false }]);
    expect(model.requests[1].messages).toHaveLength(2);
    expect(run.usage).toMatchObject({ calls: 2, turns: 1 });
  });

  test("a guard that aborts a side query stops the run, even if the asker catches it", async () => {
    const spent = new Error("spent");
    const guard = { name: "guard", querySend: ({ side }) => (side ? { abort: spent } : undefined) };
    const side = { name: "side", queryEnter: ({ query, transcript }) => query(transcript).catch(() => {}) };
    const model = scripted(["return 1"]);
    expect(await failureOf(invoke({}, { model, hooks: [side, guard] }))).toBe(spent);
    expect(model.requests).toEqual([]);
  });
});

test("a call's events say whether a hook changed its argument, and whether the tool began to run", async () => {
  const log = recorder();
  const hook = {
    name: "edit",
    callEnter: ({ argument }) => (argument === 1 ? { argument: 10 } : undefined),
    callSend: ({ argument }) => (argument === 2 ? { supply: { kind: "return", value: 0 } } : undefined),
  };
  await play("await echo(1); return echo(2)", { echo: echoTool().echo }, { hooks: [hook, log.hook] });
  expect(log.of("callComplete").map(({ editedArgument }) => editedArgument)).toEqual([true, false]);
  expect(log.of("callExit").map(({ started }) => started)).toEqual([true, false]);
});
