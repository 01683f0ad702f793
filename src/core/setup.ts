import { toError } from "../values/errors.js";
import { isThenable } from "../values/kinds.js";
import { asHook, hookFailed, spanContextOf } from "./dispatch.js";
import type { Frame, InstalledHook } from "./frame.js";
import { awaitWithGrace } from "./signals.js";

/** How long a teardown is waited for once a signal has cancelled the run. It may have to send what it collected. */
const TEARDOWN_GRACE_MS = 5_000;

/** Calls `setup` before a run and `teardown` after it, for the hooks that are installed on this invoke. */
export async function withSetup<T>(frame: Frame, run: () => Promise<T>): Promise<T> {
  const ready: InstalledHook[] = [];
  let failure: Error | undefined;
  const call = async (installed: InstalledHook, name: "setup" | "teardown") => {
    const { hook } = installed;
    try {
      const facts = { invokeId: frame.id, error: failure ?? frame.lifetime.reason };
      const answer = asHook(spanContextOf(frame), hook, () => hook[name]?.(facts));
      await (name === "teardown" && isThenable(answer)
        ? awaitWithGrace(frame, hook, answer, TEARDOWN_GRACE_MS)
        : answer);
      return true;
    } catch (error) {
      failure = hookFailed(installed, name, error) ?? failure;
      return false;
    }
  };
  let value: T | undefined;
  try {
    for (const installed of frame.hooks) {
      frame.lifetime.check();
      if (installed.owner !== frame) continue;
      const setUp = call(installed, "setup");
      const done = await frame.lifetime.race(setUp).catch((reason: unknown) => {
        // Cancellation does not wait for a slow setup, so its teardown is called once it has finished.
        setUp.then((late) => late && call(installed, "teardown"));
        throw reason;
      });
      if (done) ready.unshift(installed);
    }
    value = await run();
  } catch (error) {
    failure = toError(error);
  }
  for (const installed of ready) await call(installed, "teardown");
  if (failure) throw failure;
  return value as T;
}
