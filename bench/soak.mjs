// Runs many invokes, and reports the memory in use after each fifth of them.
// Usage: node --expose-gc bench/soak.mjs sandboxRepl|nativeRepl [INVOKES] [--json]
import { strict as assert } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";

const roots = Number(process.argv[3] ?? 20_000) / 2;
const repl = process.argv[2] === "nativeRepl" ? nativeRepl() : sandboxRepl();
// Each root has one child. Every tenth gives it a function, which keeps the root's REPL alive until it is collected.
const reply = (depth, turn) =>
  depth === 2
    ? "return typeof twice === 'function' ? twice(n) : 2 * n"
    : [
        "const n = rows.length + (await next()); print(n); null.x",
        "return invoke(n % 10 === 0 ? { n, twice: (x) => 2 * x } : { n })",
      ][turn];
const model = { id: "scripted", complete: async ({ depth, turn }) => ({ text: reply(depth, turn) }) };

async function root(id) {
  const rows = Array.from({ length: 20 }, (_, n) => ({ n }));
  assert.equal(await invoke({ rows, next: async () => id }, { model, repl }), 2 * (20 + id));
}

const samples = [];
for (let done = 0; done < roots; ) {
  await Promise.all(Array.from({ length: 10 }, () => root(done++)));
  if (done < (roots * (samples.length + 1)) / 5) continue;
  // Finalizers run between collections, and free more.
  for (let round = 0; round < 3; round++) await sleep(20).then(() => gc());
  const { heapUsed, external, rss } = process.memoryUsage();
  samples.push({ invokes: 2 * done, heldMb: Math.round((heapUsed + external) / 1e6), rssMb: Math.round(rss / 1e6) });
}
if (process.argv.includes("--json")) console.log(JSON.stringify(samples));
else console.table(samples);
