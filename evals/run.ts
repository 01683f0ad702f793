import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { UsageError } from "jaz-ts";
import { hashOf, sourceHash } from "./hashes.js";
import { range } from "./random.js";
import type { ReplyCache } from "./replies.js";
import type { Runtime } from "./runtimes/runtime.js";
import { saveJson } from "./save.js";
import { type Result, score } from "./score.js";
import type { SuiteTask } from "./suite.js";

/** The results of one runtime. */
export interface Column {
  readonly name: string;
  readonly results: readonly Result[];
  /** Tasks that have no result, because the server or the suite failed. */
  readonly unscored: number;
}

interface RunOptions {
  readonly folder: string;
  readonly parallel: number;
  readonly cache?: ReplyCache;
  log(line: string): void;
}

const MAX_OUTAGES_IN_A_ROW = 3;

const plain = (text: string) => text.replace(/[\s\p{C}]+/gu, " ").slice(0, 400);

/** The name holds a hash of all that led to the result, so a changed prompt, task or checker never gets an old one. */
async function pathOf(runtime: Runtime, task: SuiteTask, settings: unknown, folder: string): Promise<string> {
  const hash = hashOf([task.id, await task.fingerprint(), runtime.limits, settings]).slice(0, 12);
  return join(folder, fileName(runtime.name), `${fileName(task.id)}-${hash}.json`);
}

export const fileName = (text: string): string => text.replace(/\W+/g, "-").replace(/^-/, "").slice(-100);

async function load(path: string): Promise<Result> {
  try {
    return JSON.parse(await readFile(path, "utf8"));
  } catch (cause) {
    throw new UsageError(`${path} cannot be read as a result; delete it to run that task again.`, { cause });
  }
}

/** Runs the tasks that have no saved result, and gives the results of all. */
export async function evaluate(runtime: Runtime, tasks: readonly SuiteTask[], options: RunOptions): Promise<Column> {
  const { folder, parallel, cache, log } = options;
  const settings = [await runtime.fingerprint(), await sourceHash(new URL("score.ts", import.meta.url))];
  const [results, waiting]: [Result[], { task: SuiteTask; path: string }[]] = [[], []];
  for (const task of tasks) {
    const path = await pathOf(runtime, task, settings, folder);
    await mkdir(dirname(path), { recursive: true });
    if (existsSync(path)) results.push(await load(path));
    else waiting.push({ task, path });
  }
  log(`${runtime.name}: ${waiting.length} to run, ${results.length} saved`);

  let [ended, outages] = [results.length, 0];
  const work = async () => {
    for (let next = waiting.shift(); next; next = outages < MAX_OUTAGES_IN_A_ROW ? waiting.shift() : undefined) {
      const { task, path } = next;
      const result = await score(runtime, task, cache).catch((error: Error) => plain(error.message));
      const scored = typeof result !== "string";
      if (scored) {
        await saveJson(path, result);
        results.push(result);
      }
      outages = scored ? 0 : outages + 1;
      const passes = results.filter(({ passed }) => passed).length;
      log(
        `[${++ended}/${tasks.length}, ${passes} passed] ${task.id}: ${scored ? lineOf(result) : `not scored: ${result}`}`,
      );
    }
  };
  await Promise.all(range(parallel).map(work));
  return { name: runtime.name, results, unscored: tasks.length - results.length };
}

const lineOf = ({ fault, turns: { length }, seconds }: Result) =>
  `${fault ?? "passed"} (${length} turn${length === 1 ? "" : "s"}, ${seconds} s)`;
