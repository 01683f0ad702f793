import { formatCount } from "../values/text.js";

const KEPT_AT_EACH_END = 2_000_000;

/** A copy, since in V8 a slice keeps the whole of the string that it was cut from. */
export const detached = (text: string): string => ` ${text}`.slice(1);

/** What one turn printed. Past four million characters the middle is dropped as it comes. */
export class OutputBuffer {
  head = "";
  #tail = "";
  #dropped = 0;

  add(text: string): void {
    const room = KEPT_AT_EACH_END - this.head.length;
    if (text.length <= room) {
      this.head += text;
      return;
    }
    this.head += detached(text.slice(0, room));
    this.#tail += text.slice(room);
    if (this.#tail.length > 2 * KEPT_AT_EACH_END) this.#trim();
  }

  #trim(): void {
    if (this.#tail.length <= KEPT_AT_EACH_END) return;
    this.#dropped += this.#tail.length - KEPT_AT_EACH_END;
    this.#tail = detached(this.#tail.slice(-KEPT_AT_EACH_END));
  }

  text(): string {
    this.#trim();
    // The note comes last, where it survives the cut that an observation makes.
    return this.#dropped === 0 ? this.head + this.#tail : `${this.head}\n[…]\n${this.#tail}\n${this.note}`;
  }

  /** The line that ends the output if part of it was dropped. */
  get note(): string {
    if (this.#dropped === 0) return "";
    return `[Too much was printed: ${formatCount(this.#dropped)} characters in the middle were not kept.]\n`;
  }
}
