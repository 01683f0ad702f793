import { writeFile } from "node:fs/promises";
import { posix } from "node:path";
import { readTrace, streamMarkdown, toMarkdown } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { nested, SAMPLES } from "./atif-samples.js";
import { byDepth, newPath, recorded, textOf } from "./support.js";

const traceOf = async (run) => readTrace((await run).path);

/** What a Markdown reader would not take for code. */
const prose = (text) =>
  text.replace(/^(`{3,})\w*\n[\s\S]*?\n\1$/gm, "").replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, "");

test("one file has each invoke and turn, with code, calls, output and cost, and the system prompt once", async () => {
  const trace = await traceOf(nested());
  const text = toMarkdown(trace);
  expect(prose(text).match(/^#.*/gm).join("|")).toBe(
    "# Trace|## Invoke 1|### Turn 0|### Turn 1|## Invoke 2|### Turn 0|## Invoke 3|### Turn 0",
  );
  expect(text).toContain("1 run with 3 invokes: 4 model calls, 36 tokens in, 8 out, $2.00.");
  expect(text).toContain("```typescript\nreturn n\n```");
  expect(text).toContain("- `echo({id: 7})` returned `{id: 7}`");
  expect(text).toContain("- [Invoke 3](#invoke-3) (`2`) returned `2`");
  expect(text.split(trace.roots[0].opening[0].content)).toHaveLength(2);
});

test.each([
  [
    "errors and a rejected return",
    /SyntaxError: Nothing was run.*ReferenceError.*Rejected with:\n\n```text\nReturnTypeError/s,
  ],
  ["a model that fails", /failed with `QuotaError: No credit`/],
  ["a kill during a call", /has no recorded end.*The code did not finish/s],
  ["a refused call", /CallRefusedError.*\(not run\)/],
  ["compaction", /side call:\n\n```text\nNotes\..*transcript was edited/s],
  ["no run", /0 runs with 0 invokes/],
])("%s can be read from it", async (name, expected) => {
  expect(toMarkdown(await readTrace(await SAMPLES[name]()))).toMatch(expected);
});

test("text from the run stays text, and names no file", async () => {
  const hostile = "`` ` ````\n````\n# Owned <img src=x> [a](b) \x1b[2J ../../x\r# Owned";
  const code = "print(task); await invoke({ task }).catch(() => {}); return task";
  const trace = await traceOf(recorded(byDepth(code, "throw new Error(task)"), { task: hostile }, { key: hostile }));
  const files = toMarkdown(trace, { layout: "directory" });
  for (const text of [toMarkdown(trace), ...Object.values(files)]) {
    expect([prose(text).match(/Owned|img|\[a]/), text.includes("\x1b")]).toEqual([null, false]);
  }
  expect(Object.keys(files).sort()).toEqual([
    "README.md",
    "invoke-1/README.md",
    "invoke-1/invoke-2/README.md",
    "invoke-1/invoke-2/turn-0.md",
    "invoke-1/turn-0.md",
  ]);
});

test("every link of a directory leads to a file, and a long chain keeps its paths short", async () => {
  const trace = await traceOf(nested());
  const [root] = trace.roots;
  const above = (child) => ({ ...root, turns: [{ ...root.turns[1], children: [child] }] });
  const files = toMarkdown(
    { ...trace, roots: [Array.from({ length: 3_000 }).reduce(above, root)] },
    { layout: "directory" },
  );
  const targets = Object.entries(files).flatMap(([path, text]) =>
    [...text.matchAll(/]\((.*?\.md)\)/g)].map(([, link]) => posix.join(posix.dirname(path), link)),
  );
  expect([targets.length > 9_000, targets.filter((target) => !(target in files))]).toEqual([true, []]);
  expect(Object.keys(files).filter((path) => path.length > 150)).toEqual([]);
});

test("the chunks that are streamed to a file add up to the whole text", async () => {
  const [trace, path] = [await traceOf(nested()), newPath("run.md")];
  await writeFile(path, streamMarkdown(trace));
  expect(textOf(path)).toBe(toMarkdown(trace));
});
