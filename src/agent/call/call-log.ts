// The record of the calls that one run makes to the host.
import { inspectShort } from "../../values/inspect-short.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { digestOfData, MAX_VALUES, NotPlainDataError, snapshot } from "../snapshot.js";
import type { HostCallOutcome, HostCallRequest } from "./intercept.js";

export interface HostCall {
  readonly name: string;
  /** The same for calls with one name and equal arguments. Absent if the arguments are no plain data. */
  readonly key: string | undefined;
  /** A copy, if they are plain data. */
  readonly args: readonly unknown[];
  readonly isEffect: boolean;
  /** The turn of the root in which it was made. */
  readonly turn: number;
  /** With a copy of the result, if that is plain data. Absent until the call has ended. */
  outcome?: HostCallOutcome;
}

export function callKey({ name, args }: HostCallRequest): string | undefined {
  try {
    return `${name} ${digestOfData(args)}`;
  } catch (error) {
    if (error instanceof NotPlainDataError) return undefined;
    throw error;
  }
}

/** A call as it would be written. */
export const callText = ({ name, args }: Pick<HostCall, "name" | "args">, hides: PropertyFilter | undefined): string =>
  `${name}(${args.map((argument) => inspectShort(argument, 300, hides)).join(", ")})`;

export function outcomeText({ outcome }: HostCall, hides: PropertyFilter | undefined): string {
  if (!outcome) return "has not ended";
  const { result } = outcome;
  return result.kind === "return" ? `gave ${inspectShort(result.value, 500, hides)}` : `threw ${result.error.message}`;
}

/** The outcome with a result of its own, since code may change what it is given. */
export function copyOfOutcome(outcome: HostCallOutcome, copy: (value: unknown) => unknown = snapshot): HostCallOutcome {
  const { result } = outcome;
  return result.kind === "return" ? { ...outcome, result: { ...result, value: copy(result.value) } } : outcome;
}

export class CallLog {
  readonly calls: HostCall[] = [];
  /** Why another run cannot be compared with this one. */
  obstacle: string | undefined;
  readonly #room = { values: MAX_VALUES };

  /** A copy of the value or, with the obstacle noted, the value itself. */
  copy<T>(what: string, value: T): T {
    try {
      return snapshot(value, { room: this.#room });
    } catch (error) {
      if (!(error instanceof NotPlainDataError)) throw error;
      this.obstacle ??= `${this.#room.values < 0 ? "its data" : what} ${error.message}`;
      return value;
    }
  }

  begin(request: HostCallRequest, key: string | undefined, turn: number): HostCall {
    const call = { ...request, args: this.copy(`an argument of ${request.name}`, request.args), key, turn };
    this.calls.push(call);
    return call;
  }

  /** With no outcome, the call never ran. */
  end(call: HostCall, outcome: HostCallOutcome | undefined): void {
    if (outcome) call.outcome = copyOfOutcome(outcome, (value) => this.copy(`the result of ${call.name}`, value));
    else this.calls.splice(this.calls.lastIndexOf(call), 1);
  }
}
