import { expect, test } from "vitest";
import { observe, resultOf } from "../support/agent.js";

const given = () => ({ map: new Map(), list: [], record: {} });

test.each([
  'const group = []; map.set("a", group); group.push(1)',
  "const row = { n: 1 }; list.push(row); row.n = 2; return 1",
  "const all = { tags: new Set() }; record.all = all; all.tags.add(1)",
])("a change that the stored copy lacks is not lost in silence: %s", async (code) => {
  expect(await observe(code, given())).toContain("The copy lacks those changes");
});

test.each([
  "(record.a ??= []).push(1); return record.a",
  'map.set("a", []); map.get("a").push(1); return map.get("a")',
  "const mine = []; record.a = mine; mine.push(1); record.a = mine; return record.a",
  "const mine = { record, nan: NaN }; mine.self = mine; list.push(mine); record.n = 1; return [list[0].record.n]",
])("a change that does arrive draws no complaint: %s", async (code) => {
  expect(await resultOf(code, given())).toEqual([1]);
});

test("data that has the shape of a hook says so, rather than reading as undefined", async () => {
  expect(await observe("job.name", { job: { name: "n", onEvent() {} } })).toContain("counts as a hook");
});
