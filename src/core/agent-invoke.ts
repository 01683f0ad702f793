import { isAgentMade } from "../values/agent-code.js";
import { UsageError } from "../values/errors.js";
import { canServeAs, HANDLERS, type HandleKind } from "../values/handles.js";
import { findProperty, isObject } from "../values/kinds.js";
import { checkKeys } from "../values/options.js";
import { currentContext } from "./context.js";
import type { InvokeOptions } from "./options.js";
import { type Repl, usesLanguageV1 } from "./repl.js";

type StartInvoke = (request: {
  inputs: unknown;
  options: InvokeOptions;
  untrusted: true;
  isTailCall: boolean;
}) => Promise<unknown>;

const V1_OPTIONS = ["returns", "scope", "model", "hooks"];
const OPTIONS = [...V1_OPTIONS, "key"];
const MAX_KEY_CHARS = 200;

const METHODS = [...HANDLERS, "queryGate", "budgetAccount", "complete", "doGenerate", "doStream"];

function checkHandedIn(kind: HandleKind, value: unknown): void {
  const genuine =
    isObject(value) &&
    canServeAs(kind, value) &&
    !isAgentMade(value) &&
    !METHODS.some((name) => isAgentMade(findProperty(value, name)?.value));
  if (!genuine) throw new UsageError(`Only a ${kind} that you were given can be passed here; otherwise leave it out.`);
}

/** Each `invoke` that agent code has, with its form for a tail call. */
const agentInvokes = new WeakMap<object, object>();

/** Read-only data that is passed to such a function stays read-only. Other functions get the host's own objects. */
export const isAgentInvoke = (fn: unknown): boolean => agentInvokes.has(fn as object);

/** What a REPL calls for `return invoke(…)`. Undefined if the code has given that name to something else. */
export const tailCallOf = (fn: unknown): object | undefined => agentInvokes.get(fn as object);

/** The `invoke` that agent code gets: it cannot name a model, forge a hook or choose a REPL. */
export function agentInvoke(repl: Repl, start: StartInvoke) {
  const [invoke, tailCall] = [checkedInvoke(repl, start, false), checkedInvoke(repl, start, true)];
  agentInvokes.set(invoke, tailCall).set(tailCall, tailCall);
  return invoke;
}

function checkedInvoke(repl: Repl, start: StartInvoke, isTailCall: boolean) {
  async function invoke(inputs: unknown, given: InvokeOptions = {}): Promise<unknown> {
    checkKeys("invoke", given, usesLanguageV1(currentContext().position?.turn?.chance) ? V1_OPTIONS : OPTIONS);
    // Each option is read once, so that what is checked is what is used.
    const { returns, scope, model, key, hooks: listed = [] } = given;
    if (key !== undefined && (typeof key !== "string" || key.length > MAX_KEY_CHARS)) {
      throw new UsageError(`key names the sub-invoke, and must be a string of at most ${MAX_KEY_CHARS} characters.`);
    }
    if (!Array.isArray(listed)) throw new UsageError("hooks must be an array.");
    const hooks = Array.from(listed, (hook) => {
      checkHandedIn("hook", hook);
      return hook;
    });
    if (model !== undefined) checkHandedIn("model", model);
    // Every key of a host object would become a variable of the child, even a key that the REPL hides.
    if (repl.hides && [inputs, scope].some((values) => isObject(values) && !isAgentMade(values))) {
      throw new UsageError("Name what you pass in an object of your own, such as { task, user }.");
    }
    // A JSON Schema could quote an object that was handed in, hidden properties and all.
    if (repl.hides && typeof returns === "object" && returns !== null && !("~standard" in returns)) {
      throw new UsageError('Give returns as a type in a string, such as "number[]".');
    }
    return start({ inputs, options: { returns, scope, model, hooks, key }, untrusted: true, isTailCall });
  }
  return invoke;
}
