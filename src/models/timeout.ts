import { RequestTimeoutError } from "../values/errors.js";
import { MAX_TIMER_MS } from "../values/options.js";
import { formatCount } from "../values/text.js";
import { untilAborted } from "../values/until-aborted.js";

export interface TimeoutOptions {
  /** The longest that one request may take. Default: 3,600,000, an hour. */
  timeoutMs?: number;
  /** The longest wait for the next piece of a reply. Keep-alives do not count. Default: 900,000, 15 minutes. */
  idleTimeoutMs?: number;
}

export const TIMEOUT_KEYS = ["timeoutMs", "idleTimeoutMs"] as const;

/** Sends one request. `signal` aborts on cancellation, timeout or failure. `onProgress` resets the idle timer. */
type SendRequest<T> = (signal: AbortSignal, onProgress: () => void) => Promise<T>;

export async function withTimeouts<T>(
  { id, signal, timeoutMs = 3_600_000, idleTimeoutMs = 900_000 }: TimeoutOptions & { id: string; signal: AbortSignal },
  send: SendRequest<T>,
): Promise<T> {
  signal.throwIfAborted();
  const connection = new AbortController();
  const cancel = () => connection.abort(signal.reason);
  const abortAfter = (ms: number, what: string, option: string) => {
    const message = `${id} ${what} ${formatCount(Math.round(ms))} ms; try again, or give the model a longer ${option}.`;
    return setTimeout(() => connection.abort(new RequestTimeoutError(message)), Math.min(ms, MAX_TIMER_MS));
  };
  const overall = abortAfter(timeoutMs, "did not finish its reply within", "timeoutMs");
  const idle = abortAfter(idleTimeoutMs, "wrote nothing for", "idleTimeoutMs");
  signal.addEventListener("abort", cancel);
  try {
    return await untilAborted(
      send(connection.signal, () => connection.signal.aborted || idle.refresh()),
      connection.signal,
    );
  } catch (error) {
    // After an error in a stream, the provider may still be writing and charging for it.
    connection.abort();
    throw error;
  } finally {
    clearTimeout(overall);
    clearTimeout(idle);
    signal.removeEventListener("abort", cancel);
  }
}
