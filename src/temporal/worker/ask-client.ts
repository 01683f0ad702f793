import { currentContext } from "../../core/context.js";
import type { Defaults } from "../../core/frame.js";
import type { ApprovalRequest } from "../../hooks/validation/approval.js";
import { UsageError } from "../../values/errors.js";

type Asker = (request: ApprovalRequest) => Promise<boolean | string>;

/** For each run on this worker, by the defaults of its root. */
export const askers = new WeakMap<Defaults, Asker>();

/**
 * For `approval` in a worker's module: has the call wait, for any length of time, until a client answers.
 *
 * @example
 * approval((call) => call.name !== "refund" || askClient(call));
 */
export function askClient(request: ApprovalRequest): Promise<boolean | string> {
  const defaults = currentContext().position?.frame.root.defaults;
  const ask = defaults && askers.get(defaults);
  if (!ask) throw new UsageError("askClient works only in a hook of a module that jaz worker runs.");
  if (typeof request?.callId !== "string") throw new UsageError("Give askClient the call that approval asks about.");
  return ask(request);
}
