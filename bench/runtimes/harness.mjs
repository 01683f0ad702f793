// What the JavaScript runtimes share. Each is run as: node RUNTIME.mjs WORKLOAD [BASE_URL]
import { setTimeout as sleep } from "node:timers/promises";

export const MODEL_MS = 50;
export const GROUP_BY = `const totals = {};
for (const row of rows) totals[row.region] = (totals[row.region] ?? 0) + row.amount;
return totals;`;

export const BUSY_LOOP = "while (true) {}";
/** The time limits that end busy loops. They are short so that a runtime that blocks can be measured too. */
export const BUSY_MS = 500;
export const ABORTED_BUSY_MS = 3000;
const ABORT_AFTER_MS = 500;

export const range = (length) => Array.from({ length }, (_, n) => n);
export const table = (length) => range(length).map((id) => ({ id, region: `r${id % 7}`, amount: id % 100 }));
export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function medianOf(count, work) {
  const times = [];
  for (const n of range(count)) times.push(await timed(() => work(n)));
  return median(times);
}

/** Starts `work` after a delay, and times it from when it was due, since a blocked event loop starts it late. */
export async function timedFromDue(delayMs, work) {
  const due = performance.now() + delayMs;
  await sleep(delayMs);
  await work();
  return performance.now() - due;
}

/** Times `roots` runs at once of `loop(steps, total)`, which must add up `i % 7`. Short ones warm up first. */
export async function timeLoops(roots, loop) {
  const together = (steps) => {
    const rest = steps % 7;
    const total = 3 * (steps - rest) + (rest * (rest - 1)) / 2;
    return Promise.all(range(roots).map(() => loop(steps, total)));
  };
  await together(200_000);
  // As while a model writes, compilers in the background can finish. Otherwise the result depends on a race with them.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  return timed(() => together(20_000_000));
}

export const loopCode = (steps) => `let total = 0;\nfor (let i = 0; i < ${steps}; i++) total += i % 7;`;

/** How late a 5 ms timer is at worst, while 8 calls of `busyRun` are in progress. */
export async function worstDelay(busyRun) {
  const tickMs = 5;
  let running = true;
  let worst = 0;
  const watching = (async () => {
    while (running) worst = Math.max(worst, await timedFromDue(tickMs, () => {}));
  })();
  const ms = await timed(() => Promise.all(range(8).map(busyRun)));
  if (ms < BUSY_MS) throw new Error("The loops did not run until their time limit.");
  running = false;
  await watching;
  return worst;
}

/** The time from an abort until `busyRun(signal)` ends. A runtime that blocks may finish before it sees the abort. */
export async function timeAbort(busyRun) {
  const controller = new AbortController();
  const due = performance.now() + ABORT_AFTER_MS;
  setTimeout(() => controller.abort(), ABORT_AFTER_MS);
  await busyRun(controller.signal).catch((error) => controller.signal.aborted || Promise.reject(error));
  const ms = performance.now() - due;
  if (ms < 0 && !controller.signal.aborted) throw new Error("The run ended before it was aborted.");
  return ms;
}

/** Runs the workload that the command line names, and prints one line of JSON. */
export async function serve(warmUp, workloads) {
  const [name, baseUrl] = process.argv.slice(2);
  if (name !== "start") await warmUp();
  // The start is timed from outside.
  const ms = await workloads[name](baseUrl);
  console.log(JSON.stringify({ ms, peakMb: process.resourceUsage().maxRSS / 1024 }));
}
