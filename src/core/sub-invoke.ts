import { realBuiltIn } from "../values/agent-code.js";
import { contextAt, inContext } from "./context.js";
import { eventAt, runHookCallback, spanContextOf } from "./dispatch.js";
import type { Frame } from "./frame.js";
import type { FieldsOf, SubInvokeEvent } from "./hook.js";
import type { InvokeOptions } from "./options.js";
import type { FinalResult } from "./repl.js";

type Supplied = { supply?: FinalResult } | undefined;

/**
 * Offers a sub-invoke to the hooks that may run it elsewhere, and gives the result that one of them supplied. It gives
 * a promise only if a hook does, so that sub-invokes which run here keep the order in which they were started.
 */
export function offerSubInvoke(
  frame: Frame,
  facts: Omit<FieldsOf<"invokeEnter">, "scope">,
  { returns, model }: InvokeOptions,
  hooks = frame.hooks.filter(({ hook }) => hook.onSubInvoke),
): Supplied | Promise<Supplied> {
  const { parent, parentTurn, lifetime } = frame;
  const [installed, ...others] = hooks;
  if (!parent || !installed) return undefined;
  lifetime.check();
  const span = spanContextOf(frame);
  const stableId = (content: unknown) =>
    parent.occurrences.idFor([parent.callIdSeed, parent.earlierTurns + (parentTurn ?? 0), content]);
  const event = eventAt(span, "subInvoke", { ...facts, returns: realBuiltIn(returns), model, stableId });
  const next = (effects: Supplied) => {
    lifetime.check();
    return effects?.supply ? effects : offerSubInvoke(frame, facts, { returns, model }, others);
  };
  // Hooks have not seen this invoke enter, so whatever the handler starts must be a child of the parent.
  const context = {
    ...contextAt({ frame: parent, lifetime }, [...frame.skipped, installed.hook]),
    layers: frame.layers,
  };
  const handle = () => inContext(context, () => installed.hook.onSubInvoke?.(event as SubInvokeEvent));
  const answer = runHookCallback<NonNullable<Supplied>>(span, installed, "onSubInvoke", handle);
  return answer instanceof Promise ? answer.then(next) : next(answer);
}
