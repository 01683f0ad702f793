import type { TraceCall, TracePatch, TraceQuery, TraceTurn } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import { programOfTurn } from "../saved-programs.js";
import type { BlockBuilder } from "./blocks.js";
import { cost, duration, plural } from "./format.js";
import type { Fold, Grammar, PagePart, PageTurn, TextBlock, TimeSpan } from "./page-data.js";

export interface TimedEvent {
  start?: number | undefined;
  end?: number | undefined;
}

interface PageTurnContext {
  blocks: BlockBuilder;
  grammar: Grammar | undefined;
  /** Converts to the page's time. An event with no recorded end lasts until its invoke ends. */
  spanOf(timed: TimedEvent): TimeSpan | undefined;
}

export const compact = <T>(...items: (T | undefined | false)[]): T[] =>
  items.filter((item) => item !== undefined && item !== false) as T[];

const took = ({ start, end }: TimedEvent) =>
  start === undefined || end === undefined ? undefined : duration(end - start);

const HOOK_FACTS = { supplied: "not run: a hook supplied the result", replaced: "a hook replaced the result" };
const FINISH_FACTS = { stop: undefined, length: "cut off by the length limit", filter: "stopped by a content filter" };

function usageFacts({ sent, reply }: TraceQuery): string[] {
  if (reply?.program) return ["no model call"];
  if (!sent) return reply ? ["reply supplied by a hook"] : [];
  const usage = reply?.usage;
  const cached = usage?.cachedTokens ? ` (${formatCount(usage.cachedTokens)} cached)` : "";
  return compact(
    usage && `${formatCount(usage.inputTokens)} in${cached}`,
    usage && `${formatCount(usage.outputTokens)} out`,
    reply?.costUsd !== undefined && cost(reply.costUsd),
    reply?.finish && FINISH_FACTS[reply.finish],
  );
}

function patchFold(label: string, patch: TracePatch, blocks: BlockBuilder): Fold {
  const added = patch.flatMap((piece) => (Array.isArray(piece) ? [] : [piece]));
  const kept = patch.reduce((sum, piece) => sum + (Array.isArray(piece) ? piece[1] - piece[0] : 0), 0);
  return {
    kind: "fold",
    label,
    note: `${plural(kept, "message")} kept, ${formatCount(added.length)} new`,
    blocks: added.flatMap((message) => blocks.message(message)),
  };
}

function queryParts(query: TraceQuery, blocks: BlockBuilder): PagePart[] {
  const { side, edit, view, reply, error } = query;
  const failure = error && { ...blocks.error("Model call failed", error), echo: error.name === "CancelledError" };
  if (side) {
    return [
      {
        kind: "fold",
        label: "Side call by a hook",
        note: compact(terminalLine(query.model), ...usageFacts(query), took(query)).join(" · "),
        failed: error !== undefined,
        blocks: [
          ...side.flatMap((message) => blocks.message(message)),
          ...compact(reply && blocks.text("prose", "Reply", reply.text), failure),
        ],
      },
    ];
  }
  return compact<PagePart>(
    edit && patchFold("Transcript edited by a hook", edit, blocks),
    view && patchFold("Messages changed for this call", view, blocks),
    failure,
  );
}

function folded(block: TextBlock): Fold {
  return { kind: "fold", label: block.label, blocks: [{ ...block, label: "" }] };
}

function replyParts(turn: TraceTurn, { blocks, grammar }: PageTurnContext): PagePart[] {
  const { reply, editedReply, code, error, observation } = turn;
  const program = programOfTurn(turn);
  const programLabel = program && `Program ${terminalLine(program.id)}`;
  const prose = (label: string, text: string | undefined) =>
    text !== undefined && text.trim() !== code?.trim() && blocks.text("prose", label, text);
  const replies = compact(prose(programLabel ?? "Reply", reply), prose("Reply as hooks left it", editedReply));
  if (code === undefined) return replies;
  // Finds the innermost stack frame that is in this turn's code: the first that names no earlier turn.
  const line = error && /^ {2}at line (\d+): /m.exec(observation?.slice(observation.lastIndexOf("<error>")) ?? "")?.[1];
  const block = {
    ...blocks.text("code", programLabel ?? "Code", code, grammar),
    errorLine: line ? Number(line) : undefined,
  };
  return [...replies.map(folded), block];
}

function callFold(call: TraceCall, blocks: BlockBuilder): Fold {
  const { name, argument, value, error, outcome, started, indirect } = call;
  const state = outcome === "unfinished" ? (started ? "unfinished" : "held back") : !started && "not run";
  return {
    kind: "fold",
    label: terminalLine(name),
    summary: terminalLine(argument.preview, 200),
    note: compact(error && terminalLine(error.name), state, indirect && "by a hook or tool", took(call)).join(" · "),
    failed: outcome === "throw",
    blocks: compact(
      blocks.value("Argument", argument),
      value && blocks.value("Result", value),
      error && blocks.error("Error", error),
    ),
  };
}

function resultParts({ output, value, error, ending, observation }: TraceTurn, blocks: BlockBuilder): PagePart[] {
  const rejected = ending === "rejected";
  return compact<PagePart>(
    output !== "" && blocks.text("output", "Output", output),
    value && blocks.value(rejected ? "Tried to return" : "Returned", value),
    error && blocks.error(rejected ? "Rejected" : ending === "throw" ? "Thrown" : "Error", error),
    observation !== undefined &&
      observation !== output &&
      folded({ ...blocks.text("prose", "What the model was told", observation), echo: true }),
  );
}

export function pageTurn(turn: TraceTurn, context: PageTurnContext): PageTurn {
  const { blocks, spanOf } = context;
  const spans = (list: readonly TimedEvent[]) =>
    list.flatMap(({ start, end = turn.end }) => compact(spanOf({ start, end })));
  // An attempt that a killed process never finished is over by the time that the next one begins.
  const attempts = turn.queries.map(({ start = turn.start, end }, at) => ({
    start,
    end: end ?? turn.queries[at + 1]?.start ?? turn.codeStart,
  }));
  const main = turn.queries.findLast(({ side }) => !side);
  return {
    ending: turn.ending,
    failed: turn.error !== undefined,
    facts: compact(...(main ? usageFacts(main) : []), took(turn), turn.byHook && HOOK_FACTS[turn.byHook]),
    span: spanOf(turn),
    work: {
      model: spans(attempts.filter((_, at) => !turn.queries[at]?.reply?.program)),
      code: spans([{ start: turn.codeStart }]),
      tool: spans(turn.calls),
    },
    before: [
      ...turn.queries.flatMap((query) => queryParts(query, blocks)),
      ...(turn.reasoning ? [folded(blocks.text("prose", "Reasoning", turn.reasoning))] : []),
      ...replyParts(turn, context),
    ],
    calls: turn.calls.map((call) => callFold(call, blocks)),
    children: [],
    after: resultParts(turn, blocks),
  };
}
