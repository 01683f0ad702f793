import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { EXPECTED, exercise, nodeTestProgram } from "../support/under-fake-timers.js";

test("Python starts, finishes and keeps its time limit under Vitest's fake timers", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect(await exercise("pythonRepl")).toEqual(EXPECTED);
});

test("Python does so under node:test's fake timers, and after them", async () => {
  const program = nodeTestProgram("pythonRepl", true);
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(JSON.parse(stdout)).toEqual([EXPECTED, EXPECTED]);
});
