import { isCopyable, valuesOf } from "./objects.js";

const MAX_UNREAD = 10_000;

/** The plain data that came into a run from its calls and its sub-invokes. Code may change that, as by sorting it. */
export class RunData {
  /** Values whose members are not in `#known` yet. They are searched only when code writes to an object. */
  readonly #unread: unknown[] = [];
  readonly #known = new WeakSet<object>();

  add(value: unknown): void {
    if (typeof value === "object" && this.#unread.push(value) > MAX_UNREAD) this.#unread.shift();
  }

  has(object: object): boolean {
    while (!this.#known.has(object) && this.#unread.length > 0) {
      const value = this.#unread.pop();
      if (!isCopyable(value) || this.#known.has(value)) continue;
      this.#known.add(value);
      for (const member of valuesOf(value)) if (typeof member === "object") this.#unread.push(member);
    }
    return this.#known.has(object);
  }
}
