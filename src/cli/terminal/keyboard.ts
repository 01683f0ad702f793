import { PassThrough } from "node:stream";

export const CTRL_C = "\x03";

interface KeyboardListener {
  read(keys: string): void;
  /** Discards any input that the listener has buffered. */
  discardBuffered?(): void;
}

/** A stack. Only the top listener gets keystrokes, so an answer or a secret never reaches the console's editor. */
const listeners: KeyboardListener[] = [];
const deliver = (keys: string) => listeners.at(-1)?.read(keys);

/** Call this before asking for a secret, since input that was typed ahead may be that secret. */
export function discardTypedAhead(): void {
  for (const listener of listeners) listener.discardBuffered?.();
}

/** Sends the terminal's keystrokes to `listener` until the returned function is called. */
export function captureKeyboard(listener: KeyboardListener): () => void {
  const { stdin } = process;
  if (listeners.push(listener) === 1) stdin.setRawMode(true).setEncoding("utf8").on("data", deliver).resume();
  return () => {
    const at = listeners.indexOf(listener);
    if (at >= 0) listeners.splice(at, 1);
    if (listeners.length === 0) stdin.off("data", deliver).pause().setRawMode(false);
  };
}

/** An input stream for `readline`. It forwards `setRawMode`, which `readline` calls to suspend on Ctrl-Z. */
export function keystrokeStream(): PassThrough {
  return Object.assign(new PassThrough(), { setRawMode: (raw: boolean) => process.stdin.setRawMode(raw) });
}

/** Leaves raw mode during `compute`, so that Ctrl-C raises SIGINT. A busy thread could not read it as a keystroke. */
export function withoutRawMode<T>(compute: () => T): T {
  if (listeners.length === 0) return compute();
  process.stdin.setRawMode(false);
  try {
    return compute();
  } finally {
    process.stdin.setRawMode(true);
  }
}
