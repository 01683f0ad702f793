import { setMaxListeners } from "node:events";
import { CancelledError, messageOf } from "../values/errors.js";
import { cached } from "../values/once.js";

/**
 * A node in the tree of cancellation. AbortSignal would do, but it is slow to make and to listen to
 * by the thousand, so one is made only for code that asks for it.
 */
export class Lifetime {
  #reason: Error | string | undefined;
  #controller: AbortController | undefined;
  readonly #dependents = new Set<Lifetime | ((reason: Error) => void)>();
  readonly #parents: readonly Lifetime[];

  constructor(...parents: Lifetime[]) {
    this.#parents = parents;
    for (const parent of parents) {
      if (parent.ended) this.#reason ??= parent.#reason;
      else parent.#dependents.add(this);
    }
  }

  get ended(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): Error | undefined {
    if (typeof this.#reason === "string") {
      this.#reason = new CancelledError(this.#reason);
      // Until its stack is first read, an error holds the objects whose methods were running.
      void this.#reason.stack;
    }
    return this.#reason;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
      if (this.ended) this.#controller.abort(this.reason);
    }
    return this.#controller.signal;
  }

  /** Ends this lifetime and its descendants. A string becomes a `CancelledError` only when `reason` is read. */
  end(reason: Error | string): void {
    const ending: Lifetime[] = [this];
    const notices: (() => void)[] = [];
    // No recursion: a chain of delegates can be thousands deep.
    for (const lifetime of ending) {
      if (lifetime.ended) continue;
      lifetime.#reason = reason;
      for (const parent of lifetime.#parents) parent.#dependents.delete(lifetime);
      for (const dependent of lifetime.#dependents) {
        if (dependent instanceof Lifetime) ending.push(dependent);
        else notices.push(() => dependent(lifetime.reason as Error));
      }
      lifetime.#dependents.clear();
      notices.push(() => lifetime.#controller?.abort(lifetime.reason));
    }
    for (const notice of notices) notice();
  }

  onEnd(listener: (reason: Error) => void): () => void {
    if (this.ended) listener(this.reason as Error);
    else this.#dependents.add(listener);
    return () => this.#dependents.delete(listener);
  }

  check(): void {
    if (this.ended) throw this.reason;
  }

  /** Waits for work that may ignore its signal, but no longer than this lifetime. */
  race<T>(work: T | PromiseLike<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const unsubscribe = this.onEnd(reject);
      const settling =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => {
          unsubscribe();
          settle(value);
        };
      Promise.resolve(work).then(settling(resolve), settling(reject));
    });
  }
}

const signalLifetimes = new WeakMap<AbortSignal, Lifetime>();

/** One listener per signal, however many runs share it. */
export function lifetimeOf(signal: AbortSignal): Lifetime {
  return cached(signalLifetimes, signal, () => {
    const lifetime = new Lifetime();
    const cancel = () =>
      lifetime.end(new CancelledError(`The run was cancelled: ${messageOf(signal.reason)}`, { cause: signal.reason }));
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel, { once: true });
    return lifetime;
  });
}
