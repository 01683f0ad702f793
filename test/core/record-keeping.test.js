import { setImmediate as tick } from "node:timers/promises";
import { ContextOverflowError, invoke, ServerError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { byDepth, resultOf } from "../support/agent.js";
import { echoTool, failureOf, recorder, settle } from "./support.js";

test("a first hook runs before the others, and its onStart after them all", async () => {
  const notes = [];
  const noting = (name, flags) => ({
    name,
    ...flags,
    callSend: () => notes.push(name) && { onStart: flags?.first && (() => void notes.push("start")) },
  });
  const { echo } = echoTool({ run: () => notes.push("run") });
  const hooks = [noting("last", { last: true }), noting("usual"), noting("first", { first: true })];
  await resultOf("return echo(1)", { echo }, { hooks });
  expect(notes).toEqual(["first", "usual", "last", "start", "run"]);
});

test("onStart is skipped for supplied work, and one that throws keeps the work from starting", async () => {
  const { echo, calls } = echoTool();
  const broken = { name: "broken", callSend: () => ({ onStart: () => Promise.reject(new Error("no room")) }) };
  const cache = { name: "cache", callSend: () => ({ supply: { kind: "return", value: 7 } }) };
  expect(await resultOf("return echo(1)", { echo }, { hooks: [broken, cache] })).toBe(7);
  const error = await failureOf(resultOf("return echo(1)", { echo }, { hooks: [broken] }));
  expect([error.name, calls]).toEqual(["HookError", []]);
});

test("a slow onStart does not lose a call that the turn did not await", async () => {
  const { echo, calls } = echoTool();
  await resultOf("echo(1); return 0", { echo }, { hooks: [{ name: "slow", callSend: () => ({ onStart: settle }) }] });
  expect(calls).toHaveLength(1);
});

test("order is that of the calls to invoke, whatever hooks delay", async () => {
  const log = recorder();
  const slow = { name: "slow", invokeEnter: ({ inputs }) => (inputs.n === 0 ? settle() : tick()) };
  const model = byDepth("return Promise.all([invoke({ n: 0 }), ask(1)])", "return n");
  await invoke({ ask: (n) => invoke({ n }) }, { model, hooks: [slow, log.hook] });
  expect(log.of("invokeEnter").map(({ order, startedBy }) => [order, startedBy])).toEqual([
    [0, "host"],
    [1, "host"],
    [0, "agent"],
  ]);
});

test("the calls that a tool makes do not shift the ids of the agent's own", async () => {
  const ids = [];
  for (const supply of [undefined, { kind: "return", value: 1 }]) {
    const { echo, calls } = echoTool();
    const outer = echoTool({ run: () => echo(1) }).echo;
    const hooks = [{ name: "cache", callSend: ({ name }) => (name === "outer" ? { supply } : undefined) }];
    await resultOf("await outer(); return echo(1)", { echo, outer }, { hooks, key: "job" });
    ids.push(calls.at(-1).callId);
  }
  expect(ids[1]).toBe(ids[0]);
});

test("a fallback model serves only when none is chosen", async () => {
  const hooks = [{ name: "spare", invokeEnter: () => ({ fallbackModel: scripted(["return 'spare'"]) }) }];
  expect(await invoke({}, { hooks })).toBe("spare");
  expect(await resultOf("return 'chosen'", {}, { hooks })).toBe("chosen");
});

test("a supplied error is not retried, but an overflow lets hooks shorten the messages", async () => {
  const down = { name: "down", querySend: () => ({ supply: new ServerError("down") }) };
  const log = recorder();
  expect((await failureOf(resultOf("return 1", {}, { hooks: [down, log.hook] }))).message).toBe("down");
  expect(log.of("queryRetry")).toEqual([]);
  const tight = {
    name: "tight",
    queryEnter: ({ error, transcript }) => error && { transcript: transcript.slice(1) },
    querySend: ({ attempt }) => ({ supply: attempt === 0 ? new ContextOverflowError("long") : undefined }),
  };
  expect(await resultOf("return 1", {}, { hooks: [tight] })).toBe(1);
});

test("what waits for settled has run before any queryComplete handler", async () => {
  const order = [];
  const keeper = { name: "keeper", querySend: ({ settled }) => void settled.then(() => order.push("settled")) };
  const reader = (name) => ({ name, queryComplete: () => void order.push(name) });
  await resultOf("return 1", {}, { hooks: [reader("first"), reader("second"), keeper] });
  expect(order).toEqual(["settled", "first", "second"]);
});

test("what onEvent returns does not undo its hook's abort", async () => {
  const stop = new Error("stop");
  const guard = { name: "guard", execSend: () => ({ abort: stop }), onEvent: () => ({}) };
  expect(await failureOf(resultOf("return 1", {}, { hooks: [guard] }))).toBe(stop);
});
