// The saved form of a REPL's variables, which docs/reference/conversation-format.md describes. This file also runs inside the sandbox.

/** A JSON primitive, or the index of a node in a list of one. */
export type SavedValue = string | number | boolean | null | readonly [node: number];

export type SavedNode = [type: string, members: SavedValue[], ...details: (string | number | boolean)[]];

export type SavedVariable = readonly [name: string, value: SavedValue, isConstant?: boolean];

/** Variables share nodes, so objects keep their identity and their cycles. A node that nothing refers to is null. */
export interface SavedGraph {
  readonly variables: readonly SavedVariable[];
  readonly nodes: (SavedNode | null)[];
}

/**
 * What a guest reports of its variables. `["host", [], n]` stands for the nth of the host objects that come with it,
 * and `["lost", [], reason]` for what cannot be saved.
 */
export interface GuestGraph extends SavedGraph {
  /** The variables that the host had set, and to which the agent has given other values. */
  readonly replaced: readonly string[];
}

/** The nodes that could not be rebuilt, each with the reason. */
export type FailedNodes = [node: number, reason: string][];

/** Its message completes "The variable was not saved, because …". */
export class UnsavedError extends Error {}

export const TOO_LARGE = "it is too large";
/** A variable that takes no more than this share of the limit is saved before any that takes more. */
const SMALL_SHARE = 1 / 16;
/** Each may cost as much as a full save, so after this many no other large variable is tried. */
const MAX_LARGE_FAILURES = 3;

/**
 * Saves each item with `save`, which returns the characters that it used or throws an `UnsavedError`. Small items go
 * first, so that one large variable cannot cost all the others. Returns the reason for each item that was not saved.
 */
export function saveSmallFirst<Item>(
  items: readonly Item[],
  maxChars: number,
  save: (item: Item, maxChars: number) => number,
): Map<Item, string> {
  const reasons = new Map<Item, string>();
  let left = maxChars;
  const attempt = (item: Item, limit: number) => {
    try {
      left -= save(item, Math.min(limit, left));
      reasons.delete(item);
    } catch (error) {
      reasons.set(item, error instanceof UnsavedError ? error.message : "it could not be read");
    }
  };
  for (const item of items) attempt(item, maxChars * SMALL_SHARE);
  let failures = 0;
  for (const item of items) {
    if (reasons.get(item) !== TOO_LARGE || failures >= MAX_LARGE_FAILURES) continue;
    attempt(item, left);
    if (reasons.has(item)) failures++;
  }
  return reasons;
}
