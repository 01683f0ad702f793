import type { TraceInvoke } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { statedUsageNote } from "../notes.js";
import { modelTurnsOf, programUseOf } from "../saved-programs.js";
import { sentMessagesOf } from "../sent-messages.js";
import { compact, type PageContext } from "./context.js";
import { plural } from "./format.js";
import { discardedCallFold, modelCallParts } from "./model-call.js";
import type { Fold, Grammar, PageInvoke, PagePart, PageTurn, TextBlock } from "./page-data.js";
import { pageTurn } from "./turn.js";

const STARTED_BY = {
  agent: undefined,
  host: "started by a host function",
  tool: "started by a tool",
  hook: "started by a hook",
};

export const outcomeOf = ({ outcome, error }: TraceInvoke): PageInvoke["outcome"] =>
  outcome === "failed" && error?.name === "PausedError" ? "paused" : outcome;

export function grammarOf({ language = "" }: TraceInvoke): Grammar | undefined {
  if (/^python/i.test(language)) return "python";
  return /^(type|java)script/i.test(language) ? "typescript" : undefined;
}

/** The error that an invoke ended with. A cancellation or a pause is no fault. */
export const endingErrorBlock = (invoke: TraceInvoke, { blocks }: PageContext): TextBlock | undefined =>
  invoke.error && {
    ...blocks.error("Ended with", invoke.error),
    isExpected: ["cancelled", "paused"].includes(outcomeOf(invoke)),
  };

function headParts(invoke: TraceInvoke, context: PageContext): PagePart[] {
  const { blocks } = context;
  const { conversation, value, error, inputs, opening, turns, discarded = [] } = invoke;
  const last = turns.at(-1);
  const elsewhere = (isShown: boolean) => (isShown ? "elsewhere" : undefined);
  const isErrorShown = [last?.error, last?.queries.at(-1)?.error].some((each) => each?.message === error?.message);
  const errorBlock = endingErrorBlock(invoke, context);
  const inputsFold: Fold = {
    kind: "fold",
    label: "Inputs",
    summary: terminalLine(inputs.map(({ name }) => name).join(", "), 200),
    blocks: inputs.map(({ name, preview, scope }) =>
      blocks.text("value", `${terminalLine(name)}${scope ? " (scope)" : ""}`, preview, "typescript"),
    ),
  };
  const unsentFold = (): Fold => ({
    kind: "fold",
    label: "Prompt",
    summary: plural(opening.length, "message"),
    note: "not sent",
    blocks: opening.map((message) => blocks.message(message)),
  });
  const hasCall = turns.some(({ queries }) => queries.some(({ side }) => !side));
  return [
    ...compact<PagePart>(
      conversation &&
        !conversation.isCode && { ...blocks.text("said", "User", conversation.text), repeats: "elsewhere" },
      value && { ...blocks.value("Result", value), repeats: elsewhere(last?.value?.preview === value.preview) },
      errorBlock && { ...errorBlock, repeats: elsewhere(isErrorShown) },
      inputs.length > 0 && inputsFold,
      opening.length > 0 && !hasCall && unsentFold(),
    ),
    ...discarded.map((query) => discardedCallFold(query, context)),
  ];
}

function factsOf(invoke: TraceInvoke): string[] {
  const { language, startedBy, depth, byHook, key, isSummary } = invoke;
  const queries = isSummary ? [] : modelTurnsOf(invoke).flatMap((turn) => turn.queries);
  const models = new Set(queries.flatMap(({ model, side }) => (side ? [] : [model])));
  return compact(
    [...models].join(", "),
    language,
    key !== undefined && `key ${key}`,
    depth > 1 && STARTED_BY[startedBy],
    byHook && "result set by a hook",
  )
    .filter(Boolean)
    .map((fact) => terminalLine(fact));
}

function turnsOf(invoke: TraceInvoke, context: PageContext): PageTurn[] {
  const sent = sentMessagesOf(invoke);
  const turnContext = { ...context, grammar: grammarOf(invoke) };
  return invoke.turns.map((turn, index, turns) => {
    const queries = invoke.isSummary ? [] : turn.queries;
    const modelCalls = queries.flatMap((query) => modelCallParts(query, sent.get(query) ?? [], context));
    return pageTurn({ ...turn, end: turn.end ?? turns[index + 1]?.start }, modelCalls, turnContext);
  });
}

export type RowContent = Omit<PageInvoke, "title" | "detail" | "parent" | "depth" | "inTrial">;

export function invokeContent(invoke: TraceInvoke, context: PageContext): RowContent {
  const program = programUseOf(invoke);
  return {
    outcome: outcomeOf(invoke),
    program: program && { ...program, id: terminalLine(program.id) },
    facts: factsOf(invoke),
    notice: statedUsageNote(invoke),
    span: context.spanOf(invoke),
    usage: invoke.usage,
    totalUsage: invoke.totalUsage,
    parts: headParts(invoke, context),
    turns: turnsOf(invoke, context),
  };
}
