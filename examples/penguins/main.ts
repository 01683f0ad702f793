import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { parse } from "csv-parse/sync";
import { invoke, JazError } from "jaz-ts";
import { budgetPool, progress } from "jaz-ts/hooks";
import { replay } from "jaz-ts/trace";
import { z } from "zod";

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));

const penguins = parse(readFileSync(beside("penguins.csv")), {
  columns: true,
  cast: (text) => (text === "" ? null : /^\d/.test(text) ? Number(text) : text),
});

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const mean = (values: number[]) => sum(values) / values.length;
const squares = (values: number[]) => sum(values.map((value) => (value - mean(values)) ** 2));

/** Cohen's d: how many pooled standard deviations the mean of `a` lies above that of `b`. */
function effectSize(a: number[], b: number[]): number {
  return (mean(a) - mean(b)) / Math.sqrt((squares(a) + squares(b)) / (a.length + b.length - 2));
}

const task = `For each species, find the measurement that best tells males from females, by effect size. Leave out birds
whose sex is not known. Then have one sub-invoke per species, all at once, look at that species' birds and write a
one-sentence field note with a threshold for telling the sexes apart, and how often it is right.`;

const returns = z.array(
  z.object({ species: z.string(), measurement: z.string(), effectSize: z.number(), fieldNote: z.string() }),
);

const { model } = parseArgs({ options: { model: { type: "string" } } }).values;
const live = model ?? process.env.JAZ_MODEL;
console.log(
  live
    ? `Asking ${live}.`
    : "Playing back a language model's recorded replies; their code really runs. To go live, set\nJAZ_MODEL=openai/gpt-6-luna and OPENAI_API_KEY, or with no key run: npm start -- --model local",
);
// Given a stream that is no terminal, progress() prints a line for each step, and the lines stay.
const lines = { write: (line: string) => process.stdout.write(`${line.trimEnd().replace(/^(.{116}).{2,}/, "$1…")}\n`) };
const hooks = [progress({ stream: lines }), live ? budgetPool({ calls: 40 }) : replay(beside("recorded.jsonl"))];

try {
  if (live?.startsWith("local")) {
    // The jaz command's own first step: it says what a local model needs, and gets it.
    const { prepareModel } = await import("../../dist/cli/setup/local-model.js");
    await prepareModel(live, new AbortController().signal);
  }
  console.log(`\nThe task, on a table of ${penguins.length} penguins:\n${task}\n\nThe run:`);
  const guide = await invoke({ task, penguins, effectSize }, { model, returns, hooks });
  console.log("\nThe answer:");
  for (const { species, measurement, effectSize, fieldNote } of guide) {
    console.log(`${species}: ${measurement}, d = ${effectSize.toFixed(2)}\n  ${fieldNote}`);
  }
} catch (error) {
  if (!(error instanceof JazError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
