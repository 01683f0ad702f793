// The options of one call's invoke, and of the learning that may follow it.

import type { Hook } from "../../core/hook.js";
import type { InvokeOptions, Parts } from "../../core/options.js";
import { propertyFilterOf } from "../../core/repl.js";
import { applyOptions, NO_OPTIONS, partsAt } from "../../core/settings.js";
import { isInsideInvoke, resolveOptions } from "../../core/surroundings.js";
import { validateReturn } from "../../hooks/validation/validate-return.js";
import type { NamedData } from "../data/scope-state.js";
import type { AgentDefinition } from "../definition.js";
import { isForOneRun } from "./intercept.js";

export type CallOverrides = Pick<InvokeOptions, "hooks" | "scope" | "signal" | "key">;

/** Adds `hooks` for an invoke and its sub-invokes, and `local` hooks for that invoke alone. */
export const withHooks = (options: InvokeOptions, hooks: readonly Hook[], local: readonly Hook[]): InvokeOptions => ({
  ...options,
  hooks: [...(options.hooks ?? []), ...hooks],
  local: { ...options.local, hooks: [...(options.local?.hooks ?? []), ...local] },
});

export function invokeOptionsFor(agent: AgentDefinition, own: CallOverrides, inputs: NamedData): InvokeOptions {
  const { options, check, counter } = agent;
  const signals = [options.signal, own.signal].filter((signal) => signal !== undefined);
  const signal = signals.length > 1 ? AbortSignal.any(signals) : signals[0];
  const maxFailures = options.maxReturnFailures;
  const checks = check ? [validateReturn((result) => check(result, inputs) as boolean, { maxFailures })] : [];
  const merged = { ...options, key: own.key, scope: { ...options.scope, ...own.scope }, signal };
  return withHooks(merged, [...(own.hooks ?? []), counter], checks);
}

/** Whether a hook is tied to one run, as a journal, a stream or a handler of deferred approvals is. */
const belongsToRun = (hook: Hook) => hook.isJournal || hook.onText || hook.onDefer;

/** Why these options rule out reuse: code could have effects that no hook sees, and a trial would repeat them. */
function noReuseReasonIn({ repl, hooks = [] }: Parts): string | undefined {
  if (repl && !repl.reportsHostAccess) return "its REPL is no sandboxRepl()";
  const dispatcher = hooks.find((hook) => hook.onSubInvoke);
  return dispatcher && `the hook ${dispatcher.name} may run its sub-invokes elsewhere`;
}

/** Resolves a call's options with those inherited from `configure`, `withOptions` and any running invoke. */
export function resolveCall(agent: AgentDefinition, own: CallOverrides, options: InvokeOptions) {
  const { returns, key: _key, local, useDefaults, signal: _signal, ...inherited } = options;
  const resolved = resolveOptions(inherited, useDefaults);
  const settings = applyOptions(NO_OPTIONS, resolved);
  const { repl } = partsAt(1, settings, { local });
  // The depth of a nested call is not known here, so the parts of every depth count.
  const parts = [settings, local ?? {}, ...Object.values(settings.byDepth)];
  const isNested = isInsideInvoke();
  const isOfThisRun = (hook: Hook) => !agent.options.hooks?.includes(hook) && (isNested || own.hooks?.includes(hook));
  const isKeptForLearning = (hook: Hook) => !isForOneRun(hook) && !(belongsToRun(hook) && isOfThisRun(hook));
  return {
    scope: settings.scope as NamedData,
    hides: propertyFilterOf(repl),
    noReuseReason: parts.map(noReuseReasonIn).find(Boolean),
    backgroundOptions: (): InvokeOptions => ({
      ...resolved,
      returns,
      useDefaults: false,
      hooks: settings.hooks.filter(isKeptForLearning),
      local: agent.options.local,
      signal: agent.options.signal,
    }),
  };
}
