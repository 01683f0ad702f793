import { invoke, ToolArgumentError, tool } from "jaz-ts";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { byDepth, observe, play, resultOf } from "../support/agent.js";
import { echoTool, failureOf, gate, recorder, settle } from "./support.js";

async function callIds(scripts, inputs = {}, options = {}) {
  const { echo, calls } = echoTool();
  await invoke(inputs, { model: byDepth(...scripts), scope: { echo }, ...options });
  return calls.map(({ callId }) => callId);
}

test("a tool is async to the agent and passes through the call span, and a plain function does neither", async () => {
  const log = recorder();
  const code = "return [echo(1) instanceof Promise, plain(), await echo(2)]";
  const inputs = { echo: echoTool({ idempotent: true }).echo, plain: () => 0 };
  expect(await resultOf(code, inputs, { hooks: [log.hook] })).toEqual([true, 0, 2]);
  expect(log.of("callSend")).toMatchObject([1, 2].map((argument) => ({ name: "echo", argument, idempotent: true })));
});

test("the model reads a tool's input type and description", async () => {
  const { echo } = echoTool({ input: z.object({ to: z.string() }) });
  const { model } = await play("return 0", { mail: { send: echo } });
  expect(model.requests[0].messages[1].content).toMatch(/mail\.send\(argument: \{ to: string \}\).*\n {2}Echoes/);
});

test("hooks know a tool by its name, or else by the variable that holds it", async () => {
  const log = recorder();
  const inputs = { a: echoTool({ name: "own" }).echo, mail: { send: echoTool().echo } };
  await play("await a(); await mail.send(); return 0", inputs, { hooks: [log.hook] });
  expect(log.of("callSend").map(({ name }) => name)).toEqual(["own", "mail.send"]);
});

test("a wrong argument never reaches run, and the agent is told why", async () => {
  const { echo, calls } = echoTool({ input: "{ to: string }" });
  expect(await observe("await echo({ to: 1 })", { echo })).toMatch(/ToolArgumentError.*at to: expected string/);
  expect(await observe("await echo('a', 'b')", { echo })).toContain("takes one argument, not 2");
  expect(calls).toEqual([]);
});

test("run gets the schema's output, also when the tool is given to map", async () => {
  const { echo } = echoTool({ input: z.string().transform(Number) });
  expect(await resultOf("return Promise.all(['1', '2'].map(echo))", { echo })).toEqual([1, 2]);
});

test("a schema is read once however often the tool is called", async () => {
  let reads = 0;
  const input = new Proxy({ type: "number" }, { ownKeys: (target) => ++reads && Reflect.ownKeys(target) });
  const { echo } = echoTool({ input });
  await echo(1);
  const first = reads;
  await resultOf("await echo(1); return echo(2)", { echo });
  expect(first).toBeGreaterThan(0);
  expect(reads).toBe(first);
});

test("a tool's error can be caught", async () => {
  const fail = tool({ description: "Fails", run: () => Promise.reject(new RangeError("sold out")) });
  expect(await resultOf("try { await fail() } catch (error) { return error.message }", { fail })).toBe("sold out");
});

test.each([0, 5])("a call just before return runs although it is not awaited, with %i hooks", async (length) => {
  const { echo, calls } = echoTool({ input: "number" });
  await resultOf("echo(1); return 0", { echo }, { hooks: Array.from({ length }, () => recorder().hook) });
  expect(calls).toHaveLength(1);
});

test("a call that a hook still holds back when its turn ends never runs", async () => {
  const [{ echo, calls }, approval, log] = [echoTool(), gate(), recorder()];
  await resultOf(
    "echo(1); return 0",
    { echo },
    { hooks: [{ name: "ask", callSend: () => approval.opened }, log.hook] },
  );
  approval.open();
  await settle();
  expect([calls, log.of("callExit")]).toMatchObject([[], [{ outcome: "aborted" }]]);
});

test("outside a run a tool is a checked function", async () => {
  const { echo, calls } = echoTool({ input: Number });
  expect([await echo(1), await echo(1)]).toEqual([1, 1]);
  expect(calls[0].callId).not.toBe(calls[1].callId);
  expect(await failureOf(echo("1"))).toBeInstanceOf(ToolArgumentError);
});

test("an invoke inside a tool is a child of the caller", async () => {
  const ask = tool({ description: "Asks", run: () => invoke({}) });
  expect(await invoke({ ask }, { model: byDepth("return ask()", "return 2") })).toBe(2);
});

describe("callId", () => {
  const repeats = [
    ["await echo(1); await echo(1); await echo(2)", "await echo(1); await invoke({}); return invoke({})"],
    "return echo(1)",
  ];

  test("differs by argument, occurrence, turn and invoke", async () => {
    expect(new Set(await callIds(repeats)).size).toBe(6);
  });

  const keyed = (replies) => callIds(replies, {}, { key: "job" });

  test("is the same when a run with a key is made again", async () => {
    expect(await keyed(repeats)).toEqual(await keyed(repeats));
  });

  test("is never shared by two runs with no key, which may work for two customers", async () => {
    expect(new Set([...(await callIds(repeats)), ...(await callIds(repeats))]).size).toBe(12);
  });

  test("does not depend on the order of other calls, of siblings or of keys", async () => {
    const same = async (one, other) => expect((await keyed(one)).sort()).toEqual((await keyed(other)).sort());
    await same(["await echo({ a: 1, b: 2 }); return echo(2)"], ["await echo(2); return echo({ b: 2, a: 1 })"]);
    const fanOut = (list) => [`return Promise.all(${list}.map((n) => invoke({ n })))`, "return echo(0)"];
    await same(fanOut("[1, 2]"), fanOut("[2, 1]"));
  });

  test("differs between tasks and between keys, and a key stands in for the task", async () => {
    const id = async (task, key) => (await callIds(["return echo(1)"], { task }, { key }))[0];
    expect(await id("a")).not.toBe(await id("b"));
    expect(await id("a", "one")).not.toBe(await id("a", "two"));
    expect(await id("a", "one")).toBe(await id("b", "one"));
  });

  test("copes with a cyclic argument", async () => {
    expect(await callIds(["const a = {}; a.a = a; await echo(a); return 0"])).toEqual([expect.any(String)]);
  });
});
