import { hasOtherCopies, sharedState } from "./shared-state.js";

/** A proxy's prototype chain can be endless. */
const MAX_DEPTH = 64;
/** Class names, keyed by prototype. Agent code could forge a marker property on an error of its own. */
const names = sharedState("errorClasses", () => new WeakMap<object, string>());

/** The name of the class that has this prototype, if some copy of the package exports it. */
export const errorClassName = (prototype: object): string | undefined => names.get(prototype);

function hasInstance(this: { prototype: object }, value: unknown): boolean {
  if (Function.prototype[Symbol.hasInstance].call(this, value)) return true;
  // A user's subclass inherits this method but is not in `names`, so it gets only the ordinary check above.
  const name = hasOtherCopies() && names.get(this.prototype);
  if (!name || typeof value !== "object") return false;
  let holder = value;
  for (let depth = 0; holder && depth < MAX_DEPTH; depth++) {
    holder = Object.getPrototypeOf(holder);
    if (holder && names.get(holder) === name) return true;
  }
  return false;
}

/** Makes `instanceof` with these classes true for the same classes of another copy of the package. */
export function shareErrorClasses(classes: Readonly<Record<string, { prototype: Error }>>): void {
  for (const [name, type] of Object.entries(classes)) {
    names.set(type.prototype, name);
    Object.defineProperty(type, Symbol.hasInstance, { value: hasInstance });
  }
}
