import { stripVTControlCharacters } from "node:util";
import type { TextStream } from "../../values/terminal-text.js";

export const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const ERASE_BELOW = "\x1b[J";
const [SAVE_CURSOR, RESTORE_CURSOR] = ["\x1b7", "\x1b8"];
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];
/** Scrolls if needed to free `rows` lines below the cursor, then returns to the same line and column. */
const makeRoom = (rows: number) => `${"\x1bD".repeat(rows)}\x1b[${rows}A`;

/**
 * Keeps redrawing `lines` below a terminal's cursor. The cursor stays where the program left it, so a redraw never
 * erases the program's output. Returns a function that stops and erases the lines.
 */
export function showLive(stream: TextStream, lines: () => readonly string[], gap = "\n"): () => void {
  const write = stream.write.bind(stream);
  let shown = false;
  /** Other output has left a line unfinished, perhaps a prompt that a person is answering. */
  let midLine = false;

  function erase(): void {
    if (shown) write(ERASE_BELOW);
    shown = false;
  }
  function draw(): void {
    if (midLine) return;
    const rows = lines();
    write(
      `${ERASE_BELOW}${makeRoom(rows.length)}${SAVE_CURSOR}${NO_WRAP}${gap}${rows.join("\n")}${WRAP}${RESTORE_CURSOR}`,
    );
    shown = true;
  }
  function onOtherWrite(text: string): void {
    erase();
    const visible = stripVTControlCharacters(text);
    if (visible !== "") midLine = !visible.endsWith("\n");
  }
  function onInterrupt(): void {
    erase();
    // Adding a listener disabled the default action of SIGINT, which is to end the process.
    if (process.listenerCount("SIGINT") === 0) process.kill(process.pid, "SIGINT");
  }

  draw();
  const unwatch = sharingScreenWith(stream).map((other) => beforeWrite(other, onOtherWrite));
  const timer = setInterval(() => {
    try {
      draw();
    } catch {
      // Throwing from a timer would end the process. A stream that stays broken fails in the final erase.
    }
  }, FRAME_MS).unref();
  process.on("exit", erase).prependOnceListener("SIGINT", onInterrupt);
  return () => {
    clearInterval(timer);
    process.off("exit", erase).off("SIGINT", onInterrupt);
    for (const stop of unwatch) stop();
    erase();
  };
}

function sharingScreenWith(stream: TextStream): TextStream[] {
  const standard: TextStream[] = [process.stdout, process.stderr];
  return standard.includes(stream) ? standard.filter(({ isTTY }) => isTTY) : [stream];
}

/** Streams have no event for writes, so this wraps `write`. Returns a function that undoes it. */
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
