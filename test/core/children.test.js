import { inspect } from "node:util";
import { CancelledError, FatalError, invoke, ServerError, stream, tool } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { iterationLimit } from "jaz-ts/hooks";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { readTrace, resume } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { byDepth } from "../support/agent.js";
import { cutBefore, newPath, recorded, replayed, resumed } from "../trace/support.js";
import { childrenSuite, JAVASCRIPT, testFirstJournal } from "./children-suite.js";
import { echoTool, failureOf } from "./support.js";

describe("in the sandbox", () => childrenSuite(sandboxRepl, JAVASCRIPT));
testFirstJournal("sandbox", sandboxRepl);
describe("in the native REPL", () => childrenSuite(nativeRepl, JAVASCRIPT));

const GIVE_UP = 'throw new Error("no way")';
const catching = (then, call = "invoke({})") => JAVASCRIPT.catching(call, then);
const codesIn = ({ history }) => history.map(({ code }) => code);
const abortInTurn1 = (error, atDepth = 1) => ({
  name: "stop",
  queryEnter: ({ turn, depth }) => (turn === 1 && depth === atDepth ? { abort: error } : undefined),
});
const paid = (text) => ({ text, usage: { inputTokens: 10, outputTokens: 1 }, costUsd: 0.1 });

describe("the error of a failed invoke", () => {
  test("gives host code the turns and the whole tree's usage, and shows neither", async () => {
    const model = byDepth([paid("print(await invoke({}))"), paid(GIVE_UP)], paid('return "LONG"'));
    const error = await failureOf(invoke({}, { model }));
    expect(error.history).toMatchObject([{ output: "LONG\n" }, { reply: GIVE_UP, error: { message: "no way" } }]);
    expect(error.usage).toMatchObject({ turns: 3, calls: 3, inputTokens: 30, costUsd: expect.closeTo(0.3) });
    expect(inspect(error) + JSON.stringify(error)).not.toMatch(/LONG|history|usage/);
  });

  test.each([
    ["reused", (error) => error],
    ["frozen", Object.freeze],
  ])("is the host's own object, with no run's turns, if that is %s", async (_, prepare) => {
    const stop = prepare(new Error("stop"));
    const run = (name) => failureOf(invoke({}, { model: byDepth(`// ${name}\n1`), hooks: [abortInTurn1(stop)] }));
    const errors = await Promise.all(["a", "b"].map(run));
    expect([...errors.map((error) => error === stop), stop.history, stop.usage]).toEqual([
      true,
      true,
      undefined,
      undefined,
    ]);
  });

  test("reaches agent code with its fields, private ones included", async () => {
    class Stop extends Error {
      #reason = "closed";
      get reason() {
        return this.#reason;
      }
    }
    const stop = Object.freeze(Object.assign(new Stop("stop"), { code: 7 }));
    const model = byDepth(catching("return [e.reason, e.code, e.history.length]", "invoke({})"), "1");
    const options = { model, repl: nativeRepl(), byDepth: { 2: { hooks: [abortInTurn1(stop, 2)] } } };
    expect(await invoke({}, options)).toEqual(["closed", 7, 1]);
  });

  test.each([sandboxRepl, nativeRepl])("shows another run nothing when a tool throws it again", async (makeRepl) => {
    const stop = new Error("stop");
    expect(await failureOf(invoke({}, { model: byDepth("1"), hooks: [abortInTurn1(stop)] }))).toBe(stop);
    const fail = tool({ description: "Fails", run: () => Promise.reject(stop) });
    const model = byDepth(catching("return [e.message, e.history, e.usage]", "fail()"));
    expect(await invoke({ fail }, { model, repl: makeRepl() })).toEqual(["stop", undefined, undefined]);
  });

  test("has each run's own turns if they share a signal", async () => {
    const controller = new AbortController();
    const options = { signal: controller.signal, model: byDepth("stop(); await new Promise(() => {})") };
    const first = await failureOf(invoke({ stop: () => controller.abort() }, options));
    const second = await failureOf(invoke({}, options));
    expect([first instanceof CancelledError, first.history.length, second.history]).toEqual([true, 1, []]);
  });

  test("has each level's own turns if it is fatal", async () => {
    const fatal = new FatalError("stop");
    let inner;
    const ask = async () => {
      inner = await invoke({}).catch((error) => [error === fatal, codesIn(error)]);
    };
    const model = byDepth("await ask()", "print(2)");
    const outer = await failureOf(invoke({ ask }, { model, hooks: [abortInTurn1(fatal, 2)] }));
    expect(outer).toBe(fatal);
    expect([codesIn(outer), inner]).toEqual([["await ask()"], [true, ["print(2)"]]]);
  });

  test("shows an agent nothing of an invoke that a host function started", async () => {
    const ask = () => invoke({ secret: "hunter2" });
    const model = byDepth(catching("return [e.message, e.history]", "ask()"), ["print(secret)", GIVE_UP]);
    expect(await invoke({ ask }, { model })).toEqual(["no way", undefined]);
  });

  test("has no history that a hook withheld, or that another REPL printed", async () => {
    const model = () => byDepth(catching("return [e.history, e.usage.turns]"), GIVE_UP);
    const hooks = [{ name: "forget", invokeEnter: () => ({ history: false }) }];
    expect(await invoke({}, { model: model(), hooks })).toEqual([undefined, 1]);
    const local = { repl: sandboxRepl({ properties: ["name"] }) };
    expect(await invoke({}, { model: model(), local })).toEqual([undefined, 1]);
  });

  test("keeps a field of its own that has one of the names", async () => {
    const error = Object.assign(new Error("stop"), { usage: "jaz FILE" });
    const caught = await failureOf(invoke({}, { model: byDepth("1"), hooks: [abortInTurn1(error)] }));
    expect([caught.usage, codesIn(caught)]).toEqual(["jaz FILE", ["1"]]);
  });

  test("is not charged as one call when a model throws it again", async () => {
    const down = new ServerError("down");
    const run = (replies) => failureOf(invoke({}, { model: byDepth(replies), retry: { retries: 0 } }));
    expect((await run([paid("1"), down])).usage.inputTokens).toBe(10);
    const again = stream({}, { model: byDepth([down]), retry: { retries: 0 } });
    await failureOf(again.result);
    expect(again.usage).toMatchObject({ calls: 1, inputTokens: 0 });
  });

  test("holds only the ends of a long output", async () => {
    const error = await failureOf(invoke({}, { model: byDepth(['print("x".repeat(1e6))', GIVE_UP]) }));
    expect(error.history[0].output.length).toBeLessThan(51_000);
  });

  test("has the recorded usage in a replay, which repeats no retry and no sub-invoke of a tool", async () => {
    const ask = tool({ description: "Asks", run: () => invoke({}) });
    const root = [catching("print(e.usage); globalThis.failed = e", "invoke({ ask })"), "return invoke({ failed })"];
    const child = [paid("await ask()"), new ServerError("busy"), paid(GIVE_UP)];
    const model = scripted([root[0], child[0], paid("return 1"), ...child.slice(1), root[1], "return failed.usage"]);
    const options = { retry: { waitMs: 0 } };
    const { path, value } = await recorded(model, { ask }, options);
    expect(value).toMatchObject({ turns: 3, calls: 4, inputTokens: 30 });
    expect(await replayed(path, { ask }, options)).toEqual(value);
  });

  test("counts the calls before a kill, and the resumed run replays", async () => {
    const model = () => byDepth(catching("return e.usage"), [paid("1"), paid("2")]);
    const options = { hooks: [iterationLimit({ max: 2 })] };
    const { path, value } = await recorded(model(), {}, options);
    const cut = cutBefore(path, "query", -1);
    expect(await resumed(cut, {}, { model: model(), ...options })).toEqual(value);
    expect(await replayed(cut, {}, options)).toEqual(value);
  });

  test("has only the turns of a conversation's failed message, and can be kept in a variable", async () => {
    const replies = [catching("globalThis.failed = e; return 1"), GIVE_UP, GIVE_UP, "return failed.history[0].code"];
    const options = { id: "a", store: memoryStore(), model: scripted(replies) };
    const chat = conversation({}, options);
    await chat.send("First");
    expect(codesIn(await failureOf(chat.send("Second")))).toEqual([GIVE_UP]);
    await chat.close();
    expect(await conversation({}, options).send("Third")).toBe(GIVE_UP);
  });

  test("is saved without the details if a host function started the invoke", async () => {
    const replies = [catching("globalThis.e = e; return 1", "ask()"), GIVE_UP, "return [e.message, e.history]"];
    const [inputs, options] = [{ ask: () => invoke({}) }, { id: "a", store: memoryStore(), model: scripted(replies) }];
    await conversation(inputs, options).send("First");
    expect(await conversation(inputs, options).send("Second")).toEqual(["no way", undefined]);
  });
});

