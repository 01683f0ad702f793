// The host's proxies for the functions and objects of a JavaScript guest. Each keeps its REPL alive.
import { inspect } from "node:util";
import { type CellSource, isAgentMade, registerFunctionProxy, writtenSource } from "../../values/agent-code.js";
import { className } from "../../values/kinds.js";
import { callSiteOf } from "../call-site.js";
import type { CallbackGuard } from "../callbacks.js";
import { define, encodeKey, type Wire } from "../channel/wire.js";
import type { Computation, Tenant } from "../tenant.js";
import type { JavaScriptMembrane } from "./encoding.js";
import { realObject } from "./real-objects.js";

/** What the proxies need from their REPL. */
export interface JavaScriptGuest {
  readonly membrane: JavaScriptMembrane;
  readonly callbacks: CallbackGuard;
  readonly tenant: Tenant;
  /** Runs an operation of `guest/main.ts` on the proxy that is the first value, under a fresh time limit. */
  callGuest(operation: string, values: unknown[]): unknown;
  /** Like `callGuest`, for a caller that drives the computation itself. */
  guestCall(operation: string, values: unknown[]): Computation<unknown>;
  ownsCell(source: CellSource): boolean;
  releaseImport(id: number): void;
}

export type CallOperation = "apply" | "construct";
type AgentCall = (operation: CallOperation, self: unknown, args: unknown[]) => Computation<unknown>;

/** Each computation that waits for another deepens the host's stack whenever it is resumed. */
const MAX_NESTED_CALLS = 16;
const agentCalls = new WeakMap<object, { readonly tenant: Tenant; readonly start: AgentCall }>();

/** If `fn` is the proxy for a function of one of this tenant's agents: how to call it without blocking the host. */
export function agentCallOf(fn: object, tenant: Tenant): AgentCall | undefined {
  const found = agentCalls.get(fn);
  return found?.tenant === tenant && tenant.nestedCalls < MAX_NESTED_CALLS ? found.start : undefined;
}

/** The host's counterpart of a guest's function or instance. */
export const createCounterpart = (guest: JavaScriptGuest, details: readonly Wire[]): object =>
  realObject(guest, details) ?? createProxy(guest, details);

function createProxy(guest: JavaScriptGuest, [kind, name, length, text]: readonly Wire[]): object {
  const { callbacks, membrane } = guest;
  const callable = kind === "function";
  const target = callable ? emptyFunction(String(name), Number(length)) : {};
  const ask = (operation: string, ...values: unknown[]) => guest.callGuest(operation, [proxy, ...values]);
  const crosses = (key: PropertyKey) => encodeKey(key) !== undefined;
  const isHostKey = (key: PropertyKey) => !crosses(key) || (callable && (key === "then" || key in target));
  // The host often calls with a `this` that it never meant to hand over, such as a timer.
  const ifKnown = (self: unknown) => (membrane.exports.has(self) || isAgentMade(self) ? self : undefined);
  const apply = (_: object, self: unknown, args: unknown[]): unknown =>
    callbacks.call(apply, () => ask("apply", ifKnown(self), ...args));
  const get = (_: object, key: PropertyKey): unknown => {
    if (callable && key === "toString") return () => writtenSource(proxy);
    try {
      const value = isHostKey(key) ? undefined : ask("get", key);
      return value === undefined ? Reflect.get(target, key) : value;
    } catch (thrown) {
      // Node reads properties of a listener too, and a getter may throw.
      return callbacks.failed(thrown, callSiteOf(get));
    }
  };
  const proxy: object = new Proxy(target, {
    apply,
    construct: (_, args) => ask("construct", ...args) as object,
    get,
    set: (_, key, value) => crosses(key) && ask("set", key, value) === true,
    has: (_, key) => crosses(key) && ask("has", key) === true,
    deleteProperty: (_, key) => !crosses(key) || ask("delete", key) === true,
    ownKeys: () => ask("keys") as string[],
    getOwnPropertyDescriptor(_, key) {
      if (isHostKey(key)) return callable ? Reflect.getOwnPropertyDescriptor(target, key) : undefined;
      const [enumerable, method] = (ask("describe", key) ?? []) as [boolean?, object?];
      if (enumerable === undefined) return undefined;
      const access = method ? { value: method, writable: true } : { get: () => ask("get", key) };
      return { ...access, enumerable, configurable: true };
    },
    getPrototypeOf: () => (callable ? Function.prototype : ((ask("prototype") as object) ?? Object.prototype)),
    defineProperty: (_, key, { value }) => crosses(key) && ask("set", key, value) === true,
    setPrototypeOf: () => false,
    preventExtensions: () => false,
  });
  const source = () => (typeof text === "string" ? text : String(ask("source")));
  if (callable) registerFunctionProxy(proxy, source, (cell) => guest.ownsCell(cell));
  else define(target, inspect.custom, inspectInstance, false);
  const start: AgentCall = (operation, self, args) =>
    operation === "apply"
      ? guest.guestCall("applyForAgent", [proxy, ifKnown(self), ...args])
      : guest.guestCall(operation, [proxy, ...args]);
  if (callable) agentCalls.set(proxy, { tenant: guest.tenant, start });
  return proxy;
}

/** Node's formatter looks past a proxy at its target, which here is empty. */
function inspectInstance(this: object, _depth: number, options: object): string {
  return `${className(this)} ${inspect({ ...this }, { ...options, depth: 1 })}`;
}

/** A bound function can be called and constructed, and has no fixed properties that a trap would have to report. */
function emptyFunction(name: string, length: number): object {
  const fn = emptyFunction.bind(undefined);
  define(fn, "name", name, false);
  define(fn, "length", length, false);
  return fn;
}
