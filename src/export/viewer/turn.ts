import type { TraceCall, TracePatch, TraceQuery, TraceTurn } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import type { Blocks } from "./blocks.js";
import { cost, duration, plural } from "./format.js";
import type { Block, Fold, Grammar, PageTurn, Part, Span } from "./page-data.js";

export interface Timed {
  start?: number | undefined;
  end?: number | undefined;
}

export interface Setting {
  blocks: Blocks;
  grammar: Grammar | undefined;
  /** Work with no end lasts as long as its invoke. */
  spanOf(timed: Timed): Span | undefined;
}

export const present = <T>(...items: (T | undefined | false)[]): T[] =>
  items.filter((item) => item !== undefined && item !== false) as T[];

const took = ({ start, end }: Timed) => (start === undefined || end === undefined ? undefined : duration(end - start));

const HOOK_FACTS = { supplied: "not run: a hook supplied the result", replaced: "a hook replaced the result" };
const FINISH_FACTS = { stop: undefined, length: "cut off by the length limit", filter: "stopped by a content filter" };

function spending({ sent, reply }: TraceQuery): string[] {
  if (!sent) return reply ? ["reply supplied by a hook"] : [];
  const usage = reply?.usage;
  const cached = usage?.cachedTokens ? ` (${formatCount(usage.cachedTokens)} cached)` : "";
  return present(
    usage && `${formatCount(usage.inputTokens)} in${cached}`,
    usage && `${formatCount(usage.outputTokens)} out`,
    reply?.costUsd !== undefined && cost(reply.costUsd),
    reply?.finish && FINISH_FACTS[reply.finish],
  );
}

function patchFold(label: string, patch: TracePatch, blocks: Blocks): Fold {
  const added = patch.flatMap((piece) => (Array.isArray(piece) ? [] : [piece]));
  const kept = patch.reduce((sum, piece) => sum + (Array.isArray(piece) ? piece[1] - piece[0] : 0), 0);
  return {
    kind: "fold",
    label,
    note: `${plural(kept, "message")} kept, ${formatCount(added.length)} new`,
    blocks: added.flatMap((message) => blocks.message(message)),
  };
}

function queryParts(query: TraceQuery, blocks: Blocks): Part[] {
  const { side, edit, view, reply, error } = query;
  const failure = error && { ...blocks.error("Model call failed", error), echo: error.name === "CancelledError" };
  if (side) {
    return [
      {
        kind: "fold",
        label: "Side call by a hook",
        note: present(terminalLine(query.model), ...spending(query), took(query)).join(" · "),
        failed: error !== undefined,
        blocks: [
          ...side.flatMap((message) => blocks.message(message)),
          ...present(reply && blocks.text("prose", "Reply", reply.text), failure),
        ],
      },
    ];
  }
  return present<Part>(
    edit && patchFold("Transcript edited by a hook", edit, blocks),
    view && patchFold("Messages changed for this call", view, blocks),
    failure,
  );
}

function folded(block: Block): Fold {
  return { kind: "fold", label: block.label, blocks: [{ ...block, label: "" }] };
}

function replyParts({ reply, editedReply, code, error, observation }: TraceTurn, { blocks, grammar }: Setting): Part[] {
  const prose = (label: string, text: string | undefined) =>
    text !== undefined && text.trim() !== code?.trim() && blocks.text("prose", label, text);
  const replies = present(prose("Reply", reply), prose("Reply as hooks left it", editedReply));
  if (code === undefined) return replies;
  // The first frame that names no earlier turn is the innermost one in this code.
  const line = error && /^ {2}at line (\d+): /m.exec(observation?.slice(observation.lastIndexOf("<error>")) ?? "")?.[1];
  const block = { ...blocks.text("code", "Code", code, grammar), errorLine: line ? Number(line) : undefined };
  return [...replies.map(folded), block];
}

function callFold(call: TraceCall, blocks: Blocks): Fold {
  const { name, argument, value, error, outcome, started, indirect } = call;
  const state = outcome === "unfinished" ? (started ? "unfinished" : "held back") : !started && "not run";
  return {
    kind: "fold",
    label: terminalLine(name),
    summary: terminalLine(argument.preview, 200),
    note: present(error && terminalLine(error.name), state, indirect && "by a hook or tool", took(call)).join(" · "),
    failed: outcome === "throw",
    blocks: present(
      blocks.value("Argument", argument),
      value && blocks.value("Result", value),
      error && blocks.error("Error", error),
    ),
  };
}

function resultParts({ output, value, error, ending, observation }: TraceTurn, blocks: Blocks): Part[] {
  const rejected = ending === "rejected";
  return present<Part>(
    output !== "" && blocks.text("output", "Output", output),
    value && blocks.value(rejected ? "Tried to return" : "Returned", value),
    error && blocks.error(rejected ? "Rejected" : ending === "throw" ? "Thrown" : "Error", error),
    observation !== undefined &&
      observation !== output &&
      folded({ ...blocks.text("prose", "What the model was told", observation), echo: true }),
  );
}

export function pageTurn(turn: TraceTurn, setting: Setting): PageTurn {
  const { blocks, spanOf } = setting;
  const spans = (list: readonly Timed[]) =>
    list.flatMap(({ start, end = turn.end }) => present(spanOf({ start, end })));
  // An attempt that a killed process never finished is over by the time that the next one begins.
  const attempts = turn.queries.map(({ start = turn.start, end }, at) => ({
    start,
    end: end ?? turn.queries[at + 1]?.start ?? turn.codeStart,
  }));
  const main = turn.queries.findLast(({ side }) => !side);
  return {
    ending: turn.ending,
    failed: turn.error !== undefined,
    facts: present(...(main ? spending(main) : []), took(turn), turn.byHook && HOOK_FACTS[turn.byHook]),
    span: spanOf(turn),
    work: {
      model: spans(attempts),
      code: spans([{ start: turn.codeStart }]),
      tool: spans(turn.calls),
    },
    before: [
      ...turn.queries.flatMap((query) => queryParts(query, blocks)),
      ...(turn.reasoning ? [folded(blocks.text("prose", "Reasoning", turn.reasoning))] : []),
      ...replyParts(turn, setting),
    ],
    calls: turn.calls.map((call) => callFold(call, blocks)),
    children: [],
    after: resultParts(turn, blocks),
  };
}
