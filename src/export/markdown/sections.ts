import type { Message } from "../../core/model.js";
import { dollars, errorText, plural, seconds } from "../../hooks/format.js";
import { messagesAddedBy } from "../../journal/patch.js";
import type { TraceCall, TraceInvoke, TraceQuery, TraceTurn, TraceUsage } from "../../journal/trace.js";
import { terminalLine, terminalText } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import { statedUsageNote } from "../notes.js";
import { programUseOf } from "../saved-programs.js";
import { errorOfTurn } from "../turn-errors.js";

// Text from a trace always goes into a code span or fence that it cannot close, so it is never read as Markdown.

/** Returns a link to an invoke, relative to the page that is being written. */
export type InvokeLinker = (invoke: TraceInvoke) => string;

function ticksFor(text: string, min: number): string {
  let longest = 0;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  return "`".repeat(Math.max(min, longest + 1));
}

export function codeSpan(text: string, limit = 200): string {
  const line = terminalLine(text, limit) || " ";
  const [ticks, pad] = [ticksFor(line, 1), line.includes("`") ? " " : ""];
  return ticks + pad + line + pad + ticks;
}

function fencedBlock(label: string, text: string, language = "text"): string[] {
  const fence = ticksFor(text, 3);
  return [`${label}:`, `${fence}${language}\n${terminalText(text).replace(/\n$/, "")}\n${fence}`];
}

export const list = (items: readonly string[]): string[] =>
  items.length > 0 ? [items.map((item) => `- ${item}`).join("\n")] : [];

export function usageText({ calls, inputTokens, outputTokens, costUsd, cutOffCalls }: TraceUsage): string {
  const cost = costUsd === undefined ? "cost unknown" : dollars(costUsd);
  const more = cutOffCalls
    ? `, plus whatever was billed for ${plural(cutOffCalls, "call")} with no recorded reply`
    : "";
  return `${plural(calls, "model call")}, ${formatCount(inputTokens)} tokens in, ${formatCount(outputTokens)} out, ${cost}${more}`;
}

function outcomeText({ outcome, value, error }: TraceInvoke | TraceCall): string {
  if (outcome === "unfinished") return "has no recorded end";
  if (outcome === "return") return value ? `returned ${codeSpan(value.preview)}` : "returned";
  if (outcome === "cancelled") return "was cancelled";
  return `${outcome === "throw" ? "threw" : "failed with"} ${codeSpan(error ? errorText(error) : "an error")}`;
}

const PROGRAM_OUTCOMES = {
  served: "was served by",
  fell_back: "fell back from",
  trial: "was a trial of",
  stopped: "began with",
};

function invokeOutcomeText(invoke: TraceInvoke): string {
  const use = programUseOf(invoke);
  return (use ? `${PROGRAM_OUTCOMES[use.outcome]} program ${codeSpan(use.id)}, and ` : "") + outcomeText(invoke);
}

/** An invoke in one line: what it was about, and how it ended. */
export function summaryLine(invoke: TraceInvoke, link: InvokeLinker): string {
  const about =
    invoke.conversation?.text ??
    invoke.key ??
    (invoke.inputs.find(({ name }) => name === "task") ?? invoke.inputs[0])?.preview;
  return `${link(invoke)}${about === undefined ? "" : ` (${codeSpan(about, 80)})`} ${invokeOutcomeText(invoke)}`;
}

interface OverviewContext {
  readonly link: InvokeLinker;
  readonly parent: TraceInvoke | undefined;
  /** The earlier invoke that shows the same message, if there is one. */
  firstShownIn(message: Message): TraceInvoke | undefined;
}

