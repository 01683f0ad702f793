import { copyFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { files, library, limits, order } from "./fixtures/release-1/programs.js";
import { exportsOf, rewordedRelease } from "./releases.js";
import { fileWith, linesOf, newPath, textOf } from "./support.js";

export const today = await exportsOf();
export const later = await exportsOf(rewordedRelease(newPath("later")));
export const RELEASES = [
  ["this release", today],
  ["a reworded release", later],
];

/** A copy of a journal that the first release wrote. */
export function firstJournal(name) {
  const path = newPath();
  copyFileSync(fileURLToPath(new URL(`fixtures/release-1/${name}.jsonl`, import.meta.url)), path);
  return path;
}

/** Runs one of the programs under a journal hook, and gives how it ended and what it did anew. */
export async function run(jaz, program, journal, setup = {}) {
  const [effects, requests] = [[], []];
  const onEffect = (effect) => void effects.push(effect);
  const { inputs, options, reply, facts } = { files, library, limits, order }[program](jaz, { ...setup, onEffect });
  const complete = async (request) => requests.push(request) && { text: reply(request) };
  const all = { ...options, model: { id: "scripted", ...facts, complete }, hooks: [...(options.hooks ?? []), journal] };
  const value = await jaz.invoke(inputs, all).catch((error) => error);
  return { value, effects, requests };
}

export const SETTLED = { total: 3, sent: ["wrote to bob", "wrote to bob", "wrote to cy"] };

/** The tests of the order's journals on one REPL. */
export function testFirstJournals(repl) {
  const cases = RELEASES.flatMap(([release, jaz]) =>
    ["key", "no-key"].map((kind) => ({ release, jaz, kind, key: kind === "key" ? "order-7" : undefined })),
  );

  test.each(cases)(
    `${repl}, $kind: $release repeats a finished run, and writes nothing`,
    async ({ jaz, kind, key }) => {
      const path = firstJournal(`${repl}-${kind}-finished`);
      const before = textOf(path);
      for (const hook of [jaz.replay(path), jaz.resume(path)]) {
        expect(await run(jaz, "order", hook, { repl, key })).toEqual({ value: SETTLED, effects: [], requests: [] });
      }
      expect(textOf(path)).toBe(before);
    },
  );

  test.each(cases)(
    `${repl}, $kind: $release goes on from a kill, with the same call ids`,
    async ({ jaz, kind, key }) => {
      const path = firstJournal(`${repl}-${kind}-killed`);
      const { callId } = linesOf(path).at(-1);
      const { value, effects, requests } = await run(jaz, "order", jaz.resume(path), { repl, key });
      expect([value, requests.map(({ turn }) => turn)]).toEqual([SETTLED, [7]]);
      expect(effects).toMatchObject([{ name: "sync", callId }, { argument: { to: "dee" } }]);
      // What two releases wrote of one run is a journal for either.
      for (const [, reader] of RELEASES) {
        const again = await run(reader, "order", reader.replay(path), { repl, key });
        expect(again).toEqual({ value: SETTLED, effects: [], requests: [] });
      }
    },
  );

  test(`${repl}: a kill among the children loses and repeats nothing`, async () => {
    const lines = linesOf(firstJournal(`${repl}-no-key-finished`));
    const results = lines.flatMap(({ type }, at) => (type === "result" ? [at] : []));
    // The three children make the fifth to the seventh call. One that is cut before it starts is made once.
    const kept = lines.slice(0, results[4] + 1);
    const ended = ({ invoke, callId }) =>
      kept.some((one) => one.type === "result" && one.invoke === invoke && one.callId === callId);
    const path = fileWith(
      kept.map((line) => (line.type === "start" && !ended(line) ? "\n" : `${JSON.stringify(line)}\n`)).join(""),
    );
    const { value, effects } = await run(later, "order", later.resume(path), { repl });
    expect(value).toEqual(SETTLED);
    expect(effects.map(({ argument }) => argument.to ?? argument).sort()).toEqual(["bob", "cy", "dee", "orders"]);
    expect(effects.at(-1).callId).toBe(lines[results.at(-1)].callId);
  });
}
