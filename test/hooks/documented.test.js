import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { image, invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { resume } from "jaz-ts/trace";
import { transform } from "sucrase";
import { expect, test } from "vitest";
import { newPath } from "../trace/support.js";
import { play, resultOf } from "./support.js";

/** All that the examples in the guide export. */
const guide = {};
const page = readFileSync(new URL("../../docs/reference/writing-hooks.md", import.meta.url), "utf8");
for (const [, source] of page.matchAll(/^```ts\n(.*?)^```/gms)) {
  if (!source.includes("\nexport ")) continue;
  const { code } = transform(source, { transforms: ["typescript", "imports"] });
  new Function("exports", "require", code)(guide, createRequire(import.meta.url));
}

test("the guide's redactor keeps a secret from the model and not from the code", async () => {
  const hooks = [guide.redactor(["hunter2"])];
  const { value, model } = await play(["print(password)", "return password"], { password: "hunter2" }, { hooks });
  expect(value).toBe("hunter2");
  expect(JSON.stringify(model.requests[1].messages).match(/hunter2|\[redacted\]/g)).toEqual([
    "[redacted]",
    "[redacted]",
  ]);
});

test("the guide's redactor leaves pictures in the prompt", async () => {
  const model = scripted(["return 1"], { vision: true });
  await invoke({ picture: image(Buffer.from("GIF89a")) }, { model, hooks: [guide.redactor(["hunter2"])] });
  expect(model.requests[0].messages[1].images).toHaveLength(1);
});

test("the guide's cache answers a repeated prompt for nothing, and keeps no reply that was cut off", async () => {
  const model = scripted([{ text: "ret", finish: "length" }, "return 1", "return 2"]);
  const hooks = [budgetPool({ calls: 3 }), guide.replyCache()];
  const run = () => invoke({}, { model, hooks });
  expect([await run(), await run(), await run()]).toEqual([1, 2, 2]);
});

test("the guide's stopped clock makes a turn repeat", async () => {
  const run = () => resultOf("return [Date.now(), Math.random()]", {}, { hooks: [guide.stoppedClock] });
  expect(await run()).toEqual([0, (await run())[1]]);
});

test("the guide's budget holds among parallel sub-invokes, and after a resume", async () => {
  const path = newPath();
  const fanOut = "return Promise.all([1, 2, 3, 4, 5].map((n) => invoke({ n })))";
  const model = scripted(({ depth }) => (depth === 1 ? fanOut : "return n"));
  const run = (max) => invoke({}, { model, hooks: [guide.callBudget(max), resume(path)] }).catch(String);
  expect(await run(3)).toContain("All 3 calls are spent");
  expect(await run(3)).toContain("All 3 calls are spent");
  expect(model.requests.length).toBeLessThanOrEqual(3);
  expect(await run(9)).toEqual([1, 2, 3, 4, 5]);
});

test("the guide's file guard refuses to remove a file, with an error that the code can catch", async () => {
  const path = newPath();
  writeFileSync(path, "kept");
  const repl = sandboxRepl({ write: [path] });
  const code = "try { fs.unlink(path) } catch (error) { return error.message }";
  expect(await resultOf(code, { path }, { repl, hooks: [guide.keepFiles] })).toBe("Files may not be removed.");
  expect(readFileSync(path, "utf8")).toBe("kept");
});
