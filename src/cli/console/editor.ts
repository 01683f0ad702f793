import { Recoverable, start } from "node:repl";
import { setImmediate } from "node:timers/promises";
import { isTerminal } from "../../values/terminal-text.js";
import { CTRL_C, captureKeyboard, keystrokeStream } from "../terminal/keyboard.js";
import { loadHistory, MAX_HISTORY_LINES } from "./line-history.js";

interface EditorHandlers {
  /** Runs the text entered so far. If the text is incomplete, returns the syntax error, and the editor reads on. */
  enter(text: string): Promise<Error | undefined>;
  /** Ctrl-C was pressed while `enter` ran. */
  interrupt(): void;
  complete(line: string): [string[], string];
  reset(): Promise<unknown>;
  help(): void;
  /** Reports an uncaught exception or an unhandled rejection. */
  onUncaught(error: unknown): void;
}

/**
 * Runs Node's REPL as a line editor until the user exits. Node's REPL would start a pasted line while the previous one
 * is still running, so input is buffered here and passed on one line at a time, when nothing is running.
 */
export async function runEditor(handlers: EditorHandlers): Promise<void> {
  const input = keystrokeStream();
  const jobs: (() => Promise<unknown>)[] = [];
  let buffered = "";
  let [busy, open] = [false, true];
  let wake = () => {};

  function read(keys: string): void {
    // As in a shell, Ctrl-C also drops what was typed ahead.
    if (busy && keys.includes(CTRL_C)) {
      buffered = keys.slice(keys.lastIndexOf(CTRL_C) + 1);
      handlers.interrupt();
    } else buffered += keys;
    wake();
  }
  const release = captureKeyboard({ read, discardBuffered: () => (buffered = "") });
  const server = start({
    input,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    prompt: "jaz> ",
    terminal: true,
    ignoreUndefined: true,
    historySize: MAX_HISTORY_LINES,
    completer: (line: string) => handlers.complete(line),
    // Queueing the work also moves it out of the REPL's error domain, which would catch its uncaught errors.
    eval(text, _context, _file, done) {
      jobs.push(async () => {
        // `.load` leaves a prompt on the current row.
        clearRow();
        // Later versions of Node put a carriage return between the lines of one entry.
        const unfinished = await handlers.enter(text.replaceAll("\r", "\n"));
        done(unfinished ? new Recoverable(unfinished) : null, undefined);
      });
    },
  } as Parameters<typeof start>[0] & object);
  (server as unknown as { history: string[] }).history.push(...loadHistory());
  const clearRow = () => isTerminal(server.output) && server.output.write("\r\x1b[K");
  const command = (name: string, action: () => unknown) =>
    server.defineCommand(name, () => {
      server.clearBufferedCommand();
      jobs.push(async () => {
        await action();
        server.displayPrompt();
      });
    });
  command("help", handlers.help);
  command("clear", handlers.reset);
  const leave = () => {
    open = false;
    wake();
  };
  const onUncaught = (error: unknown) => {
    if (!busy) clearRow();
    handlers.onUncaught(error);
    if (!busy) server.displayPrompt(true);
  };
  process.on("uncaughtException", onUncaught).on("unhandledRejection", onUncaught);
  server.on("exit", leave);
  process.stdin.once("end", leave);

  while (open) {
    const job = jobs.shift();
    busy = job !== undefined;
    if (job) await job();
    else if (buffered === "") await new Promise<void>((resolve) => (wake = resolve));
    else {
      const [line = ""] = /^[^\r\n]*(\r\n|\r|\n)?/.exec(buffered) ?? [];
      buffered = buffered.slice(line.length);
      input.write(line);
      await setImmediate();
    }
  }
  release();
}
