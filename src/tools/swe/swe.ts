import { realpathSync, statSync } from "node:fs";
import { defineTool, type Tool, type ToolCall } from "../../core/tool.js";
import { withBuiltInDescription } from "../../values/built-in-description.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys, checkNumber, MAX_TIMER_MS } from "../../values/options.js";
import { compileSchema } from "../../values/schema.js";
import { type BashResult, runBash, withoutSecrets } from "./bash.js";
import { matchLineEndings, replaceIn } from "./edit.js";
import { workingFolder } from "./files.js";

export interface SweOptions {
  /** Where commands start, and the folder that file calls cannot leave. */
  cwd: string;
  /** How long one command may run. Default: 120,000. */
  timeoutMs?: number;
  /** The most characters kept of each of stdout and stderr. Default: 30,000. */
  maxOutputChars?: number;
  /** The whole environment of commands. Default: this process's, without variables that are named like secrets. */
  env?: Readonly<Record<string, string | undefined>>;
}

export interface SweTools {
  bash: Tool<{ command: string }, BashResult>;
  read: Tool<{ path: string }, string>;
  /** Returns the number of replacements. */
  replace: Tool<{ path: string; old: string; new: string; all?: boolean }, number>;
  write: Tool<{ path: string; text: string }, void>;
}

interface SweToolSpec<Argument, Result> {
  readonly description: string;
  /** The JSON type of each field. All but a boolean are required. */
  readonly fields: Readonly<Record<keyof Argument, "string" | "boolean">>;
  readonly result: string;
  readonly idempotent?: boolean;
  run(argument: Argument, call: ToolCall): Result;
}

/** Tools for working on a folder of code. `bash` runs outside the sandbox, with all the rights of this process. */
export function swe(options: SweOptions): SweTools {
  const cwd = checkOptions(options);
  const { timeoutMs = 120_000, maxOutputChars = 30_000, env } = options;
  const folder = workingFolder(cwd);
  return {
    bash: sweTool("bash", {
      description:
        "Runs a command in a new shell in the working folder, with no input. A failing command does not throw. " +
        `It is ended after ${timeoutMs / 1000} seconds, and its background jobs end with it.`,
      fields: { command: "string" },
      result: "{ exitCode: number; stdout: string; stderr: string; timedOut: boolean }",
      run: ({ command }: { command: string }, { signal }) =>
        runBash(command, { cwd, timeoutMs, maxOutputChars, signal, env: env ?? withoutSecrets(process.env) }),
    }),
    read: sweTool("read", {
      description: "The text of a file. Paths are relative to the working folder and cannot leave it.",
      fields: { path: "string" },
      result: "string",
      idempotent: true,
      run: ({ path }: { path: string }) => folder.read(path),
    }),
    replace: sweTool("replace", {
      description: "Replaces exact text, which must occur just once unless all is true. Gives the number of changes.",
      fields: { path: "string", old: "string", new: "string", all: "boolean" },
      result: "number",
      run(edit: { path: string; old: string; new: string; all?: boolean }) {
        const { text, count } = replaceIn(folder.read(edit.path), edit);
        folder.write(edit.path, () => text);
        return count;
      },
    }),
    write: sweTool("write", {
      description: "Creates or overwrites a file, and makes its folders.",
      fields: { path: "string", text: "string" },
      result: "void",
      idempotent: true,
      run: ({ path, text }: { path: string; text: string }) =>
        folder.write(path, (before) => matchLineEndings(before, text)),
    }),
  };
}

function sweTool<Argument, Result>(name: string, { fields, result, ...rest }: SweToolSpec<Argument, Result>) {
  const entries = Object.entries(fields);
  const schema = {
    type: "object",
    properties: Object.fromEntries(entries.map(([key, type]) => [key, { type }])),
    required: entries.flatMap(([key, type]) => (type === "boolean" ? [] : [key])),
    additionalProperties: false,
  };
  const defined = defineTool({
    ...rest,
    name,
    async inputSchema() {
      const { type, check } = await compileSchema(schema, { name });
      // Checks a copy, so that the argument cannot change after it has been checked and approved.
      return { type, check: (value) => check(isPlainObject(value) ? { ...value } : value) };
    },
    signature: (schema) => `(argument: ${schema?.type}): Promise<${result}>`,
  });
  return withBuiltInDescription(defined) as Tool<Argument, Result>;
}

function checkOptions(options: SweOptions): string {
  checkKeys("swe", options, ["cwd", "timeoutMs", "maxOutputChars", "env"]);
  checkNumber("swe's timeoutMs", options.timeoutMs, { min: 1, max: MAX_TIMER_MS });
  checkNumber("swe's maxOutputChars", options.maxOutputChars, { min: 2, max: 100_000_000, integer: true });
  const { cwd, env } = options;
  if (env !== undefined && (typeof env !== "object" || env === null || Array.isArray(env))) {
    throw new UsageError('The env of swe must look like { PATH: "/usr/bin" }.');
  }
  if (typeof cwd !== "string" || cwd === "") throw new UsageError('swe needs a folder, as in swe({ cwd: "." }).');
  try {
    if (statSync(cwd).isDirectory()) return realpathSync.native(cwd);
  } catch (cause) {
    throw new UsageError(`swe cannot open the folder ${cwd}; create it or give another cwd.`, { cause });
  }
  throw new UsageError(`The cwd of swe must be a folder, and ${cwd} is a file.`);
}
