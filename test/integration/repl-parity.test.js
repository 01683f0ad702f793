import fc from "fast-check";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { resultOf } from "../support/agent.js";

/** Long enough to be read in pages, with host functions that change it behind the agent's back. */
function world() {
  const rows = Array.from({ length: 90 }, (_, id) => ({ id, kind: `k${id % 3}`, tags: [id] }));
  const data = { rows, few: [3, 1, 2], record: { a: 1, first: rows[0] }, map: new Map([[1, rows[1]]]), set: new Set() };
  const host = {
    bump: (at) => void (rows[at] && rows[at].id++),
    rotate: () => void rows.push(rows.shift()),
    reshape: (at) => void (rows[at] && delete rows[at].kind && Object.assign(rows[at], { extra: at })),
    later: async (at) => void rows.splice(at, 1),
    each: (fn) => data.few.map((item) => fn(item)),
  };
  return { data, inputs: { ...data, host } };
}

const index = fc.oneof(fc.nat(4), fc.nat(95));
const list = fc.constantFrom("rows", "rows", "few");
const key = fc.constantFrom("a", "b", "id", "kind", "7");
const object = fc.oneof(
  fc.constantFrom("record", "held"),
  index.map((at) => `rows[${at}]`),
);
const primitive = fc.constantFrom("0", "-0", "1.5", "NaN", "2n", '"é"', "null", "undefined", "true");
const value = fc.oneof(primitive, object, fc.constantFrom("({ id: 1 })", "[1, [2]]", "new Date(5)"));
const form = (write, ...parts) => fc.tuple(...parts).map((values) => write(...values));

const step = fc.oneof(
  form((o, k) => `${o}["${k}"]`, object, key),
  form((o, k, v) => `void (${o}["${k}"] = ${v})`, object, key, value),
  form((o, k) => `delete ${o}["${k}"]`, object, key),
  form((o, k) => `["${k}" in ${o}, Object.keys(${o}), ${o} === held]`, object, key),
  form((o) => `void (held = ${o} ?? held)`, object),
  form((l, at, v) => `void (${l}[${at}] = ${v})`, list, index, value),
  form((l, at) => `void (${l}.length = ${at})`, list, index),
  form((l, at) => `delete ${l}[${at}]`, list, index),
  form((l, name, v) => `${l}.${name}(${v})`, list, fc.constantFrom("push", "unshift", "includes", "indexOf"), value),
  form((l, name) => `${l}.${name}()?.id`, list, fc.constantFrom("pop", "shift", "reverse")),
  form((l, at, v) => `${l}.splice(${at}, 2, ${v}).length`, list, index, value),
  form((l, at) => `${l}.copyWithin(0, ${at}).length`, list, index),
  form((l) => `${l}.sort((a, b) => rank(b) - rank(a)).length`, list),
  form((l) => `${l}.map((row) => [row?.id, row?.kind])`, list),
  form(
    (l) => `[[...${l}].map((row) => row?.id), Object.keys(${l}).length, ${l}.findLast((row) => row?.kind)?.id]`,
    list,
  ),
  form((at) => `rows.map((row, n) => (n === ${at} && host.rotate(), row?.id))`, index),
  form(
    (a, v) => `[map.set(${a}, ${v}).size, set.add(${a}).has(held), map.has(held)]`,
    fc.oneof(primitive, object),
    value,
  ),
  form((a) => `[map.delete(${a}), set.delete(${a}), [...map.keys()].length, [...set].length]`, object),
  form((name, at) => `await host.${name}(${at})`, fc.constantFrom("bump", "rotate", "reshape", "later"), index),
  fc.constant("host.each((n) => rank(rows[n])).join()"),
);

const START = `const log = []; let held = record;
  const rank = (row) => (typeof row?.id === "number" && row.id) || 0;
  const note = async (step) => { try { log.push(structuredClone(await step())) } catch (error) { log.push(error.name) } }`;

test("generated programs give the same results and leave the same host data in both JavaScript REPLs", async () => {
  const programs = fc.array(fc.array(step, { minLength: 1, maxLength: 12, size: "max" }), {
    minLength: 1,
    maxLength: 3,
  });
  const repls = [sandboxRepl(), nativeRepl()];
  const property = fc.asyncProperty(programs, async (turns) => {
    const cells = turns.map((steps) => steps.map((code) => `await note(async () => ${code});`).join("\n"));
    const outcomes = [];
    for (const repl of repls) {
      const { data, inputs } = world();
      outcomes.push({ log: await resultOf([START, ...cells, "return log"], inputs, { repl }), data });
    }
    expect(outcomes[0].log).toHaveLength(turns.flat().length);
    expect(outcomes[0]).toStrictEqual(outcomes[1]);
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 3), numRuns: 100 });
});
