import type { Image } from "./image.js";

const MAX_IMAGES = 20;

/** Whether agent code may not read a property, in which case the model must not see it either. */
export type PropertyFilter = (property: string) => boolean;

/** State shared by the previews of one prompt. They are made in sequence, so that the text is deterministic. */
export interface PreviewContext {
  readonly hides: PropertyFilter | undefined;
  /** Whether the host's source files may be read. */
  readonly readSources: boolean;
  /** The type declarations that have been shown. */
  readonly types: Set<string>;
  /** Those of them that a library's signatures led to. */
  readonly libraryTypes: Set<string>;
  /** The images that the text refers to, in order. */
  readonly images: Image[];
  /** The signature and doc comment of each function that has been shown, by its path. */
  readonly functions: Map<string, ShownFunction>;
  /** The latest tool whose description was shown in full. Without it, every description is. */
  readonly lastTool?: { name: string; description: string };
  /** Whether the user has described the variable, so that what its functions lack is no cause for a warning. */
  readonly isDescribed?: boolean;
}

export interface ShownFunction {
  readonly signature: string;
  readonly doc: string;
}

/** For a function whose source an earlier release could not find: what that release showed, and so recorded. */
export const shownWithoutSource = new WeakMap<ShownFunction, ShownFunction>();

export function newPreviewContext({ hides, readSources = true }: Partial<PreviewContext> = {}): PreviewContext {
  return { hides, readSources, types: new Set(), libraryTypes: new Set(), images: [], functions: new Map() };
}

/** Attaches an image to the prompt, and returns the placeholder that refers to it in the text. */
export function attachImage(images: Image[], { type, mediaType, data }: Image): string {
  const known = images.findIndex((image) => image.data === data);
  if (known < 0 && images.length >= MAX_IMAGES) return "(image, not attached; an invoke that is given it can see it)";
  return `(attached image ${known < 0 ? images.push(Object.freeze({ type, mediaType, data })) : known + 1})`;
}
