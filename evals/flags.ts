import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import { SUITES } from "./suites/index.js";
import { LEVELS, type Level, SETS } from "./task.js";
import { MAX_SEEDS } from "./tasks/index.js";
import { VARIANTS } from "./variants.js";

export const RUNTIMES = ["jaz-ts", "compaction", "ai-sdk", "python-jaz"] as const;

export interface Flags {
  suite?: string;
  data?: string;
  python: string;
  tasks?: number;
  seed: number;
  runtime?: (typeof RUNTIMES)[number][];
  failFast?: boolean;
  model: string;
  baseUrl?: string;
  providerOptions?: Record<string, Record<string, unknown>>;
  set: (typeof SETS)[number] | "all";
  kind?: string[];
  level?: Level[];
  only?: string;
  id?: string[];
  seeds: number;
  variant: (keyof typeof VARIANTS)[];
  pythonJaz?: string;
  unfence?: boolean;
  turns?: number;
  calls?: number;
  window?: number;
  repeats?: number;
  maxTokens: number;
  temperature: number;
  parallel: number;
  out: string;
}

const numberIn =
  (min: number, max: number, kind = "whole number") =>
  (text: string) => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (value >= min && value <= max && (kind === "number" || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${kind} from ${min} to ${max}.`);
  };

export const countUpTo = (max: number): ((text: string) => number) => numberIn(1, max);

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
    .addOption(new Option("--provider-options <json>", "as for model()").argParser(json))
    .option("--suite <name>", `${Object.keys(SUITES).join(", ")}, or a file of yours (default: the built-in tasks)`)
    .option("--data <folder>", "the suite's data, if it installs none")
    .option(
      "--python <python>",
      "the interpreter for a Python suite",
      process.platform === "win32" ? "python" : "python3",
    )
    .addOption(choice("--set <name>", "the tasks (default: held-out, or dev without --suite)", [...SETS, "all"]))
    .option("--tasks <n>", "draw this many, from each kind in turn", countUpTo(1_000_000))
    .option("--seed <n>", "for that draw", numberIn(0, Number.MAX_SAFE_INTEGER), 0)
    .option("--kind <names...>", "only these kinds")
    .addOption(choice("--level <names...>", "only these levels of the built-in tasks", LEVELS).conflicts("suite"))
    .option("--only <text>", "only the tasks whose id contains this, among those drawn")
    .addOption(new Option("--id <ids...>", "exactly these tasks").conflicts(["tasks", "kind", "level", "only"]))
    .addOption(
      new Option("--seeds <n>", "instances of each built-in family")
        .argParser(countUpTo(MAX_SEEDS))
        .default(1)
        .conflicts("suite"),
    )
    .addOption(choice("--runtime <names...>", "what to run (default: jaz-ts, and python-jaz if given)", RUNTIMES))
    .addOption(choice("--variant <names...>", "prompts to compare", Object.keys(VARIANTS)).default(["default"]))
    .option("--python-jaz <python>", "also run Python JAZ, with this interpreter")
    .option("--unfence", "take Python JAZ's code out of Markdown fences")
    .option("--turns <n>", "most turns of an invoke or a message (default: the suite's)", countUpTo(1_000))
    .option("--calls <n>", "most model calls of a task (default: the suite's)", countUpTo(10_000))
    .option("--window <tokens>", "refuse longer requests (default: the suite's)", numberIn(2_000, 10_000_000))
    .option("--repeats <n>", "fail a task after this many turns in a row that repeat earlier ones", countUpTo(1_000))
    .option("--fail-fast", "end a conversation at the first message that fails it")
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
  flags.set ??= flags.suite ? "held-out" : "dev";
  if (flags.set !== "dev" && flags.variant.some((name) => name !== "default")) {
    command.error("error: variants are for --set dev, so that no prompt is fitted to the held-out tasks");
  }
  if (flags.runtime?.includes("python-jaz") && !flags.pythonJaz) {
    command.error("error: --runtime python-jaz needs --python-jaz, with a Python in which jaz-lang is installed");
  }
  if (flags.data && !flags.suite) command.error("error: --data needs --suite");
  if (flags.unfence && !flags.pythonJaz) command.error("error: --unfence needs --python-jaz");
  return flags;
}
