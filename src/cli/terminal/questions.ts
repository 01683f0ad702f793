import { createInterface, emitKeypressEvents, type Key } from "node:readline";
import { type PassThrough, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { CancelledError } from "../../values/errors.js";
import { isTerminal, painter, terminalLine } from "../../values/terminal-text.js";
import { escapeInvisible } from "./invisible.js";
import { captureKeyboard, discardTypedAhead, keystrokeStream } from "./keyboard.js";
import { holdScreen } from "./screen.js";

/** How long to discard input before a question, which is long enough for typed-ahead keystrokes to arrive. */
const DISCARD_MS = 30;

/** The user left a question with Ctrl-C, Ctrl-D or Esc. */
export class Dismissed extends CancelledError {
  constructor() {
    super("The question was dismissed.");
  }
}

export const canAsk = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

let lastQuestion: Promise<unknown> = Promise.resolve();

/** Queues a question and gives it the keyboard. Keystrokes typed before it appears are discarded. */
function queueQuestion<T>(ask: (input: PassThrough) => Promise<T>): Promise<T> {
  const asked = lastQuestion.then(() =>
    holdScreen(async () => {
      let input: PassThrough | undefined;
      const release = captureKeyboard({ read: (keys) => input?.write(keys) });
      try {
        await sleep(DISCARD_MS);
        input = keystrokeStream();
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

interface AskLineOptions {
  /** Printed above the question, when the question reaches the front of the queue. */
  readonly about?: string;
  readonly completions?: readonly string[];
  readonly hidden?: boolean;
  readonly signal?: AbortSignal;
}

export function askLine(question: string, options: AskLineOptions = {}): Promise<string> {
  const { about, completions = [], hidden, signal } = options;
  const { stderr } = process;
  return queueQuestion(async (input) => {
    signal?.throwIfAborted();
    if (hidden) discardTypedAhead();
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

/** Asks a yes-or-no question. Only "y" or "yes" agrees, and Enter alone gives `defaultAnswer`. */
export async function confirm(question: string, defaultAnswer = false, options?: AskLineOptions): Promise<boolean> {
  const answer = await askLine(`${question} ${defaultAnswer ? "[Y/n]" : "[y/N]"}`, options);
  return answer === "" ? defaultAnswer : /^y(es)?$/i.test(answer);
}

/** Shows a menu of at most nine labels, and returns the index of the chosen one. */
export async function choose(question: string, labels: readonly string[]): Promise<number> {
  const items = labels.map((label, at) => `${at + 1}. ${terminalLine(label, (process.stderr.columns || 80) - 8)}`);
  if (isTerminal(process.stderr)) return queueQuestion((input) => menu(input, question, items));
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
  const render = () => {
    const rows = items.map((item, index) => (index === at ? paint("cyan", `❯ ${item}`) : `  ${item}`));
    return `${paint("bold", question)} ${paint("dim", "(arrows or a digit, then Enter)")}\n${rows.join("\n")}\n`;
  };
  stderr.write(render());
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
      stderr.write(rewind + render());
    });
  });
}

/** Formats text for the user to approve: in full, with every character that could hide part of it escaped. */
export function forReview(text: string): string {
  const gutter = painter(process.stderr)("yellow", "┃");
  return text
    .split("\n")
    .map((line) => `${gutter} ${escapeInvisible(line)}`)
    .join("\n");
}
