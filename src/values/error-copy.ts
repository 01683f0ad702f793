import { errorClassName } from "./error-classes.js";

/** A proxy's prototype chain can be endless. */
const MAX_DEPTH = 64;

/** A user's getters and methods may use private fields, as a `DOMException`'s do, so they run on the original. */
function forwardMembers(copy: Error, error: Error): void {
  let holder: object | null = Object.getPrototypeOf(error);
  // The chain ends with the prototypes of Error and Object, whose methods work on any error.
  const isUsers = (at: object) => !errorClassName(at) && Object.getPrototypeOf(Object.getPrototypeOf(at) ?? at);
  for (let depth = 0; holder && isUsers(holder) && depth < MAX_DEPTH; depth++) {
    for (const key of Reflect.ownKeys(holder)) {
      const { get, value } = Object.getOwnPropertyDescriptor(holder, key) ?? {};
      if (key === "constructor" || Object.hasOwn(copy, key)) continue;
      if (get) Object.defineProperty(copy, key, { get: get.bind(error), configurable: true });
      else if (typeof value === "function") defineHidden(copy, key, value.bind(error));
    }
    holder = Object.getPrototypeOf(holder);
  }
}

export function defineHidden(object: object, key: PropertyKey, value: unknown): void {
  Object.defineProperty(object, key, { value, enumerable: false, writable: true, configurable: true });
}

/** An error of the same class, with the same stack and properties, which is not frozen. */
export function copyError(error: Error): Error {
  const copy: Error = Object.setPrototypeOf(new Error(), Object.getPrototypeOf(error));
  for (const key of Reflect.ownKeys(error)) {
    const { get, value, enumerable } = Object.getOwnPropertyDescriptor(error, key) ?? {};
    const content = get ? { get: get.bind(error) } : { value, writable: true };
    if (key !== "stack") Object.defineProperty(copy, key, { ...content, enumerable, configurable: true });
  }
  // Deleted first, since V8's own accessor would keep the frames in which the copy was made.
  delete copy.stack;
  defineHidden(copy, "stack", error.stack);
  forwardMembers(copy, error);
  return copy;
}
