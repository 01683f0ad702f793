import { EventEmitter } from "node:events";
import { Readable } from "node:stream";
import timers from "node:timers";
import { types } from "node:util";
import { isObject } from "../values/kinds.js";
import type { CallbackGuard } from "./callbacks.js";

type Callable = (...args: unknown[]) => unknown;
type Use = { readonly at: number; readonly removes?: true };

const methods = (holder: object, names: string, use: Use) =>
  names.split(" ").map((name): [unknown, Use] => [Reflect.get(holder, name), use]);

/** Node's functions that take a callback for later, with the place of that among their arguments. */
const TAKING_CALLBACKS = new Map([
  ...methods(timers, "setTimeout setInterval setImmediate", { at: 0 }),
  ...methods(globalThis, "queueMicrotask", { at: 0 }),
  ...methods(process, "nextTick", { at: 0 }),
  ...methods(EventTarget.prototype, "addEventListener", { at: 1 }),
  ...methods(EventTarget.prototype, "removeEventListener", { at: 1, removes: true }),
  ...[EventEmitter.prototype, Readable.prototype].flatMap((emitter) => [
    ...methods(emitter, "on once prependListener prependOnceListener", { at: 1 }),
    ...methods(emitter, "off removeListener", { at: 1, removes: true }),
  ]),
]);

/** Guards what agent code gives straight to Node as a listener, which may be a function of the host's like `invoke`. */
export class Listeners {
  readonly #wrappers = new WeakMap<object, Callable>();

  constructor(
    private readonly guard: CallbackGuard,
    private readonly guardsItself: (fn: object) => boolean,
  ) {}

  /** The arguments with which to call a host function. */
  argumentsFor(callee: object, args: unknown[]): unknown[] {
    const use = TAKING_CALLBACKS.get(callee);
    const given = use && args[use.at];
    if (!use || !isObject(given)) return args;
    // Of these, only an `EventTarget` takes an object.
    if (typeof given !== "function" && !(use.removes || callee === EventTarget.prototype.addEventListener)) return args;
    return args.with(use.at, use.removes ? (this.#wrappers.get(given) ?? given) : this.#guarded(given));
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
          : (listener as { handleEvent?: Callable }).handleEvent?.(...args),
      );
    }
    // With `listener`, an emitter lets the host remove it by the function that it knows.
    if (!this.#wrappers.has(listener)) this.#wrappers.set(listener, Object.assign(wrapper, { listener }));
    return this.#wrappers.get(listener) as Callable;
  }
}
