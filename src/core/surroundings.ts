// Lets code outside core ask about the invoke, if any, in which it is running.
import { ambient, bridgeToOtherCopy } from "./ambient.js";
import { currentContext, optionsInThisCopy, withOptions } from "./context.js";
import { initiatorOf } from "./frame.js";
import type { Options } from "./options.js";

/** These options combined with those that an invoke started here would inherit. */
export const resolveOptions = (options: Options, useDefaults: boolean | undefined): Omit<Options, "signal"> =>
  withOptions(options, () => bridgeToOtherCopy()?.currentOptions() ?? optionsInThisCopy(useDefaults));

export const isInsideInvoke = (): boolean => ambient.getStore()?.runner !== undefined;

/** Whether agent code is calling, itself or through a plain function. A tool or a hook in between makes it false. */
export function isCalledByAgent(): boolean {
  const context = currentContext();
  return context.position?.turn !== undefined && initiatorOf(context) === undefined;
}

/** Runs `fn` outside the running invoke and every `withOptions`, so that an invoke which it starts is a root. */
export const outsideInvokes = <T>(fn: () => T): T => ambient.run({ layers: [] }, fn);
