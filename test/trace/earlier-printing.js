import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { shop } from "./fixtures/earlier-printing/program.js";
import { exportsOf } from "./releases.js";
import { cutBefore, fileWith } from "./support.js";

const jaz = await exportsOf();

async function run(repl, hook, last) {
  const calls = [];
  const { inputs, options } = shop(jaz, { repl, calls, last });
  return { value: await jaz.invoke(inputs, { ...options, hooks: [hook] }), calls };
}

export function testEarlierPrinting(repl) {
  test(`${repl}: turns that printed instances and were refused a call are repeated, and later turns are today's`, async () => {
    const path = fileWith(readFileSync(new URL(`fixtures/earlier-printing/${repl}.jsonl`, import.meta.url)));
    expect(await run(repl, jaz.replay(path))).toEqual({ value: 40, calls: [] });
    const cut = cutBefore(path, "query", 4);
    expect(await run(repl, jaz.resume(cut), "return await orders()")).toEqual({ value: 1, calls: [{}] });
    expect(await run(repl, jaz.replay(cut))).toEqual({ value: 1, calls: [] });
  });
}
