import { constants } from "node:buffer";
import { posix } from "node:path";
import type { Message } from "../../core/model.js";
import { plural } from "../../hooks/format.js";
import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { checkTrace, walkInvokes } from "../../journal/tree.js";
import { UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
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
    ...(foreign ? [`Written by ${codeSpan(`${foreign.name} ${foreign.version}`)}.`] : []),
    ...(foreign?.missing?.map((path) => `It refers to ${codeSpan(path)}, which was not read.`) ?? []),
    ...list(roots.map((root) => summaryLine(root, link))),
  ];
}

function page(parts: readonly string[]): string {
  if (parts.reduce((length, part) => length + part.length + 2, 0) > constants.MAX_STRING_LENGTH) {
    throw new UsageError('The trace is too long for one file; use { layout: "directory" }.');
  }
  return `${parts.join("\n\n")}\n`;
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
  const locations = locationsOf(trace);
  const linkFrom =
    (here: string): InvokeLinker =>
    (invoke) => {
      const { number, folder } = locations.get(invoke) as InvokeLocation;
      const target = layout === "file" ? `#invoke-${number}` : posix.relative(`/${here}`, `/${folder}/README.md`);
      return `[Invoke ${number}](${target})`;
    };
  const systems = new Map<string, TraceInvoke>();
  const top = summary(trace, locations.size, linkFrom(""));
  const files: Record<string, string> = { "README.md": page(top) };
  const sections = [top];
  for (const [invoke, { number, parent, folder }] of locations) {
    const link = linkFrom(folder);
    const firstShownIn = ({ role, content }: Message) => {
      const earlier = systems.get(content);
      if (role === "system" && !earlier) systems.set(content, invoke);
      return earlier;
    };
    const head = overview(invoke, { link, parent, firstShownIn });
    const turns = invoke.turns.map((turn) => turnParts(turn, invoke, link));
    if (layout === "file") {
      sections.push([`## Invoke ${number}`, ...head, ...turns.flatMap((parts, at) => [`### Turn ${at}`, ...parts])]);
      continue;
    }
    const contents = list(turns.map((_, at) => `[Turn ${at}](turn-${at}.md)`));
    files[`${folder}/README.md`] = page([
      `# Invoke ${number}`,
      ...head,
      ...(turns.length ? ["Turns:"] : []),
      ...contents,
    ]);
    for (const [at, parts] of turns.entries()) {
      files[`${folder}/turn-${at}.md`] = page([`# Turn ${at} of ${link(invoke)}`, ...parts]);
    }
  }
  return layout === "file" ? page(sections.flat()) : files;
}
