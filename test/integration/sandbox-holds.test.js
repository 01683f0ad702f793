import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { RUNAWAYS, runawayInputs } from "../repl/runaways.js";
import { byDepth, observe, patient, play, resultOf } from "../support/agent.js";

const repl = sandboxRepl({ timeoutMs: 60, maxTimeoutMs: 20_000, memoryMb: 16 });

test.each(RUNAWAYS)("%s ends as an observation, and the variables are still there", async (_, code, expected) => {
  // On a busy machine, the clock must not get in before the limit that is under test.
  const limits = expected.test("TimeLimitError") ? repl : sandboxRepl({ timeoutMs: 20_000, memoryMb: 16 });
  const replies = [patient("const kept = 41"), code, patient("return kept + 1")];
  const { value, seen } = await play(replies, runawayInputs(), { repl: limits });
  expect(seen[1]).toMatch(expected);
  expect(value).toBe(42);
});

test.each([5, 8, 9])("promises that fill %i MB end in an error, and are not dropped in silence", async (memoryMb) => {
  const code = "const again = () => Promise.resolve().then(again); again(); 0";
  expect(await observe(code, {}, { repl: sandboxRepl({ memoryMb }) })).toContain("MemoryLimitError");
});

test("a rebuilt engine names what was lost, and keeps earlier functions and host objects", async () => {
  const order = { paid: false };
  const { value, seen } = await play(
    [
      "const held = { order }; const total = () => 5",
      "const fresh = 1; order.paid = true; const all = []; for (;;) all.push(new Uint8Array(1e6))",
      "return [typeof fresh, total(), held.order, held.order.paid]",
    ].map(patient),
    { order },
    { repl },
  );
  expect(seen[1]).toMatch(/put back.*Lost: .*fresh, all/);
  expect(value).toEqual(["undefined", 5, order, true]);
  expect(value[2]).toBe(order);
});

test("an invoke beside a runaway is unharmed", async () => {
  let release;
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  const bystander = resultOf("const mine = [1, 2]; await gate; return mine", { gate });
  for (const [, code] of RUNAWAYS.filter(([name]) => /enormous search|nested JSON|typed-array/.test(name))) {
    await observe(code, {}, { repl });
  }
  release();
  expect(await bystander).toEqual([1, 2]);
});

test("the host's event loop runs between slices of endless jobs, so a signal gets through", async () => {
  const controller = new AbortController();
  const started = () => void setTimeout(() => controller.abort(), 1);
  const options = { repl: sandboxRepl({ timeoutMs: 600_000 }), signal: controller.signal };
  const run = invoke({ started }, { ...options, model: byDepth("started(); for (;;) await 0") });
  await expect(run).rejects.toMatchObject({ name: "CancelledError" });
});

test.each([
  ["all.push(make())", "MemoryLimitError"],
  ["all.push(await later())", "MemoryLimitError"],
  ["make()", "let go"],
])("large host objects cannot fill the host's heap: %s", async (step, expected) => {
  const code = `const all = []; for (let i = 0; i < 1000; i++) ${step}; print("let go")`;
  const script = `
    import { observe } from "./test/support/agent.js";
    const make = () => ({ big: new Array(100_000).fill(0.5) });
    console.log(await observe(${JSON.stringify(code)}, { make, later: async () => make() }));`;
  const flags = ["--max-old-space-size=300", "--input-type=module", "-e", script];
  expect((await promisify(execFile)(process.execPath, flags)).stdout).toContain(expected);
});

test("a stray rejection is shown to the model, and the run goes on", async () => {
  const { value, seen } = await play(['void Promise.reject(Error("stray"))', "return 1"]);
  expect([value, seen[0]]).toEqual([1, expect.stringContaining("Uncaught Error: stray")]);
});
