import type { ReasoningTags } from "./options.js";
import { decodeOnward, type Vocabulary } from "./vocabulary.js";

const DEFAULT_TAGS: readonly ReasoningTags[] = [
  ["<think>", "</think>"],
  ["[THINK]", "[/THINK]"],
  ["<|channel>thought", "<channel|>"],
  ["<|channel|>", "<|channel|>final<|message|>"],
];
/** Enough of a prompt's end to hold a tag, even if each of its bytes is a token. */
const TAIL_IDS = 48;

/** Turns sampled ids into the reply's text, which leaves out leading reasoning and the markers that ended it. */
export class ReplyText {
  readonly #vocabulary: Vocabulary;
  readonly #tags: readonly ReasoningTags[];
  /** A template may open the reasoning itself, at the end of the prompt. */
  readonly #opened: string;
  readonly #promptEnd: readonly number[];
  #recent: readonly number[];
  #pending: number[] = [];
  #raw = "";
  #shown = "";

  constructor(vocabulary: Vocabulary, promptIds: readonly number[], tags: ReasoningTags | undefined) {
    this.#vocabulary = vocabulary;
    this.#tags = tags ? [tags] : DEFAULT_TAGS;
    const tail = vocabulary.decode(promptIds.slice(-TAIL_IDS)).trimEnd();
    this.#opened = this.#tags.find(([open]) => tail.endsWith(open))?.[0] ?? "";
    this.#promptEnd = this.#recent = promptIds.slice(-1);
  }

  /** The text that these ids add, as far as it is certain. Markers are held back, since they may close it. */
  add(ids: readonly number[]): string {
    this.#pending = this.#pending.concat(ids);
    const settled = this.#withoutClosing(this.#pending);
    const piece = decodeOnward(this.#vocabulary, this.#recent, settled);
    // A character can span several ids, but no more than it has bytes.
    if (settled.length === 0 || (piece.endsWith("\ufffd") && settled.length < TAIL_IDS)) return "";
    [this.#recent, this.#pending] = [settled, this.#pending.slice(settled.length)];
    if (this.#shown) {
      this.#shown += piece;
      return piece;
    }
    this.#raw += piece;
    const start = (this.#opened + this.#raw).trimStart();
    if (!this.#tags.some(([open]) => open.startsWith(start))) this.#shown = this.#withoutReasoning(this.#raw);
    return this.#shown;
  }

  /** The whole text, and what `add` has not given of it. */
  end(ids: readonly number[], stopped: boolean): { text: string; rest: string } {
    const written = stopped ? this.#withoutClosing(ids) : ids;
    const text = this.#withoutReasoning(decodeOnward(this.#vocabulary, this.#promptEnd, written));
    return { text, rest: text.startsWith(this.#shown) ? text.slice(this.#shown.length) : "" };
  }

  #withoutClosing(ids: readonly number[]): readonly number[] {
    const isText = (id: number) => {
      const spelt = this.#vocabulary.decode([id]);
      return !/^[<[]./.test(spelt) || !this.#vocabulary.added.some(({ text }) => text === spelt);
    };
    return ids.slice(0, ids.findLastIndex(isText) + 1);
  }

  /** Reasoning that is never closed leaves nothing, because all of it may be a draft. */
  #withoutReasoning(raw: string): string {
    const start = (this.#opened + raw).trimStart();
    const [, close] = this.#tags.find(([open]) => start.startsWith(open)) ?? [];
    if (close === undefined) return raw;
    const end = start.indexOf(close);
    return end < 0
      ? ""
      : start
          .slice(end + close.length)
          .replace(/^\s*\n/, "")
          .replace(/^\s+$/, "");
  }
}
