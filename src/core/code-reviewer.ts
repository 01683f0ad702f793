import { replFailure } from "../values/errors.js";
import type { Reading } from "./protocol.js";
import type { CodeReview, Repl } from "./repl.js";

type CodeReading = Extract<Reading, { code: string }>;

/** Has the REPL review the code of each of an invoke's replies, under whatever protocol. */
export class CodeReviewer {
  readonly #inputs: Map<string, unknown>;
  readonly #mentioned = new Set<string>();

  constructor(
    private readonly repl: Repl,
    variables: Readonly<Record<string, unknown>>,
    earlierCode: readonly string[],
  ) {
    this.#inputs = new Map(Object.entries(variables));
    for (const name of this.#inputs.keys())
      if (earlierCode.some((code) => code.includes(name))) this.#mentioned.add(name);
  }

  /** Frees the name of an input that no longer exists. */
  forget(name: string): void {
    this.#inputs.delete(name);
  }

  /** Version 1 of the `rules` had no review. */
  async review(reading: CodeReading, rules: number | undefined): Promise<Reading> {
    const { code } = reading;
    const { problem, note } = rules === 1 ? {} : await this.#ask(code);
    if (problem !== undefined) return { problem };
    for (const word of new Set(code.match(/[\p{ID_Continue}$]+/gu))) {
      if (this.#inputs.has(word)) this.#mentioned.add(word);
    }
    return { code, note: [note, reading.note].filter(Boolean).join("\n") };
  }

  async #ask(code: string): Promise<CodeReview> {
    try {
      return (await this.repl.review?.(code, { inputs: this.#inputs, mentioned: this.#mentioned })) ?? {};
    } catch (cause) {
      throw replFailure(cause);
    }
  }
}
