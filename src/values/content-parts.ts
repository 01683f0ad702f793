import { isImage } from "./image.js";
import { isObject } from "./kinds.js";
import { sharedState } from "./shared-state.js";

/** The text, images and other parts that came beside a tool's structured result, and the property that holds them. */
interface AttachedParts {
  readonly key: string;
  readonly parts: unknown[];
}

const attached = sharedState("contentParts", () => new WeakMap<object, AttachedParts>());

/** The property is not enumerable, so the result still compares, prints and serializes as it would without it. */
export function attachParts(result: object, parts: unknown[]): void {
  if (parts.length === 0) return;
  let key = "contentParts";
  while (key in result) key += "_";
  Object.defineProperty(result, key, { value: parts, writable: true, configurable: true });
  attached.set(result, { key, parts });
}

export const attachedParts = (value: unknown): AttachedParts | undefined =>
  isObject(value) ? attached.get(value) : undefined;

/** Tells the model that a result has parts which printing does not show. */
export function partsNotice(tool: string, { key, parts }: AttachedParts): string {
  const kinds = new Set(parts.map((part) => (typeof part === "string" ? "text" : isImage(part) ? "images" : "data")));
  const listed = [...kinds].join(" and ");
  return `[A result of ${tool} also has ${listed} that printing it leaves out, in its list .${key}]\n`;
}
