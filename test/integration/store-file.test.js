import { readdirSync } from "node:fs";
import { fileStore } from "jaz-ts/store";
import { expect, test } from "vitest";
import { processConformance } from "../store/process-conformance.js";
import { linesOf, newFolder, put, storeProcess } from "../store/support.js";

function newStore() {
  const folder = newFolder();
  return { store: fileStore(folder), spec: { folder } };
}

processConformance(newStore);

test("a kill in a replace frees the id at once, and its next writer removes the temporary file", async () => {
  const { store, spec } = newStore();
  const names = () => readdirSync(spec.folder);
  let leftBehind = false;
  for (let kills = 0; kills < 50 && !leftBehind; kills++) {
    const other = storeProcess(spec);
    expect(await other.ask("open", "a")).toBe(true);
    other.ask("replaceForever");
    await expect.poll(() => other.events).toEqual(["replaced"]);
    await other.kill();
    leftBehind = names().length === 2;
  }
  await (await store.open("a")).close();
  expect([leftBehind, names()]).toEqual([true, [expect.stringMatching(/\.jsonl$/)]]);
});

test.each(["append", "replace"])("a full disk in %s keeps the old lines and ends that writer", async (write) => {
  const { store, spec } = newStore();
  await put(store, "a", ["1"]);
  const [other, big] = [storeProcess(spec, { maxFileKb: 64 }), JSON.stringify("x".repeat(100_000))];
  await other.ask("open", "a");
  await expect(other.ask(write, write === "append" ? big : [big])).rejects.toThrow(/EFBIG/);
  await expect(other.ask("append", "2")).rejects.toThrow(/EFBIG/);
  await other.ask("close");
  expect([await linesOf(store, "a"), readdirSync(spec.folder).length]).toEqual([["1"], 1]);
  await other.ask("open", "a");
  await other.ask("append", "3");
  expect(await linesOf(store, "a")).toEqual(["1", "3"]);
});

test("a full disk stops a run before its next tool call, and the run goes on once there is room", async () => {
  const { spec } = newStore();
  const [full, roomy] = [storeProcess(spec, { maxFileKb: 64 }), storeProcess(spec)];
  const code = "await step(1); await step('x'.repeat(100_000)).catch(() => {}); return step(3)";
  await expect(full.ask("resume", "a", code)).rejects.toThrow(/journal "a" .* cannot be written: EFBIG/);
  expect(await roomy.ask("resume", "a", code)).toBe(3);
  expect([full.events, roomy.events]).toEqual([["model", "step 1", "step xxxxxxxxxx"], ["step 3"]]);
});
