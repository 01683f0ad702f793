import { types } from "node:util";
import { isAgentInvoke } from "../../core/agent-invoke.js";
import type { Caller } from "../../core/repl.js";
import { isTool } from "../../values/describe.js";
import { isObject } from "../../values/kinds.js";
import type { ListenerGuard } from "../listeners.js";
import { opaqueKind } from "./access-policy.js";
import type { ExportOrigin, HostFunction } from "./language.js";
import type { Membrane } from "./membrane.js";
import { ABSENT, assign, isOwnStatic, lookUp } from "./reflection.js";
import { markReadonlyInputs } from "./sub-invoke-inputs.js";

/** What the operations need from the guest request that they serve. */
export interface OperationContext<Prefetch = unknown> {
  readonly membrane: Membrane<Prefetch>;
  /** Runs the user's code. Its time is not the agent's, and it invalidates everything that the guest has cached. */
  runUserCode<T>(code: () => T): T;
  afterCall(fn: object, self: unknown, args: readonly unknown[], result: unknown): void;
  /** If present, guards the callbacks that agent code passes to Node. */
  readonly listeners?: ListenerGuard;
  /** If present, charges the request, plus `extraBytes`, to the turn's quota for writes. Throws when that is spent. */
  chargeWrite?(extraBytes: number): void;
  /** If present, shows calls and writes to hooks. */
  readonly useHost?: Caller["useHost"];
}

const ELEMENT_BYTES = 8;

/** How many elements an assignment adds to an array. They are charged, since a huge array stalls whoever walks it. */
function arrayGrowth(object: object, key: PropertyKey, value: unknown): number {
  if (!Array.isArray(object) || typeof key !== "string") return 0;
  if (key === "length" && typeof value !== "number") throw new RangeError("Invalid array length");
  return Math.max(0, Number(key === "length" ? value : key) - object.length) || 0;
}

/** The operations of agent code on one host object, under the access policy. Each language maps its own onto these. */
export class ObjectAccess<Prefetch = unknown> {
  readonly membrane: Membrane<Prefetch>;

  constructor(
    readonly context: OperationContext<Prefetch>,
    readonly object: object,
    readonly origin?: ExportOrigin,
  ) {
    this.membrane = context.membrane;
  }

  /** Runs `code` as user code if the object is a proxy, or if `key` is an accessor. Plain data needs no such care. */
  runMaybeUserCode<T>(code: () => T, key?: PropertyKey): T {
    const found = key === undefined ? undefined : lookUp(this.object, key);
    return types.isProxy(this.object) || (found && !("value" in found)) ? this.context.runUserCode(code) : code();
  }

  isVisible(key: PropertyKey): boolean {
    return this.membrane.policy.isVisible(this.object, key, this.origin);
  }

  /** Returns the value or `ABSENT`, and whether the guest may cache it until host code runs. */
  get(key: PropertyKey): [value: unknown, cacheable: boolean] {
    const { object, membrane } = this;
    const found = lookUp(object, key);
    const opaque = found && opaqueKind(object);
    const refusal = opaque && typeof key !== "symbol" && membrane.language.errors.opaqueRead(opaque);
    if (refusal) throw refusal;
    if (!found || opaque) return [ABSENT, true];
    this.#checkNotHidden(key);
    const { get } = found;
    return get ? [this.context.runUserCode(() => get.call(object)), false] : [found.value, true];
  }

  has(key: PropertyKey): boolean {
    return (
      this.isVisible(key) && lookUp(this.object, key) !== undefined && this.runMaybeUserCode(() => key in this.object)
    );
  }

  ownKeys(): PropertyKey[] {
    return this.runMaybeUserCode(() => Reflect.ownKeys(this.object)).filter((key) => this.isVisible(key));
  }

  /** The names of the readable properties, own and inherited. */
  memberNames(): string[] {
    const { object, origin, membrane } = this;
    const names = new Set<string>();
    for (let holder = opaqueKind(object) ? null : object; holder; holder = Object.getPrototypeOf(holder)) {
      for (const name of Object.getOwnPropertyNames(holder)) names.add(name);
    }
    return [...names].filter((name) => lookUp(object, name) && !membrane.policy.hides(object, name, origin));
  }

