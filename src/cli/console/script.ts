import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { UsageError } from "../../values/errors.js";
import { terminalText } from "../../values/terminal-text.js";
import type { Flags } from "../flags.js";
import { readNamedText } from "../inputs.js";
import { runNonInteractive } from "../non-interactive.js";
import { EXIT, reportError } from "../report.js";
import { CliRunner } from "../runner.js";
import { ConsoleSession } from "./session.js";
import { type ConsoleStatement, readStatements } from "./statements.js";
import { LineError } from "./syntax.js";

interface ConsoleScript {
  /** The name to show in error messages. */
  readonly name: string;
  readonly path: string;
  readonly text: string;
}

const MAX_SCRIPT_MB = 1;

/** Runs a script from a file, or from standard input if `file` is undefined. */
export async function runScript(flags: Flags, file: string | undefined): Promise<number> {
  const name = file ?? "stdin";
  const text = await readNamedText(name, file === undefined ? process.stdin : createReadStream(file), MAX_SCRIPT_MB);
  if (file === undefined && text.trim() === "") {
    throw new UsageError("There is no terminal, and no script on standard input; see jaz --help.");
  }
  const runner = await CliRunner.open(flags);
  return runNonInteractive(runner, (signal) => runLines(runner, { name, path: resolve(name), text }, signal));
}

/** Parses the whole script before running any of it, so that a late syntax error wastes no model calls. */
export async function runLines(runner: CliRunner, script: ConsoleScript, signal: AbortSignal): Promise<number> {
  const { name, path, text } = script;
  let running: ConsoleStatement | undefined;
  try {
    const statements = await readStatements(text, false);
    const session = await new ConsoleSession(runner, path, false).reset();
    for (running of statements) {
      await session.run(running, signal);
      // Node reports an unhandled rejection only between turns of the event loop.
      await setImmediate();
      signal.throwIfAborted();
    }
    return EXIT.done;
  } catch (thrown) {
    const error = signal.aborted ? signal.reason : thrown;
    const line = running ? lineOf(error, running, path) : error instanceof LineError ? error.line : 1;
    reportError(error, `${name}:${line}`);
    showExcerpt(error);
    return EXIT.failed;
  }
}

export function showExcerpt(error: unknown): void {
  const excerpt = error instanceof LineError && error.details.excerpt;
  if (excerpt) process.stderr.write(`${terminalText(excerpt)}\n`);
}

/** The script's innermost line in the error's stack, or else the line on which the statement starts. */
function lineOf(error: unknown, statement: ConsoleStatement, path: string): number {
  // Line numbers in the helper's code are relative to that code, not to the script.
  if (statement.kind === "help" || !(error instanceof Error)) return statement.line;
  const frame = error.stack?.split("\n").find((line) => /^\s+at /.test(line) && line.includes(`${path}:`));
  return Number(frame && /:(\d+):\d+\)?$/.exec(frame)?.[1]) || statement.line;
}