describe("a key from agent code", () => {
  test.each(['"k".repeat(201)', "7"])("is refused if it is %s", async (key) => {
    const model = byDepth(catching("return e.message", `invoke({}, { key: ${key} })`));
    expect(await invoke({}, { model })).toMatch(/a string of at most 200 characters/);
  });

  test("does not get the call ids of the host's child with that key", async () => {
    const idsAfter = async (code) => {
      const { echo, calls } = echoTool();
      const pay = () => invoke({ echo }, { key: "pay" });
      await invoke({ echo, pay }, { key: "run", model: byDepth(code, "return echo(1)") });
      return calls.map(({ callId }) => callId);
    };
    const [hosts] = await idsAfter("return pay()");
    const [agents, hostsAgain] = await idsAfter('await invoke({ echo }, { key: "pay" }); return pay()');
    expect([agents === hosts, hostsAgain]).toEqual([false, hosts]);
  });

  test("does not find another run's record in a journal that the agent was handed", async () => {
    const path = newPath();
    await invoke({ task: "Theirs" }, { key: "ticket", model: byDepth('return "theirs"'), hooks: [resume(path)] });
    const code = 'return invoke({ task: "Mine" }, { key: "ticket", hooks: [journal] })';
    const journal = resume(path, { onDivergence: "ignore" });
    expect(await invoke({ journal }, { model: byDepth(code, 'return "mine"') })).toBe("mine");
  });

  test("is in the trace, and may repeat", async () => {
    const code = 'return Promise.all([1, 2].map((n) => invoke({ n }, { key: "same" })))';
    const { path } = await recorded(byDepth(code, "return n"));
    expect((await readTrace(path)).roots[0].turns[0].children.map(({ key }) => key)).toEqual(["same", "same"]);
    expect(await replayed(path)).toEqual([1, 2]);
  });
});

