// What a conversation costs, on scripted replies: `npm run build && node --expose-gc bench/conversations.mjs [POSTGRES_URL]`.
// Samples of the two sides of each ratio alternate, so that a busy machine slows both.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { fileStore, postgresStore } from "jaz-ts/store";

const SAMPLES = 41;
const folder = mkdtempSync(join(tmpdir(), "jaz-bench-"));
const url = process.argv[2];
const pool = url && new (await import("pg")).default.Pool({ connectionString: url });
const schemas = [];

const STORES = { fileStore: () => fileStore(join(folder, randomUUID())) };
if (pool)
  STORES.postgresStore = () =>
    postgresStore(pool, { schema: schemas[schemas.push(`bench_${schemas.length}_${process.pid}`) - 1] });

const orders = Array.from({ length: 200 }, (_, id) => ({ id, region: `region ${id % 7}`, amount: id * 3 }));
const db = { query: (region) => orders.filter((order) => order.region === region).map((order) => ({ ...order })) };
const modelOf = (reply) => ({ id: "scripted", complete: async (request) => ({ text: reply(request) }) });
const LOOK =
  'const rows = db.query("region 3"); const total = (list) => list.reduce((sum, row) => sum + row.amount, 0); print(rows.length)';
const model = modelOf(({ turn }) => (turn === 0 ? LOOK : "return total(rows)"));

/** Opens a stored conversation, answers one message in two turns, and closes it, as a server would. */
async function answer(store, id, options = { model }) {
  const chat = conversation({ db }, { id, store, ...options });
  await chat.send("What did region 3 sell?");
  await chat.close();
}

async function linesOf(store, id) {
  const lines = [];
  for await (const line of store.read(`conversation/${id}`)) lines.push(line);
  return lines;
}

async function put(store, id, lines) {
  const writer = await store.open(`conversation/${id}`);
  await writer.replace(lines);
  await writer.close();
}

/** The median time of each piece of work. Each function prepares one sample, and returns what is timed. */
async function medians(prepares, samples = SAMPLES) {
  const times = prepares.map(() => []);
  for (let sample = 0; sample < samples; sample++) {
    for (const [at, prepare] of prepares.entries()) {
      const work = await prepare();
      const started = performance.now();
      await work();
      times[at].push(performance.now() - started);
    }
  }
  return times.map((list) => list.sort((a, b) => a - b)[samples >> 1]);
}

const answering = (store, lines, options) => async () => {
  await put(store, "sample", lines);
  return () => answer(store, "sample", options);
};

const report = (label, [a, b]) =>
  console.log(`${label}: ${a.toFixed(1)} ms, ${b.toFixed(1)} ms, ratio ${(b / a).toFixed(2)}`);

for (const [name, make] of Object.entries(STORES)) {
  const [store, crowded] = [make(), make()];
  const after = [];
  for (let count = 1; count < 200; count++) {
    await answer(store, "long");
    if (count === 9 || count === 199) after.push(await linesOf(store, "long"));
  }
  const sizes = after.map((lines) => `${Math.round(lines.join().length / 1000)} kB`).join(" and ");
  report(
    `${name}, the 10th message and the 200th (${sizes})`,
    await medians(after.map((lines) => answering(store, lines))),
  );
  for (let from = 0; from < 10_000; from += 20) {
    await Promise.all(Array.from({ length: 20 }, (_, at) => put(crowded, `other-${from + at}`, after[0])));
  }
  report(`${name}, alone and among 10,000`, await medians([answering(store, after[0]), answering(crowded, after[0])]));
  const plain = () => () => invoke({ task: "What did region 3 sell?", db }, { model });
  report(`${name}, a plain invoke and the 10th message`, await medians([plain, answering(store, after[0])]));
}

const store = STORES.fileStore();
for (const [label, code] of [
  ["the agent's own", "const big = Array.from({ length: 20000 }, (_, id) => ({ id, name: 'row ' + id, amount: id }))"],
  ["from a function", "const big = load()"],
]) {
  const load = () => Array.from({ length: 20_000 }, (_, id) => ({ id, name: `row ${id}`, amount: id }));
  const chat = conversation({ load }, { id: label, store });
  await chat.exec(code);
  await chat.close();
  const sides = [answering(store, []), answering(store, await linesOf(store, label))];
  report(`a message with no variables and with 20,000 rows, ${label}`, await medians(sides, 7));
}

async function heldMb() {
  for (let round = 0; round < 3; round++) await sleep(100).then(globalThis.gc);
  const { heapUsed, external, rss } = process.memoryUsage();
  return [(heapUsed + external) / 2 ** 20, rss / 2 ** 20];
}

const closed = [];
for (const count of [500, 2_500, 4_500]) {
  while (closed.length < count) {
    const chat = conversation({ db }, { store, model });
    await chat.send("What did region 3 sell?");
    await chat.close();
    closed.push(chat);
  }
  const [heap, resident] = await heldMb();
  console.log(`after ${count} closed conversations: ${heap.toFixed(1)} MB of heap, ${resident.toFixed(0)} MB resident`);
}

for (const schema of schemas) await pool.query(`drop schema ${schema} cascade`);
await pool?.end();
rmSync(folder, { recursive: true });
