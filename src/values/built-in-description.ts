import { descriptionOf } from "./describe.js";
import { sharedState } from "./shared-state.js";

const builtInDescriptions = sharedState("builtInDescriptions", () => new WeakMap<object, string | undefined>());

/** Marks an object's description as the runtime's wording, so that journals still replay after it is reworded. */
export function withBuiltInDescription<T extends object>(object: T): T {
  builtInDescriptions.set(object, descriptionOf(object));
  return object;
}

export const hasBuiltInDescription = (value: unknown): boolean =>
  builtInDescriptions.has(value as object) && builtInDescriptions.get(value as object) === descriptionOf(value);

/** The object's description, unless it is a built-in one. */
export const userDescriptionOf = (value: unknown): string | undefined =>
  hasBuiltInDescription(value) ? undefined : descriptionOf(value);
