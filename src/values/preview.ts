import { types } from "node:util";
import { appendedTextOf, descriptionOf } from "./describe.js";
import { UsageError } from "./errors.js";
import { handleKind } from "./handles.js";
import { isImage } from "./image.js";
import { inferType } from "./infer-type.js";
import { inspectBounded, inspectShort, ownValue, shownKeys, sizeOf } from "./inspect-short.js";
import { isObject, isPlainObject } from "./kinds.js";
import { callableLines, declaredKindOf, holdsFunctions, inspectOptionsFor, objectLines } from "./members.js";
import { newPreviewContext, type PreviewContext, type PropertyFilter } from "./preview-context.js";
import { dataOf, isView } from "./readonly-view.js";
import { columnSummaries, roomForWhole, tablesIn } from "./tables.js";
import { clip, cutMiddle, formatCount } from "./text.js";

interface Preview {
  /** A word, such as "string", "Array" or a class name. */
  readonly kind: string;
  readonly text: string;
}

const MAX_LITERAL_CHARS = 4_000;
const SAMPLE_LIMITS = { chars: 700, items: 3, stringChars: 120, depth: 5 };
const TURN_LIMITS = { chars: 700, items: 4, stringChars: 200, depth: 2 };
const HISTORY_KEYS = "code,error,output,reply";
const HISTORY_TEXT =
  "of an earlier agent, oldest first, each with reply, code, output and error. When you need something that it saw " +
  "or did, search them in code and print only the parts that match. The first is:";
const MAX_TYPE_CHARS = 600;
const MAX_DECLARATION_CHARS = 4_000;
const MAX_LIBRARY_DECLARATION_CHARS = 1_000;
const HANDLE_TEXTS = {
  model: "An opaque handle, for the model option of invoke.",
  hook: "An opaque handle, for the hooks option of invoke.",
  repl: "An opaque handle.",
  protocol: "An opaque handle.",
};

/** What the model reads about a variable, in about `maxChars` characters at most. */
export async function preview(
  name: string,
  value: unknown,
  maxChars: number,
  context = newPreviewContext(),
): Promise<Preview> {
  try {
    const own = appendedTextOf(value) === undefined ? context : { ...context, isDescribed: true };
    const text = typeof value === "string" ? value : await previewText(name, value, maxChars, own);
    const note = (count: string) => `${count} characters not shown; ${name} is whole in the REPL`;
    // The agent has to search such a long string in code anyway, so a short excerpt is enough.
    const shown = text === value && text.length > maxChars ? Math.min(maxChars, MAX_LITERAL_CHARS) : maxChars;
    const body = cutMiddle(text, shown, note);
    // A function's lines have it already.
    const appended = typeof value === "function" ? undefined : appendedTextOf(value);
    return {
      kind: isImage(value) ? "image" : await declaredKindOf(value, context),
      text: appended ? `${body}\n${cutMiddle(appended, maxChars)}` : body,
    };
  } catch (error) {
    // A UsageError means that a tool's input is not a valid schema. Anything else was thrown by a proxy's trap.
    if (error instanceof UsageError) throw error;
    return { kind: typeof value, text: "It cannot be previewed." };
  }
}

async function previewText(name: string, value: unknown, maxChars: number, context: PreviewContext): Promise<string> {
  if (typeof value === "function") return withTypeDeclarations(context, () => callableLines(name, value, context));
  if (!isObject(value)) return inspectShort(value);
  const described = descriptionOf(value);
  if (described !== undefined) return described;
  if (isView(value)) return previewText(name, dataOf(value), maxChars, context);
  const handle = handleKind(value);
  if (handle) return HANDLE_TEXTS[handle];
  if (types.isPromise(value)) return "Await it.";
  if (isPlainObject(value) ? holdsFunctions(value) : !isData(value)) {
    return withTypeDeclarations(context, () => objectLines(name, value, context));
  }
  return dataText(name, value, maxChars, context);
}

function dataText(name: string, value: object, maxChars: number, context: PreviewContext): string {
  const { hides, images } = context;
  const attached = images.length;
  const common = inspectOptionsFor(context);
  const whole = (limit: number) => {
    const chars = Math.min(limit, maxChars);
    const { text, complete } = inspectBounded(value, {
      chars,
      items: Infinity,
      stringChars: chars,
      depth: 12,
      ...common,
    });
    if (!complete) images.length = attached;
    return complete ? text : undefined;
  };
  const small = whole(MAX_LITERAL_CHARS);
  if (small !== undefined) return small;
  if (isHistory(value)) {
    const first = inspectBounded(ownValue(value, 0), { ...TURN_LIMITS, ...common }).text;
    return `${formatCount(value.length)} turns ${HISTORY_TEXT}\n${first}`;
  }
  const tables = tablesIn(value, hides);
  const room = roomForWhole(tables);
  const table = room > MAX_LITERAL_CHARS ? whole(room) : undefined;
  if (table !== undefined) return `${sizeText(value, hides)}.\n${table}`;
  const typed = Array.isArray(value) || isPlainObject(value);
  const type = typed ? ` Type of a sample: ${clip(inferType([value], hides), MAX_TYPE_CHARS)}` : "";
  const [heading, sample] = [
    `${sizeText(value, hides)}.${type}`,
    inspectBounded(value, { ...SAMPLE_LIMITS, ...common }).text,
  ];
  const summarized = [heading, ...columnSummaries(name, tables, hides), sample].join("\n");
  // A summary that was cut could lose the line which says that it is of a sample.
  return summarized.length <= maxChars ? summarized : `${heading}\n${sample}`;
}

/** A copy of `__history__`, as a hand-over passes on. Its preview says what it is for, in place of a table's. */
export function isHistory(value: unknown): value is unknown[] {
  const isTurn = (entry: unknown) => isPlainObject(entry) && Object.keys(entry).sort().join() === HISTORY_KEYS;
  return Array.isArray(value) && isTurn(ownValue(value, 0)) && isTurn(ownValue(value, value.length - 1));
}

/** The lines from `write`, followed by the type declarations that they mention and that have not been shown yet. */
export async function withTypeDeclarations(context: PreviewContext, write: () => Promise<string[]>): Promise<string> {
  const shown = context.types.size;
  const lines = await write();
  // A declaration would name the properties that are hidden.
  if (context.hides || context.types.size === shown) return lines.join("\n");
  const room = { user: MAX_DECLARATION_CHARS, library: MAX_LIBRARY_DECLARATION_CHARS };
  for (const declaration of [...context.types].slice(shown)) {
    const author = context.libraryTypes.has(declaration) ? "library" : "user";
    room[author] -= declaration.length;
    if (room[author] >= 0) lines.push(declaration);
    else context.types.delete(declaration);
  }
  return lines.join("\n");
}

const DATA_TESTS = [types.isMap, types.isSet, types.isDate, types.isRegExp, types.isTypedArray, types.isAnyArrayBuffer];
const isData = (value: object) => Array.isArray(value) || value instanceof Error || DATA_TESTS.some((is) => is(value));

function sizeText(object: object, hides?: PropertyFilter): string {
  if (Array.isArray(object) || types.isTypedArray(object)) return `${formatCount(sizeOf(object))} items`;
  if (types.isMap(object) || types.isSet(object)) return `${formatCount(sizeOf(object))} entries`;
  return `${formatCount(shownKeys(object, hides).length)} keys`;
}
