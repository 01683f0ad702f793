import type { Message } from "../../core/model.js";
import { dollars, errorText, plural, seconds } from "../../hooks/format.js";
import { addedBy } from "../../journal/patch.js";
import type { TraceCall, TraceInvoke, TraceQuery, TraceTurn, TraceUsage } from "../../journal/trace.js";
import { terminalLine, terminalText } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";

// Whatever comes from a trace goes into a code span or a fence that it cannot close, so it is never read as Markdown.

/** Gives a link to an invoke, from the page that is being written. */
export type Link = (invoke: TraceInvoke) => string;

function ticksFor(text: string, least: number): string {
  let longest = 0;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  return "`".repeat(Math.max(least, longest + 1));
}

export function span(text: string, limit = 200): string {
  const line = terminalLine(text, limit) || " ";
  const [ticks, pad] = [ticksFor(line, 1), line.includes("`") ? " " : ""];
  return ticks + pad + line + pad + ticks;
}

function block(label: string, text: string, language = "text"): string[] {
  const fence = ticksFor(text, 3);
  return [`${label}:`, `${fence}${language}\n${terminalText(text).replace(/\n$/, "")}\n${fence}`];
}

export const list = (items: readonly string[]): string[] =>
  items.length > 0 ? [items.map((item) => `- ${item}`).join("\n")] : [];

export function usageText({ calls, inputTokens, outputTokens, costUsd }: TraceUsage): string {
  const cost = costUsd === undefined ? "cost unknown" : dollars(costUsd);
  return `${plural(calls, "model call")}, ${formatCount(inputTokens)} tokens in, ${formatCount(outputTokens)} out, ${cost}`;
}

function outcomeText({ outcome, value, error }: TraceInvoke | TraceCall): string {
  if (outcome === "unfinished") return "has no recorded end";
  if (outcome === "return") return value ? `returned ${span(value.preview)}` : "returned";
  if (outcome === "cancelled") return "was cancelled";
  return `${outcome === "throw" ? "threw" : "failed with"} ${span(error ? errorText(error) : "an error")}`;
}

/** An invoke in one line: what it was about, and how it ended. */
export function entry(invoke: TraceInvoke, link: Link): string {
  const about = invoke.key ?? (invoke.inputs.find(({ name }) => name === "task") ?? invoke.inputs[0])?.preview;
  return `${link(invoke)}${about === undefined ? "" : ` (${span(about, 80)})`} ${outcomeText(invoke)}`;
}

interface Setting {
  readonly link: Link;
  readonly parent: TraceInvoke | undefined;
  /** The earlier invoke that shows the same message, if there is one. */
  shownBy(message: Message): TraceInvoke | undefined;
}

export function overview(invoke: TraceInvoke, { link, parent, shownBy }: Setting): string[] {
  const { key, start, end, inputs, opening, value, error, usage, totalUsage } = invoke;
  const facts = [
    `It ${outcomeText(invoke)}${invoke.byHook ? ", as a hook decided" : ""}`,
    ...(key === undefined ? [] : [`Key: ${span(key)}`]),
    ...(parent ? [`Parent: ${link(parent)}`] : []),
    ...(start === undefined ? [] : [`Started: ${new Date(start).toISOString()}`]),
    ...(start === undefined || end === undefined ? [] : [`Took: ${seconds(end - start)}`]),
    `Used: ${usageText(usage)}`,
    ...(totalUsage.calls === usage.calls ? [] : [`With its sub-invokes: ${usageText(totalUsage)}`]),
    ...inputs.map(({ name, preview, scope }) => `${scope ? "Scope" : "Input"} ${span(name)}: ${span(preview, 400)}`),
  ];
  const prompt = opening.flatMap((message) => {
    const earlier = shownBy(message);
    const label = `Prompt (${message.role})`;
    return earlier ? [`${label}: as for ${link(earlier)}.`] : block(label, message.content);
  });
  const whole = error ? errorText(error) : (value?.preview ?? "");
  return [...list(facts), ...(whole.length > 200 ? block("Result", whole) : []), ...prompt];
}

function queryParts({ side, reply, error, edit, view }: TraceQuery): string[] {
  const added = (label: string, messages: Message[]) => messages.flatMap(({ content }) => block(label, content));
  if (error) return [`${side ? "A side call" : "An attempt"} failed with ${span(errorText(error))}.`];
  if (side) return reply ? block("Reply to a hook's side call", reply.text) : [];
  return [
    ...(edit ? ["A hook edited the transcript."] : []),
    ...added("Put into the transcript", addedBy(edit)),
    ...added("Shown for this call only", addedBy(view)),
  ];
}

function endingParts({ ending, value, error, byHook, code }: TraceTurn): string[] {
  const hook = {
    supplied: "A hook gave the result, and the code did not run.",
    replaced: "A hook changed the result.",
  };
  const label = { rejected: "Rejected with", throw: "Threw" }[ending as string] ?? "Error";
  return [
    ...(byHook ? [hook[byHook]] : []),
    ...(value ? block("Returned", value.preview) : []),
    ...(error ? block(label, errorText(error)) : []),
    ...(ending === "noCode" ? ["The reply held no code to run."] : []),
    ...(ending === "unfinished" ? [code === undefined ? "No code was run." : "The code did not finish."] : []),
  ];
}

export function turnParts(turn: TraceTurn, { language = "" }: TraceInvoke, link: Link): string[] {
  const { reply, reasoning, code, output, calls, children } = turn;
  const callText = (call: TraceCall) =>
    `${span(`${call.name}(${call.argument.preview})`, 1_000)} ${outcomeText(call)}${call.started ? "" : " (not run)"}`;
  return [
    ...turn.queries.flatMap(queryParts),
    ...(reasoning ? block("Reasoning", reasoning) : []),
    ...(reply === undefined || reply.trim() === code?.trim() ? [] : block("Reply", reply)),
    ...(code === undefined ? [] : block("Code", code, language.toLowerCase().replace(/\W/g, ""))),
    ...(calls.length > 0 ? ["Tool calls:", ...list(calls.map(callText))] : []),
    ...(children.length > 0 ? ["Sub-invokes:", ...list(children.map((child) => entry(child, link)))] : []),
    ...(output === "" ? [] : block("Output", output)),
    ...endingParts(turn),
  ];
}
