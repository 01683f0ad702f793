// Runs the same scripted workloads on this package and its peers, taking turns, each time in a fresh process.
// Usage: npm run bench -- [--python PYTHON] [--rounds N] [--peers FOLDER] [WORKLOAD...]
import { execFile } from "node:child_process";
import { cpus, loadavg } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { installPeers } from "./peers.mjs";
import { startProvider } from "./provider.mjs";
import { median } from "./runtimes/harness.mjs";

const ALL = ["sandbox", "python", "ax", "langchain"];
/** Who runs each workload, and the targets as shares of Python JAZ's time. */
const WORKLOADS = {
  start: { on: ALL, targets: { sandbox: 0.25 } },
  "one-turn": { on: ALL, targets: { sandbox: 0.33 } },
  "turns-100": { on: ALL },
  "turns-1000": { on: ["sandbox", "python", "langchain"], targets: { sandbox: 0.15 } },
  concurrent: { on: ALL, targets: { sandbox: 0.25 } },
  children: { on: ["sandbox", "python"], targets: { sandbox: 0.4 } },
  "group-by": { on: [...ALL, "native"], targets: { sandbox: 1, native: 0.05 } },
  chain: { on: ["sandbox"] },
  "crowd-1000": { on: ["sandbox"] },
  "crowd-10000": { on: ["sandbox"] },
};
const GROWTH = [
  ["turns-1000", "turns-100", "ms", 1.5],
  ["crowd-10000", "crowd-1000", "ms", 12],
  ["crowd-10000", "crowd-1000", "peakMb", 12],
];
const TIME_LIMIT_MS = 90_000;

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    python: { type: "string", default: "python3" },
    rounds: { type: "string", default: "5" },
    peers: { type: "string", default: beside(".peers") },
  },
});
const names = positionals.length > 0 ? positionals : Object.keys(WORKLOADS);
if (!names.every((name) => name in WORKLOADS)) throw new Error(`The workloads are ${Object.keys(WORKLOADS)}.`);

const ours = [process.execPath, beside("runtimes/jaz-ts.mjs")];
const commands = { sandbox: ours, native: ours, ...installPeers(flags.peers, flags.python) };
const origin = await startProvider();

async function measure(runtime, name) {
  const [command, script] = commands[runtime];
  // Otherwise LiteLLM fetches its price list as it starts.
  const env = { PATH: process.env.PATH, BENCH_REPL: runtime, LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  const started = performance.now();
  const args = [script, name, `${origin}/${runtime}/v1`];
  const running = promisify(execFile)(command, args, { env, timeout: TIME_LIMIT_MS, killSignal: "SIGKILL" });
  // Until the result is printed. What a process does while it exits is not part of its start.
  let ms;
  running.child.stdout.on("data", () => {
    ms = performance.now() - started;
  });
  const { stdout } = await running;
  return { ms, ...JSON.parse(stdout.trim().split("\n").at(-1)) };
}

const results = Object.fromEntries(names.map((name) => [name, {}]));
for (let round = 1; round <= Number(flags.rounds); round++) {
  for (const name of names) {
    console.error(`Round ${round}: ${name}`);
    for (const runtime of WORKLOADS[name].on) {
      results[name][runtime] ??= { samples: [] };
      const result = results[name][runtime];
      if (result.failure) continue;
      try {
        result.samples.push(await measure(runtime, name));
      } catch (error) {
        if (commands[runtime] === ours) throw error;
        result.failure = error.killed
          ? `over ${TIME_LIMIT_MS / 1000} s`
          : `failed: ${/\w*Error.{0,80}/.exec(error.stderr)}`;
      }
    }
  }
}

const valuesOf = (name, runtime, field) => results[name]?.[runtime]?.samples.map((sample) => sample[field]) ?? [];
const middle = (...args) => median(valuesOf(...args));
const short = (number) => Number(number.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 4 });
const verdict = (ratio, target) => `${target}, ${ratio <= target ? "met" : "missed"}`;
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[1].toFixed(1)}\n`);
row("Workload", "Runtime", "Median, ms", "Range", "Peak MB", "Share of Python JAZ", "Target");
row(...Array(7).fill("---"));
for (const name of names) {
  for (const [runtime, { failure }] of Object.entries(results[name])) {
    if (failure) {
      row(name, runtime, failure, "", "", "", "");
      continue;
    }
    const times = valuesOf(name, runtime, "ms");
    const share = median(times) / middle(name, "python", "ms");
    const target = WORKLOADS[name].targets?.[runtime];
    const range = `${short(Math.min(...times))} to ${short(Math.max(...times))}`;
    const rating = [share ? short(share) : "", target ? verdict(share, target) : ""];
    row(name, runtime, short(median(times)), range, short(middle(name, runtime, "peakMb")), ...rating);
  }
}
for (const [large, small, field, target] of GROWTH) {
  const ratio = middle(large, "sandbox", field) / middle(small, "sandbox", field);
  if (ratio) console.log(`\n${large} / ${small}, ${field}: ${short(ratio)} (target ${verdict(ratio, target)})`);
}
