// The host's part in printing an instance of the user's, which `display.ts` cannot read by itself.
import { hasPrintingMethod, printedForm } from "../../values/instances.js";
import type { Wire } from "../channel/wire.js";
import type { ObjectAccess } from "../membrane/operations.js";
import { hiddenBy } from "../policy/hidden.js";

/** The printed form of an exported object, for the guest. Data goes by reference, so the policy applies to it. */
export function encodePrintedForm({ object, origin, membrane, context }: ObjectAccess): Wire | undefined {
  const { policy } = membrane;
  // A method could change read-only data. Running none also keeps the guest's caches.
  if (origin === "service" || policy.isReadonly(object, origin) || !hasPrintingMethod(object)) return undefined;
  return membrane.encode(context.runUserCode(() => printedForm(object, hiddenBy(policy.properties))));
}
