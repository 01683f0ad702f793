// Runs the same scripted workloads on this package and its peers, taking turns, each time in a fresh process.
// Usage: npm run bench -- [--python PYTHON] [--rounds N] [--peers FOLDER] [--baseline GIT_REVISION]
//                         [--on RUNTIME,...] [WORKLOAD...]
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { measure, measureSigint } from "./measure.mjs";
import { buildBaseline, installJavaScriptPeers, installPythonJaz } from "./peers.mjs";
import { startProvider } from "./provider.mjs";
import { printReport } from "./report.mjs";
import { WORKLOADS } from "./workloads.mjs";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    python: { type: "string", default: "python3" },
    rounds: { type: "string", default: "3" },
    peers: { type: "string", default: beside(".peers") },
    baseline: { type: "string" },
    on: { type: "string" },
  },
});
const peers = resolve(flags.peers);

const jazTs = (root, settings = {}) => ({
  command: [process.execPath, resolve(root, "bench/runtimes/jaz-ts.mjs")],
  env: { BENCH_SETTINGS: JSON.stringify(settings) },
  cli: [resolve(root, "dist/cli/main.js"), ...(settings.engine ? ["--engine", settings.engine] : [])],
});
const ours = (settings) => () => ({ ...jazTs(beside(".."), settings), isOurs: true });

/** Each installs what its runtime needs, and says how to start it. */
const RUNTIMES = {
  quickjs: ours({}),
  "quickjs-readonly": ours({ readonly: true }),
  v8: ours({ engine: "v8" }),
  "v8-readonly": ours({ engine: "v8", readonly: true }),
  native: ours({ native: true }),
  baseline: () => jazTs(buildBaseline(peers, flags.baseline)),
  // Otherwise LiteLLM fetches its price list as it starts.
  python: () => ({ command: installPythonJaz(peers, flags.python), env: { LITELLM_LOCAL_MODEL_COST_MAP: "True" } }),
  ax: () => ({ command: installJavaScriptPeers(peers).ax }),
  langchain: () => ({ command: installJavaScriptPeers(peers).langchain }),
};

function chosen(kind, all, names = Object.keys(all)) {
  if (names.every((name) => Object.hasOwn(all, name))) return names;
  throw new Error(`The ${kind} are ${Object.keys(all).join(", ")}.`);
}

const byDefault = Object.keys(WORKLOADS).filter((name) => !WORKLOADS[name].onRequest);
const workloads = chosen("workloads", WORKLOADS, positionals.length > 0 ? positionals : byDefault);
const wanted = chosen("runtimes", RUNTIMES, flags.on?.split(",")).filter(
  (name) => name !== "baseline" || flags.baseline,
);
const results = workloads.flatMap((workload) => {
  const { on = [], once = [] } = WORKLOADS[workload];
  return [...on, ...once]
    .filter((runtime) => wanted.includes(runtime))
    .map((runtime) => ({ workload, runtime, rounds: on.includes(runtime) ? Number(flags.rounds) : 1, samples: [] }));
});
const runtimes = Object.fromEntries(
  [...new Set(results.map(({ runtime }) => runtime))].map((name) => [name, RUNTIMES[name]()]),
);
const provider = await startProvider();

for (let round = 1; round <= Number(flags.rounds); round++) {
  for (const result of results.filter(({ rounds, failure }) => round <= rounds && !failure)) {
    const { workload, runtime } = result;
    const started = performance.now();
    try {
      const sample =
        workload === "sigint"
          ? measureSigint(runtimes[runtime], provider)
          : measure(runtimes[runtime], workload, `${provider.origin}/${runtime}/v1`);
      result.samples.push(await sample);
    } catch (error) {
      result.failure = error.message;
      console.error(error.stderr ?? error);
      if (runtimes[runtime].isOurs) process.exitCode = 1;
    }
    const outcome = result.failure ?? `${result.samples.at(-1).ms.toFixed(1)} ms`;
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    console.error(`Round ${round}, ${workload} on ${runtime}: ${outcome} (the process took ${seconds} s)`);
  }
}
printReport(results, flags.baseline);
