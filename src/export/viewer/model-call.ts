import { lengthOfPatch } from "../../journal/patch.js";
import type { TracePatch, TraceQuery } from "../../journal/trace.js";
import { isCutOff } from "../../journal/tree.js";
import { terminalLine } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import { compact, msOf, type PageContext, took } from "./context.js";
import { cost, plural } from "./format.js";
import type { Fold, ModelCallFigures, PagePart } from "./page-data.js";

const FINISH_FACTS = { stop: undefined, length: "cut off by the length limit", filter: "stopped by a content filter" };

function figuresOf(query: TraceQuery, { spanOf }: PageContext): ModelCallFigures {
  const { reply, error } = query;
  // A request that the provider refused cost nothing, unless the provider said otherwise.
  const refused = { usage: { inputTokens: 0, outputTokens: 0 }, costUsd: 0 };
  const { usage, costUsd } = reply ?? (error?.usage || isCutOff(query) ? error : refused) ?? {};
  const { inputTokens, outputTokens } = usage ?? {};
  return { start: spanOf(query)?.[0], ms: msOf(query), inputTokens, outputTokens, costUsd };
}

function noteOf(query: TraceQuery, { costUsd }: ModelCallFigures): string {
  const { sent, reply, error } = query;
  if (!sent) return compact("not sent", reply && !reply.program && "a hook supplied the reply").join(" · ");
  const usage = (reply ?? error)?.usage;
  const cached = usage?.cachedTokens ? ` (${formatCount(usage.cachedTokens)} cached)` : "";
  return compact(
    query.count !== undefined && `${plural(query.count, "call")} together`,
    !reply && !error && "no reply",
    reply?.finish && FINISH_FACTS[reply.finish],
    usage && `${formatCount(usage.inputTokens)} in${cached}`,
    usage && `${formatCount(usage.outputTokens)} out`,
    costUsd === undefined ? "cost unknown" : (reply || costUsd > 0) && cost(costUsd),
    took(query),
  ).join(" · ");
}

function callFold(label: string, query: TraceQuery, context: PageContext): Fold {
  const figures = figuresOf(query, context);
  const modelCall = query.sent ? figures : undefined;
  return { kind: "fold", label, note: noteOf(query, figures), failed: Boolean(query.error), blocks: [], modelCall };
}

function summaryOf({ side, model, edit, view }: TraceQuery, messages: TracePatch, { isForeign }: PageContext): string {
  return compact(
    plural(lengthOfPatch(messages), "message"),
    edit && (isForeign ? "context edited" : "transcript edited by a hook"),
    view && "changed by a hook for this call",
    // ATIF has the steps of a run, and not the requests.
    isForeign && "rebuilt from the steps",
    side && terminalLine(model),
  ).join(" · ");
}

/** A model call with all its messages, and its error. */
export function modelCallParts(query: TraceQuery, sent: TracePatch, context: PageContext): PagePart[] {
  const { blocks } = context;
  const { side, reply, error } = query;
  const fold = callFold(side ? "Side call by a hook" : query.sent ? "Model call" : "Prompt", query, context);
  fold.summary = summaryOf(query, sent, context);
  const messages = sent.map((piece) =>
    Array.isArray(piece) ? piece : fold.blocks.push({ ...blocks.message(piece), repeats: "inPart" }) - 1,
  );
  if (!side) fold.messages = messages;
  else if (reply) fold.blocks.push(blocks.text("prose", "Reply", reply.text));
  return compact<PagePart>(fold, error && blocks.error("Model call failed", error));
}

/** The turns that such a call belonged to are gone from the trace, and its messages with them. */
export const discardedCallFold = (query: TraceQuery, context: PageContext): Fold => ({
  ...callFold("Call discarded when the run diverged", query, context),
  blocks: compact(query.reply && context.blocks.text("prose", "Reply", query.reply.text)),
});
