import { isPlainObject } from "./kinds.js";

/** A picture that a model can be shown. It is plain JSON, and stays an image through any copy. */
export interface Image {
  readonly type: "image";
  readonly mediaType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  /** The bytes of the file, in base64. */
  readonly data: string;
}

export const MAX_IMAGE_BYTES = 20 * 2 ** 20;

/** How each kind of file begins, in base64. */
const MAGIC_PREFIXES: readonly [Image["mediaType"], RegExp][] = [
  ["image/png", /^iVBORw0KGg/],
  ["image/jpeg", /^\/9j\//],
  ["image/gif", /^R0lGOD[dl]h/],
  ["image/webp", /^UklGR.{6}XRUJQ/],
];

export const mediaTypeOf = (data: string): Image["mediaType"] | undefined =>
  MAGIC_PREFIXES.find(([, prefix]) => prefix.test(data.slice(0, 16)))?.[0];

/** Agent code can forge an image, so `data` must begin like a real file: providers read some strings as file ids. */
export function isImage(value: unknown): value is Image {
  if (!isPlainObject(value)) return false;
  const field = (key: string): unknown => Object.getOwnPropertyDescriptor(value, key)?.value;
  const data = field("type") === "image" && field("data");
  if (typeof data !== "string" || data.length > 4 * Math.ceil(MAX_IMAGE_BYTES / 3)) return false;
  const mediaType = mediaTypeOf(data);
  return mediaType !== undefined && mediaType === field("mediaType");
}
