// The descriptions that hold for one invoke and its sub-invokes.
import { cached } from "./once.js";
import { sharedState } from "./shared-state.js";

export interface DescribeOptions {
  /** Show the text beside what the model would read anyway, and not in its place. */
  append?: boolean;
}

/** The arguments of one call of `describe`. */
export type DescriptionEntry = readonly [object: object, text: string, options?: DescribeOptions];

type DescriptionList = readonly DescriptionEntry[];

/** Each copy of the package adds a function that gives the descriptions of the invoke that it is running here. */
const sources = sharedState("invokeDescriptions", () => new Set<() => DescriptionList | undefined>());
const indexes = new WeakMap<DescriptionList, Map<object, number[]>>();
const NO_ENTRIES: DescriptionList = [];

export const addDescriptionSource = (source: () => DescriptionList | undefined): void => void sources.add(source);

/** The positions of each object's entries. */
function indexOf(list: DescriptionList): Map<object, number[]> {
  const index = new Map<object, number[]>();
  for (const [at, [object]] of list.entries()) cached(index, object, () => []).push(at);
  return index;
}

/** The running invoke's entries for an object, and for the original that it stands for, outermost first. */
export function invokeDescriptionsOf(object: object, original: object): DescriptionList {
  for (const source of sources) {
    const list = source();
    if (!list) continue;
    const index = cached(indexes, list, () => indexOf(list));
    if (!index.has(object) && !index.has(original)) break;
    const positions = new Set([...(index.get(object) ?? []), ...(index.get(original) ?? [])]);
    return [...positions].sort((a, b) => a - b).map((at) => list[at] as DescriptionEntry);
  }
  return NO_ENTRIES;
}

/** Adds inner descriptions to the outer ones. An entry that is given again, as from `currentOptions`, counts once. */
export function addDescriptions(outer: DescriptionList | undefined, inner: Iterable<DescriptionEntry> | undefined) {
  if (!inner) return outer;
  const added = new Set(inner);
  return [...(outer ?? []).filter((entry) => !added.has(entry)), ...added];
}
