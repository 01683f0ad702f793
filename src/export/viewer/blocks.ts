import { inspect } from "node:util";
import { decode } from "../../journal/stored-values.js";
import type { TraceError, TraceMessage, TraceValue } from "../../journal/trace.js";
import { UsageError } from "../../values/errors.js";
import { type Image, isImage } from "../../values/image.js";
import { inspectBounded } from "../../values/inspect-short.js";
import { terminalText } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import { plural } from "./format.js";
import type { Grammar, TextBlock } from "./page-data.js";

/** Well below the longest string that a browser can parse. */
const MAX_CHARS = 200_000_000;
const VALUE = { chars: 1_000_000, items: 100_000, stringChars: 1_000_000, depth: 32 };
const LAYOUT = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: 80 };
const ROLES = { system: "System", user: "User", assistant: "Assistant" };

/** JSON with every `<` escaped, so that it cannot close its script element or open an HTML comment. */
export const inertJson = (value: unknown): string => JSON.stringify(value).replaceAll("<", "\\u003c");

function tooLarge(): never {
  throw new UsageError(
    `The trace holds more than ${formatCount(MAX_CHARS)} characters of text, which is too much for one page. ` +
      "Pass toHtml fewer roots, or export the trace as a directory of Markdown files.",
  );
}

/** Builds the blocks of one page, and stores each distinct text once in `texts`. */
export class BlockBuilder {
  readonly texts: string[] = [];
  readonly #indexes = new Map<string, number>();
  #chars = 0;

  text(kind: TextBlock["kind"], label: string, text: string, grammar?: Grammar): TextBlock {
    return { kind, label, text: this.#indexes.get(text) ?? this.#add(text), grammar };
  }

  error(label: string, { name, message }: TraceError): TextBlock {
    const block = this.text("error", label, message === "" ? name : `${name}: ${message}`);
    return name === "CancelledError" ? { ...block, isExpected: true } : block;
  }

  message({ role, content, imageDigests }: TraceMessage): TextBlock {
    const images = imageDigests ? `, with ${plural(imageDigests.length, "image")} that the trace does not keep` : "";
    return this.text("prose", ROLES[role] + images, content);
  }

  value(label: string, { preview, encoded }: TraceValue): TextBlock {
    const whole = encoded === undefined ? undefined : decoded(encoded);
    if (!whole) return this.text("value", label, preview, "typescript");
    if (isImage(whole.value)) return this.#image(label, whole.value);
    if (typeof whole.value === "string" && whole.value.trim() !== "") return this.text("prose", label, whole.value);
    // A few shared references can expand to billions of values, so `inspect` runs only after a bounded pass.
    const { text, complete } = inspectBounded(whole.value, VALUE);
    return this.text("value", label, complete ? inspect(whole.value, LAYOUT) : text, "typescript");
  }

  #image(label: string, { mediaType, data }: Image): TextBlock {
    return this.text("image", label, `data:${mediaType};base64,${data}`);
  }

  #add(text: string): number {
    if (this.#chars + text.length > MAX_CHARS) tooLarge();
    const shown = terminalText(text);
    this.#chars += shown.length;
    this.#indexes.set(text, this.texts.length);
    return this.texts.push(shown) - 1;
  }
}

/** A value that cannot be decoded still has its preview, and the rest of the trace is still worth seeing. */
function decoded(encoded: string): { value: unknown } | undefined {
  try {
    return { value: decode(encoded) };
  } catch {
    return undefined;
  }
}
