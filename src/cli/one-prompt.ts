import { join } from "node:path";
import { UsageError } from "../values/errors.js";
import { compileSchema } from "../values/schema.js";
import type { Flags } from "./flags.js";
import { assertNoKeys, invokePrompt } from "./invoke-prompt.js";
import { runNonInteractive } from "./non-interactive.js";
import { EXIT } from "./report.js";
import { printResult } from "./result.js";
import { CliRunner } from "./runner.js";
import { checkReady } from "./setup/model-choice.js";

/** Matches `% question` and `?name`, the console lines that `-c` accepts because they contain no code to run. */
const CONSOLE_LINE = /^(%.*|\?\s*[\w$.]*)$/;
/** Matches `name: Type <- prompt`. */
const TYPED_PROMPT = /^[\w$]+\s*:(.{1,2000}?)<-\s+(.+)$/s;

/** Runs `jaz -c`. The prompt may quote an untrusted file or page, so `${…}` in it is never evaluated. */
export async function runOnePrompt(flags: Flags, command: string): Promise<number> {
  const runner = await CliRunner.open(flags);
  return runNonInteractive(runner, async (signal) => {
    if (CONSOLE_LINE.test(command.trim())) {
      const { runLines } = await import("./console/script.js");
      return runLines(runner, { name: "-c", path: join(process.cwd(), "-c"), text: command }, signal);
    }
    const { task, returns = flags.returns } = await parsePrompt(command);
    // Fail before the journal is created, or the empty journal would block the next `--record`.
    if (flags.record) checkReady(runner.choice);
    await assertNoKeys(task, runner.inputs);
    const send = flags.continue ? await continuing(runner) : invokePrompt;
    const { result } = await runner.runForUser(signal, async () => ({
      result: await send(task, runner.inputs, { json: flags.json, returns }),
    }));
    printResult(result, flags.json);
    return EXIT.done;
  });
}

async function continuing(runner: CliRunner) {
  const [{ ConsoleSession }, { ask }] = await Promise.all([
    import("./console/session.js"),
    import("./console/prompts.js"),
  ]);
  return ask.bind(undefined, await new ConsoleSession(runner, join(process.cwd(), "-c"), false).reset());
}

async function parsePrompt(command: string): Promise<{ task: string; returns?: string }> {
  const [, returns, typed] = TYPED_PROMPT.exec(command) ?? [];
  if (typed && (await compileSchema(returns, { name: "The type" }).catch(() => false))) return { task: typed, returns };
  const task = command.replace(/^>\s*/, "");
  if (task === "") throw new UsageError('The prompt is empty; write it as in jaz -c "Name three primes".');
  return { task };
}
