// Text that a person must judge, in which no character may hide or move another.

/** Control and format characters, those that have no glyph, and blanks that pass for a space. */
const INVISIBLE = /(?![ \t])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Spells out every invisible character but the space and the tab. */
export const escapeInvisible = (text: string): string =>
  text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** The same for JSON on one line, which keeps its meaning. */
export const escapeInvisibleInJson = (json: string): string =>
  json.replace(INVISIBLE, (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
