// An agent's `Blob` or `AbortSignal` reaches the host as a real one, since `fetch` and its like accept no proxy.
import { cached } from "../../values/once.js";
import { rebuildError, type Wire } from "../channel/wire.js";

/** For each REPL, the signals that have yet to abort. Whoever listens to one may hold it only weakly. */
const pending = new WeakMap<object, Map<unknown, AbortController>>();

function reasonOf(message: unknown, name: unknown): unknown {
  if (typeof name !== "string") return String(message);
  if (name === "AbortError" || name === "TimeoutError") return new DOMException(String(message), name);
  return rebuildError(name, name, String(message));
}

/** `details` is the rest of an "own" wire. Returns undefined if that is of any other kind of object. */
export function realObject(repl: object, [kind, first, second]: readonly Wire[]): object | undefined {
  if (kind === "blob") return new Blob([Buffer.from(String(second), "base64")], { type: String(first) });
  if (kind !== "signal") return undefined;
  if (first !== undefined) return AbortSignal.abort(reasonOf(first, second));
  const controller = new AbortController();
  cached(pending, repl, () => new Map()).set(controller.signal, controller);
  return controller.signal;
}

/** Does nothing to a signal that this REPL's agent did not make. */
export function abortSignal(repl: object, signal: unknown, message: unknown, name: unknown): void {
  const controller = pending.get(repl)?.get(signal);
  pending.get(repl)?.delete(signal);
  controller?.abort(reasonOf(message, name));
}
