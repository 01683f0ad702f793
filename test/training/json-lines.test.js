import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { rollouts, toFlat, toTextTurns, writeJsonLines } from "jaz-ts/training";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";

const recorder = rollouts();
const tokens = { promptIds: [7, 8], sampledIds: [9, 2], logprobs: [-1e-7, -2] };
await invoke({ task: "t" }, { model: scripted([{ text: "return 1", tokens }]), hooks: [recorder] });
const sample = toFlat(recorder.rollouts[0]);
const rowsIn = (path) =>
  readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a row has the labels that a trainer reads, the caller's own fields, and nothing of no fixed type", async () => {
  const path = join(scratchFolder(), "new/folder/data.jsonl");
  await writeJsonLines(path, [{ ...sample, reward: 1, note: 'a\n"b"', unset: undefined }]);
  expect(rowsIn(path)).toEqual([
    {
      ...{ input_ids: [7, 8, 9, 2], labels: [-100, -100, 9, 2], loss_mask: [0, 0, 1, 1], logprobs: [0, 0, -1e-7, -2] },
      ...{ invoke_id: sample.invokeId, parent_id: "", root_id: sample.invokeId, key: "", depth: 1, turns: [0] },
      ...{ model: "scripted", outcome: "returned", weight_versions: [""], reward: 1, note: 'a\n"b"' },
    },
  ]);
  expect(readFileSync(path, "utf8")).toContain('"logprobs":[0.0,0.0,-1e-7,-2.0],"reward":1.0');
});

test("a text row has what TRL reads, its labels, and no lone surrogate", async () => {
  const path = join(scratchFolder(), "text.jsonl");
  const teacher = rollouts({ tokens: false });
  const model = scripted(["return 1 // \ud83d"]);
  await invoke({ task: "t" }, { model, hooks: [teacher.episode({ reward: 1, group: "g" })] });
  await writeJsonLines(path, teacher.rollouts.flatMap(toTextTurns));
  const [row] = rowsIn(path);
  expect(row).toMatchObject({ prompt: model.requests[0].messages, group: "g", turns: [0], parent_id: "" });
  expect(row.completion).toEqual([{ role: "assistant", content: "return 1 // \ufffd" }]);
  expect(row).not.toHaveProperty("input_ids");
  expect(readFileSync(path, "utf8")).toContain('"reward":1.0');
});

test("logprobs that the model did not give are not written as zeros", async () => {
  const path = join(scratchFolder(), "data.jsonl");
  await writeJsonLines(path, [{ ...sample, logprobs: [] }]);
  expect(rowsIn(path)[0].labels).toEqual([-100, -100, 9, 2]);
  expect(rowsIn(path)[0]).not.toHaveProperty("logprobs");
});

test("appends that run at once keep their long lines whole", async () => {
  const path = join(scratchFolder(), "data.jsonl");
  const long = (letter) => ({ ...sample, note: letter.repeat(2_000_000) });
  await Promise.all([..."abc"].map((letter) => writeJsonLines(path, [long(letter)], { append: true })));
  expect(
    rowsIn(path)
      .map(({ note }) => `${[...new Set(note)]}${note.length}`)
      .sort(),
  ).toEqual(["a2000000", "b2000000", "c2000000"]);
});

test("an append does not join a last line that was saved with no end", async () => {
  const path = join(scratchFolder(), "data.jsonl");
  writeFileSync(path, '{"note":"by hand"}');
  await writeJsonLines(path, [{ ...sample, note: "added" }], { append: true });
  expect(rowsIn(path).map(({ note }) => note)).toEqual(["by hand", "added"]);
});

test.each([
  [{ ...sample, reward: Number.NaN }, /reward of sample 1 must be finite/],
  [{ ...sample, ids: [1] }, /Sample 1 needs ids/],
  [recorder.rollouts[0], /Sample 1 needs ids.*toPieces/],
  [toTextTurns(recorder.rollouts[0])[0], /Sample 1 mixes text and token ids/],
  [{ prompt: "Hi", completion: "Hello" }, /completion of sample 1 must be lists/],
  [{ ...sample, labels: [] }, /adds labels/],
  [{ ...sample, big: 1n }, /could not be written/],
])("a bad sample leaves the file as it was (%#)", async (bad, message) => {
  const folder = scratchFolder();
  const path = join(folder, "data.jsonl");
  await writeJsonLines(path, [sample]);
  for (const append of [false, true])
    await expect(writeJsonLines(path, [sample, bad], { append })).rejects.toThrow(message);
  expect([rowsIn(path).length, readdirSync(folder)]).toEqual([1, ["data.jsonl"]]);
});
