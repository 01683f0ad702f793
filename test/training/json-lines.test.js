import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { rollouts, toFlat, toTextSamples, writeJsonLines } from "jaz-ts/training";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";
import { watchWarnings } from "./support.js";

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
  await writeJsonLines(path, teacher.rollouts.flatMap(toTextSamples));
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
  watchWarnings();
  const path = join(scratchFolder(), "data.jsonl");
  writeFileSync(path, '{"note":"by hand"}');
  await writeJsonLines(path, [{ ...sample, note: "added" }], { append: true });
  expect(rowsIn(path).map(({ note }) => note)).toEqual(["by hand", "added"]);
});

test.each([
  [toTextSamples(recorder.rollouts[0])[0], /Sample 0 mixes text and token ids/],
  [{ ...sample, logprobs: [] }, /Sample 0 mixes lines with and without logprobs/],
])("an append of another kind of sample is refused, however long the first line (%#)", async (other, message) => {
  const path = join(scratchFolder(), "data.jsonl");
  await writeJsonLines(path, [{ ...sample, note: "é".repeat(100_000) }]);
  await expect(writeJsonLines(path, [other], { append: true })).rejects.toThrow(message);
  expect(rowsIn(path)).toHaveLength(1);
});

test("a label that only some lines have is written, but not in silence", async () => {
  const warnings = watchWarnings();
  const path = join(scratchFolder(), "data.jsonl");
  await writeJsonLines(path, [{ ...sample, reward: 1 }, sample, sample]);
  await writeJsonLines(path, [{ ...sample, reward: 0 }], { append: true });
  await writeJsonLines(path, [{ ...sample, reward: 0, group: "a" }], { append: true });
  expect(rowsIn(path)).toHaveLength(5);
  expect(warnings()).toEqual(
    [/Sample 1 .* both have reward,/, /Sample 0 .* both have group,/].map((text) => expect.stringMatching(text)),
  );
});

test.each([
  [{ ...sample, logprobs: [] }, /Sample 1 mixes lines with and without logprobs/],
  [{ ...sample, reward: Number.NaN }, /reward of sample 1 must be finite/],
  [{ ...sample, ids: [1] }, /Sample 1 needs ids/],
  [recorder.rollouts[0], /Sample 1 needs ids.*toPieces/],
  [toTextSamples(recorder.rollouts[0])[0], /Sample 1 mixes text and token ids/],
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
