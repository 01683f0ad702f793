import type { Repl } from "../../core/repl.js";
import { UsageError } from "../../values/errors.js";
import { lazyImport } from "../../values/lazy-import.js";
import { RUNTIME } from "../../values/runtime.js";
import { javaScriptRepl } from "../cell/javascript.js";
import { lazySession } from "../lazy-session.js";
import { type ReplOptions, replSettings } from "../settings.js";

const loadSession = lazyImport(() => import("./session.js"));

/** Runs agent code in this process's own realm, at V8's speed. Only for code that you would run yourself. */
export function nativeRepl(options: ReplOptions = {}): Repl {
  const settings = replSettings("nativeRepl", options);
  // It tells the agent's promises from the host's by V8's promise hooks, which Bun and Deno do not offer.
  if (RUNTIME !== "node") throw new UsageError("nativeRepl needs Node; use sandboxRepl here.");
  const node = process.versions.node.split(".")[0];
  const values = `The engine is that of Node ${node}. Objects that you were given are live: your changes to them are real.`;
  return {
    ...javaScriptRepl(settings, values, false),
    open: (start) => lazySession(async () => (await loadSession()).openSession(settings, start)),
  };
}
