import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { walkInvokes } from "../../journal/tree.js";
import { terminalLine } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import { statedUsageNote, summaryNote } from "../notes.js";
import { BlockBuilder } from "./blocks.js";
import { compact, type TimedEvent } from "./context.js";
import { type ConversationGroup, conversationContent, groupConversations } from "./conversation.js";
import { plural } from "./format.js";
import { invokeContent } from "./invoke.js";
import type { PageData, PageInvoke, TimeSpan } from "./page-data.js";
import { titlesOf } from "./titles.js";

const MAX_LISTED_FILES = 3;

type RowSource = TraceInvoke | ConversationGroup;
type TreeEntry = Pick<PageInvoke, "title" | "detail" | "parent"> & { source: RowSource };

const isConversation = (source: RowSource): source is ConversationGroup => "conversationId" in source;

const childrenByTurn = (source: RowSource): TraceInvoke[][] =>
  isConversation(source) ? source.messages.map(({ invokes }) => invokes) : source.turns.map(({ children }) => children);

/** Every row, each followed by its descendants. */
function inTreeOrder(roots: readonly TraceInvoke[]): TreeEntry[] {
  const [entries, stack]: [TreeEntry[], TreeEntry[]] = [[], []];
  const pushAll = (siblings: Pick<TreeEntry, "source" | "parent">[]) => {
    const titles = titlesOf(siblings.flatMap(({ source }) => (isConversation(source) ? [] : [source])));
    for (const { source, parent } of siblings.toReversed()) {
      const title = isConversation(source)
        ? { title: `Conversation ${terminalLine(source.conversationId)}` }
        : titles.pop();
      stack.push({ source, parent, ...title } as TreeEntry);
    }
  };
  pushAll(groupConversations(roots).map((source) => ({ source })));
  for (let next = stack.pop(); next; next = stack.pop()) {
    const invoke = entries.push(next) - 1;
    pushAll(
      childrenByTurn(next.source).flatMap((children, turn) =>
        children.map((source) => ({ source, parent: { invoke, turn } })),
      ),
    );
  }
  return entries;
}

/** The earliest and the latest time in the trace. */
function extentOf(roots: readonly TraceInvoke[]): TimeSpan | undefined {
  let [first, last] = [Infinity, -Infinity];
  const extend = ({ start, end }: TimedEvent) => {
    for (const time of compact(start, end)) [first, last] = [Math.min(first, time), Math.max(last, time)];
  };
  for (const invoke of walkInvokes(roots)) {
    extend(invoke);
    for (const turn of invoke.turns) [turn, { start: turn.codeStart }, ...turn.queries, ...turn.calls].forEach(extend);
  }
  return first <= last ? [first, last] : undefined;
}

function noticesOf({ roots, usage: { cutOffCalls }, foreign }: Trace): string[] {
  const missing = foreign?.missing ?? [];
  const listed = missing.slice(0, MAX_LISTED_FILES).map((path) => terminalLine(path));
  const more = missing.length > listed.length ? ` and ${formatCount(missing.length - listed.length)} more` : "";
  const differing = [...walkInvokes(roots)].filter(statedUsageNote).length;
  return compact(
    summaryNote(roots),
    missing.length > 0 && `Parts of this run are in files that could not be opened: ${listed.join(", ")}${more}.`,
    differing > 0 &&
      `The totals here add up the steps. For ${plural(differing, "invoke")}, the file's final_metrics state other totals.`,
    cutOffCalls !== undefined &&
      `The totals leave out ${plural(cutOffCalls, "model call")} whose reply was not recorded, which the provider may have billed.`,
  );
}

export function flatten(trace: Trace): PageData {
  const { roots, usage, foreign } = trace;
  const [began, ended] = extentOf(roots) ?? [];
  const blocks = new BlockBuilder();
  const contextUntil = (limit = ended) => ({
    blocks,
    isForeign: foreign !== undefined,
    spanOf: ({ start, end = limit }: TimedEvent): TimeSpan | undefined =>
      start === undefined || end === undefined || began === undefined
        ? undefined
        : [start - began, Math.max(start, end) - began],
  });

  const invokes: PageInvoke[] = [];
  for (const { source, ...place } of inTreeOrder(roots)) {
    const parent = place.parent && invokes[place.parent.invoke];
    if (place.parent) parent?.turns[place.parent.turn]?.children.push(invokes.length);
    const content = isConversation(source)
      ? conversationContent(source, contextUntil())
      : invokeContent(source, contextUntil(source.end));
    const inTrial = parent?.inTrial || content.program?.outcome === "trial" || undefined;
    invokes.push({ ...place, depth: (parent?.depth ?? 0) + 1, inTrial, ...content });
  }
  const [first, ...others] = invokes.filter(({ parent }) => !parent);
  return {
    title: first && others.length === 0 ? first.title : plural(others.length + (first ? 1 : 0), "run"),
    source: foreign && terminalLine(`${foreign.name} ${foreign.version}`),
    notices: noticesOf(trace),
    began,
    usage,
    invokes,
    texts: blocks.texts,
  };
}
