// The workloads on this package. BENCH_SETTINGS is JSON, and may hold `engine`, `native` and `readonly`.
import { strict as assert } from "node:assert";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as jaz from "jaz-ts";
import {
  ABORTED_BUSY_MS,
  BUSY_LOOP,
  BUSY_MS,
  GROUP_BY,
  loopCode,
  MODEL_MS,
  medianOf,
  range,
  serve,
  table,
  timeAbort,
  timed,
  timedFromDue,
  timeLoops,
  worstDelay,
} from "./harness.mjs";
import { ANALYSIS, rate, timeAnalysis, timeCallPerRow, timeWritePerRow, WRITE_PER_ROW } from "./orders.mjs";

// Not named imports, because an older revision runs this file too, and has no `readonly`.
const { configure, invoke, readonly } = jaz;
const settings = JSON.parse(process.env.BENCH_SETTINGS ?? "{}");

async function replWith(limits) {
  const { nativeRepl, sandboxRepl } = await import("jaz-ts/repl");
  if (settings.native) return nativeRepl(limits);
  return sandboxRepl(settings.engine ? { engine: settings.engine, ...limits } : limits);
}

if (settings.native || settings.engine) configure({ repl: await replWith({}) });

const modelOf = (reply, delayMs) => ({
  id: "scripted",
  async complete(request) {
    if (delayMs) await sleep(delayMs);
    return { text: reply(request), usage: { inputTokens: 0, outputTokens: 0 }, costUsd: 0 };
  },
});

const scripted = (...replies) =>
  modelOf(({ turn, messages }) => {
    const observation = turn > 0 ? messages.at(-1).content : "";
    if (turn >= replies.length || observation.includes("<error>")) throw new Error(`A turn failed: ${observation}`);
    return replies[turn];
  });

// No two replies are the same, so that no cache of parsed code can help.
async function answer(n, delayMs) {
  assert.equal(await invoke({ task: "Add one", n }, { model: modelOf(() => `return ${n} + 1`, delayMs) }), n + 1);
}

const counting = (turns, delayMs, n = 0) =>
  modelOf(({ turn }) => {
    if (turn === 0) return `let total = ${n}`;
    return turn < turns - 1 ? `total += ${turn}; console.log(total)` : "return total";
  }, delayMs);

async function perTurn(turns) {
  const [{ budgetPool, iterationLimit }, { record }] = await Promise.all([
    import("jaz-ts/hooks"),
    import("jaz-ts/trace"),
  ]);
  const folder = mkdtempSync(join(tmpdir(), "jaz-bench-"));
  const run = async (count, name) => {
    const hooks = [iterationLimit({ max: 2000 }), budgetPool({ calls: 2000 }), record(join(folder, name))];
    const total = await invoke({ task: "Count" }, { model: counting(count), hooks, returns: Number });
    assert.equal(total, ((count - 2) * (count - 1)) / 2);
  };
  await run(10, "warm-up");
  const ms = await timed(() => run(turns, "timed"));
  rmSync(folder, { recursive: true });
  return ms / turns;
}

const threeTurns = (count) => () =>
  timed(() =>
    Promise.all(
      range(count).map(async (n) =>
        assert.equal(await invoke({ task: "Count" }, { model: counting(3, MODEL_MS, n) }), n + 1),
      ),
    ),
  );

async function groupBy(count) {
  const inputs = { task: "Total the amounts by region", rows: table(count) };
  let totals;
  const ms = await timed(async () => {
    totals = await invoke(inputs, { model: modelOf(() => GROUP_BY) });
  });
  assert.equal(
    Object.values(totals).reduce((a, b) => a + b),
    count * 49.5,
  );
  return ms;
}

async function analysis(count, limits) {
  const options = {
    repl: await replWith(limits),
    model: scripted(...ANALYSIS.with(-1, `${ANALYSIS.at(-1)}\nreturn answer;`)),
  };
  return timeAnalysis(count, (rows) =>
    invoke({ task: "Analyse the orders", rows: settings.readonly ? readonly(rows) : rows }, options),
  );
}

