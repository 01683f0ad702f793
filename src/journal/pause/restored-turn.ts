import type { Effects, HookEvent } from "../../core/hook.js";
import { JazError } from "../../values/errors.js";
import type { TraceTurn } from "../trace.js";
import { type CallMade, describeCalls, effectsIn } from "./calls-made.js";

/** A turn that was run again did not repeat its earlier calls, so it may make no new ones. The agent goes on. */
export class TurnChangedError extends JazError {
  override name = "TurnChangedError";
}

const CHANGED =
  "This code was stopped, and has now been run again from its start, but the data has changed and it went another " +
  "way. Look at the data again, and do only what is left to do.";

/**
 * The turn that runs again after a checkpoint was restored. The data that it reads may have changed meanwhile, so a
 * difference from its record does not end the run. If that could repeat an effect, the model is told instead.
 */
export class RestoredTurn {
  hasChanged = false;
  /** By call id, so that a call which runs now takes the place of its record. */
  readonly #calls = new Map<string, CallMade>();

  constructor(recorded: TraceTurn | undefined) {
    for (const call of effectsIn(recorded)) this.#calls.set(call.callId, call);
  }

  /** Returns the error for a call or a child that is not in the record. */
  change(): TurnChangedError {
    this.hasChanged = true;
    return new TurnChangedError(CHANGED);
  }

  add(callId: string, call: CallMade): void {
    this.#calls.set(callId, call);
  }

  /** Even if the code caught the error, its result may leave out the calls that it did not repeat. */
  outcome({ output }: HookEvent<"execComplete">, hidesProperties: boolean | undefined): Effects<"execComplete"> {
    const calls = describeCalls([...this.#calls.values()], hidesProperties);
    return { replace: { kind: "continue", output: `${output}[${calls}]\n`, error: this.change() } };
  }
}
