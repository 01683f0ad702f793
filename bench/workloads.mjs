// Which runtimes run each workload, and the targets. The workloads themselves are in runtimes/.

const ENGINES = ["quickjs", "v8"];
const READONLY = ["quickjs-readonly", "v8-readonly"];
const PEERS = ["python", "ax", "langchain"];

/**
 * `on` run in every round. `once` run only in the first, which keeps a whole run short, and no target rests on
 * them. A workload with `onRequest` runs only when it is named.
 */
export const WORKLOADS = {
  start: { on: [...ENGINES, "baseline", "ax"], once: ["python", "langchain"] },
  "one-turn": { on: ["quickjs", "baseline"], once: ["v8", ...PEERS] },
  "turns-100": { on: ["quickjs"], once: PEERS },
  "turns-1000": { on: ["quickjs", "python", "baseline"], once: ["v8", "langchain"] },
  concurrent: { on: ["quickjs", "baseline"], once: PEERS },
  children: { on: ["quickjs", "baseline"], once: ["v8", "python"] },
  "group-by": { on: ["quickjs", "native", "python"], once: ["ax", "langchain"] },
  analysis: { on: [...ENGINES, ...READONLY, ...PEERS], once: ["baseline"] },
  "analysis-million": { on: ["v8-readonly"], once: ["python"] },
  "call-per-row": { once: [...ENGINES, "baseline", ...PEERS] },
  "write-per-row": { once: [...ENGINES, "baseline", ...PEERS] },
  loop: { on: [...ENGINES, "python"], once: ["baseline", "ax", "langchain"] },
  "two-loops": { on: ENGINES, once: ["baseline", ...PEERS] },
  "event-loop-delay": { on: ENGINES, once: ["baseline", ...PEERS] },
  neighbour: { on: ENGINES, once: ["baseline", "python"] },
  abort: { on: ENGINES, once: ["baseline", ...PEERS] },
  sigint: { on: ENGINES, once: ["baseline"] },
  chain: { on: ["quickjs"], onRequest: true },
  "crowd-1000": { on: ["quickjs"], onRequest: true },
  "crowd-10000": { on: ["quickjs"], onRequest: true },
};

/** The runtime's median may be at most `max` times that of `versus`, which differs in its runtime or workload. */
const ratio = (workload, runtime, max, versus, field = "ms") => ({
  of: { workload, runtime },
  versus: { workload, runtime, ...versus },
  max,
  field,
});
const limit = (workload, runtime, max) => ({ of: { workload, runtime }, max, field: "ms" });

const python = { runtime: "python" };

export const TARGETS = [
  ratio("analysis", "v8-readonly", 1, python),
  ratio("analysis", "v8", 2, python),
  ...["v8-readonly", "v8"].flatMap((ours) =>
    ["ax", "langchain"].map((runtime) => ratio("analysis", ours, 1, { runtime })),
  ),
  ratio("analysis", "quickjs-readonly", 5, python),
  ratio("analysis", "quickjs", 8, python),
  ratio("analysis-million", "v8-readonly", 12, { workload: "analysis" }),
  ratio("loop", "v8", 1, python),
  ...ENGINES.map((engine) => limit("event-loop-delay", engine, 50)),
  ...ENGINES.map((engine) => limit("neighbour", engine, 100)),
  ...ENGINES.map((engine) => limit("abort", engine, 200)),
  ...ENGINES.map((engine) => limit("sigint", engine, 200)),
  ...ENGINES.map((engine) => ratio("two-loops", engine, 1.3, { workload: "loop" })),
  ...["one-turn", "concurrent", "children", "start"].map((name) =>
    ratio(name, "quickjs", 1.25, { runtime: "baseline" }),
  ),
  ratio("start", "quickjs", 1, { runtime: "ax" }),
  ratio("turns-1000", "quickjs", 0.3, python),
  ratio("turns-1000", "quickjs", 1.5, { workload: "turns-100" }),
  ratio("group-by", "quickjs", 1, python),
  ratio("group-by", "native", 0.05, python),
  ratio("crowd-10000", "quickjs", 12, { workload: "crowd-1000" }),
  ratio("crowd-10000", "quickjs", 12, { workload: "crowd-1000" }, "peakMb"),
];
