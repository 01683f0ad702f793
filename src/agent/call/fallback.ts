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

/** The state that is saved when a run pauses. A field that is too large, or is not plain data, is left out. */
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

/** The state of one call's fallback. It answers calls that the model repeats with the program's results. */
export class Fallback {
  /**
   * Whether code has modified any call's result. Until it has, a repeated call gives the original object, not a copy.
   */
  areResultsChanged = false;
  readonly #saved: SavedFallback = { keys: [], outcomes: [], callIds: [] };
  readonly #originals = new WeakMap<HostCallOutcome, HostCallOutcome>();
  /** The program's outcomes and call ids that the model's current turn has not used yet, by call key. */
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

  /** The text that tells the model to take over. Undefined unless a program has fallen back. */
  get notice(): string | undefined {
    return this.#saved.notice;
  }

  noteCallId(key: string | undefined, callId: string): void {
    this.#saved.callIds.push([key, callId]);
  }

  noteOriginal(copy: HostCallOutcome, original: HostCallOutcome): void {
    this.#originals.set(copy, original);
  }

  /** Starts the fallback, given the calls that the program made in its turn. */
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

  /** After a pause, the functions may be other objects or in another process, so their identities are ignored. */
  #comparable(key: string): string {
    return this.#hasBegunHere ? key : portableKey(key);
  }

  /** Makes all the program's outcomes available again, since each of the model's replies may redo the whole job. */
  beginTurn(): void {
    const { keys, outcomes, callIds } = this.#saved;
    this.#outcomesLeft = groupedByKey(keys.map((key, at) => [this.#comparable(key), outcomes[at]] as const));
    this.#callIdsLeft = groupedByKey(callIds);
    this.#reusedIds = new Set();
  }

  /**
   * The id that the program's equal call had. With that id an idempotent tool can safely run again, for a fresh result.
   */
  takeCallId(key: string | undefined): string | undefined {
    const callId = key === undefined ? undefined : this.#callIdsLeft.get(key)?.shift();
    if (callId) this.#reusedIds.add(callId);
    return callId;
  }

  /** The outcome to supply for a call that repeats one of the program's. Undefined if the call should run. */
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
