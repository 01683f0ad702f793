import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { modelTurnsOf, programUseOf } from "../saved-programs.js";
import { BlockBuilder } from "./blocks.js";
import { plural } from "./format.js";
import type { Fold, Grammar, PageData, PageInvoke, PagePart, TimeSpan } from "./page-data.js";
import { titlesOf } from "./titles.js";
import { compact, pageTurn, type TimedEvent } from "./turn.js";

type TreeEntry = Pick<PageInvoke, "title" | "detail" | "parent"> & { invoke: TraceInvoke };

const STARTED_BY = {
  agent: undefined,
  host: "started by a host function",
  tool: "started by a tool",
  hook: "started by a hook",
};

/** Every invoke, each followed by its descendants. */
function inTreeOrder(roots: readonly TraceInvoke[]): TreeEntry[] {
  const [entries, stack]: [TreeEntry[], TreeEntry[]] = [[], []];
  const pushAll = (siblings: Pick<TreeEntry, "invoke" | "parent">[]) => {
    const titles = titlesOf(siblings.map(({ invoke }) => invoke));
    for (let at = siblings.length; at--; ) stack.push({ ...siblings[at], ...titles[at] } as TreeEntry);
  };
  pushAll(roots.map((invoke) => ({ invoke })));
  for (let next = stack.pop(); next; next = stack.pop()) {
    const at = entries.push(next) - 1;
    pushAll(
      next.invoke.turns.flatMap(({ children }, turn) =>
        children.map((invoke) => ({ invoke, parent: { invoke: at, turn } })),
      ),
    );
  }
  return entries;
}

/** The earliest and the latest time in the trace. */
function extentOf(entries: readonly TreeEntry[]): TimeSpan | undefined {
  let [first, last] = [Infinity, -Infinity];
  const extend = ({ start, end }: TimedEvent) => {
    for (const time of compact(start, end)) [first, last] = [Math.min(first, time), Math.max(last, time)];
  };
  for (const { invoke } of entries) {
    extend(invoke);
    for (const turn of invoke.turns) [turn, { start: turn.codeStart }, ...turn.queries, ...turn.calls].forEach(extend);
  }
  return first <= last ? [first, last] : undefined;
}

function grammarOf(language = ""): Grammar | undefined {
  if (/^python/i.test(language)) return "python";
  return /^(type|java)script/i.test(language) ? "typescript" : undefined;
}

function invokeParts(invoke: TraceInvoke, blocks: BlockBuilder): PagePart[] {
  const { value, error, outcome, inputs, opening, turns, discarded = [] } = invoke;
  const last = turns.at(-1);
  const seen = [last?.error, last?.queries.at(-1)?.error].some((each) => each?.message === error?.message);
  const isUnsent = turns.length > 0 && modelTurnsOf(invoke).length === 0;
  const inputsFold: Fold = {
    kind: "fold",
    label: "Inputs",
    summary: terminalLine(inputs.map(({ name }) => name).join(", "), 200),
    blocks: inputs.map(({ name, preview, scope }) =>
      blocks.text("value", `${terminalLine(name)}${scope ? " (scope)" : ""}`, preview, "typescript"),
    ),
  };
  const promptFold: Fold = {
    kind: "fold",
    label: "Prompt",
    note: compact(plural(opening.length, "message"), isUnsent && "not sent").join(" · "),
    blocks: opening.flatMap((message) => blocks.message(message)),
  };
  const discardedFold: Fold = {
    kind: "fold",
    label: "Discarded when the run diverged",
    note: plural(discarded.length, "model call"),
    blocks: discarded.flatMap(({ reply }) => (reply ? [blocks.text("prose", "Reply", reply.text)] : [])),
  };
  return compact<PagePart>(
    value && blocks.value("Result", value),
    error && { ...blocks.error("Ended with", error), echo: seen || outcome === "cancelled" },
    inputs.length > 0 && inputsFold,
    opening.length > 0 && promptFold,
    discarded.length > 0 && discardedFold,
  );
}

function factsOf(invoke: TraceInvoke): string[] {
  const { language, startedBy, depth, byHook, key } = invoke;
  const queries = modelTurnsOf(invoke).flatMap((turn) => turn.queries);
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

export function flatten({ roots, usage, foreign }: Trace): PageData {
  const entries = inTreeOrder(roots);
  const [began, ended] = extentOf(entries) ?? [];
  const blocks = new BlockBuilder();
  const spanUntil =
    (limit = ended) =>
    ({ start, end = limit }: TimedEvent): TimeSpan | undefined =>
      start === undefined || end === undefined || began === undefined
        ? undefined
        : [start - began, Math.max(start, end) - began];

  const invokes: PageInvoke[] = [];
  for (const { invoke, ...place } of entries) {
    const spanOf = spanUntil(invoke.end);
    const context = { blocks, spanOf, grammar: grammarOf(invoke.language) };
    const parent = place.parent && invokes[place.parent.invoke];
    if (place.parent) parent?.turns[place.parent.turn]?.children.push(invokes.length);
    const program = programUseOf(invoke);
    invokes.push({
      ...place,
      depth: (parent?.depth ?? 0) + 1,
      outcome: invoke.outcome,
      program: program && { ...program, id: terminalLine(program.id) },
      inTrial: parent?.inTrial || program?.outcome === "trial" || undefined,
      facts: factsOf(invoke),
      span: spanOf(invoke),
      usage: invoke.usage,
      totalUsage: invoke.totalUsage,
      parts: invokeParts(invoke, blocks),
      turns: invoke.turns.map((turn, at, turns) =>
        pageTurn({ ...turn, end: turn.end ?? turns[at + 1]?.start }, context),
      ),
    });
  }
  return {
    title: (roots.length === 1 ? invokes[0]?.title : undefined) ?? plural(roots.length, "run"),
    source: foreign && terminalLine(`${foreign.name} ${foreign.version}`),
    missing: foreign?.missing?.map((path) => terminalLine(path)) ?? [],
    began,
    usage,
    invokes,
    texts: blocks.texts,
  };
}
