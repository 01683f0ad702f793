// The options of one call's invoke, and of the learning that may follow it.
import type { Hook } from "../../core/hook.js";
import type { InvokeOptions } from "../../core/options.js";
import type { Repl } from "../../core/repl.js";
import { applyOptions, NO_OPTIONS, partsAt } from "../../core/settings.js";
import { isInsideInvoke, resolveOptions } from "../../core/surroundings.js";
import { validateReturn } from "../../hooks/validation/validate-return.js";
import type { AgentDefinition } from "../definition.js";
import { isForOneRun } from "./intercept.js";
import { type NamedData, unwrapScope } from "./scope.js";

export type CallOverrides = Pick<InvokeOptions, "hooks" | "scope" | "signal" | "key">;

/** Adds hooks for an invoke with its sub-invokes, and hooks for it alone. */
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

/** Whether a hook that is inherited from a running invoke works only for that run, as its journal or its stream does. */
const belongsToRun = (hook: Hook) => hook.isJournal || hook.onText || hook.onDefer;

/** What a call has once it has inherited from `configure`, `withOptions` and any running invoke. */
export function surroundingsOf(agent: AgentDefinition, options: InvokeOptions) {
  const { returns, key: _key, local, useDefaults, parentDepth: _depth, signal: _signal, ...own } = options;
  const resolved = resolveOptions(own, useDefaults);
  const settings = applyOptions(NO_OPTIONS, resolved);
  // The depth of a nested call is not known here, so the parts of every depth count.
  const depths = [0, ...Object.keys(settings.byDepth).map(Number)];
  const parts = [...depths.map((depth) => partsAt(depth, settings, { local })), settings];
  const isNested = isInsideInvoke();
  const lasts = (hook: Hook) => !isForOneRun(hook) && (!isNested || own.hooks?.includes(hook) || !belongsToRun(hook));
  const repl = partsAt(1, settings, { local }).repl;
  return {
    scope: unwrapScope(settings.scope),
    hides: repl?.hides?.bind(repl),
    obstacle: parts.map(({ repl, hooks }) => obstacleIn(repl, hooks)).find(Boolean),
    background: (): InvokeOptions => ({
      ...resolved,
      returns,
      useDefaults: false,
      hooks: settings.hooks.filter(lasts),
      local: agent.options.local,
      signal: agent.options.signal,
    }),
  };
}

/** Why code could have effects there that no hook sees, so that a trial would repeat them. */
function obstacleIn(repl: Repl | undefined, hooks: readonly Hook[]): string | undefined {
  if (repl && !repl.capabilities?.copiesData) return "its REPL is no sandboxRepl()";
  if (repl?.capabilities?.imports.length) return "its REPL may import the host's modules";
  const dispatcher = hooks.find((hook) => hook.onSubInvoke);
  return dispatcher && `the hook ${dispatcher.name} may run its sub-invokes elsewhere`;
}
