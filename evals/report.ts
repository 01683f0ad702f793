import { sum } from "./random.js";
import type { Column } from "./run.js";
import type { Result } from "./score.js";
import { mcNemar, wilson } from "./statistics.js";
import { markdownTable } from "./table.js";

const HEADINGS = ["Kind", "Passed", "Rate", "95% interval", "Turns", "Input tokens", "Output tokens"];

const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;

/** The mean for a task, which is unknown if any count is. */
function tokens(results: readonly Result[], field: "inputTokens" | "outputTokens"): number {
  return sum(results.flatMap(({ turns }) => turns.map((turn) => turn[field] ?? Number.NaN))) / results.length;
}

function rowOf(label: string, results: readonly Result[]): string[] {
  const [passes, count] = [results.filter(({ passed }) => passed).length, results.length];
  const means = [tokens(results, "inputTokens"), tokens(results, "outputTokens")];
  return [
    label,
    `${passes}/${count}`,
    percent(passes / count),
    wilson(passes, count).map(percent).join(" to "),
    (sum(results.map(({ turns }) => turns.length)) / count).toFixed(1),
    ...means.map((mean) => (Number.isNaN(mean) ? "unknown" : Math.round(mean).toLocaleString("en-US"))),
  ];
}

function section({ name, results, unscored }: Column): string[] {
  const names = [...new Set(results.map(({ kind }) => kind))].sort().filter((kind) => kind !== "all");
  const kinds = names.map((kind) => [kind, results.filter((result) => result.kind === kind)] as const);
  const rows = [...kinds, ["all", results] as const].flatMap(([label, own]) => (own.length ? [rowOf(label, own)] : []));
  const faults = results.flatMap(({ fault }) => fault ?? []).sort();
  const counts = [...new Set(faults)].map((fault) => `${fault} ${faults.filter((one) => one === fault).length}`);
  return [
    `## ${name}`,
    rows.length > 0 ? markdownTable(HEADINGS, rows) : "",
    counts.length > 0 ? `Failures: ${counts.join(", ")}.` : "",
    unscored > 0 ? `Incomplete: ${unscored} not scored. Run the same command again for those.` : "",
  ];
}

/** Over the tasks that both have scored. */
function comparison(first: Column, other: Column): string {
  const passedIn = ({ results }: Column) => new Map(results.map(({ id, passed }) => [id, passed]));
  const [before, after] = [passedIn(first), passedIn(other)];
  const shared = ({ results }: Column) => results.filter(({ id }) => before.has(id) && after.has(id));
  const pairs = shared(other);
  if (pairs.length === 0) return "";
  const won = pairs.filter(({ id, passed }) => passed && !before.get(id)).length;
  const lost = pairs.filter(({ id, passed }) => !passed && before.get(id)).length;
  const ratio = tokens(pairs, "inputTokens") / tokens(shared(first), "inputTokens");
  const cost = Number.isFinite(ratio) ? `, with ${ratio.toFixed(2)} times the input tokens` : "";
  const chance = `p = ${mcNemar(won, lost).toPrecision(2)}`;
  return `Against ${first.name}: won ${won} and lost ${lost} of ${pairs.length} (${chance})${cost}.`;
}

/** Markdown that also reads well in a terminal. Each column after the first is compared with the first. */
export function report(columns: readonly Column[]): string {
  const parts = columns.flatMap((column, at) => [
    ...section(column),
    at > 0 ? comparison(columns[0] as Column, column) : "",
  ]);
  return parts.filter(Boolean).join("\n\n");
}
