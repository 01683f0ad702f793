// The shape of data: which kinds of value occur at each path. A program serves only data of a shape that it has seen.
import { types } from "node:util";
import { shortHash } from "../../journal/upgrade/wording.js";
import { className, isObject } from "../../values/kinds.js";
import { cached } from "../../values/once.js";
import { isCollection, isContainer } from "../../values/plain-data.js";
import { dataOf } from "../../values/readonly-view.js";
import { clip } from "../../values/text.js";
import { fieldsOf, isReadOnce } from "./objects.js";
import { type DataWalk, MAX_DEPTH, MAX_VALUES, SLICE_VALUES } from "./slices.js";

/** What has been seen at one path. */
interface PathShape {
  readonly kinds: readonly string[];
  /** The keys that every object here had. */
  readonly required?: readonly string[];
  /** Hashes of the strings and numbers here. Absent once there were too many, which is usually two. */
  readonly values?: readonly string[];
  /** Hashes of the formats of the strings here. Absent once there were too many to be categories. */
  readonly formats?: readonly string[];
  /** The number of different formats in each call, summed over the calls. */
  readonly count: number;
}

/** By path, such as "inputs/invoice/lines/[]/price". Stored programs hold these, so the rules below never change. */
export type DataShape = Readonly<Record<string, PathShape>>;

/** The string literals in a program's source, in lower case. A value that equals one counts as a separate kind. */
export interface ProgramVocabulary {
  readonly literals: readonly string[];
  /**
   * The literals that are in neither the task nor the model's own code. They may be the keys of a lookup table that
   * holds only the answers which the program was shown.
   */
  readonly tableKeys: readonly string[];
}

export const MAX_LITERAL_CHARS = 60;

/** Whether a number could name something, as a status code does. Smaller ones are in every program. */
export const isCodeNumber = (number: number): boolean => Number.isInteger(number) && number > 100;

const ITEMS = "[]";
const ANY_KEY = "*";
const MAX_CATEGORIES = 12;
/** The strings at a path count as categories once each has been seen this often on average. */
const MIN_REPEATS = 3;
/** In a string up to this long, digits count only as a format, so that "A-17" is like "A-204" and unlike "17/A". */
const MAX_FORMAT_CHARS = 24;
/** An object with more keys is a dictionary. */
const MAX_KEYS = 64;
/** Objects with more optional keys than this are dictionaries too. If they share no key, the limit is a third of it. */
const MAX_OPTIONAL_KEYS = 24;
const MAX_PATHS = 2_000;

const TOO_LARGE = "too much data";
const TABLE_KEY = "a key of the program's table";
const LITERAL = "the literal ";

interface ShapeNode {
  readonly kinds: Set<string>;
  readonly values: Set<string | number>;
  readonly formats: Set<string>;
  readonly children: Map<string, ShapeNode>;
  required?: string[];
}

const newNode = (): ShapeNode => ({ kinds: new Set(), values: new Set(), formats: new Set(), children: new Map() });
const formatOf = (text: string) => (text.length > MAX_FORMAT_CHARS ? text : text.replace(/\d+/g, "9"));

/**
 * Escapes a key as a step of a path, so it has no slash and is not `[]` or `*`. Keys that contain a long number are
 * reduced to their format.
 */
