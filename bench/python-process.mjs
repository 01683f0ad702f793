// Prints the elapsed time, in milliseconds, of work in a CPython process: the median of several rounds.
// Usage: node bench/python-process.mjs PYTHON   (a Python that has pandas)
import { strict as assert } from "node:assert";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";

const print = (name, ms) => console.log(`${name.padEnd(56)}${ms.toFixed(1).padStart(8)}`);
const table = (length) => Array.from({ length }, (_, id) => ({ id, region: `r${id % 7}`, amount: id % 100 }));

const began = performance.now();
const repl = pythonRepl({ python: process.argv[2] ?? "python3", timeoutMs: 600_000 });
print("pythonRepl(), the first time", performance.now() - began);

async function report(name, rounds, measure) {
  const times = [];
  while (times.length < rounds) times.push(await measure());
  print(name, times.sort((a, b) => a - b)[Math.floor(rounds / 2)]);
}

/** Times the second turn of an invoke, whose first imports pandas. */
async function turn(code, rows, isRight, setup = "") {
  let start;
  const model = scripted(({ turn }) => {
    start = performance.now();
    return turn === 0 ? `import pandas as pd\n${setup}` : code;
  });
  const value = await invoke({ rows, rate: () => 1 }, { repl, model });
  const ms = performance.now() - start;
  assert(isRight(value));
  return ms;
}

await report("a whole invoke, with the start of its process", 11, async () => {
  const start = performance.now();
  await invoke({}, { repl, model: scripted(["return 1"]) });
  return performance.now() - start;
});
await report("a later turn", 3, async () => {
  let start;
  const model = scripted(({ turn }) => {
    if (turn === 1) start = performance.now();
    return turn < 200 ? "n = 1" : "return n";
  });
  await invoke({}, { repl, model });
  return (performance.now() - start) / 200;
});
const rows = table(100_000);
const FRAME = "return pd.DataFrame(rows).amount.sum()";
const isTotal = (value) => value === 4_950_000;
await report("pd.DataFrame of 100,000 rows", 5, () => turn(FRAME, rows, isTotal));
const OWN = "import copy\nrows = copy.deepcopy(rows)";
await report("the same from a list of Python's own", 3, () => turn(FRAME, rows, isTotal, OWN));
await report("returning that frame", 5, () =>
  turn("return df", rows, ({ length }) => length === rows.length, "df = pd.DataFrame(rows)"),
);
await report("a loop over the live rows", 5, () => turn('return sum(row["amount"] for row in rows)', rows, isTotal));
await report("10,000 host calls", 5, () => turn("return sum(rate() for _ in range(10_000))", [], (n) => n === 10_000));
const million = table(1_000_000);
await report("pd.DataFrame of a million rows", 3, () => turn(FRAME, million, (value) => value === 49_500_000));

/** Starts a root that computes without end, and gives a function that aborts it and waits for its end. */
async function busyRoot(code) {
  const controller = new AbortController();
  let run;
  await new Promise((started) => {
    const model = scripted([`started()\n${code}`]);
    run = invoke({ started }, { repl, model, signal: controller.signal }).catch(() => {});
  });
  return () => {
    controller.abort();
    return run;
  };
}

await report("from an abort to the end of a run that is stuck in C", 5, async () => {
  const stop = await busyRoot("sum(range(10**15))");
  await sleep(100);
  const start = performance.now();
  await stop();
  return performance.now() - start;
});
const stops = await Promise.all(Array.from({ length: 8 }, () => busyRoot("while True: pass")));
const delays = monitorEventLoopDelay({ resolution: 1 });
delays.enable();
await sleep(3000);
print("worst delay of the event loop in 3 s, with 8 busy roots", delays.max / 1e6);
delays.disable();
await Promise.all(stops.map((stop) => stop()));
