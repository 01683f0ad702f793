import { isDeepStrictEqual } from "node:util";
import type { TraceCall, TraceInvoke, TraceMessage, TracePatch, TraceQuery, TraceTurn } from "../trace.js";
import { hasEnded, walk } from "../tree.js";
import { differsOnlyIn } from "../upgrade/wording.js";
import { limitErrorOf } from "./limit-stop.js";
import { CallMatcher, FileCallMatcher, InvokeMatcher } from "./matching.js";
import { hasSideEffect, retryableChildrenIn } from "./retryable-children.js";

const MIN_STALL_TIMEOUT_MS = 3_000;
const MAX_STALL_TIMEOUT_MS = 600_000;

/** What identifies a model call within its turn: a side call's messages, or else the edits to the transcript. */
export interface QueryIdentity {
  readonly side?: readonly TraceMessage[] | undefined;
  readonly edit?: TracePatch | undefined;
  /** The pieces of that text which a hook may have worded differently at the time of recording. */
  readonly wording?: readonly string[];
}

function isSameQuery(recorded: QueryIdentity, { side, edit, wording = [] }: QueryIdentity): boolean {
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
  const counts = (call: TraceCall) => call.started && hasSideEffect(call) && test(call);
  for (const { turns } of walk([root])) if (turns.some(({ calls }) => calls.some(counts))) return true;
  return false;
}

/** One recorded turn, and how much of it the run has repeated. */
export class TurnRecord {
  readonly children: InvokeMatcher;
  readonly calls: CallMatcher;
  readonly files: FileCallMatcher;
  /** Longer than the turn took, because plain functions and timers take their time again in a replay. */
  readonly stallTimeoutMs: number;
  /** Calls and children still to be repeated: those with effects in a cut-off turn, or all in a limit-stopped one. */
  readonly unreplayedEffects = new Set<TraceCall | TraceInvoke>();
  /** In a turn that was cut off: the children that a resume lets try again after a model outage. */
  readonly retryableChildren: ReadonlySet<TraceInvoke>;
  /** Resolves when `unreplayedEffects` becomes empty. */
  readonly caughtUp: Promise<void>;
  readonly #queries: Set<TraceQuery>;
  #catchUp = () => {};

  constructor(readonly turn: TraceTurn) {
    const { calls, children, codeStart = Infinity } = turn;
    this.children = new InvokeMatcher(children);
    this.calls = new CallMatcher(calls.filter(({ file }) => !file));
    this.files = new FileCallMatcher(calls.filter(({ file }) => file));
    this.#queries = new Set(turn.queries);
    const end =
      turn.end ?? [...calls, ...children].reduce((last, { start, end }) => Math.max(last, end ?? start ?? 0), 0);
    this.stallTimeoutMs = Math.min(MIN_STALL_TIMEOUT_MS + 2 * Math.max(0, end - codeStart), MAX_STALL_TIMEOUT_MS);
    this.caughtUp = new Promise((resolve) => {
      this.#catchUp = resolve;
    });
    this.retryableChildren = hasEnded(turn) ? new Set() : retryableChildrenIn(turn);
    const stopped = limitErrorOf(turn) !== undefined;
    if (hasEnded(turn) && !stopped) return;
    for (const call of calls) {
      if (!call.indirect && (stopped || (call.started && hasSideEffect(call)))) this.unreplayedEffects.add(call);
    }
    for (const child of children.filter(({ startedBy }) => /agent|host/.test(startedBy))) {
      if (stopped ? child.opening.length > 0 : hasEffects(child)) this.unreplayedEffects.add(child);
    }
  }

  markReplayed(effect: TraceCall | TraceInvoke): void {
    if (this.unreplayedEffects.delete(effect) && this.unreplayedEffects.size === 0) this.#catchUp();
  }

  skipRemaining(): void {
    this.unreplayedEffects.clear();
    this.#catchUp();
  }

  /** Takes the matching query: one with a reply, or else a failed one after which a hook asked something else. */
  takeQuery(identity: QueryIdentity): TraceQuery | undefined {
    const left = [...this.#queries];
    const answer =
      left.find((query) => query.reply && isSameQuery(query, identity)) ??
      left.find(
        (query, at) =>
          (query.side ? query.error?.name !== "CancelledError" : query.error?.name === "ContextOverflowError") &&
          query.error &&
          isSameQuery(query, identity) &&
          left.slice(at + 1).some((later) => !isSameQuery(later, identity)),
      );
    return this.#take(answer);
  }

  /** The next recorded reply of the same kind, side call or not, whatever it answered. */
  nearestQuery({ side }: QueryIdentity): TraceQuery | undefined {
    return [...this.#queries].find((query) => query.reply && !query.side === !side);
  }

  takeNearestQuery(identity: QueryIdentity): TraceQuery | undefined {
    return this.#take(this.nearestQuery(identity));
  }

  #take(query: TraceQuery | undefined): TraceQuery | undefined {
    if (query) this.#queries.delete(query);
    return query;
  }
}
