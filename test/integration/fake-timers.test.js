import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterEach, expect, test, vi } from "vitest";
import { EXPECTED, exercise, nodeTestProgram } from "../support/under-fake-timers.js";

// Nothing here imports the package, so the first test loads it under fakes.

const REPLS = ["sandboxRepl", "nativeRepl"];
const FAKED = "setTimeout clearTimeout setInterval clearInterval setImmediate clearImmediate Date performance hrtime";

afterEach(() => vi.useRealTimers());

test.each(REPLS)("%s finishes and keeps its time limit under Vitest's fake timers, and after them", async (repl) => {
  vi.useFakeTimers({ toFake: [...FAKED.split(" "), "queueMicrotask"] });
  expect(await exercise(repl)).toEqual(EXPECTED);
  expect(vi.getTimerCount()).toBe(0);
  vi.useRealTimers();
  expect(await exercise(repl)).toEqual(EXPECTED);
});

test.each(REPLS)("agent code in %s reads the fake date only while there is one", async (name) => {
  const { resultOf } = await import("../support/agent.js");
  const repl = (await import("jaz-ts/repl"))[name]();
  const year = () => resultOf("return new Date().getUTCFullYear()", {}, { repl });
  vi.useFakeTimers({ now: Date.UTC(1999, 5) });
  expect(await year()).toBe(1999);
  vi.useRealTimers();
  const [before, seen, after] = [new Date().getUTCFullYear(), await year(), new Date().getUTCFullYear()];
  expect(seen).toBeOneOf([before, after]);
});

test.each(REPLS)("dates cross to and from %s while Date is a fake", async (name) => {
  const { resultOf } = await import("../support/agent.js");
  const repl = (await import("jaz-ts/repl"))[name]();
  vi.useFakeTimers();
  const later = await resultOf("return new Date(day.getTime() + 1)", { day: new Date(5) }, { repl, returns: Date });
  expect(later.getTime()).toBe(6);
});

test.concurrent.each([
  ["sandboxRepl", "before"],
  ["sandboxRepl", "after"],
  ["nativeRepl", "before"],
])("%s finishes under node:test's fake timers, installed %s the import, and after them", async (repl, when) => {
  const program = nodeTestProgram(repl, when === "before");
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(JSON.parse(stdout)).toEqual([EXPECTED, EXPECTED]);
});
