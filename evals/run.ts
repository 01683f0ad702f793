import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { UsageError } from "jaz-ts";
import { hashOf, sourceHash } from "./hashes.js";
import { createMeter, type Turn } from "./meter.js";
import { range } from "./random.js";
import type { ReplyCache } from "./replies.js";
import type { Attempt, Runtime } from "./runtimes/runtime.js";
import { saveJson } from "./save.js";
import type { SuiteTask, Verdict } from "./suite.js";

export interface Result extends Attempt, Verdict {
  readonly id: string;
  readonly kind: string;
  readonly passed: boolean;
  readonly seconds: number;
  readonly turns: readonly Turn[];
}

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

function verdictOf(checked: boolean | Verdict): Verdict {
  if (typeof checked === "boolean") return checked ? {} : { fault: "wrong answer" };
  // A checker that forgot to return, or gave a score, must not pass everything.
  if (Object(checked) === checked && Object.keys(checked).every((key) => key === "fault" || key === "expected")) {
    return checked;
  }
  throw new UsageError(`A check must give true, false or { fault, expected }, not ${JSON.stringify(checked)}.`);
}

export async function score(runtime: Runtime, task: SuiteTask, cache?: ReplyCache): Promise<Result> {
  const [episode, meter, start] = [await task.start(), createMeter(runtime.limits, cache), performance.now()];
  try {
    const { turns, signal } = meter;
    const ended = await runtime.attempt(episode, meter);
    const attempt: Attempt = signal.aborted ? { stop: signal.reason, subInvokes: ended.subInvokes } : ended;
    const verdict = attempt.stop && !episode.needsNoValue ? {} : verdictOf(await episode.check(attempt.value, attempt));
    const fault = episode.needsNoValue && !verdict.fault ? undefined : (attempt.stop ?? verdict.fault);
    const seconds = Math.round((performance.now() - start) / 100) / 10;
    return { id: task.id, kind: task.kind, passed: !fault, ...verdict, fault, seconds, ...attempt, turns };
  } finally {
    await episode.close?.();
  }
}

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
  const settings = [await runtime.fingerprint(), await sourceHash(import.meta.url)];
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
