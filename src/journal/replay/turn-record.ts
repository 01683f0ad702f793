import { isDeepStrictEqual } from "node:util";
import type { RecordedStop } from "../../core/repl.js";
import { reviveError } from "../stored-errors.js";
import type { TraceCall, TraceError, TraceInvoke, TraceMessage, TracePatch, TraceQuery, TraceTurn } from "../trace.js";
import { hasEnded, walkInvokes } from "../tree.js";
import { FIRST_UNDONE_NOTE } from "../upgrade/first-wording.js";
import { differsOnlyIn } from "../upgrade/wording.js";
import { CallMatcher, FileCallMatcher, InvokeMatcher } from "./matching.js";

// What a recorded turn shows: its effects, how it failed or was stopped, and what remains to be replayed.

const MIN_STALL_TIMEOUT_MS = 3_000;
const MAX_STALL_TIMEOUT_MS = 600_000;
/** A paused turn may have lasted for days, and a stall that is declared too soon costs it only one more reply. */
const RESTORED_STALL_TIMEOUT_MS = 1_500;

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

const hasSideEffect = ({ file }: TraceCall): boolean => file?.writes ?? true;

/** Whether an invoke ended with the error of its last model call. */
export const failedAtModel = ({ outcome, error, turns }: TraceInvoke): boolean =>
  outcome === "failed" && error !== undefined && turns.at(-1)?.queries.at(-1)?.error?.name === error.name;

/** Errors that do not show that the model is unreachable. */
const NON_OUTAGE_ERRORS = ["CancelledError", "ContextOverflowError"];

/**
 * The children of a turn that failed in a model outage, as when credit runs out, and after which the turn started
 * nothing with a cost or an effect. Until a model is told of such a failure, nothing recorded depends on it.
 */
export function retryableChildrenIn({ calls, children }: TraceTurn): Set<TraceInvoke> {
  const answered = children.filter(({ turns }) => turns[0]?.reply !== undefined);
  const latest = [...calls.filter(hasSideEffect), ...answered].reduce(
    (last, { start = Infinity }) => Math.max(last, start),
    0,
  );
  const isRetryable = (child: TraceInvoke) =>
    failedAtModel(child) &&
    !NON_OUTAGE_ERRORS.includes(child.error?.name ?? "") &&
    (child.startedBy === "agent" || child.startedBy === "host") &&
    (child.end ?? 0) > latest;
  return new Set(children.filter(isRetryable));
}

/** Whether an invoke, or one below it, has a tool call or a file write that passes the test. */
export function hasEffects(root: TraceInvoke, test: (call: TraceCall) => boolean = () => true): boolean {
  const counts = (call: TraceCall) => call.started && hasSideEffect(call) && test(call);
  for (const { turns } of walkInvokes([root])) if (turns.some(({ calls }) => calls.some(counts))) return true;
  return false;
}

/** The error of the time or memory limit that stopped a turn's code, if one did. */
function limitErrorOf({ course, ending, error }: TraceTurn): TraceError | undefined {
  const own = course && (course.original ?? { ending, error });
  return own?.ending === "continue" && /^(Time|Memory)LimitError$/.test(own.error?.name ?? "") ? own.error : undefined;
}

/** Tells the REPL where to stop such a turn again. `stopNow` stops it without waiting for the code to get there. */
export function recordedStop(turn: TraceTurn): (RecordedStop & { stopNow(): void }) | undefined {
  const error = limitErrorOf(turn);
  if (!error) return undefined;
  const { output, course: { statement, steps, undone, refusedValue } = {} } = turn;
  const controller = new AbortController();
  return {
    ...{ output, statement, steps, refusedValue },
    error: reviveError(error),
    undone: undone ?? (steps === undefined && FIRST_UNDONE_NOTE.test(output) ? true : undefined),
    signal: controller.signal,
    stopNow: () => controller.abort(),
  };
}

/** One recorded turn, and how much of it the run has repeated. */
export class TurnRecord {
  readonly children: InvokeMatcher;
  readonly calls: CallMatcher;
  readonly files: FileCallMatcher;
  /** Longer than the turn took, because plain functions and timers take their time again in a replay. */
  readonly stallTimeoutMs: number;
  /** Calls and children still to be repeated: effects of a cut-off or restored turn, or all of a stopped one. */
  readonly #unreplayedEffects = new Set<TraceCall | TraceInvoke>();
  /** In a turn that was cut off: the children that a resume lets try again after a model outage. */
  readonly retryableChildren: ReadonlySet<TraceInvoke>;
  /** Resolves when the last of `#unreplayedEffects` has been replayed or skipped. */
  readonly caughtUp: Promise<void>;
  readonly #queries: Set<TraceQuery>;
  #catchUp = () => {};

  constructor(
    readonly turn: TraceTurn,
    isRestored: boolean,
  ) {
    const { calls, children, codeStart = Infinity } = turn;
    this.children = new InvokeMatcher(children);
    this.calls = new CallMatcher(calls.filter(({ file }) => !file));
    this.files = new FileCallMatcher(calls.filter(({ file }) => file));
    this.#queries = new Set(turn.queries);
    const end =
      turn.end ?? [...calls, ...children].reduce((last, { start, end }) => Math.max(last, end ?? start ?? 0), 0);
    this.stallTimeoutMs = isRestored
      ? RESTORED_STALL_TIMEOUT_MS
      : Math.min(MIN_STALL_TIMEOUT_MS + 2 * Math.max(0, end - codeStart), MAX_STALL_TIMEOUT_MS);
    this.caughtUp = new Promise((resolve) => {
      this.#catchUp = resolve;
    });
    this.retryableChildren = hasEnded(turn) ? new Set() : retryableChildrenIn(turn);
    const stopped = limitErrorOf(turn) !== undefined;
    if (hasEnded(turn) && !stopped && !isRestored) return;
    for (const call of calls) {
      if (!call.indirect && (stopped || (call.started && hasSideEffect(call)))) this.#unreplayedEffects.add(call);
    }
    for (const child of children.filter(({ startedBy }) => /agent|host/.test(startedBy))) {
      if (stopped ? child.opening.length > 0 : hasEffects(child)) this.#unreplayedEffects.add(child);
    }
  }

  get hasUnreplayed(): boolean {
    return this.#unreplayedEffects.size > 0;
  }

  markReplayed(effect: TraceCall | TraceInvoke): void {
    if (this.#unreplayedEffects.delete(effect) && !this.hasUnreplayed) this.#catchUp();
  }

  skipRemaining(): void {
    this.#unreplayedEffects.clear();
    this.#catchUp();
  }

  /**
   * Takes the matching query that has a reply. Failing that, it takes one whose failure changed what was asked next, as
   * an overflow does when `compaction` then shortens the messages. That failure is replayed, so that the hook reacts
   * again.
   */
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
