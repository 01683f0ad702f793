// What it costs on QuickJS to keep stored data, dates and bytes in step with the host. Run `npm run build` first.
import { strictEqual } from "node:assert";
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { median } from "./runtimes/harness.mjs";

const ROUNDS = 3;
const dated = (length) => Array.from({ length }, (_, id) => ({ id, at: new Date(1000) }));

/** Each has its code, its inputs and its result. */
const WORKLOADS = {
  "Read the date of 100,000 rows": [
    "return rows.reduce((sum, row) => sum + row.at.getTime(), 0)",
    () => ({ rows: dated(100_000) }),
    1e8,
  ],
  "Pass 50,000 new rows to a function": [
    "return count(Array.from({ length: 50000 }, (_, id) => ({ id })))",
    () => ({ count: (rows) => rows.length }),
    50_000,
  ],
  "Store a list in each of 5,000 rows": [
    "for (const row of rows) row.tags = []; return rows.filter((row) => row.tags).length",
    () => ({ rows: dated(5000) }),
    5000,
  ],
  "Call a function and store a row, 5,000 times": [
    "for (let id = 0; id < 5000; id++) out.push({ id, label: label(id) }); return out.length",
    () => ({ out: [], label: (id) => `#${id}` }),
    5000,
  ],
  "Pass 5,000 rows to a method that keeps each": [
    "for (let id = 0; id < 5000; id++) store.add({ id }); return store.rows.length",
    () => {
      const store = { rows: [], add: (row) => void store.rows.push(row) };
      return { store };
    },
    5000,
  ],
  "Get 5 MB of bytes from a function, five times": [
    "let size = 0; for (let n = 0; n < 5; n++) size += read().length; return size",
    () => ({ read: () => new Uint8Array(5e6) }),
    25e6,
  ],
};

async function timed([code, inputsFor, expected]) {
  const inputs = inputsFor();
  const start = performance.now();
  strictEqual(await invoke(inputs, { model: scripted([code]) }), expected);
  return performance.now() - start;
}

for (const [name, workload] of Object.entries(WORKLOADS)) {
  const times = [];
  while (times.length < ROUNDS) times.push(await timed(workload));
  console.log(`${name}: ${Math.round(median(times))} ms`);
}