const stepOf = (key: string) =>
  clip(/\d{3}/.test(key) ? formatOf(key) : key, 80).replace(/[%/*[]/g, (mark) => `%${mark.charCodeAt(0)}`);

function kindOfValue(value: unknown): string {
  if (typeof value === "number") return Number.isFinite(value) ? (value < 0 ? "a negative number" : "a number") : "NaN";
  if (typeof value === "string") return value === "" ? "an empty string" : "a string";
  if (value === null || value === undefined || typeof value === "boolean") return String(value);
  if (!isObject(value)) return `a ${typeof value}`;
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "an array";
  return isContainer(value) && !isCollection(value) ? "an object" : `a ${className(value)}`;
}

/** An instance whose fields may be data, as those of an ORM's row are. */
const isRowLike = (value: unknown): value is object =>
  isObject(value) &&
  typeof value !== "function" &&
  !types.isProxy(value) &&
  !ArrayBuffer.isView(value) &&
  !isReadOnce(value);

const kindsByLiteral = new WeakMap<ProgramVocabulary, Map<string, string[]>>();

const literalKindsOf = (vocabulary: ProgramVocabulary) =>
  cached(kindsByLiteral, vocabulary, () => {
    const kindsOf = (text: string) => [
      LITERAL + JSON.stringify(text),
      ...(vocabulary.tableKeys.includes(text) ? [TABLE_KEY] : []),
    ];
    return new Map(vocabulary.literals.map((text) => [text, kindsOf(text)]));
  });

function noteValue(node: ShapeNode, value: unknown, literals: ReadonlyMap<string, string[]>): void {
  node.kinds.add(kindOfValue(value));
  if (typeof value !== "string" && typeof value !== "number") return;
  if (node.values.size <= MAX_CATEGORIES) node.values.add(value);
  if (typeof value === "string" && node.formats.size <= MAX_CATEGORIES) node.formats.add(formatOf(value));
  if (literals.size === 0 || (typeof value === "string" ? value.length > MAX_LITERAL_CHARS : !isCodeNumber(value)))
    return;
  for (const kind of literals.get(String(value).trim().toLowerCase()) ?? []) node.kinds.add(kind);
}

/** How many distinct values a path remembers: several for a lookup table's keys, and otherwise only a constant. */
const maxValuesOf = (kinds: readonly string[]) => (kinds.includes(TABLE_KEY) ? MAX_CATEGORIES : 1);

const hashesOf = (values: ReadonlySet<unknown>, max: number) =>
  values.size > max ? undefined : Array.from(values, (value) => shortHash(JSON.stringify(value)).slice(0, 10));

function flatten(path: string, root: ShapeNode): DataShape | undefined {
  const nodes: [string, ShapeNode][] = [[path, root]];
  for (const [at, { children }] of nodes) {
    for (const [step, child] of children) if (nodes.push([`${at}/${step}`, child]) > MAX_PATHS) return undefined;
  }
  const pathShapeOf = ({ kinds, required, values, formats }: ShapeNode): PathShape => ({
    kinds: [...kinds],
    required,
    values: hashesOf(values, maxValuesOf([...kinds])),
    formats: hashesOf(formats, MAX_CATEGORIES),
    count: formats.size,
  });
  return Object.fromEntries(nodes.map(([at, node]) => [at, pathShapeOf(node)]));
}

/** Computes the shape of the values at one path, for a program with this vocabulary. */
export function* shapeWalk(
  path: string,
  values: readonly unknown[],
  vocabulary: ProgramVocabulary,
): DataWalk<DataShape> {
  const [root, steps, literals] = [newNode(), new Map<string, string>(), literalKindsOf(vocabulary)];
  const tooLarge = { [path]: { kinds: [TOO_LARGE], count: 0 } };
  const unopened: [node: ShapeNode, container: object, depth: number, isInInstance: boolean][] = [];
  let count = 0;
  function visit(node: ShapeNode, given: unknown, depth: number, isInInstance: boolean): void {
    const value = dataOf(given);
    noteValue(node, value, literals);
    if (isContainer(value)) unopened.push([node, value, depth + 1, isInInstance]);
    // An instance inside another instance is not opened, since it may be something like a connection.
    else if (!isInInstance && isRowLike(value)) unopened.push([node, value, depth + 1, true]);
  }
  for (const value of values) visit(root, value, 0, false);
  for (let next = unopened.pop(); next; next = unopened.pop()) {
    const [node, container, depth, isInInstance] = next;
    const fields = isCollection(container)
      ? []
      : fieldsOf(container).filter(([key, member]) => member !== undefined && !(isInInstance && key.startsWith("_")));
    const isDictionary = fields.length > MAX_KEYS || node.children.size > 4 * MAX_KEYS;
    const own = fields.map(([key]) => (isDictionary ? ANY_KEY : cached(steps, key, () => stepOf(key))));
    if (isDictionary) node.required = [];
    else if (!isCollection(container))
      node.required = node.required?.filter((step) => own.includes(step)) ?? [...new Set(own)];
    let at = 0;
    for (const member of isCollection(container) ? container.values() : fields.map(([, field]) => field)) {
      if (++count > MAX_VALUES || depth > MAX_DEPTH) return tooLarge;
      visit(cached(node.children, own[at++] ?? ITEMS, newNode), member, depth, isInInstance);
      if (count % SLICE_VALUES === 0) yield;
    }
  }
  return flatten(path, root) ?? tooLarge;
}

const withoutKinds = (shape: DataShape, isDropped: (kind: string) => boolean): DataShape =>
  Object.fromEntries(
    Object.entries(shape).map(([path, seen]) => [
      path,
      { ...seen, kinds: seen.kinds.filter((kind) => !isDropped(kind)) },
    ]),
  );

/** The shape without the kinds that stand for the program's individual literals. */
export const withoutLiterals = (shape: DataShape): DataShape => withoutKinds(shape, (kind) => kind.startsWith(LITERAL));

/** The shape as it would be for a program with no literals. */
export const withoutVocabulary = (shape: DataShape): DataShape =>
  withoutKinds(withoutLiterals(shape), (kind) => kind === TABLE_KEY);

function unionUpTo(max: number, a: readonly string[] | undefined, b: readonly string[] | undefined) {
  const union = a && b && [...new Set([...a, ...b])];
  return union && union.length <= max ? union : undefined;
}

function mergePath(a: PathShape | undefined, b: PathShape): PathShape {
  if (!a) return b;
  const kinds = [...new Set([...a.kinds, ...b.kinds])];
  const common = b.required && a.required?.filter((key) => b.required?.includes(key));
  return {
    kinds,
    required: common ?? a.required ?? b.required,
    values: unionUpTo(maxValuesOf(kinds), a.values, b.values),
    formats: unionUpTo(MAX_CATEGORIES, a.formats, b.formats),
    count: a.count + b.count,
  };
}

/** Puts `*` for the keys of each of these objects. */
function withDictionaries(shape: DataShape, dictionaries: ReadonlySet<string>): DataShape {
  if (dictionaries.size === 0) return shape;
  const merged = new Map<string, PathShape>();
  for (const [path, seen] of Object.entries(shape)) {
    const general = path
      .split("/")
      .reduce((at, step) => `${at}/${dictionaries.has(at) && step !== ITEMS ? ANY_KEY : step}`);
    merged.set(general, mergePath(merged.get(general), dictionaries.has(general) ? { ...seen, required: [] } : seen));
  }
  return Object.fromEntries(merged);
}

const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

const dictionariesIn = (...shapes: DataShape[]) =>
  new Set(shapes.flatMap((shape) => Object.keys(shape).filter((path) => path.endsWith(`/${ANY_KEY}`))).map(parentOf));

/** The shape that covers the data of both shapes. */
export function mergeShapes(a: DataShape, b: DataShape): DataShape {
  const known = dictionariesIn(a, b);
  const merged = new Map(Object.entries(withDictionaries(a, known)));
  for (const [path, seen] of Object.entries(withDictionaries(b, known))) {
    if (merged.has(path) || merged.size < 2 * MAX_PATHS) merged.set(path, mergePath(merged.get(path), seen));
  }
  const keyCounts = new Map<string, number>();
  for (const path of merged.keys()) keyCounts.set(parentOf(path), (keyCounts.get(parentOf(path)) ?? 0) + 1);
  const found = [...keyCounts].filter(([path, count]) => {
    const common = merged.get(path)?.required?.length;
    return common !== undefined && count - common > MAX_OPTIONAL_KEYS / (common > 0 ? 1 : 3);
  });
  return withDictionaries(Object.fromEntries(merged), new Set(found.map(([path]) => path)));
}

const isWithin = (values: readonly string[] | undefined, known: readonly string[] | undefined) =>
  values !== undefined && known !== undefined && values.every((value) => known.includes(value));

function noveltyAt(seen: PathShape | undefined, { kinds, required, values, formats }: PathShape): string | undefined {
  if (!seen) return "is new";
  const kind = kinds.find((one) => one === TOO_LARGE || !seen.kinds.includes(one));
  if (kind) return `is ${kind}`;
  const lacking = required && seen.required?.find((key) => !required.includes(key));
  if (lacking) return `has no ${lacking}`;
  if ((seen.values || seen.kinds.includes(TABLE_KEY)) && !isWithin(values, seen.values)) return "has a new value";
  const areCategories = seen.formats && (seen.formats.length === 1 || seen.count >= MIN_REPEATS * seen.formats.length);
  return areCategories && !isWithin(formats, seen.formats) ? "has a new value" : undefined;
}

/** The first way in which `shape` goes beyond `seen`, such as "inputs/invoice/discount is new". */
export function noveltyOf(shape: DataShape, seen: DataShape): string | undefined {
  const dictionaries = dictionariesIn(seen);
  for (const [path, here] of Object.entries(withDictionaries(shape, dictionaries))) {
    const novelty = noveltyAt(Object.hasOwn(seen, path) ? seen[path] : undefined, here);
    if (novelty) return `${path} ${novelty}`;
  }
  return undefined;
}

export const outcomePath = (name: string, kind: "return" | "throw"): string =>
  `${kind === "return" ? "result" : "error"} of ${stepOf(name)}`;

/** The part of a shape that is about the results and errors of calls. */
export const outcomesIn = (shape: DataShape): DataShape =>
  Object.fromEntries(Object.entries(shape).filter(([path]) => /^(result|error) of /.test(path)));
