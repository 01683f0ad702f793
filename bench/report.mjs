// Prints the results and the targets as Markdown tables.
import { cpus, loadavg } from "node:os";
import { SEES_CHILD_PROCESSES } from "./memory.mjs";
import { median } from "./runtimes/harness.mjs";
import { TARGETS } from "./workloads.mjs";

const short = (number) =>
  Number.isFinite(number) ? Number(number.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 4 }) : "";
const medianOf = (result, field) => (result?.failure ? Number.NaN : median(result?.samples.map((s) => s[field]) ?? []));
const find = (results, { workload, runtime }) =>
  results.find((result) => result.workload === workload && result.runtime === runtime);

function printTable(header, rows) {
  console.log();
  for (const cells of [header, header.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
}

function resultRow(result, results) {
  const { workload, runtime, failure, samples } = result;
  if (failure) return [workload, runtime, failure, "", "", ""];
  const times = samples.map(({ ms }) => ms);
  const range = times.length > 1 ? `${short(Math.min(...times))} to ${short(Math.max(...times))}` : "one run";
  const share = median(times) / medianOf(find(results, { workload, runtime: "python" }), "ms");
  return [workload, runtime, short(median(times)), range, short(medianOf(result, "peakMb")), short(share)];
}

function targetRow({ of, versus, max, field }, results) {
  const ours = find(results, of);
  const value = medianOf(ours, field) / (versus ? medianOf(find(results, versus), field) : 1);
  const other = versus?.workload === of.workload ? versus.runtime : versus?.workload;
  const unit = versus ? `times ${other}${field === "peakMb" ? ", in memory" : ""}` : "ms";
  const measured = value <= max ? "met" : "missed";
  const verdict = Number.isNaN(value) && !ours.failure ? "not measured" : measured;
  return [of.workload, of.runtime, unit, ours.failure ?? short(value), max, verdict];
}

export function printReport(results, baseline) {
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[1].toFixed(1)}`);
  if (baseline) console.log(`The baseline is this package at ${baseline}, with its default sandbox.`);
  const memory = `Peak MB, ${SEES_CHILD_PROCESSES ? "with" : "WITHOUT"} child processes`;
  printTable(
    ["Workload", "Runtime", "Median, ms", "Range", memory, "Times Python JAZ"],
    results.map((result) => resultRow(result, results)),
  );
  printTable(
    ["Workload", "Runtime", "Unit", "Measured", "At most", "Target"],
    TARGETS.filter(({ of }) => find(results, of)).map((target) => targetRow(target, results)),
  );
}
