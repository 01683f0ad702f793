import { addDescriptions, type DescriptionEntry } from "../values/invoke-descriptions.js";
import type { Hook } from "./hook.js";
import { checkAcrossCopies, type InvokeOptions, type Options, type Parts } from "./options.js";

/** What an invoke hands down to its children. */
export interface InheritedOptions extends Omit<Options, "signal"> {
  hooks: readonly Hook[];
  scope: object;
  descriptions?: readonly DescriptionEntry[];
  byDepth: Readonly<Record<number, Parts>>;
}

export const NO_OPTIONS: InheritedOptions = { hooks: [], scope: {}, byDepth: {} };

function mergeParts(outer: Parts = {}, inner: Parts = {}): Parts & { hooks: readonly Hook[] } {
  return {
    model: inner.model ?? outer.model,
    repl: inner.repl ?? outer.repl,
    protocol: inner.protocol ?? outer.protocol,
    hooks: [...new Set([...(outer.hooks ?? []), ...(inner.hooks ?? [])])],
  };
}

export function applyOptions(outer: InheritedOptions, options: Options): InheritedOptions {
  checkAcrossCopies(options);
  const byDepth = { ...outer.byDepth };
  for (const [depth, parts] of Object.entries(options.byDepth ?? {})) {
    byDepth[Number(depth)] = mergeParts(byDepth[Number(depth)], parts);
  }
  const { retry } = options;
  return {
    ...mergeParts(outer, options),
    scope: options.scope ? { ...outer.scope, ...options.scope } : outer.scope,
    descriptions: addDescriptions(outer.descriptions, options.descriptions),
    retry: retry ? { ...outer.retry, ...retry, byError: { ...outer.retry?.byError, ...retry.byError } } : outer.retry,
    maxReturnFailures: options.maxReturnFailures ?? outer.maxReturnFailures,
    byDepth,
  };
}

/** From weakest to strongest: inherited parts, inherited `byDepth`, the call's options, its `byDepth`, `local`. */
export function partsAt(
  depth: number,
  settings: InheritedOptions,
  options: InvokeOptions,
): Parts & { hooks: readonly Hook[] } {
  const stronger = [settings.byDepth[depth], options, options.byDepth?.[depth], options.local];
  return stronger.reduce<ReturnType<typeof mergeParts>>(mergeParts, settings);
}
