import type { AiSdkModel } from "../../core/model.js";
import { httpFetch } from "../http.js";

/** Streaming requests, by signal. The value is the saved response, if the server sent a whole body instead. */
const streamRequests = new WeakMap<AbortSignal, Response | undefined>();

/** Thrown through the SDK, which would otherwise read a whole body as a stream with no events. */
export class NotAStream extends Error {}

export const expectStream = (signal: AbortSignal): void => void streamRequests.set(signal, undefined);

/**
 * Wraps a `fetch` so that it throws `NotAStream` when a request for a stream gets a whole body. That reply is paid for,
 * so it is kept, and the next request with the same signal is answered with it instead of being sent.
 */
const withNonStreamFallback =
  (send: typeof fetch): typeof fetch =>
  async (url, init = {}) => {
    const { signal } = init;
    const expected = signal && streamRequests.has(signal);
    const saved = signal && streamRequests.get(signal);
    if (signal) streamRequests.delete(signal);
    if (saved) return saved;
    const response = await send(url, init);
    if (!expected || !response.ok || !/\/(json|html)/.test(response.headers.get("content-type") ?? "")) return response;
    const body = await response.text();
    const buffered = new Response(body, response);
    // Some servers send an event stream with the wrong content type.
    if (/^\s*(data:|event:|:)/.test(body)) return buffered;
    streamRequests.set(signal, buffered);
    throw new NotAStream();
  };

const fetchWithoutTimeouts: typeof fetch = (url, init) => httpFetch(url, { ...init, timeouts: false });

/** The `fetch` of built-in providers. It follows no redirects, which would leak a key in a custom header. */
export const sdkFetch = withNonStreamFallback((url, init) =>
  fetchWithoutTimeouts(url, { ...init, redirect: "manual" }),
);

/**
 * Derives from a user's AI SDK model an object whose `fetch` has the non-stream fallback. The SDK's providers keep
 * `fetch` in `config`. A class with `#private` members is left as it is, since those fail on a derived object.
 */
export function withSdkFetch(model: AiSdkModel): AiSdkModel {
  const { config } = model as { config?: { fetch?: typeof fetch } };
  if (!config || !("fetch" in config) || /\.#\w/.test(String(model.constructor))) return model;
  const changed = { ...config, fetch: withNonStreamFallback(config.fetch ?? fetchWithoutTimeouts) };
  return Object.create(model, { config: { value: changed } });
}
