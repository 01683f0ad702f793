// What code that starts invokes may know of the place from which it is called.
import { ambient, bridgeToOtherCopy } from "./ambient.js";
import { currentContext, currentOptions, withOptions } from "./context.js";
import { initiatorOf } from "./frame.js";
import type { Options } from "./options.js";

/** The options that an invoke started here with these would have, inherited ones included. */
export const resolveOptions = (options: Options, useDefaults: boolean | undefined): Omit<Options, "signal"> =>
  withOptions(options, () => bridgeToOtherCopy()?.currentOptions() ?? currentOptions(useDefaults));

export const isInsideInvoke = (): boolean => ambient.getStore()?.runner !== undefined;

/** Whether agent code is calling, itself or through a plain function. A tool or a hook in between makes it false. */
export function isCalledByAgent(): boolean {
  const context = currentContext();
  return context.position?.turn !== undefined && initiatorOf(context) === undefined;
}

/** Runs `fn` outside the running invoke and every `withOptions`, so that an invoke which it starts is a root. */
export const outsideInvokes = <T>(fn: () => T): T => ambient.run({ layers: [] }, fn);