  /** `asUserCode` is for a guest that does not update its own cache after the change. */
  set(key: PropertyKey, value: unknown, asUserCode = false): void {
    const { object, context } = this;
    this.#checkNotHidden(key);
    this.checkWritable(key, context.chargeWrite ? arrayGrowth(object, key, value) : 0);
    const { listeners } = context;
    const write = () => assign(object, key, listeners ? listeners.valueFor(object, key, value) : value);
    this.#change("set", key, write, asUserCode);
  }

  delete(key: PropertyKey, asUserCode = false): void {
    this.#checkNotHidden(key);
    this.checkWritable(key);
    this.#change("delete", key, () => Reflect.deleteProperty(this.object, key), asUserCode);
  }

  /** Throws if the object must not be changed, and otherwise charges the write. */
  checkWritable(key: PropertyKey, addedElements = 0): void {
    this.membrane.policy.checkWritable(this.object, key, this.origin);
    this.context.useHost?.({ kind: "write", target: this.object }, () => {});
    this.context.chargeWrite?.(addedElements * ELEMENT_BYTES);
  }

  // Fields: a plain record used as a dictionary, whose keys are those of `Object.keys`.

  fieldNames(): string[] {
    const { object, origin, membrane } = this;
    return this.runMaybeUserCode(() => Object.keys(object)).filter(
      (key) => !membrane.policy.hides(object, key, origin),
    );
  }

  getField(key: string): unknown {
    this.#checkNotHidden(key);
    return this.runMaybeUserCode(() => Reflect.get(this.object, key), key);
  }

  setField(key: string, value: unknown): void {
    this.#checkNotHidden(key);
    this.membrane.policy.checkNotReadonly(this.object, this.origin);
    this.#change("set", key, () => assign(this.object, key, value));
  }

  deleteField(key: string): void {
    this.#checkNotHidden(key);
    this.membrane.policy.checkNotReadonly(this.object, this.origin);
    this.#change("delete", key, () => Reflect.deleteProperty(this.object, key));
  }

  // Functions.

  apply(givenSelf: unknown, args: unknown[]): unknown {
    const { exports, policy } = this.membrane;
    // A method may change its `this`. Read-only data has methods only if it holds bytes, or is not plain after all.
    const origin = exports.originOfValue(givenSelf);
    if (origin === "readonly" || ArrayBuffer.isView(givenSelf)) policy.checkNotReadonly(givenSelf as object, origin);
    const self = this.membrane.language.isTrusted || this.#isSafeSelf(givenSelf) ? givenSelf : undefined;
    const passed = isAgentInvoke(this.object) ? markReadonlyInputs(this.membrane, args) : args;
    const guarded = this.context.listeners?.argumentsFor(this.object, passed) ?? passed;
    return this.#callThroughHooks("call", self, args, () => Reflect.apply(this.object as HostFunction, self, guarded));
  }

  construct(args: unknown[]): unknown {
    return this.#callThroughHooks("construct", undefined, args, () =>
      Reflect.construct(this.object as HostFunction, args),
    );
  }

  /** Hooks see tools and sub-invokes in spans of their own. */
  #callThroughHooks(kind: "call" | "construct", self: unknown, args: readonly unknown[], call: () => unknown): unknown {
    const {
      object: target,
      context: { useHost },
    } = this;
    const isShown = useHost && !isTool(target) && !isAgentInvoke(target);
    return this.runCall(self, args, isShown ? () => useHost({ kind, target, self, args }, call) : call);
  }

  /** Runs a call of the function as host code, and reports it to the context. */
  runCall(self: unknown, args: readonly unknown[], call: () => unknown): unknown {
    const result = this.context.runUserCode(call);
    this.context.afterCall(this.object, self, args, result);
    return result;
  }

  hasInstance(value: unknown): boolean {
    return this.context.runUserCode(() => value instanceof (this.object as typeof Object));
  }

  /** A method may read or write its `this`, so that must be a host object, and neither a handle nor a function. */
  #isSafeSelf(self: unknown): boolean {
    if (isObject(self) && opaqueKind(self)) return false;
    return (typeof self !== "function" || isOwnStatic(self, this.object)) && this.membrane.exports.has(self);
  }

  #checkNotHidden(key: PropertyKey): void {
    this.membrane.policy.checkNotHidden(this.object, key, this.origin);
  }

  #change(action: "set" | "delete", key: PropertyKey, change: () => boolean, asUserCode = false): void {
    const done = asUserCode
      ? this.context.runUserCode(change)
      : this.runMaybeUserCode(change, action === "set" ? key : undefined);
    if (!done) throw this.membrane.language.errors.readOnly(String(key), action);
  }
}
