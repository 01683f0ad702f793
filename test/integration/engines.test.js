import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { record, replay } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { offThread } from "../repl/off-thread.js";
import { byDepth, resultOf } from "../support/agent.js";
import { scratchFolder } from "../support/loopback.js";
import { PROGRAM_START } from "../support/processes.js";

const PERMISSION = process.allowedNodeEnvironmentFlags.has("--permission")
  ? "--permission"
  : "--experimental-permission";
const programArgs = (body, flags = []) => [...flags, "--input-type=module", "-e", PROGRAM_START + body];
const runProgram = (body, flags) =>
  promisify(execFile)(process.execPath, programArgs(body, flags), { timeout: 100_000 });

describe.each(["quickjs", "v8"])("%s", (engine) => {
  const make = (options) => sandboxRepl({ engine, ...options });
  offThread(make);

  test("an idle engine keeps no process alive, even one that holds a function of the agent's", async () => {
    const { stdout } = await runProgram(`
      const repl = sandboxRepl({ engine: "${engine}" });
      const slow = "for (const until = Date.now() + 100; Date.now() < until; ); return () => 5";
      globalThis.kept = await Promise.all([resultOf(slow, {}, { repl }), resultOf(slow, {}, { repl })]);
      console.log(kept[0]() + kept[1]());`);
    expect(stdout).toBe("10\n");
  });

  test("time in a stopped process is free", async () => {
    const code = `started(); let n = 0; for (let i = 0; i < 3e6; i++) n++; await new Promise((r) => setTimeout(r, 200)); return n`;
    const host = spawn(
      process.execPath,
      programArgs(`
      const repl = sandboxRepl({ engine: "${engine}", timeoutMs: 2000 });
      console.log(await resultOf(["${code}", "return 'stopped'"], { started: () => console.log("started") }, { repl }));`),
    );
    await once(host.stdout, "data");
    host.kill("SIGSTOP");
    await sleep(2500);
    host.kill("SIGCONT");
    expect(String(await once(host.stdout, "data"))).toBe("3000000\n");
  });

  test("a replay that computes for longer than its record did is not taken for a stall", async () => {
    const path = join(scratchFolder(), "run.jsonl");
    // The second timer is recorded last, and in the replay is held back during the whole loop.
    const code = `const order = []; const timer = (name, ms) => new Promise((r) => setTimeout(() => r(order.push(name)), ms));
      const held = later().then(() => order.push("held"));
      await gate(); while (!isDone()); await timer("first", 1); await held; return order`;
    const run = (hook, heldMs, loopMs) => {
      let until;
      const isDone = () => {
        until ??= Date.now() + loopMs;
        return Date.now() > until;
      };
      const inputs = { later: () => sleep(heldMs), gate: () => sleep(50), isDone };
      return invoke(inputs, { model: byDepth(code), hooks: [hook], repl: make({ timeoutMs: 60_000 }) });
    };
    expect(await run(record(path), 500, 0)).toEqual(["first", "held"]);
    expect(await run(replay(path), 1, 5000)).toEqual(["first", "held"]);
  });
});

test("a journal replays on the other engine, with the same clock and random numbers", async () => {
  const code = "return [Date.now(), +new Date(), ...Array.from({ length: 500 }, Math.random), crypto.randomUUID()]";
  for (const [first, second] of [
    ["quickjs", "v8"],
    ["v8", "quickjs"],
  ]) {
    const path = join(scratchFolder(), "run.jsonl");
    const recorded = await resultOf(code, {}, { hooks: [record(path)], repl: sandboxRepl({ engine: first }) });
    expect(new Set(recorded).size).toBeGreaterThan(500);
    expect(await invoke({}, { hooks: [replay(path)], repl: sandboxRepl({ engine: second }) })).toEqual(recorded);
  }
});

test("a turn that a slower engine cannot take as far as its record is a divergence, not another value", async () => {
  const path = join(scratchFolder(), "run.jsonl");
  const recording = { hooks: [record(path)], repl: sandboxRepl({ engine: "v8", timeoutMs: 500 }) };
  await resultOf(["let n = 0; for (;;) n++", "return n"], {}, recording);
  const hooks = [replay(path)];
  await expect(invoke({}, { hooks, repl: sandboxRepl({ timeoutMs: 500 }) })).rejects.toThrow(/ran out of time after/);
});

test("an endless loop over another agent's slow function ends", async () => {
  const model = byDepth(
    ["const slow = await invoke({}); for (;;) slow()", "return __history__[0].error.name"],
    "return () => nap()",
  );
  const nap = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  expect(await invoke({}, { model, scope: { nap }, repl: sandboxRepl({ timeoutMs: 100 }) })).toBe("TimeLimitError");
});

test.each([
  ["its Node has gone", "v8", [], 'process.execPath += "-gone";', "ENOENT"],
  ["processes are forbidden", "v8", [PERMISSION, "--allow-fs-read=*"], "", "--allow-child-process"],
  ["there is no WebAssembly", "quickjs", ["--jitless"], "", "needs WebAssembly"],
])("an engine that cannot start because %s says so", async (_, engine, flags, before, reason) => {
  const run = `resultOf(Array(3).fill("return 1"), {}, { repl: sandboxRepl({ engine: "${engine}" }) })`;
  const { stdout } = await runProgram(`${before} try { await ${run} } catch (e) { console.log(e.message) }`, flags);
  expect(stdout).toContain(reason);
});

test("where threads are forbidden, QuickJS runs on the caller's, and says so once", async () => {
  const program = `console.log(await resultOf("return 1"), await resultOf("return 2"))`;
  const { stdout, stderr } = await runProgram(program, [PERMISSION, "--allow-fs-read=*"]);
  expect(stdout).toBe("1 2\n");
  expect(stderr.match(/no worker thread could be started/g)).toHaveLength(1);
});

test.each([
  ["quickjs", 100_000, 1],
  ["quickjs", 10, 0],
  ["v8", 100_000, 0],
])("a limit met on %s over %i rows suggests V8 %i times", async (engine, length, times) => {
  const { stderr } = await runProgram(`
    const rows = Array.from({ length: ${length} }, (_, id) => ({ id, name: "row " + id }));
    const loop = "for (;;) rows.map((row) => row.name)";
    await resultOf([loop, loop, "return 0"], { rows }, { repl: sandboxRepl({ engine: "${engine}", timeoutMs: 600 }) });`);
  expect(stderr.split('engine: "v8"')).toHaveLength(times + 1);
});

test.each([
  [{ engine: "node" }, 'engine must be "quickjs" or "v8"'],
  [{ thread: true }, 'thread must be "worker" or "caller"'],
  [{ engine: "v8", thread: "caller" }, "a process of its own"],
  [{ totalMemoryMb: "1 GB" }, "totalMemoryMb must be a number"],
])("%o is refused with the reason", (options, reason) => {
  expect(() => sandboxRepl(options)).toThrow(reason);
});
