// `Blob`, without streams. The existing packages need Node's streams or a browser.
import type { LibraryContext } from "../guest/libraries.js";

const isBlobLike = (value: unknown) => /^(Blob|File)$/.test(String(Object(value)[Symbol.toStringTag]));

export function install({ hostForms }: LibraryContext): Record<string, unknown> {
  class Blob {
    readonly #bytes: Uint8Array;
    readonly #type: string;

    constructor(parts: Iterable<unknown> = [], options?: { type?: unknown }) {
      if (typeof parts !== "object" || parts === null || !(Symbol.iterator in parts)) {
        throw new TypeError("A Blob takes a list of parts, as in new Blob([text]).");
      }
      const chunks = Array.from(parts, Blob.#bytesOf);
      this.#bytes = new Uint8Array(chunks.reduce((size, { length }) => size + length, 0));
      let at = 0;
      for (const chunk of chunks) {
        this.#bytes.set(chunk, at);
        at += chunk.length;
      }
      const type = options?.type === undefined ? "" : String(options.type);
      this.#type = /[^ -~]/.test(type) ? "" : type.toLowerCase();
      const bytes = this.#bytes as unknown as { toBase64(): string };
      hostForms.set(this, () => ["blob", this.#type, bytes.toBase64()]);
    }

    static #bytesOf(part: unknown): Uint8Array {
      if (typeof part === "object" && part !== null && #bytes in part) return part.#bytes;
      if (part instanceof ArrayBuffer) return new Uint8Array(part);
      if (ArrayBuffer.isView(part)) return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
      if (!isBlobLike(part)) return new TextEncoder().encode(`${part}`);
      throw new TypeError("A Blob that you were given cannot be a part of another; use `await blob.arrayBuffer()`.");
    }

    get [Symbol.toStringTag]() {
      return "Blob";
    }

    [Symbol.for("nodejs.util.inspect.custom")]() {
      return `Blob { size: ${this.size}, type: '${this.#type}' }`;
    }

    get size() {
      return this.#bytes.length;
    }

    get type() {
      return this.#type;
    }

    slice(start?: number, end?: number, type?: string) {
      return new Blob([this.#bytes.subarray(start, end)], { type });
    }

    async bytes() {
      return this.#bytes.slice();
    }

    async arrayBuffer() {
      return this.#bytes.slice().buffer;
    }

    async text() {
      return new TextDecoder().decode(this.#bytes.slice());
    }

    stream(): never {
      throw new TypeError("There are no streams here; use `await blob.bytes()` or `await blob.text()`.");
    }
  }
  // The host's own count too, though not for a subclass.
  Object.defineProperty(Blob, Symbol.hasInstance, {
    value(this: typeof Blob, value: unknown) {
      return this === Blob ? isBlobLike(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
  return { Blob };
}
