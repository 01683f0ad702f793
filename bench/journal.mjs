// What a journal costs, on scripted replies: `npm run build && node bench/journal.mjs`.
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { readTrace, record, replay, resume } from "jaz-ts/trace";

const folder = mkdtempSync(join(tmpdir(), "jaz-bench-"));
const path = (name) => join(folder, name);
const modelOf = (reply) => ({ id: "scripted", complete: async (request) => ({ text: reply(request) }) });

/** Processor time, which other work on the machine disturbs least. */
function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function turns(label, hooks) {
  const marks = [];
  const clock = { name: "clock", execExit: () => void marks.push(cpuMs()) };
  const model = modelOf(({ turn }) => (turn < 1_000 ? `print(${turn})` : "return 1"));
  await invoke({}, { model, hooks: [...hooks, clock] });
  const each = (from) => ((marks[from + 200] - marks[from]) / 200).toFixed(2);
  console.log(`${label}: ${each(0)} ms a turn in turns 0-200, ${each(800)} ms in turns 800-1,000`);
}

async function timed(label, work) {
  const start = cpuMs();
  await work();
  console.log(`${label}: ${((cpuMs() - start) / 1000).toFixed(2)} s`);
}

function batch(hooks) {
  const [model, queue] = [modelOf(() => "return n"), Array.from({ length: 5_000 }, (_, n) => n)];
  const worker = async () => {
    for (let n = queue.pop(); n !== undefined; n = queue.pop()) await invoke({ n }, { key: `${n}`, model, hooks });
  };
  return Promise.all(Array.from({ length: 50 }, worker));
}

for (let round = 0; round < 2; round++) await turns("warming up", [record(path(`warm-${round}`))]);
await turns("no journal", []);
await turns("record", [record(path("turns"))]);
await turns("replay", [replay(path("turns"))]);
console.log(`journal: ${Math.round(statSync(path("turns")).size / 1_000)} bytes a turn`);
await timed("5,000 roots, no journal", () => batch([]));
await timed("5,000 roots, recorded", () => batch([resume(path("batch"))]));
await timed("5,000 roots, resumed", () => batch([resume(path("batch"))]));
await timed(`reading their ${(statSync(path("batch")).size / 1e6).toFixed(1)} MB`, () => readTrace(path("batch")));
const COMPUTING = {
  "an empty loop of 10 million steps": "for (let n = 0; n < 1e7; n++); return 1",
  "totals of a million rows": `const rows = Array.from({ length: 1e6 }, (_, n) => ({ group: n % 100, amount: n }));
    const totals = {};
    for (const { group, amount } of rows.filter((row) => row.amount % 3)) totals[group] = (totals[group] ?? 0) + amount;
    return totals[0]`,
};
for (const [label, code] of Object.entries(COMPUTING)) {
  const model = modelOf(() => code);
  await timed(`${label}, no journal`, () => invoke({}, { model }));
  await timed(`${label}, recorded`, () => invoke({}, { model, hooks: [record(path(label))] }));
}
rmSync(folder, { recursive: true });
