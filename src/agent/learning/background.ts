// Runs the learning and trials after a call, as root invokes under the call's hooks. No tool or host function runs in
// them, since their calls are answered from a record.
import { randomUUID } from "node:crypto";
import type { Hook } from "../../core/hook.js";
import { outsideInvokes } from "../../core/surroundings.js";
import { invoke, withOptions } from "../../index.js";
import { clearTimeout, setTimeout } from "../../values/real-time.js";
import type { Schema } from "../../values/schema.js";
import { readonlyInputs } from "../call/inputs.js";
import { forOneRun, interceptingHook } from "../call/intercept.js";
import type { RecordedCalls } from "./recorded-calls.js";
import type { CallSample } from "./sample.js";

/** A background invoke is cancelled after this long, so that later ones do not wait for ever. */
const MAX_MINUTES = 30;

interface BackgroundInvoke {
  /** The start of the invoke's key. */
  readonly title: string;
  /** The task, and any inputs besides the sample's. */
  readonly inputs: object;
  readonly calls: RecordedCalls;
  readonly hook: Hook;
  readonly returns?: Schema | undefined;
}

export async function invokeInBackground(
  sample: CallSample,
  { title, inputs, calls, hook, returns }: BackgroundInvoke,
) {
  const { options, scopeState } = sample;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new Error(`it took ${MAX_MINUTES} minutes`)), MAX_MINUTES * 60_000);
  timer.unref?.();
  // Runs before every other hook, so that none mistakes the recorded calls for real ones.
  const intercepting = interceptingHook(calls, scopeState, "intercept");
  const running = outsideInvokes(() =>
    withOptions({ signal: timeout.signal }, () =>
      invoke(
        { ...inputs, ...readonlyInputs(sample.inputs, sample.originals) },
        {
          ...options,
          returns,
          hooks: [...(options.hooks ?? []), intercepting, forOneRun(hook)],
          // Without a unique key, a journal could match this invoke to the original call, which has the same prompt.
          key: `${title} ${randomUUID()}`,
        },
      ),
    ),
  );
  return running.finally(() => clearTimeout(timer));
}
