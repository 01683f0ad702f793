import { Recoverable, start } from "node:repl";
import { setImmediate } from "node:timers/promises";
import { isTerminal } from "../../values/terminal-text.js";
import { CTRL_C, keyStream, takeKeys } from "../terminal/keyboard.js";
import { HISTORY_LINES, loadHistory } from "./history.js";

interface EditorUser {
  /** Runs the lines so far, or gives the reason why they need more. */
  enter(text: string): Promise<Error | undefined>;
  /** Ctrl-C was pressed while `enter` ran. */
  interrupt(): void;
  complete(line: string): [string[], string];
  reset(): Promise<unknown>;
  help(): void;
  /** Shows an error that no line was waiting for. */
  stray(error: unknown): void;
}

/**
 * Edits lines with Node's REPL until the user leaves. That would start a pasted line while the one before still
 * runs, so it is fed keys a line at a time, and only when it is idle.
 */
export async function edit(user: EditorUser): Promise<void> {
  const input = keyStream();
  const jobs: (() => Promise<unknown>)[] = [];
  let typed = "";
  let [busy, open] = [false, true];
  let wake = () => {};

  function read(keys: string): void {
    // As in a shell, Ctrl-C also drops what was typed ahead.
    if (busy && keys.includes(CTRL_C)) {
      typed = keys.slice(keys.lastIndexOf(CTRL_C) + 1);
      user.interrupt();
    } else typed += keys;
    wake();
  }
  const release = takeKeys({ read, forget: () => (typed = "") });
  const server = start({
    input,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    prompt: "jaz> ",
    terminal: true,
    ignoreUndefined: true,
    historySize: HISTORY_LINES,
    completer: (line: string) => user.complete(line),
    // The work is queued, which also keeps it out of the domain in which the REPL calls this.
    eval(text, _context, _file, done) {
      jobs.push(async () => {
        // `.load` leaves a prompt there.
        clearRow();
        // Later versions of Node put a carriage return between the lines of one entry.
        const unfinished = await user.enter(text.replaceAll("\r", "\n"));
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
  command("help", user.help);
  command("clear", user.reset);
  const leave = () => {
    open = false;
    wake();
  };
  const stray = (error: unknown) => {
    if (!busy) clearRow();
    user.stray(error);
    if (!busy) server.displayPrompt(true);
  };
  process.on("uncaughtException", stray).on("unhandledRejection", stray);
  server.on("exit", leave);
  process.stdin.once("end", leave);

  while (open) {
    const job = jobs.shift();
    busy = job !== undefined;
    if (job) await job();
    else if (typed === "") await new Promise<void>((resolve) => (wake = resolve));
    else {
      const [line = ""] = /^[^\r\n]*(\r\n|\r|\n)?/.exec(typed) ?? [];
      typed = typed.slice(line.length);
      input.write(line);
      await setImmediate();
    }
  }
  release();
}
