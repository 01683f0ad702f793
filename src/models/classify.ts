import {
  AuthenticationError,
  ConnectionError,
  ContentFilterError,
  ContextOverflowError,
  ModelError,
  QuotaError,
  RateLimitError,
  ServerError,
} from "../values/errors.js";
import { clip } from "../values/text.js";
import { type Failure, readFailure } from "./failure.js";

interface Circumstances {
  readonly id: string;
  readonly baseUrl: string | undefined;
  readonly keyAdvice: string;
  /** The key and the values of headers, which a server or `fetch` may repeat in an error. */
  readonly secrets: readonly string[];
}

type Verdict = readonly [type: typeof ModelError, what: string, advice: string];

// Providers share no codes for these, and send most of them as a plain 400 or 429.
const NO_CREDIT = /insufficient_quota|billing_hard_limit|credit balance|spending limit|API usage limits|PerDay/;
const TOO_LONG = /context.(length|window|size|limit)|(prompt|input) is too long|maximum prompt length/i;
const TOO_MANY_TOKENS = /input token count|reduce the length of the messages|maximum (model|allowed) length/i;
const FILTERED = /content_filter|content.policy|content management policy|flagged|Content Exists Risk/i;
const NO_VISION = /image_url|image input|multi-?modal|support (for )?(images?|vision)\b/i;
const BAD_KEY = /API_KEY_INVALID|(incorrect|invalid).api.key|authentication_error|permission_error|LoadAPIKeyError/i;
const KEY_SHAPED = /\b(sk-|gsk_|xai-|AIza)[\w*-]{12,}/g;

/** The typed error for whatever a provider threw. */
export function toModelError(thrown: unknown, circumstances: Circumstances): ModelError {
  const failure = readFailure(thrown);
  const { status, retryAfterMs, chain } = failure;
  const [Type, what, advice] = judge(failure, circumstances);
  const quote = (text: unknown) => quotable(`${text ?? ""}`, circumstances.secrets);
  const detail = [status && `HTTP ${status}`, quote(failure.message).replace(/\.$/, "")].filter(Boolean).join(": ");
  // The SDK's errors hold whole requests and responses, so the cause is a copy of their words alone.
  const cause = chain.reduceRight<Error | undefined>((inner, { name, message, code }) => {
    const copy = new Error(quote(message), inner && { cause: inner });
    return Object.assign(copy, name ? { name: quote(name) } : {}, code ? { code: quote(code) } : {});
  }, undefined);
  const message = `${circumstances.id} ${what}${detail && ` (${detail})`}; ${advice}.`;
  return new Type(message, { status, retryAfterMs, ...(cause && { cause }) });
}

function judge({ clues, code = 0, begun, disconnected }: Failure, { baseUrl, keyAdvice }: Circumstances): Verdict {
  if (disconnected && begun) return [ConnectionError, "broke off in the middle of its reply", "try again"];
  if (disconnected) {
    const at = baseUrl && URL.canParse(baseUrl) ? ` at ${new URL(baseUrl).origin}` : "";
    return [ConnectionError, `could not be reached${at}`, "check the address, the network and that the server is up"];
  }
  if (NO_VISION.test(clues) && /\b(no|not|only|unsupported|unknown)\b/i.test(clues) && code !== 429) {
    return [ModelError, "did not take an image", "choose a model with vision, or leave the image out"];
  }
  if (code === 402 || NO_CREDIT.test(clues)) {
    return [QuotaError, "has no credit or quota left", "add some to the account or choose another model"];
  }
  // A request that is larger than a whole minute's allowance gets a 429 that no wait clears.
  const oversized = code === 413 || /request too large/i.test(clues);
  if (!oversized && (code === 429 || /rate_limit/.test(clues))) {
    return [RateLimitError, "is limiting requests", "wait, or make fewer calls at once"];
  }
  if (oversized || TOO_LONG.test(clues) || TOO_MANY_TOKENS.test(clues)) {
    return [ContextOverflowError, "was sent more than it can take", "shorten the inputs or add the compaction hook"];
  }
  if (FILTERED.test(clues)) return [ContentFilterError, "blocked the request with its filter", "reword the inputs"];
  if (code === 401 || code === 403 || BAD_KEY.test(clues)) return [AuthenticationError, "denied access", keyAdvice];
  if (code === 404) return [ModelError, "was not found", "check the model's name and the base URL"];
  if (code >= 300 && code < 400) return [ModelError, "has moved", "set the base URL to its new address"];
  if (begun && !code && /Invalid JSON response|TypeValidationError/.test(clues)) {
    return [ModelError, "answered in an unknown format", "check that the base URL is that of this provider's API"];
  }
  const unexplained = begun && !code && !/invalid_request/.test(clues);
  if (unexplained || code === 408 || (code >= 500 && code !== 501)) {
    return [ServerError, "failed on the provider's side", "try again later"];
  }
  return [ModelError, "could not take the request", "check the model's name and options"];
}

/** A provider's words on one short line, with no key and nothing that a terminal would act on. */
function quotable(text: string, secrets: readonly string[]): string {
  const hidden = secrets
    .flatMap((secret) => secret.split(/\s+/))
    .filter((word) => word.length >= 4)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, word) => rest.replaceAll(word, "[hidden]"), text)
    .replace(KEY_SHAPED, "[hidden]");
  return clip(hidden.replace(/[\s\p{Cc}\p{Cf}]+/gu, " ").trim(), 300);
}
