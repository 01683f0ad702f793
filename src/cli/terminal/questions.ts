import { createInterface, emitKeypressEvents, type Key } from "node:readline";
import { type PassThrough, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { CancelledError } from "../../values/errors.js";
import { isTerminal, painter, terminalLine } from "../../values/terminal-text.js";
import { forgetTypedAhead, keyStream, takeKeys } from "./keyboard.js";
import { holdScreen } from "./screen.js";

/** Long enough for the keys that were typed ahead to arrive. */
const SETTLE_MS = 30;

/** The user left a question with Ctrl-C, Ctrl-D or Esc. */
export class Dismissed extends CancelledError {
  constructor() {
    super("The question was dismissed.");
  }
}

export const canAsk = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

let lastQuestion: Promise<unknown> = Promise.resolve();

/** Asks one question at a time. Keys that were typed before it was on the screen never answer it. */
function withKeys<T>(ask: (input: PassThrough) => Promise<T>): Promise<T> {
  const asked = lastQuestion.then(() =>
    holdScreen(async () => {
      let input: PassThrough | undefined;
      const release = takeKeys({ read: (keys) => input?.write(keys) });
      try {
        await sleep(SETTLE_MS);
        input = keyStream();
        return await ask(input);
      } finally {
        process.stdin.setRawMode(true);
        release();
      }
    }),
  );
  lastQuestion = asked.catch(() => {});
  return asked;
}

interface Asking {
  /** Printed above the question, once it is this question's turn. */
  readonly about?: string;
  readonly completions?: readonly string[];
  readonly hidden?: boolean;
  readonly signal?: AbortSignal;
}

export function askLine(question: string, { about, completions = [], hidden, signal }: Asking = {}): Promise<string> {
  const { stderr } = process;
  return withKeys(async (input) => {
    signal?.throwIfAborted();
    if (hidden) forgetTypedAhead();
    if (about) stderr.write(`${about}\n`);
    const prompt = `${painter(stderr)("bold", question)} `;
    const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : stderr;
    const completer = (start: string) => [completions.filter((word) => word.startsWith(start)), start];
    const lines = createInterface({ input, output, prompt, completer, terminal: true, historySize: 0, signal });
    if (hidden) stderr.write(prompt);
    lines.prompt();
    const answer = await new Promise<string | undefined>((resolve) => {
      lines.once("line", resolve).once("close", () => resolve(undefined));
    });
    lines.close();
    if (hidden || answer === undefined) stderr.write("\n");
    if (answer === undefined) throw new Dismissed();
    return answer.trim();
  });
}

export const askSecret = (question: string): Promise<string> => askLine(`${question} (hidden):`, { hidden: true });

/** Only "y" or "yes" agrees, unless agreeing is the `usual` answer, which Enter gives. */
export async function confirm(question: string, usual = false, asking?: Asking): Promise<boolean> {
  const answer = await askLine(`${question} ${usual ? "[Y/n]" : "[y/N]"}`, asking);
  return answer === "" ? usual : /^y(es)?$/i.test(answer);
}

/** The index of the chosen label, of at most nine. */
export async function choose(question: string, labels: readonly string[]): Promise<number> {
  const items = labels.map((label, at) => `${at + 1}. ${terminalLine(label, (process.stderr.columns || 80) - 8)}`);
  if (isTerminal(process.stderr)) return withKeys((input) => menu(input, question, items));
  for (;;) {
    const answer = Number((await askLine(`${question} [1]`, { about: items.join("\n") })) || 1);
    if (items[answer - 1]) return answer - 1;
  }
}

function menu(input: PassThrough, question: string, items: readonly string[]): Promise<number> {
  const { stderr } = process;
  const paint = painter(stderr);
  const rewind = `\x1b[${items.length + 1}A\x1b[J`;
  let at = 0;
  const drawing = () => {
    const rows = items.map((item, index) => (index === at ? paint("cyan", `❯ ${item}`) : `  ${item}`));
    return `${paint("bold", question)} ${paint("dim", "(arrows or a digit, then Enter)")}\n${rows.join("\n")}\n`;
  };
  stderr.write(drawing());
  emitKeypressEvents(input);
  return new Promise((resolve, reject) => {
    input.on("keypress", (_text, { name = "", ctrl }: Key) => {
      const dismissed = name === "escape" || (ctrl && (name === "c" || name === "d"));
      if (dismissed || name === "return" || name === "enter") {
        input.removeAllListeners("keypress");
        stderr.write(`${rewind}${paint("bold", question)} ${dismissed ? "" : items[at]?.slice(3)}\n`);
        return dismissed ? reject(new Dismissed()) : resolve(at);
      }
      if (name === "up" || name === "k") at = (at + items.length - 1) % items.length;
      else if (name === "down" || name === "j") at = (at + 1) % items.length;
      else if (items[Number(name) - 1]) at = Number(name) - 1;
      stderr.write(rewind + drawing());
    });
  });
}
