import { AsyncLocalStorage } from "node:async_hooks";
import { checkCopiesAgree } from "../values/copies.js";
import { sharedState } from "../values/shared-state.js";
import type { InvokeOptions, Options } from "./options.js";

/** The functions through which another copy of this package joins a run that this copy started. */
interface CopyBridge {
  invoke(inputs: object, options: InvokeOptions): Promise<unknown>;
  /** `tool` is the function that was called, and `definition` is what was given to `defineTool` to make it. */
  callTool(tool: object, definition: object, args: unknown[]): Promise<unknown>;
  currentOptions(): Omit<Options, "signal">;
}

/** The part of the async context that all copies of the package share. */
interface Ambient {
  /** The `withOptions` blocks entered since the running invoke, outermost first. */
  readonly layers: readonly Options[];
  /** The bridge of the copy whose invoke is running. Absent outside a run. */
  readonly runner?: CopyBridge;
  /** That copy's `InvokeContext`, which no other copy may read. */
  readonly context?: unknown;
}

export const ambient = sharedState("ambient", () => new AsyncLocalStorage<Ambient>());

export let ownBridge: CopyBridge | undefined;

export function setOwnBridge(bridge: CopyBridge): void {
  ownBridge = bridge;
}

/** The bridge to the copy that started the running invoke, unless that is this copy. */
export function bridgeToOtherCopy(): CopyBridge | undefined {
  const runner = ambient.getStore()?.runner;
  return runner === ownBridge ? undefined : runner;
}

/** Makes a tool call in the copy whose invoke is running. Returns undefined if this copy should make it. */
export function callInOtherCopy(tool: object, definition: object, args: unknown[]): Promise<unknown> | undefined {
  checkCopiesAgree();
  return bridgeToOtherCopy()?.callTool(tool, definition, args);
}
