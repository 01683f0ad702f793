import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { invoke, tool } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { record, replay, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { fileWith, newPath, textOf } from "../trace/support.js";

/** Ways to wait for some jobs, each of which lets timing into the result. */
const JOINS = [
  "const got = []; await Promise.all(jobs.map((job) => job().then((value) => got.push(value))))",
  "const got = await Promise.race(jobs.map((job) => job()))",
  "const got = []; await Promise.all([0, 1].map(async (n) => { while (jobs[0]) got.push(n, await jobs.shift()()) }))",
  "const got = await Promise.any(jobs.map((job, n) => job().then((value) => (n % 2 ? Promise.reject() : value))))",
  "const got = await Promise.all(jobs.map((job, n) => job().then((value) => (n === 1 ? value.no.field : value))))",
];
const JOBS = [
  "invoke({ level: level + 1 })",
  "invoke({ level: level + 1, salt: Math.random() })",
  "slow(1).then(() => invoke({ level: level + 1 }))",
  "count(1)",
  "count(Date.now())",
  "slow(2)",
  "new Promise((done) => setTimeout(done, 1, 3))",
];

const level = fc.record({
  join: fc.constantFrom(...JOINS),
  jobs: fc.array(fc.constantFrom(...JOBS), { minLength: 1, maxLength: 3 }),
});
const delays = fc.array(fc.nat(12), { minLength: 7, maxLength: 7 });

/** Runs two roots, with every delay and their start order taken from `ticks`. */
async function play(levels, ticks, hook, { live }) {
  let [at, count] = [0, 0];
  const delay = async () => {
    for (let left = ticks[at++ % ticks.length]; left > 0; left--) await tick();
  };
  const model = scripted(async ({ depth, turn }) => {
    await delay();
    const { join, jobs } = levels[depth - 1] ?? {};
    if (!jobs) return `return ${count++}`;
    const start = `const jobs = [${jobs.map((job) => `() => ${job}`)}]; ${join}; print(JSON.stringify(got))`;
    return turn === 0 ? start : `return [${count++}, __history__[0].output]`;
  });
  const scope = {
    slow: (value) => delay().then(() => value),
    count: tool({ description: "Counts", run: () => delay().then(() => count++) }),
  };
  const options = { scope, hooks: [hook], ...(live && { model }) };
  const names = ticks[0] % 2 ? ["a", "b"] : ["b", "a"];
  const values = await Promise.all(names.map((name) => invoke({ name, level: 1 }, options)));
  return { values: Object.fromEntries(names.map((name, n) => [name, values[n]])), count };
}

const settings = { seed: 6, numRuns: 12, endOnFailure: true };

test("under any timing and start order, a replay gives the recorded result, as does that of a resumed run", async () => {
  const levels = fc.array(level, { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(
    levels,
    delays,
    delays,
    fc.noBias(fc.nat(99)),
    async (levels, first, second, percent) => {
      const path = newPath();
      const { values } = await play(levels, first, record(path), { live: true });
      expect(await play(levels, second, replay(path), { live: false })).toEqual({ values, count: 0 });

      const text = textOf(path);
      const cut = fileWith(text.slice(0, (text.length * percent) / 100));
      const resumed = await play(levels, second, resume(cut), { live: true });
      expect((await play(levels, first, replay(cut), { live: false })).values).toEqual(resumed.values);
    },
  );
  await fc.assert(property, settings);
}, 120_000);
