import type { Hook, HookPhase } from "./hook.js";

const PHASES: readonly HookPhase[] = ["intercept", "record", "edit", "review", "final"];
const DEFAULT_RANK = PHASES.indexOf("edit");
const warned = new WeakSet<Hook>();

/** The flags win over `phase`, so that `{ ...builtInHook, last: false }` moves a built-in hook. */
function rankOf({ queryGate, phase = queryGate ? "review" : "edit", first, last }: Hook): number {
  if (first !== undefined || last !== undefined) return DEFAULT_RANK + Number(last === true) - Number(first === true);
  return PHASES.includes(phase) ? PHASES.indexOf(phase) : DEFAULT_RANK;
}

export const inPhaseOrder = (hooks: readonly Hook[]): Hook[] => hooks.toSorted((a, b) => rankOf(a) - rankOf(b));

/** A warning and not an error, because a hook may keep state of its own in a field named `phase`. */
export function checkPhase(hook: Hook): void {
  if (typeof hook.phase !== "string" || PHASES.includes(hook.phase) || warned.has(hook)) return;
  warned.add(hook);
  process.emitWarning(`The phase of the hook ${hook.name} is none of ${PHASES.join(", ")}, so it runs in edit.`);
}
