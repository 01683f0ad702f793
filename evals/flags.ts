import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import { LEVELS, type Level, SETS } from "./task.js";
import { KINDS, MAX_SEEDS } from "./tasks/index.js";
import { VARIANTS } from "./variants.js";

export interface Flags {
  model: string;
  baseUrl?: string;
  providerOptions?: Record<string, Record<string, unknown>>;
  set: (typeof SETS)[number];
  kind?: string[];
  level?: Level[];
  only?: string;
  seeds: number;
  variant: (keyof typeof VARIANTS)[];
  pythonJaz?: string;
  unfence?: boolean;
  turns: number;
  calls: number;
  maxTokens: number;
  temperature: number;
  parallel: number;
  out: string;
}

const numberIn =
  (least: number, most: number, kind = "whole number") =>
  (text: string) => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (value >= least && value <= most && (kind === "number" || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${kind} from ${least} to ${most}.`);
  };

export const countUpTo = (most: number): ((text: string) => number) => numberIn(1, most);

function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError('Give JSON, such as {"local":{"threads":2}}.');
  }
}

export const commandNamed = (name: string): Command =>
  new Command(name).exitOverride(({ exitCode }) => process.exit(exitCode && 2));

export function readFlags(): Flags {
  const choice = (flag: string, help: string, choices: readonly string[]) => new Option(flag, help).choices(choices);
  const command: Command = commandNamed("npm run eval --")
    .description("Scores a model on tasks with programmatic checkers. Run it again to resume.")
    .requiredOption("--model <id>", "such as openai/gpt-6-luna or local/./coder.gguf")
    .option("--base-url <url>", "the model's server, whose key is read from JAZ_API_KEY")
    .addOption(new Option("--provider-options <json>", "as for model()").argParser(json).conflicts("pythonJaz"))
    .addOption(choice("--set <name>", "the tasks", SETS).default("dev"))
    .addOption(choice("--kind <names...>", "only these kinds", KINDS))
    .addOption(choice("--level <names...>", "only these levels", LEVELS))
    .option("--only <text>", "only the tasks whose id contains this")
    .option("--seeds <n>", "instances of each family", countUpTo(MAX_SEEDS), 1)
    .addOption(choice("--variant <names...>", "prompts to compare", Object.keys(VARIANTS)).default(["default"]))
    .option("--python-jaz <python>", "also run Python JAZ, with this interpreter")
    .option("--unfence", "take Python JAZ's code out of Markdown fences")
    .option("--turns <n>", "most turns of an invoke", countUpTo(100), 6)
    .option("--calls <n>", "most model calls of a task", countUpTo(1_000), 24)
    .option("--max-tokens <n>", "longest reply, reasoning included", countUpTo(1_000_000), 2_048)
    .option("--temperature <t>", "for sampling", numberIn(0, 2, "number"), 0)
    .option("--parallel <n>", "tasks at once", countUpTo(64), 1)
    .addOption(
      new Option("--out <folder>", "where results are kept").default(
        fileURLToPath(new URL("results", import.meta.url)),
        "evals/results",
      ),
    );
  const flags = command.parse().opts<Flags>();
  if (flags.set === "held-out" && flags.variant.some((name) => name !== "default")) {
    command.error("error: variants are for --set dev, so that no prompt is fitted to the held-out tasks");
  }
  if (flags.pythonJaz && !(flags.baseUrl && flags.model.startsWith("openai/"))) {
    command.error("error: --python-jaz needs --base-url and a model named openai/NAME, so that both use one server");
  }
  if (flags.unfence && !flags.pythonJaz) command.error("error: --unfence needs --python-jaz");
  return flags;
}
