import type { AgentState } from "./core/agent-state.js";
import { bridgeToOtherCopy } from "./core/ambient.js";
import type { Defaults } from "./core/frame.js";
import { startInvoke } from "./core/invoke.js";
import type { InvokeOptions } from "./core/options.js";
import { resolveModel } from "./models/resolve.js";
import { codeOnly } from "./protocol/code-only.js";
import { sandboxRepl } from "./repl/sandbox-repl.js";
import { UsageError } from "./values/errors.js";

const defaults: Defaults = { resolveModel, repl: sandboxRepl(), protocol: codeOnly() };

/** Runs an invoke with the default parts. A conversation passes the `state` that its earlier messages have left. */
export function start(inputs: object, options: InvokeOptions, state?: AgentState): Promise<unknown> {
  const bridge = bridgeToOtherCopy();
  if (!bridge) return startInvoke(defaults, { inputs, options, state });
  if (!state) return bridge.invoke(inputs, options);
  // As a root of this copy, it would be outside the running invoke's limits.
  return Promise.reject(new UsageError("A conversation cannot run inside an invoke of another copy of jaz-ts."));
}
