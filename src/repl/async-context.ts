import { AsyncResource } from "node:async_hooks";
import type { Caller } from "../core/repl.js";

/**
 * Ties the user's code to the async context of this moment. Code in another engine carries no context of its own, so it
 * would otherwise get that of whichever request last woke it or waited for it.
 */
export function withAsyncContext(caller: Caller): Caller {
  const resource = new AsyncResource("JazCaller");
  const { useFile } = caller;
  const members: Pick<Caller, "run" | "useFile"> = {
    run: (hostCode) => resource.runInAsyncScope(() => caller.run(hostCode)),
    useFile: useFile && ((access, perform) => resource.runInAsyncScope(useFile, caller, access, perform)),
  };
  return Object.assign(Object.create(caller), members);
}
