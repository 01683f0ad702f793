import { isAgentMade } from "../values/agent-code.js";
import { UsageError } from "../values/errors.js";
import { canServeAs, HANDLERS, type HandleKind } from "../values/handles.js";
import { findProperty, isObject } from "../values/kinds.js";
import { checkKeys } from "../values/options.js";
import type { InvokeOptions } from "./options.js";
import type { Repl } from "./repl.js";

type StartInvoke = (request: { inputs: unknown; options: InvokeOptions; untrusted: true }) => Promise<unknown>;

const METHODS = [...HANDLERS, "queryGate", "budgetAccount", "complete", "doGenerate", "doStream"];

function checkHandedIn(kind: HandleKind, value: unknown): void {
  const genuine =
    isObject(value) &&
    canServeAs(kind, value) &&
    !isAgentMade(value) &&
    !METHODS.some((name) => isAgentMade(findProperty(value, name)?.value));
  if (!genuine) throw new UsageError(`Only a ${kind} that you were given can be passed here; otherwise leave it out.`);
}

const agentInvokes = new WeakSet<object>();

/** Read-only data that is passed to such a function stays read-only. Other functions get the host's own objects. */
export const isAgentInvoke = (fn: unknown): boolean => agentInvokes.has(fn as object);

/** The `invoke` that agent code gets: it cannot name a model, forge a hook or choose a REPL. */
export function agentInvoke(repl: Repl, start: StartInvoke) {
  async function invoke(inputs: unknown, given: InvokeOptions = {}): Promise<unknown> {
    checkKeys("invoke", given, ["returns", "scope", "model", "hooks"]);
    // Each option is read once, so that what is checked is what is used.
    const { returns, scope, model, hooks: listed = [] } = given;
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
    return start({ inputs, options: { returns, scope, model, hooks }, untrusted: true });
  }
  agentInvokes.add(invoke);
  return invoke;
}
