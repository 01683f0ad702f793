import { UsageError } from "../values/errors.js";
import { checkKeys, checkNumber } from "../values/options.js";
import type { ModuleList } from "./modules/list.js";
import { type AllowList, nameList, pathList } from "./policy/allow-list.js";

export interface ReplOptions {
  /** How long a turn may compute and sleep. Time in host functions, tools and sub-invokes is free. Default: 10,000. */
  timeoutMs?: number;
  /** How far a leading `// timeout: SECONDS` may raise the limit. Default: six times `timeoutMs`. */
  maxTimeoutMs?: number;
  /** Whether a top-level `throw new …` ends the invoke. Default: true. */
  allowThrow?: boolean;
  /** Globs of the modules that agent code may import. They run in your process, with its rights. Default: none. */
  imports?: readonly string[];
  /** Globs of the paths that agent code may read. Default: none. */
  read?: readonly string[];
  /** Globs of the paths that agent code may write. Default: none. */
  write?: readonly string[];
  /** Globs of the property names that agent code may use on host objects. Default: all. */
  properties?: readonly string[];
}

export interface ReplSettings {
  readonly timeoutMs: number;
  readonly maxTimeoutMs: number;
  readonly allowThrow: boolean;
  readonly imports: AllowList;
  /** Only a sandbox has these. */
  readonly modules?: ModuleList;
  readonly read: AllowList;
  readonly write: AllowList;
  /** Undefined when every name is allowed. */
  readonly properties: AllowList | undefined;
}

const COMMON_OPTIONS = ["timeoutMs", "maxTimeoutMs", "allowThrow", "imports", "read", "write", "properties"];
const WEEK_MS = 7 * 24 * 3_600_000;

export function replSettings(owner: string, options: ReplOptions, ownKeys: readonly string[] = []): ReplSettings {
  if (options && Object.hasOwn(options, "modules") && !ownKeys.includes("modules")) {
    throw new UsageError(`modules loads libraries into a sandbox, and ${owner} has none; list them in imports.`);
  }
  checkKeys(owner, options, [...COMMON_OPTIONS, ...ownKeys]);
  const { timeoutMs = 10_000, allowThrow = true } = options;
  checkNumber("timeoutMs", timeoutMs, { min: 1, max: WEEK_MS });
  checkNumber("maxTimeoutMs", options.maxTimeoutMs, { min: timeoutMs, max: WEEK_MS });
  if (typeof allowThrow !== "boolean") throw new UsageError("allowThrow must be true or false.");
  return {
    timeoutMs,
    maxTimeoutMs: options.maxTimeoutMs ?? Math.min(6 * timeoutMs, WEEK_MS),
    allowThrow,
    imports: nameList("imports", options.imports),
    read: pathList("read", options.read),
    write: pathList("write", options.write),
    properties: options.properties && nameList("properties", options.properties),
  };
}

export const seconds = (ms: number): string => `${Number((ms / 1000).toPrecision(6))} s`;

/** The time limit of a cell, which a comment among its leading ones may raise. */
export function timeLimitOf(code: string, commentStart: "//" | "#", settings: ReplSettings): number {
  for (const line of code.split("\n").map((text) => text.trim())) {
    if (line === "") continue;
    if (!line.startsWith(commentStart)) break;
    const [, asked] =
      /^\s*timeout:\s*(\d+(?:\.\d+)?)\s*(?:s|secs?|seconds?)?$/.exec(line.slice(commentStart.length)) ?? [];
    if (asked) return Math.min(Math.max(Number(asked) * 1000, settings.timeoutMs), settings.maxTimeoutMs);
  }
  return settings.timeoutMs;
}
