import type { Brief } from "../core/protocol.js";
import { appendedTextOf, descriptionOf, isTool } from "../values/describe.js";
import { callableLines } from "../values/members.js";
import { oncePerKey } from "../values/once.js";
import { withTypeDeclarations } from "../values/preview.js";
import { newPreviewContext, type PreviewContext } from "../values/preview-context.js";
import { signatureOf } from "../values/signature.js";
import { clip, formatCount } from "../values/text.js";

export interface ToolEntry {
  /** The path of the object that holds the function. Absent if the function is itself a variable. */
  readonly holder?: string;
  readonly key: string;
  readonly path: string;
  readonly fn: object;
}

type SearchOptions = Pick<PreviewContext, "hides" | "readSources"> & Pick<Brief, "markOutput">;

const MAX_FULL_MATCHES = 5;
const MAX_NAMED_MATCHES = 30;
const MAX_ENTRY_CHARS = 3_000;
const MAX_QUERY_CHARS = 500;
const NAME_WEIGHT = 3;

/** The words of a name or a text, stemmed so that "issues" finds "issue" and "creating" finds "create". */
function stemsOf(text: string): Set<string> {
  const spaced = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  const words = spaced.match(/[\p{L}\p{N}]+/gu) ?? [];
  return new Set(words.map((word) => word.replace(/(?<=.{3})(ies|ing|ed|es|e|y|(?<!s)s)$/, "")));
}

async function documentationOf(fn: object, readSources: boolean): Promise<string> {
  const described = descriptionOf(fn);
  if (described !== undefined || isTool(fn)) return described ?? "";
  const { kind, forms, owner } = await signatureOf(fn, readSources);
  return [kind === "class" ? owner?.doc : "", ...forms.map(({ doc }) => doc)].join(" ");
}

const indexes = new WeakMap<object, Promise<{ entry: ToolEntry; name: Set<string>; about: Set<string> }[]>>();

/** Best match first. Rare words outweigh common ones, and words in a name outweigh those in its documentation. */
async function ranked(entries: readonly ToolEntry[], query: string, readSources: boolean): Promise<ToolEntry[]> {
  const read = async (entry: ToolEntry) => {
    const about = stemsOf(
      clip(`${appendedTextOf(entry.fn) ?? ""} ${await documentationOf(entry.fn, readSources)}`, MAX_ENTRY_CHARS),
    );
    return { entry, name: stemsOf(entry.path), about };
  };
  const indexing = oncePerKey(indexes, entries, () => Promise.all(entries.map(read)));
  const scored = (await indexing).map((indexed) => ({ ...indexed, score: 0 }));
  for (const stem of stemsOf(query)) {
    const matches = scored.filter(({ name, about }) => name.has(stem) || about.has(stem));
    const rarity = Math.log(1 + scored.length / matches.length);
    for (const match of matches) match.score += rarity * (match.name.has(stem) ? NAME_WEIGHT + 1 / match.name.size : 1);
  }
  const found = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  return found.map(({ entry }) => entry);
}

/** Text for the model: the best matches as a prompt would show them, and the names of the next best. */
export async function searchEntries(entries: readonly ToolEntry[], query: unknown, options: SearchOptions) {
  if (typeof query !== "string") throw new TypeError('Give one string of keywords, such as "create issue".');
  const wanted = clip(query.trim(), MAX_QUERY_CHARS);
  const exact = entries.filter(({ key, path }) => key === wanted || path === wanted);
  const matches = [...new Set([...exact, ...(await ranked(entries, wanted, options.readSources))])];
  const context = newPreviewContext(options);
  if (matches.length === 0)
    return markRuntimeWording("Nothing matches; try other words, or the name of one of the objects.", context, options);

  const count = Math.min(MAX_FULL_MATCHES, exact.length || MAX_FULL_MATCHES);
  const texts: string[] = [];
  for (const { path, fn } of matches.slice(0, count)) {
    const text = await withTypeDeclarations(context, () => callableLines(path, fn, context));
    const isWhole = exact.length > 0 || text.length <= MAX_ENTRY_CHARS;
    texts.push(isWhole ? text : `${clip(text, MAX_ENTRY_CHARS)} (search its name)`);
  }
  const others = matches.slice(count, count + MAX_NAMED_MATCHES).map(({ path }) => path);
  const rest = matches.length - count - others.length;
  if (others.length > 0) texts.push(`Also: ${others.join(", ")}${rest > 0 ? ` and ${formatCount(rest)} more` : ""}`);
  return markRuntimeWording(texts.join("\n"), context, options);
}

/** Marks all of the text but the functions' docs as the runtime's wording, so that replay survives a rewording. */
function markRuntimeWording(text: string, { functions }: PreviewContext, { markOutput }: SearchOptions): string {
  const described = [...functions.values()].flatMap(({ doc }) => doc.split("\n")).filter((line) => line.trim() !== "");
  const pieces = described.reduce((parts, line) => parts.flatMap((part) => part.split(line)), [text]);
  for (const piece of pieces) if (piece.trim() !== "") markOutput?.(piece);
  return text;
}
