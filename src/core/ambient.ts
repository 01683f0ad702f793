import { AsyncLocalStorage } from "node:async_hooks";
import { checkCopiesAgree } from "../values/copies.js";
import { sharedState } from "../values/shared-state.js";
import type { InvokeOptions, Options } from "./options.js";

/** What the copy of this package whose invoke is running does for the other copies. */
export interface Runner {
  invoke(inputs: object, options: InvokeOptions): Promise<unknown>;
  /** `tool` is the function that was called, and `definition` what `defineTool` made it from. */
  callTool(tool: object, definition: object, args: unknown[]): Promise<unknown>;
  currentOptions(): Omit<Options, "signal">;
}

/** The async context, as every copy sees it. */
interface Ambient {
  /** The `withOptions` blocks entered since the running invoke, outermost first. */
  readonly layers: readonly Options[];
  /** Absent outside a run. */
  readonly runner?: Runner;
  /** For the runner's copy alone to read. */
  readonly context?: unknown;
}

export const ambient = sharedState("ambient", () => new AsyncLocalStorage<Ambient>());

export let ownRunner: Runner | undefined;

export function setOwnRunner(runner: Runner): void {
  ownRunner = runner;
}

/** The runner of the running invoke, if another copy started that. */
export function otherRunner(): Runner | undefined {
  const runner = ambient.getStore()?.runner;
  return runner === ownRunner ? undefined : runner;
}

/** Gives undefined if the call is for this copy to make. */
export function callInOtherCopy(tool: object, definition: object, args: unknown[]): Promise<unknown> | undefined {
  checkCopiesAgree();
  return otherRunner()?.callTool(tool, definition, args);
}
