import { ContextOverflowError, invoke, prompt, ReturnTypeError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { byDepth, observe, play, printed, resultOf } from "../support/agent.js";
import { echoTool, failureOf, recorder } from "./support.js";

const using = (...handlers) => ({ hooks: handlers.map((each, at) => ({ name: `hook${at}`, ...each })) });
const returned = (value) => ({ kind: "return", value });
const user = (content) => ({ role: "user", content });
const onTurn = (wanted, effects) => (event) => (event.turn === wanted ? effects : undefined);

describe("Enter", () => {
  test("inputs replace the proposal, in the prompt and in the REPL", async () => {
    const log = recorder();
    const options = using({ invokeEnter: () => ({ inputs: { task: prompt`Use ${{ b: 2 }}` } }) }, log.hook);
    const { value, model } = await play("return [typeof a, b]", { a: "hidden" }, options);
    expect(value).toEqual(["undefined", 2]);
    expect(model.requests[0].messages[1].content).not.toContain("hidden");
    expect(log.of("invokeSend")[0].inputs).toEqual({ task: "Use `b`", b: 2 });
  });

  test("recursion and history are taken from the REPL and the prompt alike, for that invoke", async () => {
    const options = using({ invokeEnter: () => ({ recursion: false, history: false }) }, { invokeEnter: () => ({}) });
    const replies = ["print('x'.repeat(30000))", "return [typeof invoke, typeof __history__]"];
    const { value, model } = await play(replies, {}, { scope: { k: 1 }, ...options });
    expect(value).toEqual(["undefined", "undefined"]);
    expect(JSON.stringify(model.requests[1].messages)).not.toMatch(/invoke|__history__/);
  });

  test("a transcript lasts, and a view is for one query and is applied last", async () => {
    const viewer = { queryEnter: onTurn(0, { view: (messages) => [...messages, user("view")] }) };
    const editor = { queryEnter: ({ turn }) => (turn === 0 ? { transcript: [user("edit")] } : undefined) };
    const { model } = await play(["print(1)", "return 1"], {}, using(viewer, editor));
    const [first, second] = model.requests.map(({ messages }) => messages.map(({ content }) => content));
    expect(first).toEqual(["edit", "view"]);
    expect(second).toEqual(["edit", "print(1)", expect.stringContaining("<output>")]);
  });

  test("after an overflow a hook may shorten the messages, and the same ones are not sent again", async () => {
    const overflow = new ContextOverflowError("too long");
    const shorten = { queryEnter: ({ error }) => error && { transcript: [user("short")] } };
    expect(await resultOf([overflow, "return 1"], {}, using(shorten))).toBe(1);
    expect(await failureOf(resultOf([overflow, "return 1"], {}, using({ queryEnter() {} })))).toBe(overflow);
  });

  test("code replaces what runs, and history has both", async () => {
    const code = "return [__history__[0].reply, __history__[0].code]";
    expect(await resultOf("return 1", {}, using({ execEnter: () => ({ code }) }))).toEqual(["return 1", code]);
  });

  test.each([0, 1])("variables can be set and dropped before turn %i", async (turn) => {
    const effects = { setVariables: { added: 1, own: 2 }, dropVariables: ["given", "gone"] };
    const replies = ["const own = 0, gone = 0", "return [added, own, typeof given, typeof gone]"].slice(1 - turn);
    const value = await resultOf(replies, { given: 1 }, using({ execEnter: onTurn(turn, effects) }));
    expect(value).toEqual([1, 2, "undefined", "undefined"]);
  });

  test("an argument can be changed, and is checked afterwards", async () => {
    const { echo } = echoTool({ input: Number });
    const becomes = (argument) => using({ callEnter: () => ({ argument }) });
    expect(await resultOf("return echo('one')", { echo }, becomes(2))).toBe(2);
    expect(await observe("await echo(1)", { echo }, becomes("two"))).toContain("ToolArgumentError");
  });
});

describe("Send", () => {
  test("a supplied invoke needs no model", async () => {
    expect(await invoke({}, using({ invokeSend: () => ({ supply: returned(1) }) }))).toBe(1);
  });

  test("a supplied reply is run, and the model is not called", async () => {
    const model = scripted([]);
    expect(await invoke({}, { model, ...using({ querySend: () => ({ supply: { text: "return 1" } }) }) })).toBe(1);
    expect(model.requests).toEqual([]);
  });

  test("a supplied turn does not run, and the model reads what was supplied", async () => {
    const ran = [];
    const supply = { kind: "continue", output: "instead", error: new Error("refused") };
    const seen = await observe("ran.push(1)", { ran }, using({ execSend: onTurn(0, { supply }) }));
    expect(seen).toMatch(/instead.*Error: refused/s);
    expect(ran).toEqual([]);
  });

  test("a supplied call does not run, and its error can be caught", async () => {
    const { echo, calls } = echoTool();
    const options = using({ callSend: () => ({ supply: { kind: "throw", error: new Error("denied") } }) });
    expect(await resultOf("return echo(1).catch((error) => error.message)", { echo }, options)).toBe("denied");
    expect(calls).toEqual([]);
  });

  test("the first supplier wins, every handler runs, and a later guard can still abort", async () => {
    const [log, stop] = [recorder(), new Error("stop")];
    const gives = (value) => ({ invokeSend: () => ({ supply: returned(value) }) });
    expect(await invoke({}, using(gives(1), gives(2), log.hook))).toBe(1);
    expect([...log.of("invokeSend"), ...log.of("invokeComplete")]).toMatchObject([
      { supplied: true },
      { supplied: true },
    ]);
    expect(await failureOf(invoke({}, using(gives(1), { invokeSend: () => ({ abort: stop }) })))).toBe(stop);
  });

  test("the lowest maxOutputTokens wins", async () => {
    const caps = [300, 100, 200].map((maxOutputTokens) => ({ querySend: () => ({ maxOutputTokens }) }));
    expect((await play("return 1", {}, using(...caps))).model.requests[0].maxOutputTokens).toBe(100);
  });
});

describe("Complete", () => {
  test.each(["invoke", "exec", "call"])("replacements of the result of %s add up", async (span) => {
    const log = recorder();
    const adds = (n) => ({ [`${span}Complete`]: ({ result }) => ({ replace: returned(result.value + n) }) });
    expect(await resultOf("return echo(1)", { echo: echoTool().echo }, using(adds(10), adds(100), log.hook))).toBe(111);
    expect(log.of(`${span}Complete`)).toMatchObject([
      { original: returned(1), result: returned(111), supplied: false },
    ]);
  });

  test("a replaced reply is what runs and what the transcript keeps", async () => {
    const options = using({ queryComplete: onTurn(0, { replace: { text: "print('new')" } }) });
    const { model, seen } = await play(["print('old')", "return 1"], {}, options);
    expect([model.requests[1].messages[2].content, seen[0]]).toEqual(["print('new')", printed("new")]);
  });

  test("an invoke's throw can be replaced by a value", async () => {
    const rescue = using({ invokeComplete: ({ result }) => ({ replace: returned(result.error.message) }) });
    expect(await resultOf("throw new Error('why')", {}, rescue)).toBe("why");
  });
});

describe("returns has the last word", () => {
  test.each([
    ["invokeSend", "supply"],
    ["invokeComplete", "replace"],
  ])("over %s", async (stage, effect) => {
    const options = { returns: Number, ...using({ [stage]: () => ({ [effect]: returned("1") }) }) };
    expect(await failureOf(resultOf("return 1", {}, options))).toBeInstanceOf(ReturnTypeError);
  });

  test.each([
    ["execSend", "supply"],
    ["execComplete", "replace"],
  ])("over %s, where the agent gets another turn", async (stage, effect) => {
    const options = { returns: Number, ...using({ [stage]: onTurn(0, { [effect]: returned("1") }) }) };
    expect(await observe("return 1", {}, options)).toContain("ReturnTypeError");
  });

  test("but transforms a value only once", async () => {
    const returns = z.number().transform((n) => n + 1);
    const same = ({ result }) => ({ replace: { ...result } });
    expect(await resultOf("return 1", {}, { returns, ...using({ execComplete: same, invokeComplete: same }) })).toBe(2);
  });

  test("over a live value that passed, was refused by a hook, and then changed", async () => {
    const refuse = using({ execComplete: onTurn(0, { replace: { kind: "continue", output: "again" } }) });
    const replies = ["return list", "list.push('a'); return list", "return [2]"];
    expect(await resultOf(replies, { list: [1] }, { returns: "number[]", ...refuse })).toEqual([2]);
  });

  test("a parent can catch the mismatch of a supplied child", async () => {
    const model = byDepth("return invoke({}, { returns: Number }).catch((error) => error.name)");
    const supplier = { invokeSend: ({ depth }) => (depth === 2 ? { supply: returned("1") } : undefined) };
    expect(await invoke({}, { model, ...using(supplier) })).toBe("ReturnTypeError");
  });
});

test("verify sees the result that a later hook put in place, and can end the invoke", async () => {
  const stop = new Error("negative");
  const verify = ({ value }) => (value < 0 ? { abort: stop } : undefined);
  const options = using({ invokeComplete: () => ({ verify }) }, { invokeComplete: () => ({ replace: returned(-1) }) });
  expect(await failureOf(resultOf("return 1", {}, options))).toBe(stop);
});

test("onPrompt handlers run in reverse order, on the opening and then on each observation", async () => {
  const signing = (mark) => ({
    onPrompt: ({ messages }) => ({ messages: messages.map((one) => ({ ...one, content: one.content + mark })) }),
  });
  const { model } = await play(["print(1)", "return 1"], {}, using(signing("A"), signing("B")));
  expect(model.requests[1].messages.map(({ content }) => content.slice(-2))).toEqual(["BA", "BA", "1)", "BA"]);
});

test("callIdSeed gives a run without a key the call ids of an earlier one", async () => {
  const [{ echo, calls }, log] = [echoTool(), recorder()];
  await resultOf("return echo(1)", { echo }, using(log.hook));
  const { callIdSeed } = log.of("queryEnter")[0];
  await resultOf("return echo(1)", { echo }, using({ onPrompt: () => ({ callIdSeed }) }));
  expect(calls[1].callId).toBe(calls[0].callId);
});

test("a checkpoint starts another invoke with the variables, the count of turns and a hook's own state", async () => {
  const [saved, log] = [{}, recorder()];
  const saving = {
    onSave: () => "mine",
    async queryEnter({ turn, checkpoint }) {
      if (turn === 1) saved.checkpoint = JSON.parse(JSON.stringify(await checkpoint()));
    },
  };
  await resultOf(["const n = 7", "return 0"], {}, using(saving));
  const restoring = {
    onPrompt: () => ({ restore: saved.checkpoint }),
    onRestore: ({ state }) => void Object.assign(saved, { state }),
  };
  expect(await resultOf("return n", {}, using(restoring, log.hook))).toBe(7);
  expect([saved.state, log.of("queryEnter")[0]]).toMatchObject(["mine", { turn: 0, earlierTurns: 1 }]);
});
