import { UsageError } from "../values/errors.js";
import { addDescriptionSource } from "../values/invoke-descriptions.js";
import { sharedState } from "../values/shared-state.js";
import { ambient, ownBridge } from "./ambient.js";
import type { InvokeContext, TreePosition } from "./frame.js";
import { checkOptions, type Options } from "./options.js";
import { applyOptions, NO_OPTIONS } from "./settings.js";

const OUTSIDE: InvokeContext = { layers: [], skipped: [] };
const processDefaults = sharedState<{ options: Options }>("configured", () => ({ options: {} }));

export function currentContext(): InvokeContext {
  const { layers, runner, context } = ambient.getStore() ?? { layers: OUTSIDE.layers };
  const own = runner && runner === ownBridge ? (context as InvokeContext) : OUTSIDE;
  return own.layers === layers ? own : { ...own, layers };
}

addDescriptionSource(() => currentContext().position?.frame.settings.descriptions);

export const inContext = <T>(context: InvokeContext, fn: () => T): T =>
  ambient.run({ layers: context.layers, runner: context.position && ownBridge, context }, fn);

export function contextAt(position: TreePosition, skipped = position.frame.skipped): InvokeContext {
  return { position, layers: OUTSIDE.layers, skipped };
}

/** The options that lie between the running invoke, or else the process's defaults, and the code in this context. */
export function layersIn({ position, layers }: InvokeContext, useDefaults = true): readonly Options[] {
  if (position) return layers;
  const { options } = processDefaults;
  return [useDefaults ? options : { signal: options.signal }, ...layers];
}

/** `currentOptions`, for when no other copy of the package is running the current invoke. */
export function optionsInThisCopy(useDefaults?: boolean): Omit<Options, "signal"> {
  const context = currentContext();
  const settings = [...layersIn(context, useDefaults), {}].reduce(
    applyOptions,
    context.position?.frame.settings ?? NO_OPTIONS,
  );
  const { scope, retry } = settings;
  const copy = { ...settings, scope: { ...scope }, retry: structuredClone(retry) };
  return Object.fromEntries(Object.entries(copy).filter(([, value]) => value !== undefined));
}

/** Sets process-wide defaults for later runs. Each option given replaces that default; `undefined` clears it. */
export function configure(options: Options): void {
  checkOptions("configure", options);
  processDefaults.options = { ...processDefaults.options, ...options };
}

/** Applies options to every invoke under `fn`, across awaits. */
export function withOptions<T>(options: Options, fn: () => T): T {
  checkOptions("withOptions", options);
  if (typeof fn !== "function") throw new UsageError("The second argument must be the function to run.");
  const outer = ambient.getStore();
  return ambient.run({ ...outer, layers: [...(outer?.layers ?? []), options] }, fn);
}

/** Binds variables in every invoke under `fn`, at every depth. */
export function scope<T>(variables: object, fn: () => T): T {
  return withOptions({ scope: variables }, fn);
}
