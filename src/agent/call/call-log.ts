// The record of the calls that one run makes to the host.

import type { FinalResult } from "../../core/repl.js";
import { isAgentMade } from "../../values/agent-code.js";
import { inspectShort } from "../../values/inspect-short.js";
import { holdsAny } from "../../values/plain-data.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { type DataShape, outcomePath, type ProgramVocabulary, shapeWalk } from "../data/shape.js";
import { type DataWalk, MAX_VALUES } from "../data/slices.js";
import { DataTooLargeError, digestOfData, identityOf, snapshot } from "../data/snapshot.js";
import type { HostCallOutcome, HostCallRequest } from "./intercept.js";

export interface HostCall extends HostCallRequest {
  /** Equal for calls of the same function with equal arguments. Undefined if the arguments are too large to hash. */
  readonly key: string | undefined;
  /** The root invoke's turn in which the call was made. */
  readonly turn: number;
  /** Holds a copy of the result. Absent until the call has ended. */
  outcome?: HostCallOutcome;
}

export function callKey({ name, target, self, args }: HostCallRequest): string | undefined {
  try {
    return `${name} ${digestOfData(args)}@${identityOf(target)},${identityOf(self)}`;
  } catch (error) {
    if (error instanceof DataTooLargeError) return undefined;
    throw error;
  }
}

/** A call's key without its object identities, which differ in another process. */
export const portableKey = (key: string): string => key.replace(/@\d+,\d+$/, "");

/** A call as it would be written. */
export const callText = ({ name, args }: HostCallRequest, hides: PropertyFilter | undefined): string =>
  `${name}(${args.map((argument) => inspectShort(argument, 300, hides)).join(", ")})`;

/** A call and how it ended, for a model to read. */
export function callSummary(call: HostCall, hides: PropertyFilter | undefined): string {
  const [text, result] = [callText(call, hides), call.outcome?.result];
  if (!result) return `${text} has not ended`;
  if (result.kind === "throw") return `${text} threw ${result.error.message}`;
  return `${text} gave ${inspectShort(result.value, 500, hides)}`;
}

/** Errors have shapes too, so that a program which catches errors is stopped by a kind that it has not seen. */
export function outcomesShapeWalk(
  name: string,
  results: readonly FinalResult[],
  vocabulary: ProgramVocabulary,
): DataWalk<DataShape> {
  const values = results.map((result) =>
    result.kind === "return" ? result.value : { name: result.error.name, message: result.error.message },
  );
  return shapeWalk(outcomePath(name, results[0]?.kind ?? "return"), values, vocabulary);
}

/** Copies the result, since code may change the value that it receives. */
export function copyOfOutcome(outcome: HostCallOutcome, copy: (value: unknown) => unknown = snapshot): HostCallOutcome {
  const { result } = outcome;
  return result.kind === "return" ? { ...outcome, result: { ...result, value: copy(result.value) } } : outcome;
}

export class CallLog {
  readonly calls: HostCall[] = [];
  /** Why another run cannot be compared with this one. */
  noReuseReason: string | undefined;
  readonly #room = { values: MAX_VALUES };

  /** Copies the value. Past the size limit it returns the value itself, and marks the run as not reusable. */
  #copy<T>(value: T): T {
    try {
      return snapshot(value, { room: this.#room });
    } catch (error) {
      if (!(error instanceof DataTooLargeError)) throw error;
      this.noReuseReason ??= error.message;
      return value;
    }
  }

  begin(request: HostCallRequest, key: string | undefined, turn: number): HostCall {
    const isCallback = (object: object) => typeof object === "function" && isAgentMade(object);
    if (holdsAny(request.args, isCallback)) this.noReuseReason ??= `it passes a function of its own to ${request.name}`;
    const call = { ...request, args: this.#copy(request.args), key, turn };
    this.calls.push(call);
    return call;
  }

  /** The calls so far. One that is still running counts as having returned undefined, since the code never used it. */
  settledCalls(): HostCall[] {
    const nothing = { result: { kind: "return", value: undefined }, isAsync: true } as const;
    return this.calls.map((call) => ({ ...call, outcome: call.outcome ?? nothing }));
  }

  /** An undefined `outcome` means that the call never ran, so it is removed. */
  end(call: HostCall, outcome: HostCallOutcome | undefined): void {
    if (outcome) call.outcome = copyOfOutcome(outcome, (value) => this.#copy(value));
    else this.calls.splice(this.calls.lastIndexOf(call), 1);
  }
}
