// The shape of data: which kinds of value stand at each path. A program is served only data of a shape that it has met.
import { types } from "node:util";
import { shortHash } from "../journal/upgrade/wording.js";
import { ownValue } from "../values/inspect-short.js";
import { className, isObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { isContainer } from "../values/plain-data.js";
import { dataOf } from "../values/readonly-view.js";
import { clip } from "../values/text.js";
import { MAX_DEPTH, MAX_VALUES } from "./snapshot.js";

/** What has been met at one path. */
export interface PathShape {
  readonly kinds: readonly string[];
  /** The keys that every object here had. */
  readonly required?: readonly string[];
  /** Hashes of the strings or the number here. Absent once there were too many to be categories or a constant. */
  readonly values?: readonly string[];
  /** The number of different values in each call, summed over the calls. */
  readonly count: number;
}

/** By path, such as "inputs/invoice/lines/[]/price". Stored programs hold these, so the rules below never change. */
export type DataShape = Readonly<Record<string, PathShape>>;

const ITEMS = "[]";
const ANY_KEY = "*";
const MAX_CATEGORIES = 12;
/** Strings are taken for categories once each has been met this often on average. */
const MIN_REPEATS = 3;
/** In a string up to this long, digits count only as a format, so that "A-17" is like "A-204" and unlike "17/A". */
const MAX_FORMAT_CHARS = 24;
/** An object with more keys is a dictionary. So are objects that have no key in common, and `MAX_OPTIONAL_KEYS`. */
const MAX_KEYS = 64;
const MAX_OPTIONAL_KEYS = 8;
const MAX_PATHS = 2_000;

const TOO_LARGE = "too much data";

interface ShapeNode {
  readonly kinds: Set<string>;
  readonly values: Set<string | number>;
  readonly children: Map<string, ShapeNode>;
  required?: string[];
}

const newNode = (): ShapeNode => ({ kinds: new Set(), values: new Set(), children: new Map() });
const formatOf = (text: string) => (text.length > MAX_FORMAT_CHARS ? text : text.replace(/\d+/g, "9"));

/** A step of a path has no slash, and is never one of the two special steps. */
const stepOf = (key: string) => clip(formatOf(key), 80).replace(/[%/*[]/g, (mark) => `%${mark.charCodeAt(0)}`);

function kindOfValue(value: unknown): string {
  if (typeof value === "number") return Number.isFinite(value) ? `a ${value < 0 ? "negative " : ""}number` : "NaN";
  if (typeof value === "string") return value === "" ? "an empty string" : "a string";
  if (value === null || value === undefined || typeof value === "boolean") return String(value);
  if (!isObject(value)) return `a ${typeof value}`;
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "an array";
  return isContainer(value) && !types.isMap(value) && !types.isSet(value) ? "an object" : `a ${className(value)}`;
}

const maxValuesOf = (kinds: Iterable<string>) => ([...kinds].includes("a string") ? MAX_CATEGORIES : 1);

/** The shape of some values that stand at one path. It looks at no more than `maxValues` of their parts. */
export function shapeOfData(path: string, values: readonly unknown[], maxValues = MAX_VALUES): DataShape {
  const [root, steps] = [newNode(), new Map<string, string>()];
  let left = maxValues;
  function visit(node: ShapeNode, given: unknown, depth: number): void {
    if (depth > MAX_DEPTH) left = -1;
    if (--left < 0) return;
    const value = dataOf(given);
    node.kinds.add(kindOfValue(value));
    if (node.values.size <= MAX_CATEGORIES) {
      if (typeof value === "string") node.values.add(formatOf(value));
      else if (typeof value === "number") node.values.add(value);
    }
    if (!isContainer(value)) return;
    const below = (step: string, member: unknown) => visit(cached(node.children, step, newNode), member, depth + 1);
    if (Array.isArray(value) || types.isSet(value) || types.isMap(value)) {
      for (const member of value.values()) if (left >= 0) below(ITEMS, member);
      return;
    }
    const keys = Object.keys(value).filter((key) => ownValue(value, key) !== undefined);
    const isDictionary = keys.length > MAX_KEYS || node.children.size > 4 * MAX_KEYS;
    const own = keys.map((key) => (isDictionary ? ANY_KEY : cached(steps, key, () => stepOf(key))));
    node.required = isDictionary ? [] : (node.required?.filter((step) => own.includes(step)) ?? [...new Set(own)]);
    for (const [at, key] of keys.entries()) if (left >= 0) below(own[at] as string, ownValue(value, key));
  }
  for (const value of values) visit(root, value, 0);

  const entries: [string, PathShape][] = [];
  function flatten(at: string, { kinds, values, required, children }: ShapeNode): void {
    const isOpen = values.size > maxValuesOf(kinds);
    const hashes = isOpen ? undefined : Array.from(values, (value) => shortHash(JSON.stringify(value)).slice(0, 10));
    entries.push([at, { kinds: [...kinds], required, values: hashes, count: values.size }]);
    for (const [step, child] of children) if (entries.length <= MAX_PATHS) flatten(`${at}/${step}`, child);
  }
  if (left >= 0) flatten(path, root);
  const isWhole = left >= 0 && entries.length <= MAX_PATHS;
  return isWhole ? Object.fromEntries(entries) : { [path]: { kinds: [TOO_LARGE], count: 0 } };
}

export const isTooLarge = (shape: DataShape): boolean =>
  Object.values(shape).some(({ kinds }) => kinds.includes(TOO_LARGE));

const union = (a: readonly string[], b: readonly string[]) => [...new Set([...a, ...b])];

function mergePath(a: PathShape | undefined, b: PathShape): PathShape {
  if (!a) return b;
  const kinds = union(a.kinds, b.kinds);
  const values = a.values && b.values && union(a.values, b.values);
  return {
    kinds,
    required:
      a.required && b.required ? a.required.filter((key) => b.required?.includes(key)) : (a.required ?? b.required),
    values: values && values.length <= maxValuesOf(kinds) ? values : undefined,
    count: a.count + b.count,
  };
}

/** Puts `*` for the keys of each of these objects. */
function withDictionaries(shape: DataShape, dictionaries: ReadonlySet<string>): DataShape {
  if (dictionaries.size === 0) return shape;
  const merged = new Map<string, PathShape>();
  for (const [path, met] of Object.entries(shape)) {
    const general = path
      .split("/")
      .reduce((at, step) => `${at}/${dictionaries.has(at) && step !== ITEMS ? ANY_KEY : step}`);
    merged.set(general, mergePath(merged.get(general), dictionaries.has(general) ? { ...met, required: [] } : met));
  }
  return Object.fromEntries(merged);
}

const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

const dictionariesIn = (...shapes: DataShape[]) =>
  new Set(shapes.flatMap((shape) => Object.keys(shape).filter((path) => path.endsWith(`/${ANY_KEY}`))).map(parentOf));

/** The shape of all the data of both. */
export function mergeShapes(a: DataShape, b: DataShape): DataShape {
  const known = dictionariesIn(a, b);
  const merged = new Map(Object.entries(withDictionaries(a, known)));
  for (const [path, met] of Object.entries(withDictionaries(b, known))) {
    if (merged.has(path) || merged.size < 2 * MAX_PATHS) merged.set(path, mergePath(merged.get(path), met));
  }
  const keyCounts = new Map<string, number>();
  for (const path of merged.keys()) keyCounts.set(parentOf(path), (keyCounts.get(parentOf(path)) ?? 0) + 1);
  const found = [...keyCounts].filter(
    ([path, count]) => count > MAX_OPTIONAL_KEYS && merged.get(path)?.required?.length === 0,
  );
  return withDictionaries(Object.fromEntries(merged), new Set(found.map(([path]) => path)));
}

function noveltyAt(met: PathShape | undefined, { kinds, required, values }: PathShape): string | undefined {
  if (!met) return "is new";
  const kind = kinds.find((one) => !met.kinds.includes(one));
  if (kind) return `is ${kind}`;
  const lacking = required && met.required?.find((key) => !required.includes(key));
  if (lacking) return `has no ${lacking}`;
  const known = met.values;
  const isClosed = known && (known.length === 1 || met.count >= MIN_REPEATS * known.length);
  return isClosed && !values?.every((value) => known.includes(value)) ? "has a new value" : undefined;
}

/** The first way in which `shape` goes beyond `met`, such as "inputs/invoice/discount is new". */
export function noveltyOf(shape: DataShape, met: DataShape): string | undefined {
  const dictionaries = dictionariesIn(met);
  for (const [path, here] of Object.entries(withDictionaries(shape, dictionaries))) {
    const novelty = noveltyAt(Object.hasOwn(met, path) ? met[path] : undefined, here);
    if (novelty) return `${path} ${novelty}`;
  }
  return undefined;
}

export const resultPath = (name: string): string => `result of ${stepOf(name)}`;

/** The part of a shape that is about the results of calls. */
export const resultsIn = (shape: DataShape): DataShape =>
  Object.fromEntries(Object.entries(shape).filter(([path]) => path.startsWith(resultPath(""))));
