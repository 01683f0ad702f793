// Combines a patch with the changes that its receiver has made meanwhile. This file also runs inside the sandbox.
import { applyPatch, diff, type Patch } from "./patches.js";

const { is } = Object;

interface Splice {
  readonly start: number;
  readonly end: number;
  readonly items: readonly unknown[];
}

/** The smallest range of `before` whose replacement gives `after`. */
function spliceOf(before: readonly unknown[], after: readonly unknown[]): Splice {
  const shorter = Math.min(before.length, after.length);
  let [start, kept] = [0, 0];
  while (start < shorter && is(before[start], after[start])) start++;
  while (start + kept < shorter && is(before.at(-1 - kept), after.at(-1 - kept))) kept++;
  return { start, end: before.length - kept, items: after.slice(start, after.length - kept) };
}

function isPermutation(before: readonly unknown[], after: readonly unknown[]): boolean {
  const counts = new Map<unknown, number>();
  for (const item of before) counts.set(item, (counts.get(item) ?? 0) + 1);
  for (const item of after) counts.set(item, (counts.get(item) ?? 0) - 1);
  return [...counts.values()].every((count) => count === 0);
}

function mergeLists(base: readonly unknown[], own: readonly unknown[], theirs: unknown[]): unknown[] | undefined {
  const splices = [spliceOf(base, own), spliceOf(base, theirs)] as const;
  const [first, second] = splices[0].end <= splices[1].start ? splices : [splices[1], splices[0]];
  if (first.end <= second.start) {
    const [head, middle, tail] = [
      base.slice(0, first.start),
      base.slice(first.end, second.start),
      base.slice(second.end),
    ];
    return head.concat(first.items, middle, second.items, tail);
  }
  // Both sorted it, and the later order stands.
  return isPermutation(base, own) && isPermutation(base, theirs) ? theirs : undefined;
}

/** Whether both change one key. Equal values agree, except for numbers, which both sides may have counted up. */
function overlap(own: Patch, theirs: Patch): boolean {
  const changesOf = ({ removed, entries }: Patch) => {
    const changes = new Map<unknown, unknown>(removed.map((key) => [key, undefined]));
    for (let at = 0; at < entries.length; at += 2) changes.set(entries[at], entries[at + 1]);
    return changes;
  };
  const mine = changesOf(own);
  return [...changesOf(theirs)].some(
    ([key, value]) => mine.has(key) && (typeof value === "number" || !is(value, mine.get(key))),
  );
}

/** A patch that was made against `base`, as a patch for `object`. Undefined if their changes conflict. */
export function merged(patch: Patch, base: object, object: object): Patch | undefined {
  const own = diff(base, object);
  if (!own) return patch;
  if (!Array.isArray(base)) return overlap(own, patch) ? undefined : patch;
  if (own.length === base.length && patch.length === base.length && !overlap(own, patch)) return patch;
  const theirs = base.slice();
  applyPatch(theirs, patch);
  const list = mergeLists(base, object as unknown[], theirs);
  return list && (diff(object, list) ?? { removed: [], entries: [] });
}

/**
 * Like `merged`, for a replica. Both sides change one at once only in a race, in which the later write to a key stands,
 * as it does in any object of the host's. But elements that have moved must not be overwritten or cut off.
 */
export function mergedIfMoved(patch: Patch, shadow: object, object: object): Patch | undefined {
  const hasMoved =
    Array.isArray(shadow) && ((object as unknown[]).length !== shadow.length || Number(patch.length) < shadow.length);
  return hasMoved ? merged(patch, shadow, object) : patch;
}

export const conflictError = (): Error =>
  new Error(
    "Two calls, or a call and your own code, changed the same data at the same time, and only the changes of one were " +
      "kept. Await each such call before you go on, or have it return what it finds.",
  );
