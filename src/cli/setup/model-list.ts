import { httpFetch } from "../../models/http.js";
import { isRetired, listedLimits } from "../../models/limits.js";
import { RECOMMENDED } from "../../models/recommended.js";
import { type ModelSource, serverOwnerOf } from "../../models/source.js";

const LIST_TIMEOUT_MS = 5_000;
const NOT_FOR_CHAT = /embed|whisper|tts|audio|realtime|transcribe|image|dall-e|sora|moderation|rerank|guard/i;
/** These providers list models through a separate API, and Azure's list does not name the user's deployments. */
const UNLISTED_PROVIDERS = ["azure", "bedrock", "vertex"];

interface ListedModel {
  readonly id?: unknown;
  readonly name?: unknown;
  readonly created?: number;
  readonly supportedGenerationMethods?: readonly string[];
  /** The context window, as vLLM and SGLang report it. */
  readonly max_model_len?: number;
}

type JsonRequest = readonly [url: string, headers: Record<string, string>];

const bearer = (key: string): JsonRequest[1] => (key ? { authorization: `Bearer ${key}` } : {});

function listRequest({ provider, baseUrl = "" }: ModelSource, key: string): JsonRequest {
  if (provider === "google") return [`${baseUrl}/models?pageSize=1000`, { "x-goog-api-key": key }];
  if (provider !== "anthropic") return [`${baseUrl}/models`, bearer(key)];
  const headers = { "x-api-key": key, "anthropic-version": "2023-06-01" };
  return [`${baseUrl.replace(/(\/v1)?$/, "/v1")}/models?limit=1000`, headers];
}

/** Returns `{}` on any failure. The data is optional, and a later model call reports a bad server or key. */
async function getJson<T>([url, headers]: JsonRequest, cancel: AbortSignal): Promise<Partial<T>> {
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), LIST_TIMEOUT_MS).unref();
  try {
    const signal = AbortSignal.any([cancel, timeout.signal]);
    return Object(await (await httpFetch(url, { headers, redirect: "manual", signal })).json());
  } catch {
    return {};
  }
}

async function fetchList(source: ModelSource, key: string, cancel: AbortSignal): Promise<ListedModel[]> {
  if (UNLISTED_PROVIDERS.includes(source.provider)) return [];
  const { data, models } = await getJson<Record<"data" | "models", unknown>>(listRequest(source, key), cancel);
  return [data, models].find(Array.isArray)?.map(Object) ?? [];
}

/** The names of a server's chat models, newest first after the recommended ones. */
export async function modelNames(source: ModelSource, key: string, cancel: AbortSignal): Promise<readonly string[]> {
  const recommended = RECOMMENDED[source.keyName ?? ""] ?? [];
  const provider = serverOwnerOf(source) ?? "";
  const listed = (await fetchList(source, key, cancel))
    .filter(({ supportedGenerationMethods: methods }) => methods?.includes?.("generateContent") ?? true)
    .sort((a, b) => (b.created ?? 0) - (a.created ?? 0))
    .flatMap(({ id, name }) => (typeof (id ?? name) === "string" ? [String(id ?? name)] : []))
    .map((name) => (source.provider === "google" ? name.replace(/^models\//, "") : name))
    .filter((name) => /^[^\p{C}\s][^\p{C}]{0,300}$/u.test(name) && !NOT_FOR_CHAT.test(name))
    // Providers go on listing some models that they have withdrawn.
    .filter((name) => !isRetired(listedLimits(provider, name)));
  if (listed.length === 0) return recommended;
  return [...new Set([...recommended.filter((name) => listed.includes(name)), ...listed])];
}

/** The context window that a self-hosted server was started with, if the server reports it. */
export async function servedWindow(source: ModelSource, cancel: AbortSignal): Promise<number | undefined> {
  const { key = "" } = source.access();
  const listed = (await fetchList(source, key, cancel)).find(({ id }) => id === source.name);
  const llamaCpp: JsonRequest = [`${source.baseUrl?.replace(/\/v1$/, "")}/props`, bearer(key)];
  const window =
    listed?.max_model_len ??
    (await getJson<{ default_generation_settings: { n_ctx?: number } }>(llamaCpp, cancel)).default_generation_settings
      ?.n_ctx;
  return Number.isInteger(window) ? window : undefined;
}
