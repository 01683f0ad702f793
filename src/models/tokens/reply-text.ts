import { REASONING_MARKERS } from "../../protocol/reasoning-markers.js";
import type { ReasoningTags } from "./options.js";
import { decodeContinuation, type Vocabulary } from "./vocabulary.js";

const DEFAULT_TAGS = REASONING_MARKERS.flatMap(({ open, close: [close] }) =>
  close === undefined ? [] : open.map((tag): ReasoningTags => [tag, close]),
);
/** How many ids at the prompt's end are searched for a tag: enough even if each byte is a token. */
const TAIL_IDS = 48;

/** Decodes sampled ids to the reply's text, without leading reasoning or trailing markers (special tokens). */
export class ReplyText {
  readonly #vocabulary: Vocabulary;
  readonly #tags: readonly ReasoningTags[];
  /** The opening reasoning tag, if the template put one at the end of the prompt. Otherwise empty. */
  readonly #promptOpenTag: string;
  readonly #promptEnd: readonly number[];
  #recent: readonly number[];
  #pending: number[] = [];
  #raw = "";
  #emitted = "";

  constructor(vocabulary: Vocabulary, promptIds: readonly number[], tags: ReasoningTags | undefined) {
    this.#vocabulary = vocabulary;
    this.#tags = tags ? [tags] : DEFAULT_TAGS;
    const tail = vocabulary.decode(promptIds.slice(-TAIL_IDS)).trimEnd();
    this.#promptOpenTag = this.#tags.find(([open]) => tail.endsWith(open))?.[0] ?? "";
    this.#promptEnd = this.#recent = promptIds.slice(-1);
  }

  /** Returns the new text that is safe to stream. Trailing markers are held back, since they may end the reply. */
  add(ids: readonly number[]): string {
    this.#pending = this.#pending.concat(ids);
    const settled = this.#withoutTrailingMarkers(this.#pending);
    const piece = decodeContinuation(this.#vocabulary, this.#recent, settled);
    // Wait for the rest of a character that spans several ids, but not for ever, as the bytes may be invalid.
    if (settled.length === 0 || (piece.endsWith("\ufffd") && settled.length < TAIL_IDS)) return "";
    [this.#recent, this.#pending] = [settled, this.#pending.slice(settled.length)];
    if (this.#emitted) {
      this.#emitted += piece;
      return piece;
    }
    this.#raw += piece;
    const start = (this.#promptOpenTag + this.#raw).trimStart();
    if (!this.#tags.some(([open]) => open.startsWith(start))) this.#emitted = this.#withoutReasoning(this.#raw);
    return this.#emitted;
  }

  /** Returns the whole text, and the `rest` of it that `add` has not returned. */
  end(ids: readonly number[], stopped: boolean): { text: string; rest: string } {
    const written = stopped ? this.#withoutTrailingMarkers(ids) : ids;
    const text = this.#withoutReasoning(decodeContinuation(this.#vocabulary, this.#promptEnd, written));
    return { text, rest: text.startsWith(this.#emitted) ? text.slice(this.#emitted.length) : "" };
  }

  #withoutTrailingMarkers(ids: readonly number[]): readonly number[] {
    const isText = (id: number) => {
      const decoded = this.#vocabulary.decode([id]);
      return !/^[<[]./.test(decoded) || !this.#vocabulary.added.some(({ text }) => text === decoded);
    };
    return ids.slice(0, ids.findLastIndex(isText) + 1);
  }

  /** Returns "" if the reasoning is never closed, because all of the text may be a draft. */
  #withoutReasoning(raw: string): string {
    const start = (this.#promptOpenTag + raw).trimStart();
    const [, close] = this.#tags.find(([open]) => start.startsWith(open)) ?? [];
    if (close === undefined) return raw;
    const end = start.indexOf(close);
    const answer = end < 0 ? "" : start.slice(end + close.length);
    return answer.replace(/^\s*\n/, "").replace(/^\s+$/, "");
  }
}
