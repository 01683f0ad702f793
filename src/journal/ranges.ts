// Lists that are stored as new items and ranges `[from, to)` of an earlier list. The viewer's page uses this file too.

export type RangeList<Item> = readonly (Item | [from: number, to: number])[];

export function expandRanges<Item extends object>(patch: RangeList<Item>, base: readonly Item[]): Item[] {
  return patch.flatMap((part) => (Array.isArray(part) ? base.slice(part[0], part[1]) : [part]));
}

/** How many items the list has, if its ranges lie within the earlier one. */
export const lengthOfPatch = (patch: RangeList<object>): number =>
  patch.reduce((length: number, part) => length + (Array.isArray(part) ? Math.max(0, part[1] - part[0]) : 1), 0);
