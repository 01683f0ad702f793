import { CancelledError, invoke, tool } from "jaz-ts";
import { approval, ValidationError, validateReturn } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { record } from "jaz-ts/trace";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { echoTool, failureOf, never } from "../core/support.js";
import { newPath, recorded, replayed, resumed } from "../trace/support.js";

describe("a tool that needs approval", () => {
  const ranUnder = async (hook) => {
    const execute = vi.fn();
    const drop = { description: "Drops the table", inputSchema: z.object({}), needsApproval: true, execute };
    await invoke({ drop }, { hooks: [hook], model: scripted(["await drop({}).catch(() => {}); return 1"]) });
    return execute.mock.calls.length > 0;
  };

  test("does not run because some hook is called approval", async () => {
    expect(await ranUnder({ name: "approval", observer: true, callExit() {} })).toBe(false);
  });

  test("runs when a hook of any name approves the call", async () => {
    expect(await ranUnder({ name: "slack", callSend: () => ({ approved: true }) })).toBe(true);
    expect(await ranUnder({ ...approval(() => true), name: "renamed" })).toBe(true);
    expect(await ranUnder({ name: "slack", callSend() {} })).toBe(false);
  });
});

test.each(["execComplete", "invokeComplete"])(
  "a later hook's %s cannot get a value past a validator",
  async (stage) => {
    const later = (value) => ({ name: "format", last: true, [stage]: () => ({ replace: { kind: "return", value } }) });
    const run = (value) =>
      invoke({}, { model: scripted(["return 1"]), hooks: [validateReturn((n) => n > 0), later(value)] });
    expect(await failureOf(run(-1))).toBeInstanceOf(ValidationError);
    expect(await run(2)).toBe(2);
  },
);

test("a journal records what a user's chance gives, in either order of hooks", async () => {
  let reads = 0;
  const chance = () => ({ seed: `${Math.random()}`, now: () => ++reads, wait: () => (deliver) => deliver() });
  const clock = { name: "clock", execEnter: () => ({ chance: chance() }) };
  for (const hook of [clock, { ...clock, first: true }]) {
    reads = 0;
    const { path, value } = await recorded("return [Date.now(), Math.random()]", {}, { hooks: [hook] });
    expect([value[0], await replayed(path, {}, { hooks: [hook] }), await replayed(path)]).toEqual([1, value, value]);
  }
});

test.concurrent.each(["queryExit", "invokeExit", "teardown"])(
  "a %s that hangs does not outlive the signal",
  async (name) => {
    const stop = new AbortController();
    const hangs = { name: "metrics", observer: true, [name]: () => stop.abort() ?? never() };
    const ending = await invoke({}, { model: scripted(["return 1"]), signal: stop.signal, hooks: [hangs] }).catch(
      (error) => error,
    );
    // A result that was complete before the signal is kept.
    expect(ending).toEqual(name === "queryExit" ? expect.any(CancelledError) : 1);
  },
);

test("an Exit handler that is only slow is still waited for after the signal", async () => {
  const stop = new AbortController();
  const saved = vi.fn();
  const save = () => new Promise((resolve) => setTimeout(resolve, 20)).then(saved);
  const model = scripted(() => stop.abort() ?? never());
  await failureOf(invoke({}, { model, signal: stop.signal, hooks: [{ name: "save", invokeExit: save }] }));
  expect(saved).toHaveBeenCalled();
});

describe("once a deadline has passed while the thread was busy", () => {
  /** `overrun` sets a timer for the signal, and holds the thread until that is overdue. */
  function deadline() {
    const stop = new AbortController();
    const overrun = () => {
      setTimeout(() => stop.abort(), 1);
      for (const until = performance.now() + 10; performance.now() < until; );
    };
    return { signal: stop.signal, overrun };
  }

  test.each([
    ["after agent code", "overrun(); await echo(1); return 1"],
    ["beside a tool that held it", "await Promise.all([blocking(), echo(1)]); return 1"],
    ["in a child", "overrun(); return invoke({ echo })"],
    ["in the next turn", "overrun()"],
    ["after the time limit", "overrun(); while (true);", { thread: "caller", timeoutMs: 300 }],
  ])("no tool or model is called %s", async (_, code, limits = {}) => {
    for (const hooks of [[], [record(newPath())]]) {
      const [{ echo, calls }, { signal, overrun }] = [echoTool(), deadline()];
      const blocking = tool({ description: "Blocks", run: overrun });
      const [model, repl] = [scripted([code, "return echo(2)"]), sandboxRepl(limits)];
      const error = await failureOf(invoke({ echo, overrun, blocking }, { model, repl, signal, hooks }));
      expect([error.name, calls.length, model.requests.length]).toEqual(["CancelledError", 0, 1]);
    }
  });

  test("a call that was kept from starting is made by a resume, and not taken for interrupted", async () => {
    const [{ echo, calls }, { signal, overrun }, path] = [echoTool(), deadline(), newPath()];
    const slow = { name: "slow", callSend: () => ({ onStart: async () => overrun() }) };
    await failureOf(resumed(path, { echo }, { model: scripted(["return echo(1)"]), signal, hooks: [slow] }));
    expect([calls.length, await resumed(path, { echo }), calls.length]).toEqual([0, 1, 1]);
  });
});
