import { join } from "node:path";
import { UsageError } from "../values/errors.js";
import { compileSchema } from "../values/schema.js";
import { ask, refuseKeys } from "./ask.js";
import type { Flags } from "./flags.js";
import { EXIT } from "./report.js";
import { printResult } from "./result.js";
import { Runner } from "./runner.js";
import { checkReady } from "./setup/model-choice.js";
import { runToEnd } from "./unattended.js";

/** The console's lines that run none of their own text. */
const CONSOLE_LINE = /^(%.*|\?\s*[\w$.]*)$/;
const TYPED = /^[\w$]+\s*:(.{1,2000}?)<-\s+(.+)$/s;

/** A prompt from the command line may quote any file or page, so no part of it is ever run as code. */
export async function runOnePrompt(flags: Flags, command: string): Promise<number> {
  const runner = await Runner.open(flags);
  return runToEnd(runner, async (signal) => {
    if (CONSOLE_LINE.test(command.trim())) {
      const { runLines } = await import("./console/script.js");
      return runLines(runner, { name: "-c", path: join(process.cwd(), "-c"), text: command }, signal);
    }
    const { task, returns = flags.returns } = await readPrompt(command);
    // Or the journal of a run that never began would be in the way of the next try.
    if (flags.record) checkReady(runner.choice);
    await refuseKeys(task, runner.inputs);
    const { result } = await runner.attend(signal, async () => ({
      result: await ask(task, runner.inputs, { json: flags.json, returns }),
    }));
    printResult(result, flags.json);
    return EXIT.done;
  });
}

async function readPrompt(command: string): Promise<{ task: string; returns?: string }> {
  const [, returns, typed] = TYPED.exec(command) ?? [];
  if (typed && (await compileSchema(returns, { name: "The type" }).catch(() => false))) return { task: typed, returns };
  const task = command.replace(/^>\s*/, "");
  if (task === "") throw new UsageError('The prompt is empty; write it as in jaz -c "Name three primes".');
  return { task };
}
