import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Option } from "commander";
import { type Model, UsageError } from "jaz-ts";
import { model } from "jaz-ts/models";
import { commandNamed, countUpTo } from "../flags.js";
import { fileName } from "../run.js";
import { saveJson } from "../save.js";
import { cached, pooled } from "./models.js";
import { report } from "./report.js";
import { evaluate, OutageError } from "./run.js";
import { MAX_INSTANCES } from "./stream.js";
import { STREAMS } from "./streams/index.js";

interface ReuseFlags {
  model: string;
  baseUrl?: string[];
  only?: string;
  instances: number;
  parallel?: number;
  out: string;
}

/** A local server may take many minutes over one reply. */
const TIMEOUT_MS = 6 * 3_600_000;

const readFlags = () =>
  commandNamed("npm run eval:reuse --")
    .description("Compares agents that reuse their programs with agents that do not. Run it again to resume.")
    .requiredOption("--model <id>", "such as openai/gpt-6-luna")
    .option("--base-url <urls...>", "the model's server, whose key is read from JAZ_API_KEY; several share the work")
    .option("--only <text>", "only the streams whose name contains this")
    .option("--instances <n>", "calls in each stream", countUpTo(MAX_INSTANCES), 100)
    .option("--parallel <n>", "calls without reuse, or streams with it, at once (default: one a server)", countUpTo(64))
    .addOption(
      new Option("--out <folder>", "where results and replies are kept").default(
        fileURLToPath(new URL("../results", import.meta.url)),
        "evals/results",
      ),
    )
    .parse()
    .opts<ReuseFlags>();

function modelFor({ model: id, baseUrl: [first, ...others] = [] }: ReuseFlags): Model {
  const at = (baseUrl: string | undefined) => {
    const apiKey = (baseUrl && process.env.JAZ_API_KEY) || undefined;
    return model(id, { baseUrl, apiKey, stream: true, timeoutMs: TIMEOUT_MS, idleTimeoutMs: TIMEOUT_MS });
  };
  return others.length > 0 ? pooled(at(first), ...others.map(at)) : at(first);
}

async function main(flags: ReuseFlags): Promise<number> {
  const streams = STREAMS.filter(({ name }) => name.includes(flags.only ?? ""));
  if (streams.length === 0) {
    throw new UsageError(`--only fits none of the streams: ${STREAMS.map(({ name }) => name).join(", ")}.`);
  }
  const { instances, parallel = flags.baseUrl?.length ?? 1 } = flags;
  const folder = join(flags.out, fileName(flags.model), "reuse");
  const results = await evaluate(streams, {
    model: cached(modelFor(flags), join(folder, "replies")),
    instances,
    parallel,
    log: console.error,
    save: (result) => saveJson(join(folder, `${result.name}-${instances}.json`), result),
  });
  console.error(`Each stream's calls and programs are in ${folder}\n`);
  console.log(`# ${flags.model}, ${instances} calls a stream\n\n${report(results)}`);
  return 0;
}

process.exitCode = await main(readFlags()).catch((error) => {
  if (!(error instanceof OutageError || error instanceof UsageError || error.syscall)) throw error;
  console.error(`error: ${error.message}`);
  if (!(error instanceof OutageError)) return 2;
  console.error("The replies so far are saved. Run the same command again to go on.");
  return 1;
});
