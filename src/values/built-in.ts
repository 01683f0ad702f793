import { descriptionOf } from "./describe.js";
import { sharedState } from "./shared-state.js";

const builtInDescriptions = sharedState("builtInDescriptions", () => new WeakMap<object, string | undefined>());

/** Says that the runtime wrote an object's description, so that a journal outlives a change of it. */
export function withBuiltInDescription<T extends object>(object: T): T {
  builtInDescriptions.set(object, descriptionOf(object));
  return object;
}

export const hasBuiltInDescription = (value: unknown): boolean =>
  builtInDescriptions.has(value as object) && builtInDescriptions.get(value as object) === descriptionOf(value);

/** The description that a caller gave. */
export const ownDescriptionOf = (value: unknown): string | undefined =>
  hasBuiltInDescription(value) ? undefined : descriptionOf(value);
