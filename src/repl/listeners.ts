import { EventEmitter } from "node:events";
import { Readable } from "node:stream";
import timers from "node:timers";
import { types } from "node:util";
import { isObject } from "../values/kinds.js";
import type { CallbackGuard } from "./callbacks.js";
import type { HostFunction } from "./membrane/language.js";

type CallbackParameter = { readonly at: number; readonly removes?: true; readonly takesObject?: true };

/** Entries for a Map from each of the named built-in methods to `info`. */
export const methodEntries = <Info>(holder: object, names: string, info: Info) =>
  names.split(" ").map((name): [unknown, Info] => [Reflect.get(holder, name), info]);

/** Node's functions that take a callback for later, with the position of that argument. */
const TAKING_CALLBACKS = new Map<unknown, CallbackParameter>([
  ...methodEntries(timers, "setTimeout setInterval setImmediate", { at: 0 }),
  ...methodEntries(globalThis, "setTimeout setInterval setImmediate queueMicrotask", { at: 0 }),
  ...methodEntries(process, "nextTick", { at: 0 }),
  // On Deno, a signal has methods of its own.
  ...[EventTarget.prototype, AbortSignal.prototype].flatMap((target) => [
    ...methodEntries<CallbackParameter>(target, "addEventListener", { at: 1, takesObject: true }),
    ...methodEntries<CallbackParameter>(target, "removeEventListener", { at: 1, removes: true }),
  ]),
  ...[EventEmitter.prototype, Readable.prototype].flatMap((emitter) => [
    ...methodEntries(emitter, "on once prependListener prependOnceListener", { at: 1 }),
    ...methodEntries(emitter, "off removeListener", { at: 1, removes: true }),
  ]),
]);

/** Wraps the listeners that agent code passes straight to Node, since a host function such as `invoke` has no guard. */
export class ListenerGuard {
  readonly #wrappers = new WeakMap<object, HostFunction>();

  constructor(
    private readonly guard: CallbackGuard,
    private readonly guardsItself: (fn: object) => boolean,
  ) {}

  /** The arguments with which to call a host function. */
  argumentsFor(callee: object, args: unknown[]): unknown[] {
    const parameter = TAKING_CALLBACKS.get(callee);
    const given = parameter && args[parameter.at];
    if (!parameter || !isObject(given)) return args;
    if (typeof given !== "function" && !(parameter.removes || parameter.takesObject)) return args;
    return args.with(parameter.at, parameter.removes ? (this.#wrappers.get(given) ?? given) : this.#guarded(given));
  }

  /** The value to store in a property, which may be a handler such as `onabort`. */
  valueFor(object: object, key: PropertyKey, value: unknown): unknown {
    const isHandler = typeof value === "function" && String(key).startsWith("on") && !types.isProxy(object);
    return isHandler && object instanceof EventTarget ? this.#guarded(value) : value;
  }

  #guarded(listener: object): object {
    if (typeof listener === "function" && this.guardsItself(listener)) return listener;
    const { guard } = this;
    function wrapper(this: unknown, ...args: unknown[]) {
      return guard.call(wrapper, () =>
        typeof listener === "function"
          ? Reflect.apply(listener, this, args)
          : (listener as { handleEvent?: HostFunction }).handleEvent?.(...args),
      );
    }
    // With `listener`, an emitter lets the host remove it by the function that it knows.
    if (!this.#wrappers.has(listener)) this.#wrappers.set(listener, Object.assign(wrapper, { listener }));
    return this.#wrappers.get(listener) as HostFunction;
  }
}
