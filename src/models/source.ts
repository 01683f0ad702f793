import type { AiSdkModel } from "../core/model.js";
import { AuthenticationError, UsageError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { credentialsPath, storedKeys } from "./credentials.js";
import type { ModelOptions } from "./options.js";
import { PROVIDERS } from "./providers.js";

/** Where a model's replies come from. */
export interface Source {
  readonly id: string;
  readonly provider: string;
  readonly name: string;
  /** The server, as far as it can be known. */
  readonly baseUrl: string | undefined;
  /** The name under which its key may be stored. */
  readonly keyName?: string;
  /** Called for each attempt, so that a key may be set or changed late. */
  access(): Access;
}

interface Access {
  readonly key?: string;
  /** What to do when the key is refused. */
  readonly keyAdvice: string;
  load(): AiSdkModel | Promise<AiSdkModel>;
}

/** An environment variable, of which an empty one counts as unset. */
export const setting = (name: string | undefined): string | undefined =>
  (name && process.env[name]?.trim()) || undefined;

/** A redirect would carry a key in a custom header to another host. */
const fetchHere: typeof fetch = (url, init) => fetch(url, { ...init, redirect: "manual" });

export function namedSource(id: string, options: ModelOptions): Source {
  const [, provider = "", name = ""] = /^([^/]+)\/(\S.*)$/.exec(id) ?? [];
  const preset = Object.hasOwn(PROVIDERS, provider) ? PROVIDERS[provider] : undefined;
  if (!preset) {
    const providers = [...Object.keys(PROVIDERS), "local", "sglang", "vllm", "copilot"].join(", ");
    const given = JSON.stringify(clip(id, 80));
    throw new UsageError(`The model ${given} must be written as "provider/name", with one of: ${providers}.`);
  }
  const label = options.baseUrl === undefined ? preset.urlVariable : "The base URL";
  const url = parseBaseUrl(label, options.baseUrl ?? setting(preset.urlVariable) ?? preset.baseUrl);
  const baseURL = url.href.replace(/\/+$/, "");
  const own = url.origin === new URL(preset.baseUrl).origin;
  // A key in the environment goes to its provider, or to the server that the provider's own variable names.
  const keyVariables = own || options.baseUrl === undefined ? preset.keyVariables : [];
  const keyName = keyVariables.length > 0 ? provider : url.origin;
  const connect = (!own && preset.connectElsewhere) || preset.connect;
  let loaded: { key: string; model: Promise<AiSdkModel> } | undefined;

  function access(): Access {
    const given = options.apiKey?.trim();
    const variable = given ? undefined : keyVariables.find(setting);
    const stored = given || variable ? undefined : storedKeys().get(keyName);
    const key = given || setting(variable) || stored || "";
    if (!key && own && keyVariables.length > 0) {
      throw new AuthenticationError(`${id} needs an API key; set ${keyVariables[0]} or pass apiKey to model().`);
    }
    const place = stored ? `the key for ${keyName} in ${credentialsPath()}` : variable;
    const keyAdvice = place ? `check ${place}` : "give a valid key as apiKey, or as JAZ_API_KEY with JAZ_BASE_URL";
    const load = () => {
      if (loaded?.key !== key) loaded = { key, model: connect(name, { baseURL, apiKey: key, fetch: fetchHere }) };
      return loaded.model;
    };
    return { key, keyAdvice, load };
  }
  return { id, provider, name, baseUrl: baseURL, keyName, access };
}

/** The messages leave the URL out, because it may hold a secret. */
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

export function sdkSource(model: AiSdkModel, options: ModelOptions): Source {
  const [provider = ""] = model.provider.split(".");
  const id = `${provider}/${model.modelId}`;
  if (!["v2", "v3", "v4"].includes(model.specificationVersion)) {
    throw new UsageError(`${id} follows specification ${model.specificationVersion}; use a provider of AI SDK 5 to 7.`);
  }
  if (options.baseUrl !== undefined || options.apiKey !== undefined) {
    throw new UsageError("An AI SDK model has its own baseUrl and apiKey; set them where you create its provider.");
  }
  const access = () => ({ keyAdvice: "check the key of its AI SDK provider", load: () => model });
  return { id, provider, name: model.modelId, baseUrl: serverOf(model), access };
}

/** The specification has no field for the server, but the SDK's own providers keep it in `config`. */
function serverOf(model: AiSdkModel): string | undefined {
  const { baseURL, url } = Object((model as { config?: unknown }).config);
  try {
    const found: unknown = baseURL ?? url?.({ path: "", modelId: model.modelId });
    return typeof found === "string" ? found : undefined;
  } catch {
    return undefined;
  }
}
