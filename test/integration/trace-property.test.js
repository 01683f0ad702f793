import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { readTrace } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { rewordedRelease } from "../trace/releases.js";
import { newPath, textOf } from "../trace/support.js";

const PROGRAM = fileURLToPath(new URL("../trace/fixtures/unlucky-process.mjs", import.meta.url));
const RELEASES = [undefined, rewordedRelease(newPath("later"))];
const SPIN = "for (let j = 0; j < SPINS; j++);";

/** For a turn's number: its code, and the labels that it must leave in each log. `loops` run until they are stopped. */
const TURNS = {
  pay: (n) => ({ code: `await settle('p${n}')`, paid: [`p${n}`] }),
  ship: (n) => ({ code: `await ship('s${n}')`, shipped: [`s${n}`] }),
  append: (n) => ({ code: `print(fs.readdir('out')); fs.appendFile('out/ledger', 'a${n}\\n')`, ledger: [`a${n}`] }),
  count: () => ({ code: "fs.writeFile('out/count', String(Number(fs.readFile('out/count')) + 1))", counts: 1 }),
  error: (n) => ({
    code: `await import('x').catch((e) => print(e.message)); await settle('e${n}'); null.x`,
    paid: [`e${n}`],
  }),
  children(n) {
    const labels = [`child-${n}a`, `child-${n}b`];
    const code = `await Promise.all(${JSON.stringify(labels)}.map((label) => invoke({ label })))`;
    return { code, paid: labels, shipped: labels, ledger: labels };
  },
  // The next turn goes on from the variable, so a replay that stopped elsewhere would repeat or skip a label.
  shippingLoop: (n) => ({
    code: `var i${n} = 0; for (;;) { ${SPIN} await ship('loop${n}-' + i${n}++) }`,
    next: `await ship('loop${n}-' + i${n})`,
    loops: "shipped",
  }),
  writingLoop: (n) => ({
    code: `var i${n} = 0; for (;;) { ${SPIN} fs.appendFile('out/ledger', 'loop${n}-' + i${n}++ + '\\n') }`,
    next: `fs.appendFile('out/ledger', 'loop${n}-' + i${n} + '\\n')`,
    loops: "ledger",
  }),
};

const attempt = fc.record({
  release: fc.constantFrom(0, 1),
  timeoutMs: fc.constantFrom(600, 1_000),
  /** How many events further than the process before it gets. */
  progress: fc.integer({ min: 5, max: 90 }),
});
const scenario = fc.record({
  repl: fc.constantFrom("sandboxRepl", "sandboxRepl", "nativeRepl"),
  key: fc.constantFrom(undefined, "job"),
  kinds: fc.shuffledSubarray(Object.keys(TURNS), { minLength: 4, maxLength: 6 }),
  processes: fc.array(attempt, { minLength: 3, maxLength: 4 }),
});

const start = (cwd, setup) =>
  new Promise((resolve) =>
    execFile(process.execPath, [PROGRAM, JSON.stringify(setup)], { cwd }, (error, out, err) =>
      resolve({ error, out, err }),
    ),
  );

/** The model calls whose replies a journal holds, as the program logs them. */
const answeredIn = (invokes) =>
  invokes.flatMap(({ depth, inputs, turns }) =>
    turns.flatMap(({ index, reply, children }) => [
      ...(reply === undefined ? [] : [`${depth === 1 ? "root" : JSON.parse(inputs[0].preview)} ${index}`]),
      ...answeredIn(children),
    ]),
  );

async function check({ repl, key, kinds, processes }, seen) {
  const folder = newPath("work");
  mkdirSync(`${folder}/out`, { recursive: true });
  for (const name of ["paid", "shipped", "asked", "out/ledger", "out/count"]) writeFileSync(`${folder}/${name}`, "");
  const linesOf = (name) => textOf(`${folder}/${name}`).split("\n").filter(Boolean);
  const parts = kinds.map((kind, n) => TURNS[kind](n));
  const spins = repl === "nativeRepl" ? "5e6" : "3e5";
  const turns = parts.flatMap(({ code, next }) => [code.replace("SPINS", spins), ...(next ? [next] : [])]);

  let [killAt, answered, ending] = [0, [], undefined];
  for (const { release, timeoutMs, progress } of [...processes, { release: 1, timeoutMs: 600, progress: -Infinity }]) {
    killAt += progress;
    const before = linesOf("asked").length;
    ending = await start(folder, { release: RELEASES[release], repl, key, turns, timeoutMs, killAt });
    expect(
      linesOf("asked")
        .slice(before)
        .filter((call) => answered.includes(call)),
    ).toEqual([]);
    expect(ending.err).toBe("");
    answered = await readTrace(`${folder}/run.jsonl`).then(
      ({ roots }) => answeredIn(roots),
      () => [],
    );
    seen.kills += Number(ending.error?.signal === "SIGKILL");
  }
  expect([ending.error, ending.out]).toEqual([null, "done\n"]);
  const { roots } = await readTrace(`${folder}/run.jsonl`);
  expect(roots).toHaveLength(1);
  seen.stops += roots[0].turns.filter(({ error }) => error?.name === "TimeLimitError").length;

  // An idempotent tool may be called again after a kill, but only with the same call id.
  const shipped = [...new Set(linesOf("shipped"))].map((line) => line.split(" ")[0]);
  for (const [log, labels] of Object.entries({ paid: linesOf("paid"), shipped, ledger: linesOf("out/ledger") })) {
    const expected = parts.flatMap((part, n) => {
      const passes =
        part.loops === log ? Math.max(1, labels.filter((label) => label.startsWith(`loop${n}-`)).length) : 0;
      return [...(part[log] ?? []), ...Array.from({ length: passes }, (_, pass) => `loop${n}-${pass}`)];
    });
    expect(labels.toSorted()).toEqual(expected.toSorted());
  }
  expect(Number(textOf(`${folder}/out/count`))).toBe(parts.filter(({ counts }) => counts).length);
}

test("no mix of kills, time limits, file writes and upgrades repeats or loses an effect", async () => {
  const seen = { kills: 0, stops: 0 };
  const settings = { seed: 15, numRuns: 8, endOnFailure: true };
  await fc.assert(
    fc.asyncProperty(fc.noBias(scenario), (given) => check(given, seen)),
    settings,
  );
  expect([seen.kills > settings.numRuns, seen.stops > settings.numRuns / 2]).toEqual([true, true]);
});
