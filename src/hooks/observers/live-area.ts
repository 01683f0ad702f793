import { stripVTControlCharacters } from "node:util";
import type { TextStream } from "../../values/terminal-text.js";

const FRAME_MS = 100;
const ERASE_BELOW = "\x1b[J";
const [SAVE_CURSOR, RESTORE_CURSOR] = ["\x1b7", "\x1b8"];
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];
/** Scrolls if need be, and comes back to the same row and column. */
const makeRoom = (rows: number) => `${"\x1bD".repeat(rows)}\x1b[${rows}A`;

/**
 * Keeps some lines redrawn below a terminal's cursor, which stays where the program left it, so that no redraw erases
 * what the program has printed. Gives a function that ends it and leaves nothing behind.
 */
export function showLive(stream: TextStream, lines: () => readonly string[], gap = "\n"): () => void {
  const write = stream.write.bind(stream);
  let shown = false;
  /** Someone is in the middle of a line, perhaps a question that a person is answering. */
  let busy = false;

  function erase(): void {
    if (shown) write(ERASE_BELOW);
    shown = false;
  }
  function draw(): void {
    if (busy) return;
    const rows = lines();
    write(
      `${ERASE_BELOW}${makeRoom(rows.length)}${SAVE_CURSOR}${NO_WRAP}${gap}${rows.join("\n")}${WRAP}${RESTORE_CURSOR}`,
    );
    shown = true;
  }
  function makeWay(text: string): void {
    erase();
    const visible = stripVTControlCharacters(text);
    if (visible !== "") busy = !visible.endsWith("\n");
  }
  function interrupt(): void {
    erase();
    // Listening turned off the default, which is to end the process.
    if (process.listenerCount("SIGINT") === 0) process.kill(process.pid, "SIGINT");
  }

  draw();
  const unwatch = sharingScreenWith(stream).map((other) => beforeWrite(other, makeWay));
  const timer = setInterval(() => {
    try {
      draw();
    } catch {
      // A timer has nobody to throw to. A stream that stays broken is reported when the lines are erased.
    }
  }, FRAME_MS).unref();
  process.on("exit", erase).prependOnceListener("SIGINT", interrupt);
  return () => {
    clearInterval(timer);
    process.off("exit", erase).off("SIGINT", interrupt);
    for (const stop of unwatch) stop();
    erase();
  };
}

function sharingScreenWith(stream: TextStream): TextStream[] {
  const standard: TextStream[] = [process.stdout, process.stderr];
  return standard.includes(stream) ? standard.filter(({ isTTY }) => isTTY) : [stream];
}

/** A stream has no event for this, so its method is wrapped for the time being. */
function beforeWrite(stream: TextStream, listener: (text: string) => void): () => void {
  const { write } = stream;
  let listening = true;
  const wrapper = (...args: [text: string]) => {
    if (listening) listener(String(args[0]));
    return write.apply(stream, args);
  };
  Reflect.set(stream, "write", wrapper);
  return () => {
    listening = false;
    if (stream.write === wrapper) stream.write = write;
  };
}
