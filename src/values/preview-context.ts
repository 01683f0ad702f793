import type { Image } from "./image.js";

const MAX_IMAGES = 20;

/** Whether agent code may not read a property, in which case the model must not see it either. */
export type PropertyFilter = (property: string) => boolean;

/** What the previews of one prompt share. They are made one after another, so the text is the same each time. */
export interface PreviewContext {
  readonly hides: PropertyFilter | undefined;
  /** Whether the host's source files may be read. */
  readonly readSources: boolean;
  /** The type declarations that have been shown. */
  readonly types: Set<string>;
  /** The images that the text refers to, in order. */
  readonly images: Image[];
  /** What the authors of the functions that have been shown wrote of them, by each function's path. */
  readonly functions: Map<string, { signature: string; doc: string }>;
}

export function newPreviewContext({ hides, readSources = true }: Partial<PreviewContext> = {}): PreviewContext {
  return { hides, readSources, types: new Set(), images: [], functions: new Map() };
}

/** Adds an image to those that go with the prompt, and gives what the text says of it. */
export function attachImage(images: Image[], { type, mediaType, data }: Image): string {
  const known = images.findIndex((image) => image.data === data);
  if (known < 0 && images.length >= MAX_IMAGES) return "(image, not attached; an invoke that is given it can see it)";
  return `(attached image ${known < 0 ? images.push(Object.freeze({ type, mediaType, data })) : known + 1})`;
}
