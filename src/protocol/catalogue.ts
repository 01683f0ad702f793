import { types } from "node:util";
import type { Brief, Variable } from "../core/protocol.js";
import { propertyFilterOf } from "../core/repl.js";
import { withBuiltInDescription } from "../values/built-in-description.js";
import { appendedTextOf, declareSignature, describe, descriptionOf, isTool } from "../values/describe.js";
import { handleKind } from "../values/handles.js";
import { accessorText } from "../values/inspect-short.js";
import { isPlainObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { ownMembers } from "../values/own-members.js";
import type { PropertyFilter } from "../values/preview-context.js";
import { clip, formatCount } from "../values/text.js";
import { searchEntries, type ToolEntry } from "./tool-search.js";

/** The functions that are too many to show, which the agent looks up from code. */
export interface Catalogue {
  /** The variables that get no preview, because `search` describes them. */
  readonly covered: ReadonlySet<string>;
  readonly search: Variable;
}

/** Functions that are shown or left out together. */
interface ToolGroup {
  readonly variables: readonly Variable[];
  readonly entries: readonly ToolEntry[];
}

const MAX_SHOWN = 40;
/** When records go into a catalogue, the smallest are still shown in full, up to this many functions in all. */
const MAX_SHOWN_WITH_CATALOGUE = 5;
const MAX_LISTING_CHARS = 1_800;
const searches = new WeakSet<object>();

const allEntries = (groups: readonly ToolGroup[]) => groups.flatMap(({ entries }) => entries);

/** The entries of a record that holds nothing but functions and records of them. */
function entriesOf(holder: string, record: unknown, hides?: PropertyFilter, nested = false): ToolEntry[] | undefined {
  const members = ownMembers(record, nested);
  if (members.length === 0 || !isPlainObject(record) || handleKind(record)) return undefined;
  const entries: ToolEntry[] = [];
  for (const [key, value] of members) {
    if (hides?.(key) || (key.startsWith("_") && !isTool(value))) continue;
    const path = holder + accessorText(key);
    if (typeof value === "function") entries.push({ holder, key, path, fn: value });
    else if (nested || types.isProxy(value) || !isPlainObject(value)) return undefined;
    else {
      const inner = entriesOf(path, value, hides, true) ?? (Object.keys(value).length === 0 ? [] : undefined);
      if (!inner) return undefined;
      for (const entry of inner) entries.push(entry);
    }
  }
  return entries;
}

function groupsLeftOut(variables: readonly Variable[], hides: PropertyFilter | undefined): ToolGroup[] {
  const loose = [true, false].map((tools): ToolGroup => {
    const own = variables.filter(({ value }) => typeof value === "function" && isTool(value) === tools);
    return { variables: own, entries: own.map(({ name, value }) => ({ key: name, path: name, fn: value as object })) };
  });
  const records = variables.flatMap((variable): ToolGroup[] => {
    const entries = entriesOf(variable.name, variable.value, hides);
    return entries?.length ? [{ variables: [variable], entries }] : [];
  });
  const leftOut = loose.filter(({ entries }) => entries.length > MAX_SHOWN);
  if (allEntries(records).length <= MAX_SHOWN) return leftOut;
  let room = MAX_SHOWN_WITH_CATALOGUE;
  const smallestFirst = records.toSorted((a, b) => a.entries.length - b.entries.length);
  const shown = smallestFirst.filter(({ entries }) => {
    room -= entries.length;
    return room >= 0;
  });
  return [...leftOut, ...records.filter((group) => !shown.includes(group))];
}

/** A line for each holder, with as many names as its share of the room allows. */
function listing(entries: readonly ToolEntry[], chars: number): string {
  const holders = new Map<string, string[]>();
  for (const { holder = "variables", key } of entries) cached(holders, holder, () => []).push(key);
  const lines: string[] = [];
  let room = chars;
  for (const [holder, keys] of holders) {
    const start = `${clip(holder, 100)} (${formatCount(keys.length)})`;
    if (room < start.length)
      return [...lines, `… and ${formatCount(holders.size - lines.length)} more objects`].join("\n");
    let share = room / (holders.size - lines.length) - start.length;
    const named = keys.filter((key) => {
      share -= key.length + 2;
      return share >= 0;
    });
    const rest = named.length < keys.length ? ", …" : "";
    lines.push(named.length > 0 ? `${start}: ${named.join(", ")}${rest}` : start);
    room -= (lines.at(-1)?.length ?? 0) + 1;
  }
  return lines.join("\n");
}

export function catalogueOf({ repl, inputs, scope, markOutput }: Brief, readSources: boolean): Catalogue | undefined {
  const hides = propertyFilterOf(repl);
  // Inputs and scope are counted separately, so that the system message does not depend on the inputs.
  const [own, shared] = [groupsLeftOut(inputs, hides), groupsLeftOut(scope, hides)];
  const entries = allEntries([...own, ...shared]);
  if (entries.length === 0) return undefined;

  const search = (query: unknown) => searchEntries(entries, query, { hides, readSources, markOutput });
  searches.add(search);
  declareSignature(search, async () => "(query: string): Promise<string>");
  const about =
    `${formatCount(entries.length)} more functions are defined but not shown. Before you call one, await this with ` +
    "a few keywords or an exact name and print the result, which has the signatures of the best matches.";
  const sections = [
    [own, "Among your inputs"],
    [shared, "Here and in every sub-invoke (do not pass them on)"],
  ] as const;
  const used = sections.filter(([groups]) => groups.length > 0);
  const chars = MAX_LISTING_CHARS / used.length;
  const lists = used.map(([groups, title]) => `${title}:\n${listing(allEntries(groups), chars)}`);
  const covered = [...own, ...shared]
    .flatMap(({ variables }) => variables)
    .filter(({ value }) => typeof value === "function" || descriptionOf(value) === undefined);
  // These records have no preview of their own for an appended text to follow.
  const appended = covered.flatMap(({ name, value }) => {
    const text = typeof value === "function" ? undefined : appendedTextOf(value);
    return text ? `${name}: ${text}` : [];
  });
  withBuiltInDescription(describe(search, [about, ...lists, ...appended].join("\n")));

  // A parent invoke may have passed down its own search function, which this one replaces.
  const taken = [...inputs, ...scope].filter(({ value }) => !searches.has(value as object)).map(({ name }) => name);
  let name = "searchTools";
  while (taken.includes(name)) name += "_";
  return {
    covered: new Set([name, ...covered.map((variable) => variable.name)]),
    search: { name, value: search, whole: false },
  };
}
