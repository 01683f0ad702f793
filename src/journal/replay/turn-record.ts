import { isDeepStrictEqual } from "node:util";
import type { TraceCall, TraceInvoke, TraceMessage, TracePatch, TraceQuery, TraceTurn } from "../trace.js";
import { walk } from "../tree.js";
import { differsOnlyIn } from "../upgrade/wording.js";
import { Calls, FileUses, Invokes } from "./matching.js";
import { actsOnTheWorld, strandedIn } from "./outage.js";
import { limitErrorOf } from "./stop.js";

const MIN_PATIENCE_MS = 3_000;
const MAX_PATIENCE_MS = 600_000;

export const hasEnded = (turn: TraceTurn | undefined): boolean => turn !== undefined && turn.ending !== "unfinished";

/** What a query asks: a side call's messages, or else the edits to the transcript. */
export interface Question {
  readonly side?: readonly TraceMessage[] | undefined;
  readonly edit?: TracePatch | undefined;
  /** The pieces of those that a hook may have worded otherwise before. */
  readonly wording?: readonly string[];
}

function asks(recorded: Question, { side, edit, wording = [] }: Question): boolean {
  const same = (before: TracePatch[number] | undefined, now: TracePatch[number]) =>
    before === undefined || Array.isArray(before) || Array.isArray(now)
      ? isDeepStrictEqual(before, now)
      : isDeepStrictEqual({ ...before, content: "" }, { ...now, content: "" }) &&
        (wording.includes(now.content) || differsOnlyIn(wording, before.content, now.content));
  const sameList = (before: Readonly<TracePatch> | undefined, now: Readonly<TracePatch> | undefined) =>
    before?.length === now?.length && (now ?? []).every((part, at) => same(before?.[at], part));
  return sameList(recorded.side, side) && sameList(recorded.edit, edit);
}

/** Whether an invoke, or one below it, has a tool call or a file write that passes the test. */
export function hasEffects(root: TraceInvoke, test: (call: TraceCall) => boolean = () => true): boolean {
  const counts = (call: TraceCall) => call.started && actsOnTheWorld(call) && test(call);
  for (const { turns } of walk([root])) if (turns.some(({ calls }) => calls.some(counts))) return true;
  return false;
}

/** One recorded turn, and how much of it the run has repeated. */
export class TurnRecord {
  readonly children: Invokes;
  readonly calls: Calls;
  readonly files: FileUses;
  /** Plain functions and timers take their time again, so a standstill must last longer than the turn did. */
  readonly patienceMs: number;
  /** What has not been reached again: the effects of a turn that was cut off, or all that a stopped one started. */
  readonly owed = new Set<TraceCall | TraceInvoke>();
  /** In a turn that was cut off: the children that a resume lets try again. */
  readonly stranded: ReadonlySet<TraceInvoke>;
  /** Resolves when nothing is owed. */
  readonly caughtUp: Promise<void>;
  readonly #queries: Set<TraceQuery>;
  #catchUp = () => {};

  constructor(readonly turn: TraceTurn) {
    const { calls, children, codeStart = Infinity } = turn;
    this.children = new Invokes(children);
    this.calls = new Calls(calls.filter(({ file }) => !file));
    this.files = new FileUses(calls.filter(({ file }) => file));
    this.#queries = new Set(turn.queries);
    const end =
      turn.end ?? [...calls, ...children].reduce((last, { start, end }) => Math.max(last, end ?? start ?? 0), 0);
    this.patienceMs = Math.min(MIN_PATIENCE_MS + 2 * Math.max(0, end - codeStart), MAX_PATIENCE_MS);
    this.caughtUp = new Promise((resolve) => {
      this.#catchUp = resolve;
    });
    this.stranded = hasEnded(turn) ? new Set() : strandedIn(turn);
    const stopped = limitErrorOf(turn) !== undefined;
    if (hasEnded(turn) && !stopped) return;
    for (const call of calls) {
      if (!call.indirect && (stopped || (call.started && actsOnTheWorld(call)))) this.owed.add(call);
    }
    for (const child of children.filter(({ startedBy }) => /agent|host/.test(startedBy))) {
      if (stopped ? child.opening.length > 0 : hasEffects(child)) this.owed.add(child);
    }
  }

  reached(thing: TraceCall | TraceInvoke): void {
    if (this.owed.delete(thing) && this.owed.size === 0) this.#catchUp();
  }

  forgive(): void {
    this.owed.clear();
    this.#catchUp();
  }

  /** The recorded answer to a question: its reply, or else a failure after which a hook asked something else. */
  answerTo(question: Question): TraceQuery | undefined {
    const left = [...this.#queries];
    const answer =
      left.find((query) => query.reply && asks(query, question)) ??
      left.find(
        (query, at) =>
          (query.side ? query.error?.name !== "CancelledError" : query.error?.name === "ContextOverflowError") &&
          query.error &&
          asks(query, question) &&
          left.slice(at + 1).some((later) => !asks(later, question)),
      );
    return this.#take(answer);
  }

  /** The next reply of that kind, whatever it answered. */
  nearestTo({ side }: Question): TraceQuery | undefined {
    return [...this.#queries].find((query) => query.reply && !query.side === !side);
  }

  takeNearestTo(question: Question): TraceQuery | undefined {
    return this.#take(this.nearestTo(question));
  }

  #take(query: TraceQuery | undefined): TraceQuery | undefined {
    if (query) this.#queries.delete(query);
    return query;
  }
}
