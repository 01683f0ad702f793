/** The source of a regular expression that matches any of the texts, and prefers the longest. */
export const anyOf = (texts: readonly string[]): string =>
  texts
    .toSorted((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");

/** A regular expression that matches any of the sources. */
export const pattern = (flags: string, ...sources: string[]): RegExp => new RegExp(sources.join("|"), flags);
