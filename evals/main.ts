import { join } from "node:path";
import { UsageError } from "jaz-ts";
import { compaction, contextWindowWarning } from "jaz-ts/hooks";
import { model as modelNamed } from "jaz-ts/models";
import { type Flags, readFlags } from "./flags.js";
import { hashOf } from "./hashes.js";
import { replyCache } from "./replies.js";
import { report } from "./report.js";
import { type Column, evaluate, fileName } from "./run.js";
import { aiSdk } from "./runtimes/ai-sdk.js";
import { jazTs } from "./runtimes/jaz-ts.js";
import { pythonJaz } from "./runtimes/python-jaz.js";
import type { Limits, Runtime } from "./runtimes/runtime.js";
import type { CallSettings } from "./runtimes/tool-loop.js";
import { selectTasks } from "./select.js";
import { VARIANTS } from "./variants.js";

const DEFAULT_LIMITS = { turns: 6, calls: 24 };

function modelSettingsOf({ baseUrl, temperature, maxTokens, providerOptions }: Flags) {
  return { baseUrl, temperature, maxOutputTokens: maxTokens, providerOptions };
}

async function runtimesFor(flags: Flags, limits: Limits): Promise<Runtime[]> {
  const { model: id, pythonJaz: python = "", unfence = false } = flags;
  const modelSettings = modelSettingsOf(flags);
  const { baseUrl, ...settings } = modelSettings;
  const apiKey = (baseUrl && process.env.JAZ_API_KEY) || undefined;
  const shared = { model: modelNamed(id, { ...modelSettings, apiKey }), modelSettings, limits };
  const makers = {
    "jaz-ts": () =>
      [...new Set(flags.variant)].map((variant) => {
        const name = variant === "default" ? "jaz-ts" : `jaz-ts, ${variant}`;
        return jazTs({
          ...shared,
          name,
          prompt: VARIANTS[variant],
          hooks: limits.window ? [contextWindowWarning()] : [],
        });
      }),
    compaction: () => jazTs({ ...shared, name: "jaz-ts with compaction", hooks: [compaction()] }),
    "ai-sdk": () => aiSdk({ id, baseUrl, apiKey, settings: settings as CallSettings, limits }),
    "python-jaz": () => pythonJaz({ ...shared, python, unfence }),
  };
  const names = new Set([...(flags.runtime ?? ["jaz-ts" as const]), ...(python ? ["python-jaz" as const] : [])]);
  return (await Promise.all([...names].map((name) => makers[name]()))).flat();
}

function limitsText({ turns, calls, window, repeats, failFast }: Limits, { maxTokens, temperature }: Flags): string {
  return [
    `At most ${turns} turns, ${calls} calls and ${maxTokens} tokens a reply; temperature ${temperature}.`,
    window && `The window is ${window} tokens.`,
    repeats && `${repeats} repeated turns in a row fail a task.`,
    failFast && "A conversation ends at the first message that fails it.",
  ]
    .filter(Boolean)
    .join(" ");
}

async function main(flags: Flags): Promise<number> {
  const { tasks, limits: own } = await selectTasks(flags);
  const { turns, calls, window, repeats, failFast, parallel } = flags;
  const given = Object.entries({ turns, calls, window, repeats, failFast }).filter(([, value]) => value !== undefined);
  const limits = { ...DEFAULT_LIMITS, ...own, ...Object.fromEntries(given) };
  const modelFolder = join(flags.out, fileName(flags.model));
  const folder = join(modelFolder, fileName(flags.suite ?? ""));
  const cache = replyCache(join(modelFolder, "replies", hashOf([flags.model, modelSettingsOf(flags)]).slice(0, 12)));
  const columns: Column[] = [];
  // One after another, so that a server can keep each system message cached.
  for (const runtime of await runtimesFor(flags, limits)) {
    columns.push(await evaluate(runtime, tasks, { folder, parallel, cache, log: console.error }));
  }
  console.error(`Each task's turns are in ${folder}\n`);
  const draw = flags.tasks ? `, ${tasks.length} tasks by seed ${flags.seed}` : "";
  console.log(`# ${[flags.model, flags.suite, `${flags.set} set`].filter(Boolean).join(", ")}${draw}\n`);
  console.log(`${limitsText(limits, flags)}\nTurns and tokens are means for a task.\n\n${report(columns)}`);
  return columns.some(({ unscored }) => unscored > 0) ? 1 : 0;
}

process.exitCode = await main(readFlags()).catch((error) => {
  if (!(error instanceof UsageError || error.syscall)) throw error;
  console.error(`error: ${error.message}`);
  return 2;
});
