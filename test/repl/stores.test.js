import { expect, test } from "vitest";
import { observe, resultOf } from "../support/agent.js";

const given = () => ({ map: new Map(), list: [], record: {} });

test.each([
  "(record.a ??= []).push(1); return record.a",
  'map.set("a", []); map.get("a").push(1); return map.get("a")',
  "const mine = []; record.a = mine; mine.push(1); record.a = mine; return record.a",
  "const mine = { record, nan: NaN }; mine.self = mine; list.push(mine); record.n = 1; return [list[0].record.n]",
])("a change to stored data arrives: %s", async (code) => {
  expect(await resultOf(code, given())).toEqual([1]);
});

test("data that has the shape of a hook says so, rather than reading as undefined", async () => {
  expect(await observe("job.name", { job: { name: "n", onEvent() {} } })).toContain("counts as a hook");
});
