import type { Message } from "../core/model.js";

/** Replaces lone surrogates, which are not valid Unicode and which providers refuse. */
export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, "\ufffd");

/** Compares roles and text, but not images. */
export const startsWithMessages = (messages: readonly Message[], prefix: readonly Message[]): boolean =>
  prefix.every(({ role, content }, at) => role === messages[at]?.role && content === messages[at].content);
