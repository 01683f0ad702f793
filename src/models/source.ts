import type { AiSdkModel } from "../core/model.js";
import { envVar } from "../values/environment.js";
import { AuthenticationError, UsageError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { credentialsPath, storedKeys } from "./credentials.js";
import type { ModelOptions } from "./options.js";
import type { Provider } from "./provider.js";
import { PROVIDERS } from "./providers.js";
import { sdkFetch, withSdkFetch } from "./sdk/fetch.js";

/** The provider, server and credentials behind a model that is called through the AI SDK. */
export interface ModelSource {
  readonly id: string;
  readonly provider: string;
  readonly name: string;
  /** The server, as far as it can be known. */
  readonly baseUrl: string | undefined;
  /** The entry of credentials.json for this source's key. Unset for a user's own AI SDK model. */
  readonly keyName?: string;
  /** What the server has reported about the model during earlier calls. */
  readonly reported: { readonly contextWindow?: number };
  /** Looks up the key. Called for each attempt, so that a key can be set or changed after the model is created. */
  access(): ModelAccess;
}

interface ModelAccess {
  readonly key?: string;
  /** Where the key or the login comes from, unless it was passed as an option. */
  readonly keySource?: string;
  /** What to do when the key is refused. */
  readonly keyAdvice: string;
  load(): AiSdkModel | Promise<AiSdkModel>;
}

export const KEY_ADVICE = "give a valid key as apiKey, or as JAZ_API_KEY with JAZ_BASE_URL";

export function namedSource(id: string, options: ModelOptions): ModelSource {
  const [, provider = "", name = ""] = /^([^/]+)\/(\S.*)$/.exec(id) ?? [];
  const preset = Object.hasOwn(PROVIDERS, provider) ? PROVIDERS[provider] : undefined;
  if (!preset) {
    const providers = [...Object.keys(PROVIDERS), "local", "sglang", "vllm", "copilot"].join(", ");
    const given = JSON.stringify(clip(id, 80));
    throw new UsageError(`The model ${given} must be written as "provider/name", with one of: ${providers}.`);
  }
  const hasKey = () => Boolean(options.apiKey || preset.keyVariables.some(envVar) || storedKeys().has(provider));
  const defaultUrl = () => (typeof preset.baseUrl === "string" ? preset.baseUrl : preset.baseUrl(name, hasKey));
  const label = options.baseUrl === undefined ? preset.urlVariable : "The base URL";
  const url = parseBaseUrl(label, options.baseUrl ?? envVar(preset.urlVariable) ?? defaultUrl());
  const baseURL = url.href.replace(/\/+$/, "");
  const isOwnServer = isServerOf(preset, url);
  // Credentials from the environment go only to the provider itself, or to the server named by its `urlVariable`.
  const trusted = options.baseUrl === undefined || (isOwnServer && (preset.sharesKeyWith?.(url) ?? true));
  const keyVariables = trusted ? preset.keyVariables : [];
  const keyName = keyVariables.length > 0 ? provider : url.origin;
  const connect = (!isOwnServer && preset.connectCompatible) || preset.connect;
  const context = { trusted, contextWindow: options.contextWindow, reported: {} };
  let loaded: { key: string; model: Promise<AiSdkModel> } | undefined;

  function load(key: string): Promise<AiSdkModel> {
    if (loaded?.key === key) return loaded.model;
    const model = connect(name, { baseURL, apiKey: key, fetch: sdkFetch }, context);
    loaded = { key, model };
    // A failure is not cached, because a missing package may be installed later.
    model.catch(() => (loaded = undefined));
    return model;
  }

  const access = (): ModelAccess => {
    const given = options.apiKey?.trim();
    const variable = given ? undefined : keyVariables.find(envVar);
    const stored = given || variable ? undefined : storedKeys().get(keyName);
    const key = given || envVar(variable) || stored || "";
    const login = !key && trusted && preset.login?.isPresent() ? preset.login.name : undefined;
    if (!key && !login && isOwnServer && keyVariables.length > 0) {
      const others = preset.login ? `, or ${preset.login.name},` : "";
      throw new AuthenticationError(
        `${id} needs an API key; set ${keyVariables[0]}${others} or pass apiKey to model().`,
      );
    }
    const keySource = stored ? `the key for ${keyName} in ${credentialsPath()}` : (variable ?? login);
    const keyAdvice = keySource ? `check ${keySource}` : KEY_ADVICE;
    return { key, keySource, keyAdvice, load: () => load(key) };
  };
  return { id, provider, name, baseUrl: baseURL, keyName, reported: context.reported, access };
}

function isServerOf({ baseUrl, hosts }: Provider, url: URL): boolean {
  if (typeof baseUrl === "string") return url.origin === new URL(baseUrl).origin;
  return url.protocol === "https:" && hosts?.test(url.hostname) === true;
}

/** The provider that operates the source's server, whatever the id says. Without a base URL, the id is trusted. */
export function serverOwnerOf({ provider, baseUrl }: ModelSource): string | undefined {
  if (baseUrl === undefined) return provider === "gateway" || Object.hasOwn(PROVIDERS, provider) ? provider : undefined;
  if (!URL.canParse(baseUrl)) return undefined;
  const url = new URL(baseUrl);
  if (url.hostname === "ai-gateway.vercel.sh") return "gateway";
  return Object.entries(PROVIDERS).find(([, preset]) => isServerOf(preset, url))?.[0];
}

/** Validates a base URL. The error messages omit the URL, because it may hold a secret. */
export function parseBaseUrl(label: string | undefined, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new UsageError(`${label} must be an HTTP address such as "http://localhost:8080/v1".`);
  }
  if (url.href !== url.origin + url.pathname) {
    throw new UsageError(`${label} cannot hold a user, password, query or fragment; use apiKey or headers for a key.`);
  }
  return url;
}

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  const { doGenerate, doStream, provider, modelId } = Object(value);
  const callable = typeof doGenerate === "function" && typeof doStream === "function";
  return callable && typeof provider === "string" && typeof modelId === "string";
}

export function sdkSource(model: AiSdkModel, options: ModelOptions): ModelSource {
  const [provider = ""] = model.provider.split(".");
  const id = `${provider}/${model.modelId}`;
  if (!["v2", "v3", "v4"].includes(model.specificationVersion)) {
    throw new UsageError(`${id} follows specification ${model.specificationVersion}; use a provider of AI SDK 5 to 7.`);
  }
  if (options.baseUrl !== undefined || options.apiKey !== undefined) {
    throw new UsageError("An AI SDK model has its own baseUrl and apiKey; set them where you create its provider.");
  }
  const baseUrl = baseUrlOf(model);
  const used = baseUrl === undefined ? model : withSdkFetch(model);
  const access = () => ({ keyAdvice: "check the key of its AI SDK provider", load: () => used });
  const alias = /bedrock|vertex/.exec(model.provider)?.[0];
  return { id, provider: alias ?? provider, name: model.modelId, baseUrl, reported: {}, access };
}

/** The specification has no field for the server, but the SDK's own providers keep it in `config`. */
function baseUrlOf(model: AiSdkModel): string | undefined {
  const { baseURL, baseUrl, url } = Object((model as { config?: unknown }).config);
  try {
    const found: unknown = baseURL ?? baseUrl?.() ?? url?.({ path: "", modelId: model.modelId });
    return typeof found === "string" ? found : undefined;
  } catch {
    return undefined;
  }
}
