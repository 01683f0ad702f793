import { join } from "node:path";
import { JazError } from "../../values/errors.js";
import { painter } from "../../values/terminal-text.js";
import { type Flags, VERSION } from "../flags.js";
import { mayHaveSpent } from "../meter.js";
import { EXIT, errorSentence, note, spendingText, usageText } from "../report.js";
import { CliRunner } from "../runner.js";
import { redactKeys } from "../setup/keys.js";
import { prepareModel } from "../setup/local-model.js";
import { needsSetup, setup } from "../setup/wizard.js";
import { canAsk } from "../terminal/questions.js";
import { complete } from "./complete.js";
import { runEditor } from "./editor.js";
import { saveToHistory } from "./line-history.js";
import { showExcerpt } from "./script.js";
import { ConsoleSession } from "./session.js";
import { readStatements } from "./statements.js";
import { LineError } from "./syntax.js";

const SYNTAX_HELP = `  > name three primes            ask the model; the result is _
  n: number <- count \${rows}     name and type the result, and pass a live value
  % how do I limit the cost?     ask about jaz itself
  ?invoke                        describe a value
Any other line is your own TypeScript.`;

const MORE_HELP = `
End a line of a prompt with \\ to go on, or type > alone and end with a blank line.
  setup()  switchModel(id)       choose a model
  setCredential(provider)        store a key; also listCredentials, removeCredential
  .clear                         forget the variables and the conversation
  .editor  .load FILE            enter several lines at once, or run a file's
  Ctrl-C   Ctrl-D                cancel what is running, or leave`;

const RECAP_CHARS = 600;

export async function runConsole(flags: Flags): Promise<number> {
  const runner = await CliRunner.open(flags);
  const session = await new ConsoleSession(runner, join(process.cwd(), "console"), true).reset();
  const paint = painter(process.stderr);
  let controller = new AbortController();
  const interrupt = () => controller.abort(new JazError("Interrupted."));

  function showError(error: unknown): void {
    const sentence = errorSentence(error).replace("run jaz setup", "run setup()");
    const looksLikeProse = error instanceof LineError && /^ *[a-z]+ [a-z]+ [a-z]/i.test(error.details.excerpt ?? "");
    process.stderr.write(`${paint("red", redactKeys(sentence))}\n`);
    showExcerpt(error);
    if (looksLikeProse) note("To ask the model, start the line with >.");
    session.variables._error = error;
  }

  async function enter(text: string): Promise<Error | undefined> {
    const parsed = await readStatements(text, true).catch((error: Error) => error);
    if (parsed instanceof LineError && parsed.details.unfinished) return parsed;
    saveToHistory(text);
    const [started, before] = [Date.now(), runner.meter.usage];
    controller = new AbortController();
    try {
      if (parsed instanceof Error) throw parsed;
      for (const statement of parsed) await session.run(statement, controller.signal);
    } catch (error) {
      showError(controller.signal.aborted ? controller.signal.reason : error);
    }
    // Replace the controller, so that a later Ctrl-C does not cancel what this line left running in the background.
    controller = new AbortController();
    const recent = runner.meter.takeRecent();
    const total = before.turns > 0 ? ` · ${spendingText(runner.meter.usage)} in all` : "";
    if (mayHaveSpent(recent)) note(usageText(recent, Date.now() - started) + total);
    return undefined;
  }

  process.on("SIGINT", interrupt);
  // The commands and servers that tools have started must not outlive a closed window.
  for (const name of ["SIGTERM", "SIGHUP"])
    process.once(name, () => runner.close().then(() => process.exit(EXIT.failed)));
  process.stderr.write(`${paint("bold", `♪ jaz ${VERSION}`)} ${paint("dim", "· a REPL that you can talk to")}\n`);
  if (canAsk() && !flags.replay && needsSetup(runner)) await setup(runner, controller.signal).catch(showError);
  else if (runner.choice) note(`The model is ${runner.choice.id}.`);
  if (!flags.replay) await prepareModel(runner.choice?.id, controller.signal).catch(showError);
  runner.meter.takeRecent();
  if (session.prompts.entries.length > 0) note(`Going on from:\n${session.prompts.transcript(RECAP_CHARS)}`);
  process.stderr.write(`\n${SYNTAX_HELP} Type .help for more, Ctrl-D to leave.\n\n`);

  await runEditor({
    enter,
    interrupt,
    onUncaught: showError,
    complete: (line) => complete(session.variables, line),
    reset: () => session.reset(),
    help: () => process.stderr.write(`${SYNTAX_HELP}${MORE_HELP}\n`),
  });
  process.off("SIGINT", interrupt);
  await runner.close();
  return EXIT.done;
}
