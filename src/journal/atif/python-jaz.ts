// ATIF has no field for code, inputs, a result or an edit of the prompt. The Python JAZ keeps them in `extra`, under
// names that changed between its versions 0.2.0a3 and 0.2.0b1. Both are read.
import { z } from "zod";
import { isPlainObject } from "../../values/kinds.js";
import { count } from "../schemas.js";
import type { TraceError, TraceInvoke, TraceMessage, TracePatch, TraceTurn } from "../trace.js";
import { type AtifDocument, type AtifDocumentStep, content } from "./document.js";

export const isPythonJaz = ({ agent }: AtifDocument): boolean => agent.name === "jaz";

/** It gives the output of a turn's code to the model as a user step. */
export function isObservation({ source, extra }: AtifDocumentStep, document: AtifDocument): boolean {
  const { kind = "observation" } = Object(extra?.provenance);
  return isPythonJaz(document) && source === "user" && kind === "observation";
}

/** Puts a message before the one at `position`, or with no `message` drops that one. */
export interface MessageEdit {
  readonly position: number;
  readonly message?: TraceMessage;
  /** Whether it lasts beyond the next model call. */
  readonly persistent: boolean;
}

const role = z.enum(["system", "user", "assistant"]).catch("user");
const message = z.object({ role, content: content.catch("") });
const placed = z.object({ position: count, persistent: z.boolean() });

const edits = z
  .object({ drops: z.array(placed), adds: z.array(placed.extend({ messages: z.array(message) })) })
  .transform(({ drops, adds }): MessageEdit[] => [
    ...adds.flatMap(({ messages, ...place }) => messages.map((added) => ({ ...place, message: added }))),
    ...drops,
  ]);

const earlierEdits = z
  .object({
    dropped: z.array(z.object({ index: count, persistent: z.boolean() })),
    added: z.array(z.object({ persistent: z.boolean(), messages: z.array(message.extend({ index: count })) })),
  })
  .transform(({ dropped, added }): MessageEdit[] => [
    ...added.flatMap(({ persistent, messages }) =>
      messages.map(({ index, ...rest }) => ({ position: index, persistent, message: rest })),
    ),
    ...dropped.map(({ index, persistent }) => ({ position: index, persistent })),
  ]);

/** What hooks changed in the messages of the model call that follows this step. */
export function editsIn({ extra }: AtifDocumentStep): MessageEdit[] | undefined {
  if (extra?.message_edits) return edits.safeParse(extra.message_edits).data;
  return extra?.edits ? earlierEdits.safeParse(extra.edits).data : undefined;
}

/** The lasting edits of a transcript of `length` messages, and the view of the edited transcript that was sent. */
export function patchesFor(given: readonly MessageEdit[], length: number): { edit?: TracePatch; view?: TracePatch } {
  const edit: TracePatch = [];
  const view: TracePatch = [];
  /** The next message of the transcript, and how many the edited one has so far. */
  let [next, kept] = [0, 0];
  const keep = (part: TracePatch[number], size: number, isSent = true) => {
    edit.push(part);
    if (isSent) view.push([kept, kept + size]);
    kept += size;
  };
  const keepUpTo = (position: number) => {
    if (position > next) keep([next, position], position - next);
    next = Math.max(next, position);
  };
  // At one position the additions come first, and a lasting drop outranks one for a single call.
  const rank = ({ message: added, persistent }: MessageEdit) => (added ? 0 : persistent ? 1 : 2);
  for (const change of given.toSorted((a, b) => a.position - b.position || rank(a) - rank(b))) {
    keepUpTo(Math.min(change.position, length));
    if (change.message) {
      if (change.persistent) keep(change.message, 1);
      else view.push(change.message);
    } else if (change.position === next && next < length) {
      if (!change.persistent) keep([next, next + 1], 1, false);
      next++;
    }
  }
  keepUpTo(length);
  return {
    edit: given.some(({ persistent }) => persistent) ? edit : undefined,
    view: given.some(({ persistent }) => !persistent) ? view : undefined,
  };
}

const textIn = (data: unknown, name: string) =>
  isPlainObject(data) && typeof data[name] === "string" ? data[name] : "";

const previewOf = (value: unknown) => textIn(value, "repr_prefix_10000");

/** An exception is written as `Class: message`. */
function errorOf(text: string, name = /^[\w.]+(?=: |$)/.exec(text)?.[0] ?? "Exception"): TraceError {
  return { name, message: `${text}: `.startsWith(`${name}: `) ? text.slice(name.length + 2) : text };
}

function endingIn(extra: Record<string, unknown>): Partial<Pick<TraceInvoke, "outcome" | "value" | "error">> {
  const { result, exception } = Object(extra.outcome);
  if (result?.type === "return") return { outcome: "return", value: { preview: previewOf(result.return_value) } };
  if (result?.type === "raise") return { outcome: "throw", error: errorOf(textIn(result, "exception")) };
  if (typeof exception === "string") return { outcome: "failed", error: errorOf(exception) };

  if (extra.result_type === "Return") return { outcome: "return", value: { preview: previewOf(extra.result_value) } };
  const name = textIn(extra, "result_exception_type");
  const error = errorOf(textIn(extra, "result_exception"), name);
  if (extra.result_type === "Raise") return { outcome: "throw", error };
  return name ? { outcome: "failed", error } : {};
}

const TRACEBACK_START = /^(Traceback \(most recent call last\):| {2}File "<repl_)/m;
const FRAME = /^ {2}File "(?:<repl_[0-9a-f]+_(\d+)>|[^"\n]*)", line (\d{1,9})/gm;

/** Its observation is the output, followed by the traceback if the code stopped at an exception. */
function errorIn({ index, observation = "" }: TraceTurn): Partial<TraceTurn> {
  if (observation.startsWith("ReturnTypeError: "))
    return { ending: "rejected", output: "", error: errorOf(observation) };
  const start = observation.search(TRACEBACK_START);
  const frames = start < 0 ? [] : [...observation.matchAll(FRAME)];
  const own = frames.findLast(([, turn]) => Number(turn) === index);
  const rest = observation.slice(frames.at(-1)?.index);
  const exception = rest.search(/^\S/m);
  if (!own || exception < 0) return {};
  const error = errorOf(rest.slice(exception).trimEnd());
  return { output: observation.slice(0, start), error, course: { errorLine: Number(own[2]) } };
}

export function addPythonJaz(invoke: TraceInvoke, extra: Record<string, unknown>): void {
  const listed = (values: unknown, scope: boolean) =>
    Object.entries(isPlainObject(values) ? values : {}).map(([name, value]) => ({
      name,
      preview: previewOf(value),
      scope,
    }));
  invoke.language = "Python";
  invoke.inputs = [...listed(extra.inputs, false), ...listed(extra.scope, true)];
  // Its models reply with code alone.
  for (const turn of invoke.turns) Object.assign(turn, { code: turn.reply }, errorIn(turn));
  const { outcome, ...result } = endingIn(extra);
  if (outcome) Object.assign(invoke, { outcome, ...result });
  if (outcome === "return" || outcome === "throw")
    Object.assign(invoke.turns.at(-1) ?? {}, { ending: outcome, ...result });
}
