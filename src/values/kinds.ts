export function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || prototype === Object.prototype) return true;
  // Jest loads this package in a realm of its own, so what Node or the native REPL makes has another Object.prototype.
  return Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, "isPrototypeOf");
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return isObject(value) && typeof (value as { then?: unknown }).then === "function";
}

/** Finds a property along the prototype chain without running a getter. */
export function findProperty(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  for (let holder: object | null = object; holder; holder = Object.getPrototypeOf(holder)) {
    const found = Object.getOwnPropertyDescriptor(holder, key);
    if (found) return found;
  }
  return undefined;
}

export function className(object: object): string {
  const prototype: object | null = Object.getPrototypeOf(object);
  if (!prototype) return "Object";
  const tag: unknown = findProperty(prototype, Symbol.toStringTag)?.value;
  const ctor: unknown = findProperty(prototype, "constructor")?.value;
  const name: unknown = typeof ctor === "function" && Object.getOwnPropertyDescriptor(ctor, "name")?.value;
  // Fake timers replace `Date` with a subclass, which must not change a prompt or a journal.
  if (name === "ClockDate" || name === "MockDate") return "Date";
  if (typeof name === "string" && name !== "" && name !== "Object") return name;
  return typeof tag === "string" ? tag : "Object";
}

/** Whether a key is an index or the length, as opposed to a property that someone gave the array. */
export const isArrayKey = (key: PropertyKey): boolean => typeof key === "string" && /^(\d+|length)$/.test(key);

export const isIdentifier = (name: string): boolean => /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name);