describe("a delegate", () => {
  test("keeps a type of its own", async () => {
    const model = byDepth(['return invoke({}, { returns: "string" })', "return 1"], 'return "x"');
    expect(await invoke({}, { model, returns: Number })).toBe(1);
    expect(model.requests.map(({ depth }) => depth)).toEqual([1, 2, 1]);
  });

  test("does not get a transform that changes its input applied twice", async () => {
    const returns = z.any().transform((box) => Object.assign(box, { n: box.n * 2 }));
    const model = byDepth("return invoke({})", "return invoke({})", "return { n: 1 }");
    expect(await invoke({}, { model, returns })).toEqual({ n: 2 });
  });

  test("cannot vouch for a value that is changed afterwards", async () => {
    const code = ['try { return await invoke({ box }) } finally { box.n = "x" }', "return { n: 5 }"];
    const options = { model: byDepth(code, "return box"), returns: z.object({ n: z.number() }) };
    expect(await invoke({ box: { n: 1 } }, options)).toEqual({ n: 5 });
  });

  test("that corrected its result replays", async () => {
    const options = { returns: z.string().transform((text) => `${text}!`) };
    const { path } = await recorded(byDepth("return invoke({})", ["return 1", 'return "a"']), {}, options);
    expect(await replayed(path, {}, options)).toBe("a!");
  });
});

test("a child on the right of ?? in a return is a delegate", async () => {
  const model = byDepth("return total ?? invoke({})", ['return "x"', "return 1"]);
  expect(await invoke({ total: null }, { model, returns: Number })).toBe(1);
});
