// `AbortController` and `AbortSignal`. The existing packages predate `reason`, `timeout` and `any`, or need a
// browser, and none could abort the host's counterpart.
import type { Wire } from "../../channel/wire.js";
import type { LibraryContext } from "../guest/libraries.js";

type AbortListener = ((event: object) => unknown) | { handleEvent(event: object): unknown };

interface SignalState {
  aborted: boolean;
  reason: unknown;
  readonly listeners: Set<AbortListener>;
  /** Whether the host has made a real signal for it. */
  isShared: boolean;
  /** Called whenever the signal is used, so that a timeout has a timer in the current turn. */
  keepTime?(): void;
}

const PRIVATE = Symbol();
const MAX_DELAY_MS = 2 ** 31 - 1;
const states = new WeakMap<object, SignalState>();

function stateOf(signal: object): SignalState {
  const state = states.get(signal) as SignalState;
  if (!state.aborted) state.keepTime?.();
  return state;
}

/** The host is given an error's name and message, and of any other reason its text. */
const reasonForHost = (reason: unknown): Wire[] =>
  reason instanceof Error ? [String(reason.message), String(reason.name)] : [String(reason)];

export function install({ askHost, hostForms, runningTask }: LibraryContext): Record<string, unknown> {
  function abort(signal: AbortSignal, reason: unknown = new DOMException("This operation was aborted", "AbortError")) {
    const state = states.get(signal) as SignalState;
    if (state.aborted) return;
    Object.assign(state, { aborted: true, reason });
    if (state.isShared) askHost("abort", signal, ...reasonForHost(reason));
    const event = { type: "abort", target: signal, currentTarget: signal };
    for (const listener of [...state.listeners]) {
      if (!listener || !state.listeners.has(listener)) continue;
      try {
        if (typeof listener === "function") listener.call(signal, event);
        else listener.handleEvent(event);
      } catch (error) {
        // It is reported with the other errors that nothing caught.
        Promise.reject(error);
      }
    }
    state.listeners.clear();
  }

  /** An interval holds no turn open, but like every timer it ends with its turn. So each turn that uses it sets one. */
  function abortAt(signal: AbortSignal, deadline: number): () => void {
    const expire = () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    let owner: unknown;
    return () => {
      if (owner === runningTask()) return;
      const isLater = owner !== undefined;
      owner = runningTask();
      const leftMs = deadline - Date.now();
      if (isLater && leftMs <= 0) return expire();
      const timer = setInterval(
        () => {
          clearInterval(timer);
          expire();
        },
        Math.min(leftMs, MAX_DELAY_MS),
      );
    };
  }

  class AbortSignal {
    #onabort: ((event: object) => unknown) | null = null;
    /** Stands among the listeners, so that `onabort` runs in the order in which it was first set. */
    readonly #callOnabort = (event: object) => this.#onabort?.(event);

    constructor(key?: symbol) {
      if (key !== PRIVATE) throw new TypeError("Illegal constructor: use new AbortController().signal.");
      states.set(this, { aborted: false, reason: undefined, listeners: new Set(), isShared: false });
      hostForms.set(this, () => {
        const state = stateOf(this);
        state.isShared = true;
        return ["signal", ...(state.aborted ? reasonForHost(state.reason) : [])];
      });
    }

    static abort(reason?: unknown): AbortSignal {
      const signal = new AbortSignal(PRIVATE);
      abort(signal, reason);
      return signal;
    }

    static timeout(ms: number): AbortSignal {
      if (typeof ms !== "number" || !(ms >= 0))
        throw new TypeError("AbortSignal.timeout takes a number of milliseconds.");
      const signal = new AbortSignal(PRIVATE);
      stateOf(signal).keepTime = abortAt(signal, Date.now() + ms);
      stateOf(signal);
      return signal;
    }

    static any(given: Iterable<AbortSignal>): AbortSignal {
      const sources = [...given];
      const aborted = sources.find((source) => source.aborted);
      if (aborted) return AbortSignal.abort(aborted.reason);
      const signal = new AbortSignal(PRIVATE);
      for (const source of sources) source.addEventListener("abort", () => abort(signal, source.reason));
      stateOf(signal).keepTime = () => sources.filter((source) => states.has(source)).forEach(stateOf);
      return signal;
    }

    /** The host's own count too. */
    static [Symbol.hasInstance](value: unknown): boolean {
      return Object(value)[Symbol.toStringTag] === "AbortSignal";
    }

    get [Symbol.toStringTag]() {
      return "AbortSignal";
    }

    [Symbol.for("nodejs.util.inspect.custom")]() {
      return `AbortSignal { aborted: ${this.aborted} }`;
    }

    get aborted() {
      return stateOf(this).aborted;
    }

    get reason() {
      return stateOf(this).reason;
    }

    get onabort() {
      return this.#onabort;
    }

    set onabort(listener) {
      stateOf(this).listeners.add(this.#callOnabort);
      this.#onabort = listener;
    }

    throwIfAborted(): void {
      if (this.aborted) throw this.reason;
    }

    addEventListener(type: string, listener: AbortListener, options?: { signal?: AbortSignal }): void {
      if (type !== "abort" || options?.signal?.aborted) return;
      stateOf(this).listeners.add(listener);
      options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
    }

    removeEventListener(type: string, listener: AbortListener): void {
      if (type === "abort") stateOf(this).listeners.delete(listener);
    }
  }

  class AbortController {
    readonly #signal = new AbortSignal(PRIVATE);

    get [Symbol.toStringTag]() {
      return "AbortController";
    }

    get signal() {
      return this.#signal;
    }

    abort(reason?: unknown): void {
      abort(this.#signal, reason);
    }
  }
  return { AbortController, AbortSignal };
}
