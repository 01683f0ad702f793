import { currentContext } from "../core/context.js";
import { descriptionOf, isTool } from "../values/describe.js";
import { callableLines } from "../values/members.js";
import { oncePerKey } from "../values/once.js";
import { withTypes } from "../values/preview.js";
import { newPreviewContext, type PreviewContext } from "../values/preview-context.js";
import { signatureOf } from "../values/signature.js";
import { clip, formatCount } from "../values/text.js";

export interface Entry {
  /** How code reaches the object that holds it. Absent for a variable. */
  readonly holder?: string;
  readonly key: string;
  readonly path: string;
  readonly fn: object;
}

type Reading = Pick<PreviewContext, "hides" | "readSources">;

const IN_FULL = 5;
const BY_NAME = 30;
const ENTRY_CHARS = 3_000;
const QUERY_CHARS = 500;
const NAME_WEIGHT = 3;

/** The words of a name or a text, cut so that "issues" finds "issue" and "creating" finds "create". */
function stemsOf(text: string): Set<string> {
  const words =
    text
      .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  return new Set(words.map((word) => word.replace(/(?<=.{3})(ies|ing|ed|es|e|y|(?<!s)s)$/, "")));
}

async function aboutText(fn: object, readSources: boolean): Promise<string> {
  const described = descriptionOf(fn);
  if (described !== undefined || isTool(fn)) return described ?? "";
  const { kind, forms, owner } = await signatureOf(fn, readSources);
  return [kind === "class" ? owner?.doc : "", ...forms.map(({ doc }) => doc)].join(" ");
}

const indexes = new WeakMap<object, Promise<{ entry: Entry; name: Set<string>; about: Set<string> }[]>>();

/** Best first. A rare word counts for more than a common one, and a word of the name for more than one of the text. */
async function ranked(entries: readonly Entry[], query: string, readSources: boolean): Promise<Entry[]> {
  const read = async (entry: Entry) => {
    const about = stemsOf(clip(await aboutText(entry.fn, readSources), ENTRY_CHARS));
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
export async function searchEntries(entries: readonly Entry[], query: unknown, reading: Reading): Promise<string> {
  if (typeof query !== "string") throw new TypeError('Give one string of keywords, such as "create issue".');
  const wanted = clip(query.trim(), QUERY_CHARS);
  const exact = entries.filter(({ key, path }) => key === wanted || path === wanted);
  const matches = [...new Set([...exact, ...(await ranked(entries, wanted, reading.readSources))])];
  const showing = newPreviewContext(reading);
  if (matches.length === 0)
    return marked("Nothing matches; try other words, or the name of one of the objects.", showing);

  const count = Math.min(IN_FULL, exact.length || IN_FULL);
  const texts: string[] = [];
  for (const { path, fn } of matches.slice(0, count)) {
    const text = await withTypes(showing, () => callableLines(path, fn, showing));
    texts.push(exact.length > 0 || text.length <= ENTRY_CHARS ? text : `${clip(text, ENTRY_CHARS)} (search its name)`);
  }
  const others = matches.slice(count, count + BY_NAME).map(({ path }) => path);
  const rest = matches.length - count - others.length;
  if (others.length > 0) texts.push(`Also: ${others.join(", ")}${rest > 0 ? ` and ${formatCount(rest)} more` : ""}`);
  return marked(texts.join("\n"), showing);
}

/** The agent will print the text, in which all but the descriptions is the runtime's wording. */
function marked(text: string, { functions }: PreviewContext): string {
  const described = [...functions.values()].flatMap(({ doc }) => doc.split("\n")).filter((line) => line.trim() !== "");
  const pieces = described.reduce((parts, line) => parts.flatMap((part) => part.split(line)), [text]);
  for (const piece of pieces) if (piece.trim() !== "") currentContext().position?.turn?.markWording(piece);
  return text;
}
