import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Hook } from "../core/hook.js";
import { budgetPool } from "../hooks/budget/budget-pool.js";
import { recursionLimit } from "../hooks/limits/recursion-limit.js";
import { logger } from "../hooks/observers/logger.js";
import { UsageError } from "../values/errors.js";
import type { Flags } from "./flags.js";

export function budgetFor({ maxCost: usd, maxCalls: calls }: Flags): Hook[] {
  return usd || calls ? [budgetPool({ usd, calls, warn: true })] : [];
}

/** Checks the journal's path now, since the hook itself would not open the file until the first prompt. */
async function journalFor({ record, replay, resume, onDivergence }: Flags): Promise<Hook[]> {
  const path = record ?? replay ?? resume;
  if (onDivergence && !replay && !resume) throw new UsageError("--on-divergence needs --replay or --resume.");
  if (path === undefined) return [];
  if (record && existsSync(path)) {
    throw new UsageError(`${path} exists, and --record never overwrites; use --resume, or another name.`);
  }
  if (replay && !existsSync(path)) throw new UsageError(`${path} does not exist; check the path.`);
  const hooks = await import("../journal/journal-hooks.js");
  return [record ? hooks.record(path) : (replay ? hooks.replay : hooks.resume)(path, { onDivergence })];
}

/** Refuses a `--log` file that another flag also names, since appending to a journal or an input would corrupt it. */
function checkLogPath(log: string, { record, replay, resume, mcp = [], input = [] }: Flags): void {
  if (existsSync(log) && !statSync(log).isFile()) return;
  const real = (path: string) => (existsSync(path) && statSync(path).isFile() ? realpathSync(path) : resolve(path));
  const others = [record, replay, resume, ...mcp, ...input.map((pair) => pair.slice(pair.indexOf("=") + 1))];
  if (others.some((path) => path !== undefined && real(path) === real(log))) {
    throw new UsageError(`--log names ${log}, which another flag uses; choose another file for the log.`);
  }
}

export async function hooksFor(flags: Flags): Promise<Hook[]> {
  const { maxRecursion, log, trace } = flags;
  if (log) checkLogPath(log, flags);
  const hooks = await journalFor(flags);
  if (maxRecursion) hooks.push(recursionLimit({ maxDepth: maxRecursion }));
  if (trace) hooks.push((await import("../hooks/observers/otel.js")).otel({ preset: "jaeger" }));
  if (log) hooks.push(logger({ file: log }));
  return hooks;
}
