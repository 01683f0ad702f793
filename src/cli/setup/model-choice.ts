import type { Model } from "../../core/model.js";
import { envVar } from "../../models/environment.js";
import { model } from "../../models/model.js";
import type { ModelOptions } from "../../models/options.js";
import { PROVIDERS } from "../../models/providers.js";
import { resolveModel } from "../../models/resolve.js";
import { type ModelSource, namedSource } from "../../models/source.js";
import { UsageError } from "../../values/errors.js";
import type { Flags } from "../flags.js";
import { fromSettings, type Settings, settingsPath } from "./settings.js";

/** A model as it can be saved, so with no key among its options. */
export interface Choice {
  readonly id: string;
  readonly options: ModelOptions;
}

const providerOf = (id: string) => id.split("/")[0];

/** The providers with a backend of their own refuse some options, and Copilot even a temperature. */
function optionsAcceptedBy(provider: string, options: ModelOptions): ModelOptions {
  if (Object.hasOwn(PROVIDERS, provider)) return options;
  const { stream: _stream, rawResponse: _raw, idleTimeoutMs, ...others } = options;
  const { providerOptions, reasoningEffort, timeoutMs } = others;
  return provider === "copilot" ? { providerOptions, reasoningEffort, timeoutMs, idleTimeoutMs } : others;
}

/** Keeps the earlier options that still hold: a server belongs to one provider, and a price to one model there. */
export function changeModel(earlier: Choice | undefined, id: string, given: ModelOptions = {}): Choice {
  const { baseUrl, headers, price, contextWindow, ...general } = earlier?.options ?? {};
  const sameProvider = earlier !== undefined && providerOf(earlier.id) === providerOf(id);
  const sameServer = sameProvider && (!("baseUrl" in given) || given.baseUrl === baseUrl);
  const server = sameServer && { baseUrl, headers };
  const facts = sameServer && earlier.id === id && { price, contextWindow };
  const kept = optionsAcceptedBy(providerOf(id) ?? "", general);
  const options = Object.entries({ ...kept, ...server, ...facts, ...given });
  return { id, options: Object.fromEntries(options.filter(([, value]) => value !== undefined)) };
}

/** The settings, as changed by the environment, as changed by the flags. */
export function chooseModel(flags: Flags, { model: saved, modelOptions = {} }: Settings): Choice | undefined {
  const [named, server] = [envVar("JAZ_MODEL"), envVar("JAZ_BASE_URL")];
  const first = saved || named || flags.model;
  if (!first) return undefined;
  if (saved) fromSettings(() => model(saved, modelOptions));
  let choice: Choice = { id: first, options: saved ? modelOptions : {} };
  choice = changeModel(choice, named ?? choice.id, server ? { baseUrl: server } : {});
  choice = changeModel(choice, flags.model ?? choice.id, flags.baseUrl ? { baseUrl: flags.baseUrl } : {});
  // Options that were saved without a model are meant for whichever is chosen.
  return saved ? choice : { id: choice.id, options: { ...modelOptions, ...choice.options } };
}

const keyForServer = ({ baseUrl }: ModelOptions): string | undefined => baseUrl && envVar("JAZ_API_KEY");

export function buildModel({ id, options }: Choice, apiKey = keyForServer(options)): Model {
  return model(id, { ...options, apiKey });
}

/** A local model holds gigabytes until it is closed. */
export async function closeModel(model: (Model & { close?(): Promise<void> }) | undefined): Promise<void> {
  await model?.close?.().catch(() => {});
}

/** The server and key of a choice, unless its provider has a backend of its own. */
export function sourceOf({ id, options }: Choice): ModelSource | undefined {
  const known = Object.hasOwn(PROVIDERS, providerOf(id) ?? "");
  return known ? namedSource(id, { ...options, apiKey: keyForServer(options) }) : undefined;
}

/** Throws if there is no model, or no key for one that needs it. Nothing is sent to find out. */
export function checkReady(choice: Choice | undefined): void {
  if (!choice) resolveModel(undefined);
  else sourceOf(choice)?.access();
}

export function checkPriced({ id, price }: Model, { maxCost }: Flags): void {
  if (maxCost === undefined || price) return;
  const advice = `check its name, use --max-calls, or save this model with a price among its modelOptions in ${settingsPath()}`;
  throw new UsageError(`The price of ${id} is unknown, so --max-cost cannot hold; ${advice}.`);
}
