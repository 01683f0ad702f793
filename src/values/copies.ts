import { UsageError } from "./errors.js";
import { copiesAgree } from "./shared-state.js";

/** Copies of the package that cannot share state would run tools unapproved, and invokes outside their budgets. */
export function checkCopiesAgree(): void {
  if (copiesAgree()) return;
  throw new UsageError(
    "Two versions of jaz-ts that cannot work together are loaded, so hooks and limits could not hold across them. " +
      "Find them with npm ls jaz-ts, and update the older one or make them one with npm's overrides.",
  );
}
