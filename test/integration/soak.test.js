import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { crowdKeepsItsState } from "../repl/crowd.js";
import { play } from "../support/agent.js";

test("REPLs that have grown keep their state when they are parked", () => crowdKeepsItsState(270, 400_000));

test.each(["sandboxRepl", "nativeRepl"])("memory stays flat over 10,000 invokes in %s", async (name) => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--expose-gc",
    "bench/soak.mjs",
    name,
    "10000",
    "--json",
  ]);
  const samples = JSON.parse(stdout);
  expect(samples.at(-1).invokes).toBe(10_000);
  // One leaked kilobyte for each invoke would be 8 MB.
  expect(samples.at(-1).heldMb - samples[0].heldMb).toBeLessThan(4);
});

test("a million printed lines are capped while they are captured", async () => {
  const replies = ['for (let i = 0; i < 1e6; i++) print(i, "x".repeat(100))', "return __history__[0].output.length"];
  const { value, seen } = await play(replies, {}, { repl: sandboxRepl({ timeoutMs: 60_000 }) });
  expect(value).toBeLessThan(5_000_000);
  expect(seen[0]).toMatch(/\d,\d{3},\d{3} characters.*999999 x/s);
});
