export const VERSION = 1;

/** The first line of every journal. */
export const HEADER = JSON.stringify({ type: "jaz-ts journal", version: VERSION });

/** The version that a header states, or undefined if the line is not a journal's header. */
export function versionIn(firstLine: string): number | undefined {
  try {
    const { type, version } = JSON.parse(firstLine);
    return type === "jaz-ts journal" && Number.isInteger(version) && version > 0 ? version : undefined;
  } catch {
    return undefined;
  }
}
