import type { Model } from "../../core/model.js";
import { model } from "../../models/model.js";
import type { ModelOptions } from "../../models/options.js";
import { PROVIDERS } from "../../models/providers.js";
import { resolveModel } from "../../models/resolve.js";
import { type ModelSource, namedSource } from "../../models/source.js";
import { envVar } from "../../values/environment.js";
import { UsageError } from "../../values/errors.js";
import type { Flags } from "../flags.js";
import { type CliSettings, settingsPath, withSettingsPath } from "./settings.js";

/** A model id and its options, as saved in the settings. The options never include a key. */
export interface ChosenModel {
  readonly id: string;
  readonly options: ModelOptions;
}

const providerOf = (id: string) => id.split("/")[0];

/** Drops the options that a provider with its own backend would reject. Copilot rejects even `temperature`. */
function optionsAcceptedBy(provider: string, options: ModelOptions): ModelOptions {
  if (Object.hasOwn(PROVIDERS, provider)) return options;
  const { stream: _stream, rawResponse: _raw, idleTimeoutMs, ...others } = options;
  const { providerOptions, reasoningEffort, timeoutMs } = others;
  return provider === "copilot" ? { providerOptions, reasoningEffort, timeoutMs, idleTimeoutMs } : others;
}

/**
 * Changes the model, keeping the earlier options that still apply: `baseUrl` and `headers` for the same server, and
 * `price` and `contextWindow` for the same model on that server.
 */
export function changeModel(earlier: ChosenModel | undefined, id: string, given: ModelOptions = {}): ChosenModel {
  const { baseUrl, headers, price, contextWindow, ...general } = earlier?.options ?? {};
  const sameProvider = earlier !== undefined && providerOf(earlier.id) === providerOf(id);
  const sameServer = sameProvider && (!("baseUrl" in given) || given.baseUrl === baseUrl);
  const server = sameServer && { baseUrl, headers };
  const modelSpecific = sameServer && earlier.id === id && { price, contextWindow };
  const kept = optionsAcceptedBy(providerOf(id) ?? "", general);
  const options = Object.entries({ ...kept, ...server, ...modelSpecific, ...given });
  return { id, options: Object.fromEntries(options.filter(([, value]) => value !== undefined)) };
}

/** Chooses the model. Flags override the environment, which overrides the settings. */
export function chooseModel(flags: Flags, { model: saved, modelOptions = {} }: CliSettings): ChosenModel | undefined {
  const [named, server] = [envVar("JAZ_MODEL"), envVar("JAZ_BASE_URL")];
  const first = saved || named || flags.model;
  if (!first) return undefined;
  if (saved) withSettingsPath(() => model(saved, modelOptions));
  let choice: ChosenModel = { id: first, options: saved ? modelOptions : {} };
  choice = changeModel(choice, named ?? choice.id, server ? { baseUrl: server } : {});
  choice = changeModel(choice, flags.model ?? choice.id, flags.baseUrl ? { baseUrl: flags.baseUrl } : {});
  // Options that were saved without a model apply to whichever model is chosen.
  return saved ? choice : { id: choice.id, options: { ...modelOptions, ...choice.options } };
}

const keyForServer = ({ baseUrl }: ModelOptions): string | undefined => baseUrl && envVar("JAZ_API_KEY");

export function buildModel({ id, options }: ChosenModel, apiKey = keyForServer(options)): Model {
  return model(id, { ...options, apiKey });
}

/** A local model holds gigabytes until it is closed. */
export async function closeModel(model: (Model & { close?(): Promise<void> }) | undefined): Promise<void> {
  await model?.close?.().catch(() => {});
}

/** The server and key of a choice, or undefined if its provider has its own backend. */
export function sourceOf({ id, options }: ChosenModel): ModelSource | undefined {
  const known = Object.hasOwn(PROVIDERS, providerOf(id) ?? "");
  return known ? namedSource(id, { ...options, apiKey: keyForServer(options) }) : undefined;
}

/** Throws if there is no model, or if its key is missing. Sends no request. */
export function checkReady(choice: ChosenModel | undefined): asserts choice {
  if (!choice) resolveModel(undefined);
  else sourceOf(choice)?.access();
}

export function checkPriced({ id, price }: Model, { maxCost }: Flags): void {
  if (maxCost === undefined || price) return;
  const save = `save this model with a price among its modelOptions in ${settingsPath()}`;
  const advice = `check its name, use --max-calls, or ${save}`;
  throw new UsageError(`The price of ${id} is unknown, so --max-cost cannot hold; ${advice}.`);
}
