// Answers calls from the record of a sample, so that none of them runs, and says how they differ from that record.
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { callKey, callText, copyOfOutcome, type HostCall } from "../call/call-log.js";
import { type CallInterceptor, type HostCallOutcome, type HostCallRequest, refused } from "../call/intercept.js";
import { digestOfData } from "../snapshot.js";

const succeeded = ({ outcome }: HostCall) => outcome?.result.kind === "return";
const returnedBy = ({ outcome }: HostCall) => (outcome?.result.kind === "return" ? outcome.result.value : undefined);

/** How often a program must make a call that the model made this often. */
function timesNeeded(equalCalls: readonly HostCall[]): number {
  const made = equalCalls.filter(succeeded);
  const [first] = made;
  if (!first) return 0;
  const results = new Set(made.map((call) => digestOfData(returnedBy(call))));
  const looksLikeRead = !first.isEffect && results.size === 1 && returnedBy(first) !== undefined;
  if (looksLikeRead) return 1;
  // A model often calls once to see the result, and again in the reply that uses it.
  const perTurn = new Map<number, number>();
  for (const { turn } of made) perTurn.set(turn, (perTurn.get(turn) ?? 0) + 1);
  return Math.max(...perTurn.values());
}

const effectOrder = (calls: readonly HostCall[]) => [
  ...new Set(calls.filter((call) => call.isEffect && succeeded(call)).map(({ name }) => name)),
];

export class RecordedCalls implements CallInterceptor {
  /** The first thing that was done and is not in the record. Catching its error does not undo that. */
  excess: string | undefined;
  readonly #recorded = new Map<string | undefined, HostCall[]>();
  readonly #counts = new Map<string | undefined, number>();
  readonly #made: HostCall[] = [];

  constructor(
    private readonly calls: readonly HostCall[],
    private readonly hides: PropertyFilter | undefined,
  ) {
    for (const call of calls) cached(this.#recorded, call.key, () => []).push(call);
    // After a passing failure the model tried again. A program that tries once gets what the model got in the end.
    for (const equal of this.#recorded.values()) equal.sort((a, b) => Number(succeeded(b)) - Number(succeeded(a)));
  }

  onCall(request: HostCallRequest): HostCallOutcome {
    const key = callKey(request);
    const count = this.#counts.get(key) ?? 0;
    const call = this.#recorded.get(key)?.[count];
    if (call?.outcome) {
      this.#counts.set(key, count + 1);
      this.#made.push(call);
      return copyOfOutcome(call.outcome);
    }
    const text = callText(request, this.hides);
    this.excess ??= `It called ${text}${count > 0 ? " more often than the model did" : ", which the model did not"}.`;
    return refused(
      new Error(`Only the calls of the recorded run can be made here, and ${text} is not among those left.`),
    );
  }

  onFileWrite(): Error {
    this.excess ??= "It wrote a file.";
    return new Error("No file can be written here.");
  }

  /** Lets every recorded call be made again. */
  reset(): void {
    this.#counts.clear();
  }

  /** How the calls that were made fall short of the record. */
  shortfall(): string | undefined {
    for (const [key, equal] of this.#recorded) {
      if ((this.#counts.get(key) ?? 0) >= timesNeeded(equal)) continue;
      return `It left out ${callText(equal[0] as HostCall, this.hides)}, which the model called.`;
    }
    const [own, recorded] = [effectOrder(this.#made).join(", "), effectOrder(this.calls).join(", ")];
    return own === recorded
      ? undefined
      : `It began its tools in the order ${own}, and the model in the order ${recorded}.`;
  }
}
