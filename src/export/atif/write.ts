import { createRequire } from "node:module";
import { stringifyChunked } from "@discoveryjs/json-ext";
import { errorText } from "../../hooks/format.js";
import { type AtifTrajectory, EXTENSION_KEY, EXTENSION_VERSION, RUN_CODE } from "../../journal/atif/format.js";
import type { Trace, TraceInvoke, TraceUsage } from "../../journal/trace.js";
import { checkTrace, childrenOf, walkInvokes, withoutUndefined } from "../../journal/tree.js";
import { UsageError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { summaryNote } from "../notes.js";
import { modelTurnsOf } from "../saved-programs.js";
import { jsonOf, modelNameOf, stepsOf, type TextMaker, type UnnumberedStep } from "./steps.js";

/** ATIF nests each child in its parent, and `JSON.stringify` recurses. */
const MAX_LEVELS = 500;

const NOTES =
  "Each turn's code is a call of run_code. The tools that the code called follow in a step that needed no model. " +
  "The final metrics include sub-invokes and the side calls of hooks.";

const runCode = (language = "code") => ({
  type: "function",
  function: {
    name: RUN_CODE,
    description: `Runs ${language} in the agent's REPL.`,
    parameters: { type: "object", properties: { code: { type: "string" } }, required: ["code"] },
  },
});

function documentOf(id: string, trace: Trace, steps: UnnumberedStep[], usage: TraceUsage) {
  const { version } = createRequire(import.meta.url)("../../../package.json");
  return {
    schema_version: "ATIF-v1.8" as const,
    session_id: trace.roots[0]?.id ?? id,
    trajectory_id: id,
    agent: { name: trace.foreign?.name ?? "jaz-ts", version: trace.foreign?.version ?? String(version) },
    steps: steps.map((step, at) => withoutUndefined({ step_id: at + 1, ...step })),
    final_metrics: withoutUndefined({
      total_prompt_tokens: Math.round(usage.inputTokens),
      total_completion_tokens: Math.round(usage.outputTokens),
      total_cached_tokens: Math.round(usage.cachedTokens),
      total_cost_usd: usage.cutOffCalls ? undefined : usage.costUsd,
      total_steps: steps.length,
    }),
  };
}

function trajectoryOf(
  invoke: TraceInvoke,
  trace: Trace,
  children: AtifTrajectory[],
  makeText: TextMaker,
): AtifTrajectory {
  const { id, opening, turns, usage, totalUsage, ...rest } = invoke;
  const { outcome, value, error, language } = invoke;
  const steps = stepsOf(invoke, { foreign: trace.foreign !== undefined, makeText });
  if (steps.length === 0 || outcome === "failed" || outcome === "cancelled") {
    steps.push({ source: "system", message: error ? errorText(error) : "The invoke ended without a turn." });
  }
  const document = documentOf(id, trace, steps, totalUsage);
  const tools = turns.some(({ code }) => code !== undefined) ? [runCode(language)] : undefined;
  // A step that names no model is taken to be this one's, so it is left out where only a program replied.
  const model = modelTurnsOf(invoke)[0]?.queries[0]?.model;
  return withoutUndefined({
    ...document,
    agent: withoutUndefined({ ...document.agent, model_name: modelNameOf(model), tool_definitions: tools }),
    extra: withoutUndefined({
      outcome,
      result: value && jsonOf(value),
      error,
      [EXTENSION_KEY]: { ...rest, opening: opening.length },
    }),
    subagent_trajectories: children.length > 0 ? children : undefined,
  });
}

/** A file holds one trajectory, so several roots (or none) become the sub-agents of one that only lists them. */
function batchOf(trace: Trace, roots: AtifTrajectory[]): AtifTrajectory {
  const results = roots.map(({ trajectory_id }) => ({ subagent_trajectory_ref: [{ trajectory_id }] }));
  const message = `${formatCount(roots.length)} runs.`;
  const step: UnnumberedStep = { source: "system", message, observation: { results } };
  return { ...documentOf("runs", trace, [step], trace.usage), extra: {}, subagent_trajectories: roots };
}

function atifOf(trace: Trace, makeText: TextMaker): AtifTrajectory {
  const made = new Map<TraceInvoke, { trajectory: AtifTrajectory; levels: number }>();
  const of = (invokes: readonly TraceInvoke[]) => invokes.flatMap((invoke) => made.get(invoke) ?? []);
  for (const invoke of [...walkInvokes(trace.roots)].reverse()) {
    const below = of(childrenOf(invoke));
    const levels = 1 + below.reduce((max, child) => Math.max(max, child.levels), 0);
    if (levels > MAX_LEVELS) {
      throw new UsageError(`ATIF is written for up to ${MAX_LEVELS} levels of invokes; export this trace as Markdown.`);
    }
    const children = below.map(({ trajectory }) => trajectory);
    made.set(invoke, { trajectory: trajectoryOf(invoke, trace, children, makeText), levels });
  }
  const roots = of(trace.roots).map(({ trajectory }) => trajectory);
  const top = roots.length === 1 ? (roots[0] as AtifTrajectory) : batchOf(trace, roots);
  const about = withoutUndefined({ version: EXTENSION_VERSION, models: trace.models, foreign: trace.foreign });
  return {
    ...top,
    notes: [NOTES, summaryNote(trace.roots)].filter(Boolean).join(" "),
    extra: { ...top.extra, [`${EXTENSION_KEY}_trace`]: about },
  };
}

/** The trace as an ATIF v1.8 trajectory, ready for `JSON.stringify`. `readTrace` and `replay` lose nothing by it. */
export function toAtif(trace: Trace): AtifTrajectory {
  checkTrace("toAtif", trace);
  return atifOf(trace, (make) => make());
}

/** The JSON text of `toAtif(trace)` in chunks, for `writeFile` or a stream. It may be longer than any one string can. */
export function streamAtif(trace: Trace): Iterable<string> {
  checkTrace("streamAtif", trace);
  // Tool results can be most of a trace, so each is decoded only as it is written.
  const document = atifOf(trace, (make) => ({ toJSON: make }) as unknown as string);
  return (function* () {
    yield* stringifyChunked(document, { space: 2 });
    yield "\n";
  })();
}
