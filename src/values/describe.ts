import { UsageError } from "./errors.js";
import { isObject } from "./kinds.js";
import { newPreviewContext, type PreviewContext } from "./preview-context.js";
import { dataOf } from "./readonly-view.js";
import { sharedState } from "./shared-state.js";

const descriptions = sharedState("descriptions", () => new WeakMap<object, string>());
const localSignatures = new WeakMap<object, (context: PreviewContext) => Promise<string>>();
/** For other copies of the package, whose `PreviewContext` may differ. `types` collects the declarations used. */
const sharedSignatures = sharedState(
  "signatures",
  () => new WeakMap<object, (readSources: boolean, types: Set<string>) => Promise<string>>(),
);
const tools = sharedState("tools", () => new WeakSet<object>());

/** Sets what the model reads about an object or a function, in place of its preview. Returns the object. */
export function describe<T extends object>(object: T, text: string): T {
  if (!isObject(object)) {
    throw new UsageError("Only objects and functions can be described; explain a string or a number in the task.");
  }
  if (typeof text !== "string") throw new UsageError("A description must be a string.");
  descriptions.set(object, text);
  return object;
}

export const descriptionOf = (value: unknown): string | undefined =>
  isObject(value) ? (descriptions.get(value) ?? descriptions.get(dataOf(value))) : undefined;

/** Sets the signature that is shown for a function whose source does not reveal its parameters. */
export function declareSignature(fn: object, signature: (context: PreviewContext) => Promise<string>): void {
  localSignatures.set(fn, signature);
  sharedSignatures.set(fn, (readSources, types) => signature({ ...newPreviewContext({ readSources }), types }));
}

export const declaredSignature = (
  fn: object,
  context = newPreviewContext({ readSources: false }),
): Promise<string> | undefined =>
  localSignatures.get(fn)?.(context) ?? sharedSignatures.get(fn)?.(context.readSources, context.types);

export function registerTool(fn: object): void {
  tools.add(fn);
}

export const isTool = (value: unknown): value is object => tools.has(value as object);
