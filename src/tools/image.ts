import { readFileSync, statSync } from "node:fs";
import { types } from "node:util";
import { messageOf, UsageError } from "../values/errors.js";
import { type Image, MAX_IMAGE_BYTES, mediaTypeOf } from "../values/image.js";
import { clip, formatCount } from "../values/text.js";

/**
 * Marks a PNG, JPEG, GIF or WebP file, or its bytes, as something for the model to look at.
 *
 * @example
 * await invoke({ task: "Read the total", receipt: image("receipt.png") }, { returns: Number });
 */
export function image(source: string | URL | Uint8Array | ArrayBuffer): Image {
  const name = typeof source === "string" || source instanceof URL ? clip(String(source), 200) : "These bytes";
  const bytes = bytesOf(source, name);
  checkSize(name, bytes.length);
  const data = bytes.toString("base64");
  const mediaType = mediaTypeOf(data);
  if (!mediaType) throw new UsageError(`${name} cannot be shown: convert the image to PNG, JPEG, GIF or WebP.`);
  return Object.freeze({ type: "image", mediaType, data });
}

function bytesOf(source: unknown, name: string): Buffer {
  if (types.isUint8Array(source)) return Buffer.from(source.buffer, source.byteOffset, source.byteLength);
  if (types.isArrayBuffer(source)) return Buffer.from(source);
  if (!(typeof source === "string" || source instanceof URL) || /^(https?|data):/i.test(name)) {
    throw new UsageError("image takes the path of a file or its bytes; fetch or decode anything else first.");
  }
  try {
    const stats = statSync(source);
    if (!stats.isFile()) throw new UsageError(`${name} is not a file.`);
    checkSize(name, stats.size);
    return readFileSync(source);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    throw new UsageError(`The image cannot be read (${clip(messageOf(cause), 300)}); check its path.`, { cause });
  }
}

function checkSize(name: string, size: number): void {
  if (size <= MAX_IMAGE_BYTES) return;
  throw new UsageError(
    `${name} cannot be shown: an image may have ${formatCount(MAX_IMAGE_BYTES)} bytes; scale it down.`,
  );
}
