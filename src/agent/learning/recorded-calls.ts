// Answers calls from the record of a sample, so that none of them runs, and says how they differ from that record.
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { callKey, callText, copyOfOutcome, type HostCall } from "../call/call-log.js";
import { type CallInterceptor, type HostCallOutcome, type HostCallRequest, refused } from "../call/intercept.js";
import { digestOfData } from "../data/snapshot.js";
import { resultsOf } from "./sample.js";

const succeeded = ({ outcome }: HostCall) => outcome?.result.kind === "return";
const mayBeEffect = ({ idempotentId }: HostCall) => idempotentId === undefined;

/** How many times a program must make a call, given all the model's calls with the same key. */
function timesNeeded(equalCalls: readonly HostCall[]): number {
  const made = equalCalls.filter(succeeded);
  const results = resultsOf(made);
  const isRead = !made.some(mayBeEffect) && results[0] !== undefined && new Set(results.map(digestOfData)).size === 1;
  if (isRead) return 1;
  // A model often calls once to see the result, and again in the reply that uses it.
  const perTurn = new Map<number, number>();
  for (const { turn } of made) perTurn.set(turn, (perTurn.get(turn) ?? 0) + 1);
  return Math.max(0, ...perTurn.values());
}

/**
 * The part of the order of calls that two runs must share. For each function, that is which functions with effects were
 * called before its first call and, if it has effects itself, the order of its arguments. So a program may process
 * items one by one where the model did them all at once.
 */
function orderOf(calls: readonly HostCall[]): Map<string, string> {
  const [order, effects] = [new Map<string, Set<unknown>>(), new Set<string>()];
  for (const call of calls.filter(succeeded)) {
    const own = cached(order, call.name, () => new Set([[...effects].sort().join()]));
    if (!mayBeEffect(call)) continue;
    own.add(call.key);
    effects.add(call.name);
  }
  return new Map(Array.from(order, ([name, parts]) => [name, [...parts].join("\n")]));
}

export class RecordedCalls implements CallInterceptor {
  readonly isReplay = true;
  /** Describes the first call or write that is not in the record. It stays set even if the code catches the error. */
  unexpected: string | undefined;
  readonly made: HostCall[] = [];
  readonly #recorded = new Map<string | undefined, HostCall[]>();
  readonly #counts = new Map<string | undefined, number>();

  constructor(
    private readonly calls: readonly HostCall[],
    private readonly hides: PropertyFilter | undefined,
  ) {
    for (const call of calls) cached(this.#recorded, call.key, () => []).push(call);
    // Successes come first: where the model retried a failed call, a program that tries once gets the final result.
    for (const equal of this.#recorded.values()) equal.sort((a, b) => Number(succeeded(b)) - Number(succeeded(a)));
  }

  onCall(request: HostCallRequest): HostCallOutcome {
    const key = callKey(request);
    const count = this.#counts.get(key) ?? 0;
    const call = this.#recorded.get(key)?.[count];
    if (call?.outcome) {
      this.#counts.set(key, count + 1);
      this.made.push(call);
      return copyOfOutcome(call.outcome);
    }
    const text = callText(request, this.hides);
    this.unexpected ??= `It called ${text}${count > 0 ? " more often than the model did" : ", which the model did not"}.`;
    return refused(
      new Error(`Only the calls of the recorded run can be made here, and ${text} is not among those left.`),
    );
  }

  onWrite(what: string): Error {
    this.unexpected ??= `It ${what}.`;
    return new Error(`This code ${what}, which it may not do here.`);
  }

  /** Lets every recorded call be made again. */
  reset(): void {
    this.#counts.clear();
  }

  /** A call that was left out, or made out of order. */
  mismatch(): string | undefined {
    for (const [key, equal] of this.#recorded) {
      if ((this.#counts.get(key) ?? 0) >= timesNeeded(equal)) continue;
      return `It left out ${callText(equal[0] as HostCall, this.hides)}, which the model called.`;
    }
    const recorded = orderOf(this.calls);
    const [moved] = [...orderOf(this.made)].find(([name, order]) => recorded.get(name) !== order) ?? [];
    return moved && `It made its calls of ${moved} in another order than the model did.`;
  }
}
