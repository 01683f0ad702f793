// What the model is told when it takes over from a program, and what keeps it from repeating that program's effects.
import type { Hook } from "../../core/hook.js";
import { savedFields } from "../../hooks/saved-state.js";
import { ownValue } from "../../values/inspect-short.js";
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { formatCount } from "../../values/text.js";
import { isIterator } from "../data/objects.js";
import { callSummary, copyOfOutcome, type HostCall, portableKey } from "./call-log.js";
import { type HostCallOutcome, type HostCallRequest, refused, valueIn } from "./intercept.js";

const MAX_LISTED_CALLS = 40;

const TAKE_OVER =
  "That reply was a saved program, not yours, and it did not finish. It may be wrong for these inputs, so work from " +
  "the task and the inputs, and finish the task yourself.";
const ALREADY_MADE =
  "It made the calls below. Their effects have happened, so do not make them again in another form. If a reply of " +
  "yours makes the same call, that may not run but give this old result, even where things have changed since. To " +
  "have it really run again, make it once more than is listed, in one reply.";

/** What is saved when a run pauses. A field that is too large or no plain data is lost. */
interface SavedFallback {
  notice?: string;
  /** The keys of the program's calls that did not throw, and their outcomes in the same order. */
  keys: string[];
  outcomes: (HostCallOutcome | undefined)[];
  /** The ids of its calls of idempotent tools, each with the key of the call as the code proposed it. */
  callIds: [key: string | undefined, callId: string][];
}

function noticeOf(calls: readonly HostCall[], hides: PropertyFilter | undefined): string {
  if (calls.length === 0) return TAKE_OVER;
  const lines = calls.slice(0, MAX_LISTED_CALLS).map((call) => callSummary(call, hides));
  const more = calls.length > lines.length ? [`… and ${formatCount(calls.length - lines.length)} more calls`] : [];
  // As JSON, so that no text in a result reads as a line of this notice or as a tag.
  const listed = JSON.stringify([...lines, ...more], null, 1).replaceAll("<", "\\u003c");
  return `${TAKE_OVER} ${ALREADY_MADE}\n${listed}`;
}

function groupedByKey<T>(entries: readonly (readonly [string | undefined, T])[]): Map<string | undefined, T[]> {
  const groups = new Map<string | undefined, T[]>();
  for (const [key, item] of entries) cached(groups, key, () => []).push(item);
  return groups;
}

export class Fallback {
  /** Whether code has changed some result. Until then the model gets the host's own objects, and not copies. */
  areResultsChanged = false;
  readonly #saved: SavedFallback = { keys: [], outcomes: [], callIds: [] };
  readonly #originals = new WeakMap<HostCallOutcome, HostCallOutcome>();
  /** What the running turn has not yet repeated. */
  #outcomesLeft = new Map<string | undefined, (HostCallOutcome | undefined)[]>();
  #callIdsLeft = new Map<string | undefined, string[]>();
  #hasBegunHere = false;
  #reusedIds = new Set<string>();
  readonly persistence: Pick<Hook, "onSave" | "onRestore"> = savedFields({ of: () => this.#saved }, [
    "notice",
    "keys",
    "outcomes",
    "callIds",
  ]);

  /** Undefined unless a program has handed over. */
  get notice(): string | undefined {
    return this.#saved.notice;
  }

  noteCallId(key: string | undefined, callId: string): void {
    this.#saved.callIds.push([key, callId]);
  }

  noteOriginal(copy: HostCallOutcome, original: HostCallOutcome): void {
    this.#originals.set(copy, original);
  }

  /** Takes the program's calls, once its turn is over. */
  begin(calls: readonly HostCall[], hides: PropertyFilter | undefined): void {
    const isEnded = ({ outcome }: HostCall) => ownValue(Object(valueIn(outcome)), "done") === true;
    const finished = new Set(calls.filter(isEnded).map(({ self }) => self));
    // An iterator that the program left half read has been closed, so the model needs a new one.
    const isClosed = (value: unknown) => isIterator(value) && !finished.has(value);
    const made = calls.filter(({ outcome }) => outcome?.result.kind !== "throw" && !isClosed(valueIn(outcome)));
    const [keys, outcomes] = [made.map(({ key, name }) => key ?? name), made.map(({ outcome }) => outcome)];
    this.#hasBegunHere = true;
    Object.assign(this.#saved, { notice: noticeOf(calls, hides), keys, outcomes });
  }

  /** After a pause the functions may be other objects, or in another process. */
  #comparable(key: string): string {
    return this.#hasBegunHere ? key : portableKey(key);
  }

  /** Each reply of the model's may do the whole job again. */
  beginTurn(): void {
    const { keys, outcomes, callIds } = this.#saved;
    this.#outcomesLeft = groupedByKey(keys.map((key, at) => [this.#comparable(key), outcomes[at]] as const));
    this.#callIdsLeft = groupedByKey(callIds);
    this.#reusedIds = new Set();
  }

  /** With the id that it had in the program's turn, an idempotent tool can run again, and so gives a fresh result. */
  takeCallId(key: string | undefined): string | undefined {
    const callId = key === undefined ? undefined : this.#callIdsLeft.get(key)?.shift();
    if (callId) this.#reusedIds.add(callId);
    return callId;
  }

  /** The outcome of a call that repeats one of the program's, unless the call is to run. */
  takeRepeat({ name, idempotentId }: HostCallRequest, key: string | undefined): HostCallOutcome | undefined {
    const left = this.#outcomesLeft.get(this.#comparable(key ?? name));
    if (!left?.length) return undefined;
    const outcome = left.shift();
    if (idempotentId && this.#reusedIds.has(idempotentId)) return undefined;
    if (!outcome || key === undefined)
      return refused(new Error(`The saved program has made this call of ${name}, whose result is not known.`));
    return (this.areResultsChanged ? undefined : this.#originals.get(outcome)) ?? copyOfOutcome(outcome);
  }
}
