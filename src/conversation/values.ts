import { decode, encode } from "../journal/stored-values.js";
import type { TraceValue } from "../journal/trace.js";
import { inspectShort } from "../values/inspect-short.js";
import type { PropertyFilter } from "../values/preview-context.js";

const MAX_MEMBERS = 200_000;
const MAX_CHARS = 4 * 2 ** 20;
const PREVIEW_CHARS = 2_000;

/** Stores a result or an argument whole if it is data of modest size, and otherwise as its preview alone. */
export function storeWhole(value: unknown, hides: PropertyFilter | undefined): TraceValue {
  const preview = inspectShort(value, PREVIEW_CHARS, hides);
  let members = 0;
  const limit = () => {
    if (++members > MAX_MEMBERS) throw new RangeError("The value is too large.");
  };
  try {
    const encoded = encode(value, () => true, { limit });
    return encoded.length <= MAX_CHARS ? { preview: preview.slice(0, 200), encoded } : { preview };
  } catch {
    return { preview };
  }
}

/** The value, or its preview if that is all that was stored. */
export const valueOrPreview = ({ preview, encoded }: TraceValue): unknown =>
  encoded === undefined ? preview : decode(encoded);
