import { sum } from "../random.js";
import { mcNemar } from "../statistics.js";
import { markdownTable } from "../table.js";
import type { Outcome, StreamResult } from "./run.js";

const LEGEND =
  "Each pair is without reuse → with reuse. Model calls and tokens include learning, and replies read from the " +
  "cache. Relearnt after is the number of calls from the first changed or rare instance to the first that a program " +
  "learnt since then served; it is not needed if an older program served such instances, and rightly. Audits are " +
  "drawn at random, so counts vary a little between runs. The labels of the judgement streams are model-written.";

const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;
const count = (value: number) => (Number.isNaN(value) ? "unknown" : value.toLocaleString("en-US"));
const passed = ({ fault }: Outcome) => !fault;

function relearntAfter({ changed, withReuse }: StreamResult): string {
  if (changed.length === 0) return "";
  const since = withReuse.slice(changed[0]);
  const newPrograms = since.flatMap(({ learnt }) => learnt);
  const calls = since.findIndex(({ servedBy }) => servedBy && newPrograms.includes(servedBy));
  if (calls >= 0) return String(calls);
  const served = withReuse.filter(({ servedBy }, index) => servedBy && changed.includes(index));
  return served.length > 0 && served.every(passed) ? "not needed" : "never";
}

/** The cells that can be added up over streams, by heading. */
function totals(results: readonly StreamResult[]): Record<string, string> {
  const before = results.flatMap(({ withoutReuse }) => withoutReuse);
  const after = results.flatMap(({ withReuse }) => withReuse);
  const pair = (measure: (outcome: Outcome) => number) => [sum(before.map(measure)), sum(after.map(measure))] as const;
  const calls = pair(({ modelCalls }) => modelCalls);
  const tokens = pair((outcome) => outcome.tokens ?? Number.NaN);
  const passes = pair((outcome) => Number(passed(outcome)));
  const served = after.filter(({ servedBy }) => servedBy);
  const tokenRatio = tokens[1] / tokens[0];
  return {
    "Model calls": calls.map(count).join(" → "),
    Reduction: percent(1 - calls[1] / calls[0]),
    Tokens: tokens.map(count).join(" → "),
    Ratio: Number.isFinite(tokenRatio) ? tokenRatio.toFixed(2) : "unknown",
    Passed: passes.map((total) => percent(total / after.length)).join(" → "),
    Served: count(served.length),
    "Served wrong": count(served.filter(({ fault }) => fault).length),
    Fallbacks: count(after.filter(({ fellBack }) => fellBack).length),
    Programs: count(after.flatMap(({ learnt }) => learnt).length),
  };
}

/** Exact counts, because a rounded pass rate can hide a few lost calls. */
function comparison(results: readonly StreamResult[]): string {
  const before = results.flatMap(({ withoutReuse }) => withoutReuse.map(passed));
  const after = results.flatMap(({ withReuse }) => withReuse.map(passed));
  const won = after.filter((pass, at) => pass && !before[at]).length;
  const lost = after.filter((pass, at) => !pass && before[at]).length;
  return `Reuse won ${won} and lost ${lost} of ${after.length} calls (p = ${mcNemar(won, lost).toPrecision(2)}).`;
}

export function report(results: readonly StreamResult[]): string {
  const rows = results.map((result) => ({
    Stream: result.name,
    Kind: result.kind,
    ...totals([result]),
    "Relearnt after": relearntAfter(result),
  }));
  const all = { Stream: "all", Kind: "", ...totals(results), "Relearnt after": "" };
  return [markdownTable(Object.keys(all), [...rows, all].map(Object.values)), comparison(results), LEGEND].join("\n\n");
}
