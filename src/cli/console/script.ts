import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { UsageError } from "../../values/errors.js";
import { terminalText } from "../../values/terminal-text.js";
import type { Flags } from "../flags.js";
import { readNamedText } from "../inputs/read.js";
import { EXIT, reportError } from "../report.js";
import { Runner } from "../runner.js";
import { runToEnd } from "../unattended.js";
import { Session } from "./session.js";
import { readStatements, type Statement } from "./statements.js";
import { LineError } from "./syntax.js";

interface Script {
  /** What errors call it. */
  readonly name: string;
  readonly path: string;
  readonly text: string;
}

const MAX_MB = 1;

/** Runs a file, or else standard input. */
export async function runScript(flags: Flags, file: string | undefined): Promise<number> {
  const name = file ?? "stdin";
  const text = await readNamedText(name, file === undefined ? process.stdin : createReadStream(file), MAX_MB);
  if (file === undefined && text.trim() === "") {
    throw new UsageError("There is no terminal, and no script on standard input; see jaz --help.");
  }
  const runner = await Runner.open(flags);
  return runToEnd(runner, (signal) => runLines(runner, { name, path: resolve(name), text }, signal));
}

/** Reads all the lines before it runs any, so that a slip in the last one costs nothing. */
export async function runLines(runner: Runner, { name, path, text }: Script, signal: AbortSignal): Promise<number> {
  let running: Statement | undefined;
  try {
    const statements = await readStatements(text, false);
    const session = await new Session(runner, path, false).reset();
    for (running of statements) {
      await session.run(running, signal);
      // A rejection that nothing handles is announced only between turns of the event loop.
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
function lineOf(error: unknown, statement: Statement, path: string): number {
  // Code from the helper has lines of its own.
  if (statement.kind === "help" || !(error instanceof Error)) return statement.line;
  const frame = error.stack?.split("\n").find((line) => /^\s+at /.test(line) && line.includes(`${path}:`));
  return Number(frame && /:(\d+):\d+\)?$/.exec(frame)?.[1]) || statement.line;
}
