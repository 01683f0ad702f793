import { join } from "node:path";
import { JazError } from "../../values/errors.js";
import { painter } from "../../values/terminal-text.js";
import { type Flags, VERSION } from "../flags.js";
import { isDue } from "../meter.js";
import { EXIT, errorSentence, note, spendingText, usageText } from "../report.js";
import { Runner } from "../runner.js";
import { withoutKeys } from "../setup/keys.js";
import { prepareModel } from "../setup/local-model.js";
import { needsSetup, setup } from "../setup/wizard.js";
import { canAsk } from "../terminal/questions.js";
import { complete } from "./complete.js";
import { edit } from "./editor.js";
import { saveToHistory } from "./history.js";
import { showExcerpt } from "./script.js";
import { Session } from "./session.js";
import { readStatements } from "./statements.js";
import { LineError } from "./syntax.js";

const LINES = `  > name three primes            ask the model; the result is _
  n: number <- count \${rows}     name and type the result, and pass a live value
  % how do I limit the cost?     ask about jaz itself
  ?invoke                        describe a value
Any other line is your own TypeScript.`;

const MORE = `
End a line of a prompt with \\ to go on, or type > alone and end with a blank line.
  setup()  switchModel(id)       choose a model
  setCredential(provider)        store a key; also listCredentials, removeCredential
  .clear                         forget the variables and the conversation
  .editor  .load FILE            enter several lines at once, or run a file's
  Ctrl-C   Ctrl-D                cancel what is running, or leave`;

export async function runConsole(flags: Flags): Promise<number> {
  const runner = await Runner.open(flags);
  const session = await new Session(runner, join(process.cwd(), "console"), true).reset();
  const paint = painter(process.stderr);
  let current = new AbortController();
  const interrupt = () => current.abort(new JazError("Interrupted."));

  function show(error: unknown): void {
    const sentence = errorSentence(error).replace("run jaz setup", "run setup()");
    const unknownWords = error instanceof LineError && /^ *[a-z]+ [a-z]+ [a-z]/i.test(error.details.excerpt ?? "");
    process.stderr.write(`${paint("red", withoutKeys(sentence))}\n`);
    showExcerpt(error);
    if (unknownWords) note("To ask the model, start the line with >.");
    session.variables._error = error;
  }

  async function enter(text: string): Promise<Error | undefined> {
    const read = await readStatements(text, true).catch((error: Error) => error);
    if (read instanceof LineError && read.details.unfinished) return read;
    saveToHistory(text);
    const [started, before] = [Date.now(), runner.spent.usage];
    current = new AbortController();
    try {
      if (read instanceof Error) throw read;
      for (const statement of read) await session.run(statement, current.signal);
    } catch (error) {
      show(current.signal.aborted ? current.signal.reason : error);
    }
    // What this line has left running is no longer Ctrl-C's to cancel.
    current = new AbortController();
    const lap = runner.spent.lap();
    const total = before.turns > 0 ? ` · ${spendingText(runner.spent.usage)} in all` : "";
    if (isDue(lap)) note(usageText(lap, Date.now() - started) + total);
    return undefined;
  }

  process.on("SIGINT", interrupt);
  // The commands and servers that tools have started must not outlive a closed window.
  for (const name of ["SIGTERM", "SIGHUP"])
    process.once(name, () => runner.close().then(() => process.exit(EXIT.failed)));
  process.stderr.write(`${paint("bold", `♪ jaz ${VERSION}`)} ${paint("dim", "· a REPL that you can talk to")}\n`);
  if (canAsk() && !flags.replay && needsSetup(runner)) await setup(runner, current.signal).catch(show);
  else if (runner.choice) note(`The model is ${runner.choice.id}.`);
  if (!flags.replay) await prepareModel(runner.choice?.id, current.signal).catch(show);
  runner.spent.lap();
  process.stderr.write(`\n${LINES} Type .help for more, Ctrl-D to leave.\n\n`);

  await edit({
    enter,
    interrupt,
    stray: show,
    complete: (line) => complete(session.variables, line),
    reset: () => session.reset(),
    help: () => process.stderr.write(`${LINES}${MORE}\n`),
  });
  process.off("SIGINT", interrupt);
  await runner.close();
  return EXIT.done;
}
