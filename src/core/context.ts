import { UsageError } from "../values/errors.js";
import { sharedState } from "../values/shared-state.js";
import { ambient, ownRunner } from "./ambient.js";
import type { Frame } from "./frame.js";
import type { Hook } from "./hook.js";
import type { Lifetime } from "./lifetime.js";
import { checkOptions, type Options } from "./options.js";
import type { Turn } from "./turn.js";

/** Where running code stands in a tree of invokes. */
export interface Position {
  readonly frame: Frame;
  /** Absent in hook handlers. */
  readonly turn?: Turn;
  /** What is started from here ends with this. */
  readonly lifetime: Lifetime;
  /** Present inside a tool's `run`. */
  readonly callId?: string;
}

export interface Context {
  readonly position?: Position;
  /** The `withOptions` blocks entered since the running invoke, outermost first. */
  readonly layers: readonly Options[];
  /** The hooks whose handlers led here. */
  readonly skipped: readonly Hook[];
}

const OUTSIDE: Context = { layers: [], skipped: [] };
const processDefaults = sharedState<{ options: Options }>("configured", () => ({ options: {} }));

export function currentContext(): Context {
  const { layers, runner, context } = ambient.getStore() ?? { layers: OUTSIDE.layers };
  const own = runner && runner === ownRunner ? (context as Context) : OUTSIDE;
  return own.layers === layers ? own : { ...own, layers };
}

export const inContext = <T>(context: Context, fn: () => T): T =>
  ambient.run({ layers: context.layers, runner: context.position && ownRunner, context }, fn);
export const configured = (): Options => processDefaults.options;

export function contextAt(position: Position, skipped = position.frame.skipped): Context {
  return { position, layers: OUTSIDE.layers, skipped };
}

/** Whether the running code is that of a hook or a tool. */
export function initiatorOf({ position, skipped }: Context): "hook" | "tool" | undefined {
  if (position && skipped.length > position.frame.skipped.length) return "hook";
  return position?.callId === undefined ? undefined : "tool";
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
