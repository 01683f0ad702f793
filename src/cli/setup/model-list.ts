import { httpFetch } from "../../models/http.js";
import { isRetired, listedLimits } from "../../models/limits.js";
import { RECOMMENDED } from "../../models/recommended.js";
import { type ModelSource, serverOwnerOf } from "../../models/source.js";

const LIST_TIMEOUT_MS = 5_000;
const NOT_FOR_CHAT = /embed|whisper|tts|audio|realtime|transcribe|image|dall-e|sora|moderation|rerank|guard/i;
/** Their models are listed by another API than the one that runs them, and Azure's are not its deployments. */
const UNLISTED = ["azure", "bedrock", "vertex"];

interface Listed {
  readonly id?: unknown;
  readonly name?: unknown;
  readonly created?: number;
  readonly supportedGenerationMethods?: readonly string[];
  /** vLLM's and SGLang's name for the window. */
  readonly max_model_len?: number;
}

type Request = readonly [url: string, headers: Record<string, string>];

const bearer = (key: string): Request[1] => (key ? { authorization: `Bearer ${key}` } : {});

function listRequest({ provider, baseUrl = "" }: ModelSource, key: string): Request {
  if (provider === "google") return [`${baseUrl}/models?pageSize=1000`, { "x-goog-api-key": key }];
  if (provider !== "anthropic") return [`${baseUrl}/models`, bearer(key)];
  const headers = { "x-api-key": key, "anthropic-version": "2023-06-01" };
  return [`${baseUrl.replace(/(\/v1)?$/, "/v1")}/models?limit=1000`, headers];
}

/** What a server tells is a convenience. What is wrong with it or with the key is for a model call to say. */
async function getJson<T>([url, headers]: Request, cancel: AbortSignal): Promise<Partial<T>> {
  const late = new AbortController();
  setTimeout(() => late.abort(), LIST_TIMEOUT_MS).unref();
  try {
    const signal = AbortSignal.any([cancel, late.signal]);
    return Object(await (await httpFetch(url, { headers, redirect: "manual", signal })).json());
  } catch {
    return {};
  }
}

async function fetchList(source: ModelSource, key: string, cancel: AbortSignal): Promise<Listed[]> {
  if (UNLISTED.includes(source.provider)) return [];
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

/** The context window that a server of the user's own was started with, if it tells. */
export async function servedWindow(source: ModelSource, cancel: AbortSignal): Promise<number | undefined> {
  const { key = "" } = source.access();
  const listed = (await fetchList(source, key, cancel)).find(({ id }) => id === source.name);
  const llamaCpp: Request = [`${source.baseUrl?.replace(/\/v1$/, "")}/props`, bearer(key)];
  const window =
    listed?.max_model_len ??
    (await getJson<{ default_generation_settings: { n_ctx?: number } }>(llamaCpp, cancel)).default_generation_settings
      ?.n_ctx;
  return Number.isInteger(window) ? window : undefined;
}