async function loop(steps, total) {
  assert.equal(await invoke({ task: "Add up" }, { model: scripted(`${loopCode(steps)}\nreturn total;`) }), total);
}

/** Loops until the time limit, then returns what it was told. */
const busyReply = ({ turn, messages }) =>
  turn === 0 ? BUSY_LOOP : `return ${JSON.stringify(messages.at(-1).content)}`;

async function busyRun(repl, signal) {
  assert.match(await invoke({ task: "Loop" }, { repl, signal, model: modelOf(busyReply) }), /TimeLimitError/);
}

async function besideLoopingChildren() {
  const fanOut = 'await Promise.all(Array.from({ length: 20 }, () => invoke({ task: "Loop" })))';
  const repl = await replWith({ timeoutMs: BUSY_MS });
  const controller = new AbortController();
  let onChild;
  const childStarted = new Promise((resolve) => {
    onChild = resolve;
  });
  const model = modelOf((request) => {
    if (request.depth === 1) return request.turn === 0 ? fanOut : "return 1";
    onChild();
    return busyReply(request);
  });
  const busy = assert.rejects(invoke({ task: "Fan out" }, { repl, model, signal: controller.signal }), /cancelled/);
  await childStarted;
  const ms = await timedFromDue(200, () => answer(1));
  controller.abort();
  await busy;
  return ms;
}

await serve(() => answer(0), {
  async start(baseUrl) {
    const { model } = await import("jaz-ts/models");
    assert.equal(
      await invoke({ task: "Return 42" }, { model: model("openai/bench", { baseUrl, apiKey: "none" }) }),
      42,
    );
  },
  // On V8 each root starts a process, so there are fewer.
  "one-turn": () => medianOf(settings.engine === "v8" ? 50 : 1000, answer),
  "turns-100": () => perTurn(100),
  "turns-1000": () => perTurn(1000),
  concurrent: () => timed(() => Promise.all(range(1000).map((n) => answer(n, MODEL_MS)))),
  children() {
    const fanOut =
      'return (await Promise.all(numbers.map((n) => invoke({ task: "Add one", n })))).reduce((a, b) => a + b)';
    const model = modelOf(({ depth }) => (depth === 1 ? fanOut : "return n + 1"), MODEL_MS);
    return timed(async () => assert.equal(await invoke({ task: "Fan out", numbers: range(200) }, { model }), 20_100));
  },
  "group-by": () => groupBy(1000).then(() => groupBy(100_000)),
  analysis: () => analysis(100_000, {}),
  "analysis-million": () => analysis(1_000_000, { memoryMb: 1024 }),
  "call-per-row"() {
    const model = scripted("let sum = 0;\nfor (const row of rows) sum += rate(row.region) * row.amount;\nreturn sum;");
    return timeCallPerRow((rows) => invoke({ task: "Total at each region's rate", rows, rate }, { model }));
  },
  "write-per-row"() {
    const model = scripted(`${WRITE_PER_ROW}\nreturn rows.length;`);
    return timeWritePerRow((rows) => invoke({ task: "Double each amount", rows }, { model }).then(() => rows));
  },
  loop: () => timeLoops(1, loop),
  "two-loops": () => timeLoops(2, loop),
  async "event-loop-delay"() {
    const repl = await replWith({ timeoutMs: BUSY_MS });
    return worstDelay(() => busyRun(repl));
  },
  neighbour: besideLoopingChildren,
  async abort() {
    const repl = await replWith({ timeoutMs: ABORTED_BUSY_MS });
    return timeAbort((signal) => busyRun(repl, signal));
  },
  chain() {
    const model = modelOf(() => 'return n === 0 ? 0 : 1 + (await invoke({ task: "Go on", n: n - 1 }))');
    return timed(async () => assert.equal(await invoke({ task: "Go on", n: 2000 }, { model }), 2000));
  },
  "crowd-1000": threeTurns(1000),
  "crowd-10000": threeTurns(10_000),
});
