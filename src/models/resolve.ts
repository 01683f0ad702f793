import type { AiSdkModel, Model, ModelChoice } from "../core/model.js";
import { envVar } from "../values/environment.js";
import { UsageError } from "../values/errors.js";
import { cached } from "../values/once.js";
import { model } from "./model.js";
import type { ModelOptions } from "./options.js";
import { PROVIDERS } from "./providers.js";
import { EXAMPLE_ID } from "./recommended.js";
import { isAiSdkModel } from "./source.js";

const ADDRESS_VARIABLES = Object.values(PROVIDERS).flatMap(({ urlVariable, locationVariables = [] }) =>
  [urlVariable ?? [], locationVariables].flat(),
);

const byId = new Map<string, Model>();
const byObject = new WeakMap<AiSdkModel, Model>();

/** The `Model` for an invoke's `model` option, or for the environment's choice when there is none. */
export function resolveModel(choice: ModelChoice | undefined, fallback?: Model): Model {
  if (choice === undefined) return fallback && !envVar("JAZ_MODEL") ? fallback : fromEnvironment();
  if (typeof choice === "string") return fromId(choice);
  if (isModel(choice)) return choice;
  if (!isAiSdkModel(choice)) {
    throw new UsageError('model must be a "provider/name", an AI SDK language model, or { id, complete(request) }.');
  }
  return cached(byObject, choice, () => model(choice));
}

function isModel(value: unknown): value is Model {
  const { id, complete } = Object(value);
  return typeof id === "string" && typeof complete === "function";
}

function fromEnvironment(): Model {
  const id = envVar("JAZ_MODEL");
  if (!id) throw new UsageError(`No model is chosen; pass { model: "${EXAMPLE_ID}" } or set JAZ_MODEL to such an id.`);
  const baseUrl = envVar("JAZ_BASE_URL");
  return fromId(id, { baseUrl, apiKey: baseUrl && envVar("JAZ_API_KEY") });
}

function fromId(id: string, options: ModelOptions = {}): Model {
  // A model fixes its server when it is made, so the variables that can name one are part of what is cached.
  const key = JSON.stringify([id, options, ADDRESS_VARIABLES.map(envVar)]);
  return cached(byId, key, () => model(id, options));
}
