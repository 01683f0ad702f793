import { types } from "node:util";
import { findProperty } from "./kinds.js";
import { completeMethodOf, looksLikeModel } from "./model-likeness.js";
import { sharedState } from "./shared-state.js";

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
  "onHostAccess",
  "onSubInvoke",
  "onDefer",
  "onSave",
  "onRestore",
  "setup",
  "teardown",
];
const HOOK_FIELDS = [
  "name",
  "phase",
  "observer",
  "first",
  "last",
  "wholeTree",
  "isJournal",
  "mayDefer",
  "budgetAccount",
  "queryGate",
];
const HOOK_KEYS = ["constructor", ...HOOK_FIELDS, ...HANDLERS];
const registered = sharedState("handles", () => new WeakMap<object, HandleKind>());

/** Records the kind of an object that was given as an option, since its shape alone may be ambiguous. */
export function registerHandle(object: object, kind: HandleKind): void {
  registered.set(object, kind);
}

export const isRegisteredHandle = (object: object): boolean => registered.has(object);

const hasMethod = (object: object, name: string) =>
  name in object && typeof findProperty(object, name)?.value === "function";

const hasAll = (object: object, methods: readonly string[], fields: readonly string[]) =>
  methods.every((name) => hasMethod(object, name)) && fields.every((name) => name in object);

/** Its own keys and the methods of its class. */
function memberNames(object: object): string[] {
  const prototype: object | null = Object.getPrototypeOf(object);
  const isInstance = prototype !== null && Object.getPrototypeOf(prototype) !== null;
  return [...Object.keys(object), ...(isInstance ? Object.getOwnPropertyNames(prototype) : [])];
}

/** Plugins and listeners have a name and a `setup` or an `onEvent` too, so those are not enough to tell by. */
function looksLikeHook(object: object): boolean {
  if (!("name" in object)) return false;
  if ("queryGate" in object || STAGE_HANDLERS.some((name) => hasMethod(object, name))) return true;
  const listens = HANDLERS.some((name) => name.startsWith("on") && hasMethod(object, name));
  return listens && memberNames(object).every((key) => HOOK_KEYS.includes(key));
}

/** A proxy may claim to have every method, as the clients of remote APIs do. */
const hasShape = (object: object) => typeof object !== "function" && !Array.isArray(object) && !types.isProxy(object);

/**
 * Which part of the runtime an object is, if any. Agent code holds such objects as opaque handles:
 * a model's own methods would sidestep every budget, and its settings hold a key.
 */
export function handleKind(object: object): HandleKind | undefined {
  const known = registered.get(object);
  if (known || !hasShape(object)) return known;
  if (looksLikeModel(object) || hasAll(object, ["doGenerate"], ["specificationVersion"])) return "model";
  if (hasMethod(object, "open")) {
    if (hasAll(object, ["check", "describe"], ["language", "fences", "reserved"])) return "repl";
    if (hasAll(object, ["read", "observe"], ["maxEmptyReplies"])) return "protocol";
  }
  return looksLikeHook(object) ? "hook" : undefined;
}

/** Whether agent code may pass an object as this option: a handle of this kind, or a host object with its methods. */
export function canServeAs(kind: HandleKind, object: object): boolean {
  const known = handleKind(object);
  if (known || !hasShape(object)) return known === kind;
  if (kind === "model") return completeMethodOf(object) !== undefined;
  const handles = kind === "hook" && "name" in object && HANDLERS.some((name) => hasMethod(object, name));
  return handles && Object.keys(object).every((key) => HOOK_KEYS.includes(key));
}
