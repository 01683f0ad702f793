import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { JazError, UsageError } from "jaz-ts";
import { type LocalOptions, localModel } from "jaz-ts/models";
import { writeJsonLines } from "jaz-ts/training";
import { commandNamed, countUpTo } from "../../evals/flags.js";
import { report } from "../../evals/report.js";
import { type Column, evaluate, fileName } from "../../evals/run.js";
import { jazTs } from "../../evals/runtimes/jaz-ts.js";
import { instances, MAX_SEEDS } from "../../evals/tasks/index.js";
import { MAX_OUTPUT_TOKENS, SETTING, sampleRounds, withinReach } from "./sample.js";
import { baseWeights, checkWorkshop, trainAdapter } from "./weights.js";

const flags = commandNamed("npx tsx examples/learning/main.ts")
  .description("Trains a small model on its own passing rollouts. Run it again to resume.")
  .requiredOption("--python <python>", "one that has requirements.txt installed")
  .requiredOption("--llama-cpp <folder>", "a checkout of llama.cpp")
  .option("--model <id>", "on Hugging Face, in safetensors", "HuggingFaceTB/SmolLM2-360M-Instruct")
  .option("--minutes <n>", "of sampling", countUpTo(10_000), 12)
  .option("--steps <n>", "of training, on four rollouts each", countUpTo(100_000), 40)
  .option("--seeds <n>", "instances of each held-out family", countUpTo(MAX_SEEDS), 8)
  .option("--threads <n>", "default: one for each core", countUpTo(512))
  .option("--out <folder>", "default: examples/learning/out")
  .parse()
  .opts<
    Record<"python" | "llamaCpp" | "model", string> &
      Record<"minutes" | "steps" | "seeds", number> & { threads?: number; out?: string }
  >();

const folder = resolve(flags.out ?? fileURLToPath(new URL("out", import.meta.url)), fileName(flags.model));
const shop = { ...flags, folder };

const load = (weights: string, options: LocalOptions) =>
  localModel(weights, { contextWindow: 1_024, maxOutputTokens: MAX_OUTPUT_TOKENS, threads: flags.threads, ...options });

/** On held-out families, of which training sees no instance. */
async function measure(name: string, weights: string, lora?: string): Promise<Column> {
  const model = load(weights, { temperature: 0, lora });
  await model.load();
  const runtime = jazTs({ ...SETTING, name, model, modelSettings: [lora, MAX_OUTPUT_TOKENS] });
  const tasks = instances("held-out", flags.seeds).filter(withinReach);
  return evaluate(runtime, tasks, { folder, parallel: 1, log: console.error }).finally(() => model.close());
}

const familyOf = (id: string) => id.replace(/\/\d+$/, "");
const countOf = (family: string, ids: string[]) => ids.filter((id) => familyOf(id) === family).length;
const passedIn = ({ results }: Column) => results.flatMap(({ id, passed }) => (passed ? [id] : []));

async function main(): Promise<void> {
  checkWorkshop(shop);
  const weights = baseWeights(shop, flags.model);
  const before = await measure("before", weights);

  const policy = load(weights, { temperature: 0.8 });
  const { sampled, kept } = await sampleRounds(policy, join(folder, "rounds"), flags.minutes);
  await policy.close();
  if (kept.length === 0) throw new UsageError(`None of ${sampled} rollouts passed; raise --minutes or change --model.`);
  const rollouts = join(folder, "rollouts.jsonl");
  await writeJsonLines(rollouts, kept);

  const after = await measure("after", weights, trainAdapter(shop, rollouts, flags.steps));

  const tasks = kept.map(({ task }) => task);
  const sources = [...new Set(tasks.map(familyOf))].map((family) => `${family} ${countOf(family, tasks)}`);
  console.log(`# ${flags.model}\n\nKept ${kept.length} of ${sampled} rollouts: ${sources.join(", ")}.`);
  console.log(`Trained for ${flags.steps} steps.\n\n${report([before, after])}\n\n## Passes of ${flags.seeds}\n`);
  for (const family of new Set(before.results.map(({ id }) => familyOf(id)))) {
    console.log(`- ${family}: ${countOf(family, passedIn(before))} before, ${countOf(family, passedIn(after))} after`);
  }
  if (before.unscored + after.unscored > 0) process.exitCode = 1;
}

await main().catch((error) => {
  if (!(error instanceof JazError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
