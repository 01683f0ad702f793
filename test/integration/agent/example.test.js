import { expect, test } from "vitest";
import { runExample } from "../../support/run-example.js";

test("the example's cost falls to nothing, rises at the change of data, and falls again, with no wrong answer", async () => {
  const lines = await runExample("reuse");
  const rows = lines.filter((line) => /^\d+ +\d/.test(line)).map((line) => line.split(/ {2,}/));
  const times = (count, who) => Array(count).fill(who);
  const answerers = [times(4, "model"), times(8, "program"), "fallback", times(3, "model"), times(8, "program")].flat();
  expect(rows.map(([, , who]) => who)).toEqual(answerers);
  expect(rows.map(([, , , , cost]) => cost === "$0.0000")).toEqual(answerers.map((who) => who === "program"));
  expect(rows[12][5]).toBe("program 2 learnt");
  expect(lines.join("\n")).not.toContain("WRONG");
});
