import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { UsageError } from "jaz-ts";
import { z } from "zod";
import { range } from "./random.js";
import type { Attempt, Runtime } from "./runtimes/runtime.js";
import { saveJson } from "./save.js";
import { faultOf } from "./task.js";
import type { Instance } from "./tasks/index.js";

export interface Result extends Attempt {
  readonly id: string;
  readonly kind: string;
  readonly passed: boolean;
  readonly fault?: string;
  readonly expected: unknown;
  readonly seconds: number;
}

export interface Column {
  readonly name: string;
  readonly results: readonly Result[];
  /** Tasks that have no result, because the server failed. */
  readonly unscored: number;
}

interface RunOptions {
  readonly folder: string;
  readonly parallel: number;
  log(line: string): void;
}

const MAX_OUTAGES_IN_A_ROW = 3;

const plain = (text: string) => text.replace(/[\s\p{C}]+/gu, " ").slice(0, 400);

export async function score(runtime: Runtime, { id, kind, make }: Instance): Promise<Result> {
  const [task, start] = [make(), performance.now()];
  const attempt = await runtime.attempt(task);
  const fault = attempt.stop ?? faultOf(task, attempt.value, attempt.subInvokes);
  const seconds = Math.round((performance.now() - start) / 100) / 10;
  return { id, kind, passed: !fault, fault, expected: task.expected, seconds, ...attempt };
}

/** The name holds a hash of all that led to the result, so a changed prompt or task is never given an old one. */
async function pathOf(runtime: Runtime, { id, make }: Instance, folder: string): Promise<string> {
  const task = make();
  const { functions, data, expected, subInvokes } = task;
  const own = [task.task, data, functions, z.toJSONSchema(task.returns), expected, subInvokes];
  const text = JSON.stringify([own, await runtime.fingerprint(task)]);
  const hash = createHash("sha256").update(text).digest("hex").slice(0, 12);
  return join(folder, fileName(runtime.name), `${fileName(id)}-${hash}.json`);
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
export async function evaluate(runtime: Runtime, tasks: readonly Instance[], options: RunOptions): Promise<Column> {
  const { folder, parallel, log } = options;
  const [results, waiting]: [Result[], { task: Instance; path: string }[]] = [[], []];
  for (const task of tasks) {
    const path = await pathOf(runtime, task, folder);
    await mkdir(dirname(path), { recursive: true });
    if (existsSync(path)) results.push(await load(path));
    else waiting.push({ task, path });
  }
  log(`${runtime.name}: ${waiting.length} to run, ${results.length} saved`);

  let [ended, outages] = [results.length, 0];
  const work = async () => {
    for (let next = waiting.shift(); next; next = outages < MAX_OUTAGES_IN_A_ROW ? waiting.shift() : undefined) {
      const { task, path } = next;
      const result = await score(runtime, task).catch((error: Error) => plain(error.message));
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
