import { constants } from "node:buffer";
import { posix } from "node:path";
import type { Message } from "../../core/model.js";
import { plural } from "../../hooks/format.js";
import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { checkTrace, walkInvokes } from "../../journal/tree.js";
import { UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { summaryNote } from "../notes.js";
import { codeSpan, type InvokeLinker, list, overview, summaryLine, turnParts, usageText } from "./sections.js";

export interface MarkdownOptions {
  /** `"directory"` gives many files, by their relative paths. Default: `"file"`. */
  layout?: "file" | "directory";
}

/** File systems limit the length of a path, so the folder of a deeper invoke starts again under `deeper/`. */
const MAX_LEVELS = 8;

interface InvokeLocation {
  readonly number: number;
  readonly parent: TraceInvoke | undefined;
  /** Built from numbers alone, so that no text from the trace reaches a path. */
  readonly folder: string;
}

function locationsOf(trace: Trace): Map<TraceInvoke, InvokeLocation> {
  const locations = new Map<TraceInvoke, InvokeLocation>();
  const next = new Map<TraceInvoke, { parent?: TraceInvoke; under: string }>();
  for (const invoke of walkInvokes(trace.roots)) {
    const number = locations.size + 1;
    const { parent, under = "" } = next.get(invoke) ?? {};
    const folder = posix.join(under.split("/").length > MAX_LEVELS ? "deeper" : under, `invoke-${number}`);
    locations.set(invoke, { number, parent, folder });
    for (const { children } of invoke.turns)
      for (const child of children) next.set(child, { parent: invoke, under: folder });
  }
  return locations;
}

function summary(trace: Trace, invokes: number, link: InvokeLinker): string[] {
  const { foreign, roots, usage } = trace;
  return [
    "# Trace",
    `${plural(roots.length, "run")} with ${plural(invokes, "invoke")}: ${usageText(usage)}.`,
    ...[summaryNote(roots)].filter((note) => note !== undefined),
    ...(foreign ? [`Written by ${codeSpan(`${foreign.name} ${foreign.version}`)}.`] : []),
    ...(foreign?.missing?.map((path) => `It refers to ${codeSpan(path)}, which was not read.`) ?? []),
    ...list(roots.map((root) => summaryLine(root, link))),
  ];
}

type Layout = NonNullable<MarkdownOptions["layout"]>;

/** The paragraphs of the summary, of an invoke or of a turn, and the file that they have in a directory. */
interface MarkdownSection {
  readonly path: string;
  readonly paragraphs: readonly string[];
}

/** Makes one section at a time, so that a large trace is never in memory a second time. */
function* sectionsOf(trace: Trace, layout: Layout): Generator<MarkdownSection> {
  const locations = locationsOf(trace);
  const isOneFile = layout === "file";
  const linkFrom =
    (here: string): InvokeLinker =>
    (invoke) => {
      const { number, folder } = locations.get(invoke) as InvokeLocation;
      const target = isOneFile ? `#invoke-${number}` : posix.relative(`/${here}`, `/${folder}/README.md`);
      return `[Invoke ${number}](${target})`;
    };
  const systems = new Map<string, TraceInvoke>();
  yield { path: "README.md", paragraphs: summary(trace, locations.size, linkFrom("")) };
  for (const [invoke, { number, parent, folder }] of locations) {
    const link = linkFrom(folder);
    const firstShownIn = ({ role, content }: Message) => {
      const earlier = systems.get(content);
      if (role === "system" && !earlier) systems.set(content, invoke);
      return earlier;
    };
    const links = isOneFile ? [] : invoke.turns.map((_, at) => `[Turn ${at}](turn-${at}.md)`);
    const contents = links.length > 0 ? ["Turns:", ...list(links)] : [];
    const head = [`${isOneFile ? "##" : "#"} Invoke ${number}`, ...overview(invoke, { link, parent, firstShownIn })];
    yield { path: `${folder}/README.md`, paragraphs: [...head, ...contents] };
    for (const [at, turn] of invoke.turns.entries()) {
      const heading = isOneFile ? `### Turn ${at}` : `# Turn ${at} of ${link(invoke)}`;
      yield { path: `${folder}/turn-${at}.md`, paragraphs: [heading, ...turnParts(turn, invoke, link)] };
    }
  }
}

function* chunksOf(sections: Iterable<MarkdownSection>): Generator<string> {
  let separator = "";
  for (const { paragraphs } of sections) {
    for (const paragraph of paragraphs) {
      yield `${separator}${paragraph}\n`;
      separator = "\n";
    }
  }
}

function joined(chunks: Iterable<string>): string {
  let text = "";
  for (const chunk of chunks) {
    if (text.length + chunk.length > constants.MAX_STRING_LENGTH) {
      throw new UsageError("The trace is too long for one string; use streamMarkdown.");
    }
    text += chunk;
  }
  return text;
}

/** The files of the directory layout, by their relative paths. */
export function* markdownFiles(trace: Trace): Generator<[path: string, text: string]> {
  for (const section of sectionsOf(trace, "directory")) yield [section.path, joined(chunksOf([section]))];
}

/** The text of `toMarkdown(trace)` in chunks, for `writeFile` or a stream. It may be longer than any one string can. */
export function streamMarkdown(trace: Trace): Iterable<string> {
  checkTrace("streamMarkdown", trace);
  return chunksOf(sectionsOf(trace, "file"));
}

/** The trace for people to read: one text, or a page for each invoke and each turn. */
export function toMarkdown(trace: Trace, options?: { layout?: "file" }): string;
export function toMarkdown(trace: Trace, options: { layout: "directory" }): Record<string, string>;
export function toMarkdown(trace: Trace, options?: MarkdownOptions): string | Record<string, string>;
export function toMarkdown(trace: Trace, options: MarkdownOptions = {}): string | Record<string, string> {
  checkTrace("toMarkdown", trace);
  checkKeys("toMarkdown", options, ["layout"]);
  const { layout = "file" } = options;
  if (layout !== "file" && layout !== "directory") {
    throw new UsageError(`toMarkdown's layout must be "file" or "directory".`);
  }
  return layout === "file" ? joined(streamMarkdown(trace)) : Object.fromEntries(markdownFiles(trace));
}
