import { eventAt, runSyncCallback, type SpanContext } from "./dispatch.js";
import { type InvokeContext, initiatorOf } from "./frame.js";
import type { HostAccessEffects, HostAccessEvent } from "./hook.js";
import type { HostAccess } from "./repl.js";

/** Makes one call of a host function, or one write to a host object, through the `onHostAccess` handlers. */
export function useHost(context: InvokeContext, access: HostAccess, perform: () => unknown): unknown {
  const { position, skipped } = context;
  if (!position || position.frame.lifetime.ended) return perform();
  const { frame, turn } = position;
  const span: SpanContext = { frame, turn: turn?.index, lifetime: frame.lifetime, skipped };
  const facts = { ...access, indirect: initiatorOf(context) !== undefined };
  const wrappers = frame.hooks.flatMap((installed) => {
    const { hook } = installed;
    if (!hook.onHostAccess || skipped.includes(hook) || frame.lifetime.ended) return [];
    const call = () => hook.onHostAccess?.(eventAt(span, "hostAccess", facts) as HostAccessEvent);
    return runSyncCallback<HostAccessEffects>(span, installed, "onHostAccess", call)?.wrap ?? [];
  });
  frame.lifetime.check();
  return wrappers.reduceRight<() => unknown>((inner, wrap) => () => wrap(inner), perform)();
}
