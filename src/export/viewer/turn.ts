import { messagesAddedBy } from "../../journal/patch.js";
import type { TraceCall, TraceTurn } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { programOfTurn } from "../saved-programs.js";
import { errorLineOf, errorOfTurn } from "../turn-errors.js";
import type { BlockBuilder } from "./blocks.js";
import { compact, type PageContext, type TimedEvent, took } from "./context.js";
import type { Fold, Grammar, PagePart, PageTurn, TextBlock } from "./page-data.js";

interface TurnContext extends PageContext {
  grammar: Grammar | undefined;
}

const HOOK_FACTS = { supplied: "not run: a hook supplied the result", replaced: "a hook replaced the result" };

function folded(block: TextBlock): Fold {
  return { kind: "fold", label: block.label, blocks: [{ ...block, label: "" }] };
}

function replyParts(turn: TraceTurn, errorLine: number | undefined, { blocks, grammar }: TurnContext): PagePart[] {
  const { reply, editedReply, code } = turn;
  const program = programOfTurn(turn);
  const programLabel = program && `Program ${terminalLine(program.id)}`;
  const prose = (label: string, text: string | undefined) =>
    text !== undefined && text.trim() !== code?.trim() && blocks.text("prose", label, text);
  const replies = compact(prose(programLabel ?? "Reply", reply), prose("Reply as hooks left it", editedReply));
  if (code !== undefined) {
    return [...replies.map(folded), { ...blocks.text("code", programLabel ?? "Code", code, grammar), errorLine }];
  }
  // A reply with a syntax error is shown as code, so that its line can be marked.
  if (errorLine !== undefined) Object.assign(replies.at(-1) ?? {}, { kind: "code", grammar, errorLine });
  return replies;
}

function toolCallFold(call: TraceCall, { blocks, isForeign }: PageContext): Fold {
  const { name, argument, value, error, outcome, started, indirect } = call;
  const state = outcome === "unfinished" ? (started ? "unfinished" : "held back") : !started && "not run";
  return {
    kind: "fold",
    label: terminalLine(name),
    summary: terminalLine(argument.preview, 200),
    note: compact(error && terminalLine(error.name), state, indirect && "by a hook or tool", took(call)).join(" · "),
    failed: outcome === "throw",
    blocks: compact<TextBlock>(
      blocks.value("Argument", argument),
      // In a foreign trace, the results of a turn's calls are its output.
      value && { ...blocks.value("Result", value), repeats: isForeign ? "elsewhere" : undefined },
      error && blocks.error("Error", error),
    ),
  };
}

const ERROR_LABELS: Partial<Record<TraceTurn["ending"], string>> = { rejected: "Rejected", throw: "Thrown" };

function resultParts(turn: TraceTurn, blocks: BlockBuilder): PagePart[] {
  const { output, value, ending, nextTranscript } = turn;
  const error = errorOfTurn(turn);
  return [
    ...compact(
      output !== "" && blocks.text("output", "Output", output),
      value && blocks.value(ending === "rejected" ? "Tried to return" : "Returned", value),
      error && blocks.error(ERROR_LABELS[ending] ?? "Error", error),
    ),
    ...messagesAddedBy(nextTranscript).map((message) => blocks.message(message)),
  ];
}

function workOf(turn: TraceTurn, { spanOf }: PageContext): PageTurn["work"] {
  const spans = (list: readonly TimedEvent[]) =>
    list.flatMap(({ start, end = turn.end }) => compact(spanOf({ start, end })));
  // An attempt that a killed process never finished is over by the time that the next one begins.
  const attempts = turn.queries.map(({ start = turn.start, end }, at) => ({
    start,
    end: end ?? turn.queries[at + 1]?.start ?? turn.codeStart,
  }));
  return {
    model: spans(attempts.filter((_, at) => !turn.queries[at]?.reply?.program)),
    code: spans([{ start: turn.codeStart }]),
    tool: spans(turn.calls),
  };
}

export function pageTurn(turn: TraceTurn, modelCalls: PagePart[], context: TurnContext): PageTurn {
  const { blocks, spanOf } = context;
  const errorLine = errorLineOf(turn);
  const [whole, inCode] = [took(turn), took({ start: turn.codeStart, end: turn.end })];
  return {
    ending: turn.ending === "noCode" && errorLine !== undefined ? "syntaxError" : turn.ending,
    failed: turn.error !== undefined || turn.ending === "noCode",
    facts: compact(
      programOfTurn(turn) && "no model call",
      turn.byHook && HOOK_FACTS[turn.byHook],
      inCode && `code ${inCode}`,
      whole && `whole turn ${whole}`,
    ),
    span: spanOf(turn),
    work: workOf(turn, context),
    before: [
      ...modelCalls,
      ...(turn.reasoning ? [folded(blocks.text("prose", "Reasoning", turn.reasoning))] : []),
      ...replyParts(turn, errorLine, context),
    ],
    calls: turn.calls.map((call) => toolCallFold(call, context)),
    children: [],
    after: resultParts(turn, blocks),
  };
}
