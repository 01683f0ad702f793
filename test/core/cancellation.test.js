import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CancelledError, invoke, RateLimitError, tool, withOptions } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { byDepth, resultOf } from "../support/agent.js";
import { failureOf, gate, never, recorder, settle } from "./support.js";

/** A signal, and a function that aborts it a moment later and never settles. */
function stuck() {
  const controller = new AbortController();
  const hang = () => {
    setImmediate(() => controller.abort("enough"));
    return never();
  };
  return { signal: controller.signal, hang };
}

test("an aborted signal starts nothing", async () => {
  const [model, log] = [scripted(["return 1"]), recorder()];
  const error = await failureOf(invoke({}, { model, hooks: [log.hook], signal: AbortSignal.abort("enough") }));
  expect(error).toBeInstanceOf(CancelledError);
  expect([error.cause, model.requests, log.events]).toEqual(["enough", [], []]);
});

test.each([
  ["a model", (hang) => [{}, { model: scripted(hang) }]],
  ["a host function", (hang) => [{ hang }, {}]],
  ["a tool", (hang) => [{ hang: tool({ description: "Hangs", run: hang }) }, {}]],
  ["a handler", (hang) => [{}, { hooks: [{ name: "slow", querySend: hang }] }]],
  ["an observer", (hang) => [{}, { hooks: [{ name: "slow", observer: true, execSend: hang }] }]],
  ["a setup", (hang) => [{}, { hooks: [{ name: "slow", setup: hang }] }]],
])("%s that ignores the signal does not hold up cancellation", async (_, make) => {
  const { signal, hang } = stuck();
  const [inputs, options] = make(hang);
  expect(await failureOf(resultOf("await hang()", inputs, { signal, ...options }))).toMatchObject({
    name: "CancelledError",
    cause: "enough",
  });
});

test("a setup that finishes after cancellation still gets its teardown", async () => {
  const [controller, done] = [new AbortController(), gate()];
  const setup = () =>
    sleep(1)
      .then(() => controller.abort())
      .then(() => sleep(5));
  const hooks = [{ name: "slow", setup, teardown: ({ error }) => done.open(error) }];
  const error = await failureOf(resultOf("return 1", {}, { signal: controller.signal, hooks }));
  expect(await done.opened).toBe(error);
});

test("cancelling reaches a grandchild's model call, whatever agent code catches", async () => {
  const { signal, hang } = stuck();
  const stubborn = "for (;;) try { await invoke({}) } catch {}";
  const model = scripted(({ depth }) => (depth < 3 ? stubborn : hang()));
  const log = recorder();
  expect(await failureOf(invoke({}, { model, signal, hooks: [log.hook] }))).toBeInstanceOf(CancelledError);
  await settle();
  expect(model.requests.map((request) => request.signal.aborted)).toEqual([true, true, true]);
  expect(log.of("invokeExit")).toMatchObject([3, 2, 1].map((depth) => ({ depth, outcome: "aborted" })));
});

test("a tool's signal aborts", async () => {
  const { signal, hang } = stuck();
  let seen;
  const run = (_, call) => {
    seen = call.signal;
    return hang();
  };
  const error = await failureOf(resultOf("await slow()", { slow: tool({ description: "Slow", run }) }, { signal }));
  expect(seen.reason).toBe(error);
});

test("the wait before a retry can be cancelled", async () => {
  const { signal, hang } = stuck();
  const hooks = [{ name: "watch", queryRetry: () => void hang() }];
  const busy = new RateLimitError("busy", { retryAfterMs: 100_000 });
  expect(await failureOf(resultOf([busy], {}, { signal, hooks }))).toBeInstanceOf(CancelledError);
});

test("replies that never wait for anything do not starve a timeout", async () => {
  const model = scripted(() => "1");
  expect(await failureOf(invoke({}, { model, signal: AbortSignal.timeout(50) }))).toBeInstanceOf(CancelledError);
});

test("an inner signal does not replace an outer one", async () => {
  const { signal, hang } = stuck();
  const inner = () => invoke({}, { model: scripted(hang), signal: new AbortController().signal });
  expect(await failureOf(withOptions({ signal }, inner))).toBeInstanceOf(CancelledError);
});

test("above the invoke that has the signal, cancellation is an ordinary error", async () => {
  const { signal, hang } = stuck();
  const ask = () => invoke({}, { model: scripted(hang), signal });
  expect(await resultOf("try { await ask() } catch (error) { return error.name }", { ask })).toBe("CancelledError");
});

test("many runs on one signal add one listener", async () => {
  const { signal } = new AbortController();
  await Promise.all(Array.from({ length: 12 }, () => resultOf("return 1", {}, { signal })));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
});

test.each([
  ["return", ["return 1"]],
  ["an error", ["null.x", "return 1"]],
])("%s cancels the turn's children and timers, and awaits its started tools", async (_, [ending, ...rest]) => {
  const [asked, started] = [gate(), gate()];
  const done = [];
  const run = async (_, { signal }) => {
    started.open();
    await sleep(20);
    done.push(signal.aborted ? "aborted tool" : "tool");
  };
  const inputs = { slow: tool({ description: "Slow", run }), ready: Promise.all([asked.opened, started.opened]), done };
  const first = `invoke({}); slow(); await ready; setTimeout(() => done.push("timer"), 5); ${ending}`;
  const parent = byDepth([first, ...rest]);
  const model = scripted((request) =>
    request.depth === 1 ? parent.complete(request) : (asked.open(request.signal) ?? never()),
  );
  expect(await invoke(inputs, { model })).toBe(1);
  expect(done).toEqual(["tool"]);
  expect((await asked.opened).aborted).toBe(true);
});

test("a signal stops a busy loop without waiting for the time limit", async () => {
  const { signal, hang } = stuck();
  const options = { signal, repl: sandboxRepl({ timeoutMs: 600_000 }) };
  expect(await failureOf(resultOf("hang(); while (true);", { hang }, options))).toBeInstanceOf(CancelledError);
});