export function overview(invoke: TraceInvoke, { link, parent, firstShownIn }: OverviewContext): string[] {
  const { conversation, key, start, end, inputs, opening, value, error, usage, totalUsage } = invoke;
  const facts = [
    `It ${invokeOutcomeText(invoke)}${invoke.byHook ? ", as a hook decided" : ""}`,
    ...(conversation ? [`Conversation: ${codeSpan(conversation.id)}`] : []),
    ...(key === undefined ? [] : [`Key: ${codeSpan(key)}`]),
    ...(parent ? [`Parent: ${link(parent)}`] : []),
    ...(start === undefined ? [] : [`Started: ${new Date(start).toISOString()}`]),
    ...(start === undefined || end === undefined ? [] : [`Took: ${seconds(end - start)}`]),
    `Used: ${usageText(usage)}`,
    ...(totalUsage.calls === usage.calls ? [] : [`With its sub-invokes: ${usageText(totalUsage)}`]),
    ...[statedUsageNote(invoke)].filter((note) => note !== undefined),
    ...inputs.map(
      ({ name, preview, scope }) => `${scope ? "Scope" : "Input"} ${codeSpan(name)}: ${codeSpan(preview, 400)}`,
    ),
  ];
  const prompt = opening.flatMap((message) => {
    const earlier = firstShownIn(message);
    const label = `Prompt (${message.role})`;
    return earlier ? [`${label}: as for ${link(earlier)}.`] : fencedBlock(label, message.content);
  });
  const whole = error ? errorText(error) : (value?.preview ?? "");
  const message = conversation ? fencedBlock("Message", conversation.text) : [];
  return [...list(facts), ...message, ...(whole.length > 200 ? fencedBlock("Result", whole) : []), ...prompt];
}

function queryParts({ side, reply, error, edit, view }: TraceQuery): string[] {
  const added = (label: string, messages: Message[]) => messages.flatMap(({ content }) => fencedBlock(label, content));
  if (error) return [`${side ? "A side call" : "An attempt"} failed with ${codeSpan(errorText(error))}.`];
  if (side) return reply ? fencedBlock("Reply to a hook's side call", reply.text) : [];
  return [
    ...(reply?.program ? [`This turn is saved program ${codeSpan(reply.program.id)}. No model was asked.`] : []),
    ...(edit ? ["The transcript was edited."] : []),
    ...added("Put into the transcript", messagesAddedBy(edit)),
    ...(view ? ["The messages were changed for this call, so the model did not see all of the above as it is."] : []),
    ...added("Shown for this call only", messagesAddedBy(view)),
  ];
}

function endingParts(turn: TraceTurn): string[] {
  const { ending, value, byHook, code } = turn;
  const error = errorOfTurn(turn);
  const hook = {
    supplied: "A hook gave the result, and the code did not run.",
    replaced: "A hook changed the result.",
  };
  const label = { rejected: "Rejected with", throw: "Threw" }[ending as string] ?? "Error";
  return [
    ...(byHook ? [hook[byHook]] : []),
    ...(value ? fencedBlock("Returned", value.preview) : []),
    ...(error ? fencedBlock(label, errorText(error)) : []),
    ...(ending === "noCode" ? ["The reply was not run."] : []),
    ...(ending === "unfinished" ? [code === undefined ? "No code was run." : "The code did not finish."] : []),
  ];
}

function callText(call: TraceCall): string {
  const { name, argument, started } = call;
  return `${codeSpan(`${name}(${argument.preview})`, 1_000)} ${outcomeText(call)}${started ? "" : " (not run)"}`;
}

export function turnParts(turn: TraceTurn, { language = "" }: TraceInvoke, link: InvokeLinker): string[] {
  const { reply, reasoning, code, output, calls, children } = turn;
  return [
    ...turn.queries.flatMap(queryParts),
    ...(reasoning ? fencedBlock("Reasoning", reasoning) : []),
    ...(reply === undefined || reply.trim() === code?.trim() ? [] : fencedBlock("Reply", reply)),
    ...(code === undefined ? [] : fencedBlock("Code", code, language.toLowerCase().replace(/\W/g, ""))),
    ...(calls.length > 0 ? ["Tool calls:", ...list(calls.map(callText))] : []),
    ...(children.length > 0 ? ["Sub-invokes:", ...list(children.map((child) => summaryLine(child, link)))] : []),
    ...(output === "" ? [] : fencedBlock("Output", output)),
    ...endingParts(turn),
    ...messagesAddedBy(turn.nextTranscript).flatMap(({ role, content }) => fencedBlock(`Then (${role})`, content)),
  ];
}
