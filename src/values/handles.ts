import { types } from "node:util";
import { findProperty } from "./kinds.js";

export type HandleKind = "model" | "hook" | "repl" | "protocol";

const STAGE_HANDLERS = ["invoke", "query", "exec", "call"]
  .flatMap((span) => ["Enter", "Send", "Complete", "Exit"].map((stage) => span + stage))
  .concat("queryRetry");
export const HANDLERS: readonly string[] = [
  ...STAGE_HANDLERS,
  "onEvent",
  "onText",
  "onPrompt",
  "onFile",
  "setup",
  "teardown",
];
const HOOK_KEYS = ["name", "observer", "first", "last", "wholeTree", ...HANDLERS];
const installedHooks = new WeakSet<object>();

/** Settles that an object is a hook, which its shape alone may not. */
export function registerHook(hook: object): void {
  installedHooks.add(hook);
}

/** Orders and to-dos have an `id` and a `complete` too, but a model's id is text and its method takes a request. */
function completesRequests(object: object): boolean {
  const id = findProperty(object, "id");
  const complete: unknown = id && findProperty(object, "complete")?.value;
  if (typeof complete !== "function" || !(id?.get || typeof id?.value === "string")) return false;
  return !/^complete\s*\(\s*\)/.test(Function.prototype.toString.call(complete));
}

/**
 * Which part of the runtime an object is, if any. Agent code holds such objects as opaque handles:
 * a model's own methods would sidestep every budget, and its settings hold a key.
 */
export function handleKind(object: object): HandleKind | undefined {
  if (installedHooks.has(object)) return "hook";
  // A proxy may claim to have every method, as the clients of remote APIs do.
  if (typeof object === "function" || Array.isArray(object) || types.isProxy(object)) return undefined;
  const method = (name: string) => typeof findProperty(object, name)?.value === "function";
  if (completesRequests(object) || (method("doGenerate") && "specificationVersion" in object)) return "model";
  if (method("open")) {
    if (method("check") && "fences" in object) return "repl";
    if (method("observe") && "maxEmptyReplies" in object) return "protocol";
  }
  if (!("name" in object) || !HANDLERS.some((name) => name in object && method(name))) return undefined;
  // `setup` or `onEvent` alone is too common a name to tell by.
  return STAGE_HANDLERS.some(method) || Object.keys(object).every((key) => HOOK_KEYS.includes(key))
    ? "hook"
    : undefined;
}
