import { UsageError } from "../values/errors.js";
import { eventAt, runHookCallback, type SpanContext } from "./dispatch.js";
import type { DeferEffects, DeferEvent, FieldsOf } from "./hook.js";
import type { FinalResult } from "./repl.js";

/**
 * Asks the hooks, innermost first, about a tool call whose approval was put off. Resolves to nothing if the tool may
 * run, and otherwise to the call's result.
 */
export async function settleDeferral(
  span: SpanContext,
  facts: FieldsOf<"callEnter">,
): Promise<FinalResult | undefined> {
  for (const installed of span.frame.hooks.toReversed()) {
    const { hook } = installed;
    if (!hook.onDefer || span.skipped.includes(hook)) continue;
    const event = eventAt(span, "defer", facts) as DeferEvent;
    const effects = await runHookCallback<DeferEffects>(span, installed, "onDefer", () => hook.onDefer?.(event));
    span.lifetime.check();
    if (effects?.supply || effects?.approved) return effects.supply;
  }
  const fix = "so it needs a conversation, or the resume hook";
  span.frame.root.lifetime.end(new UsageError(`The approval of ${facts.name} was put off until later, ${fix}.`));
  throw span.frame.root.lifetime.reason;
}
