import { envVar } from "../../values/environment.js";
import { ConnectionError, JazError, messageOf, UsageError } from "../../values/errors.js";
import { httpFetch } from "../http.js";
import { toHubError } from "./errors.js";
import { findToken, isEnvFlagSet } from "./token.js";

export function hubOrigin(): string {
  const endpoint = envVar("HF_ENDPOINT") ?? "https://huggingface.co";
  const url = /^https?:/.test(endpoint) && URL.canParse(endpoint) && new URL(endpoint);
  if (!url) throw new UsageError('HF_ENDPOINT must be an HTTP address such as "https://huggingface.co".');
  // `fetch` refuses such an address, and quotes it.
  if (url.username || url.password) throw new UsageError("HF_ENDPOINT cannot hold a user or password; use HF_TOKEN.");
  return endpoint.replace(/\/+$/, "");
}

export const hubUrl = (...parts: string[]): string =>
  [hubOrigin(), ...parts.flatMap((part) => part.split("/").map(encodeURIComponent))].join("/");

/** Sends an authenticated GET. `fetch` follows redirects to the hub's file servers, and drops the token for them. */
export async function hubFetch(repository: string, url: string, init: { signal: AbortSignal; headers?: object }) {
  if (isEnvFlagSet("HF_HUB_OFFLINE")) {
    throw new UsageError(`${repository} is not in the cache, and HF_HUB_OFFLINE is set; unset it to download.`);
  }
  const token = await findToken();
  async function send(key: string | undefined): Promise<Response> {
    const headers = { ...init.headers, ...(key && { authorization: `Bearer ${key}` }) };
    const response = await httpFetch(url, { signal: init.signal, headers });
    if (!response.ok) await response.body?.cancel();
    return response;
  }
  const response = await send(token?.value);
  if (response.ok) return response;
  // The hub refuses an expired token even for a public repository.
  const anonymous = token?.saved && response.status === 401 ? await send(undefined) : undefined;
  if (anonymous?.ok) return anonymous;
  throw toHubError(repository, response, token);
}

export function toDownloadError(repository: string, error: unknown): Error {
  if (error instanceof JazError) return error;
  const why = messageOf((error as Error).cause ?? error) || messageOf(error);
  return new ConnectionError(
    `${repository} could not be downloaded from ${new URL(hubOrigin()).origin} (${why}); ` +
      "check the network and try again, which resumes it.",
    { cause: error },
  );
}
