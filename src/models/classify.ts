import type { CallCharge } from "../core/model.js";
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
import { clip, formatCount } from "../values/text.js";
import { type ParsedFailure, parseFailure } from "./failure.js";
import { proxyVariableFor } from "./http.js";
import { isRetired } from "./limits.js";
import { recommendedId } from "./recommended.js";

interface FailureContext {
  readonly id: string;
  readonly baseUrl: string | undefined;
  readonly keyAdvice: string;
  /** The API key and header values, to redact: a server or `fetch` may echo them in an error. */
  readonly secrets: readonly string[];
  /** The provider that operates the server at `baseUrl`, if it is a known one. */
  readonly provider?: string;
  /** The day on which that provider withdraws the model. */
  readonly retires?: string;
  /** The usage and cost of the failed call, if known. */
  readonly charge?: CallCharge;
}

type Classification = readonly [type: typeof ModelError, what: string, advice: string];

// Providers have no common error codes and send most errors as a plain 400 or 429, so their text is matched.
const NO_CREDIT =
  /insufficient_quota|billing_hard_limit|credit balance|spending limit|API usage limits|(available|any) credits/;
const DAILY_LIMIT = /PerDay|(tokens|requests|models)[ -]per[ -]day|\b[TR]PD\b/;
const RATE_LIMIT = /rate_limit|ThrottlingException|Too many (requests|tokens), please wait/;
const RETIRED = /decommissioned|deprecated|retired|no longer (available|supported)|end of its life/i;
const NO_SUCH_MODEL = new RegExp(
  "model_not_found|invalid_model|DeploymentNotFound|not a valid model|model identifier is invalid|Model Not Exist|" +
    "Model not found|on-demand throughput|model_decommissioned|end of its life|" +
    "model \\S* ?(is|has been) (deprecated|retired|no longer)",
  "i",
);
/** The provider could not parse what its model sampled, such as a call of a tool that nobody offered. */
const BAD_SAMPLE = /tool_use_failed|output_parse_failed|json_validate_failed|ModelErrorException|finish reason: MALF/;
const TOO_LONG = /context.(length|window|size|limit)|(prompt|input) is too long|maximum prompt length/i;
const TOO_MANY_TOKENS = /input token count|reduce the length of the messages|maximum (model|allowed) length/i;
const FILTERED =
  /content_filter|content.policy|content management policy|ResponsibleAIPolicyViolation|flagged|Content Exists Risk/i;
const NO_VISION = /image_url|image input|multi-?modal|support (for )?(images?|vision)\b/i;
const BAD_KEY = /API_KEY_INVALID|(incorrect|invalid).api.key|authentication_error|permission_error|LoadAPIKeyError/i;
const NO_LOGIN = /default credentials|GOOGLE_APPLICATION_CREDENTIALS|invalid_grant|SigV4 authentication/;
const API_KEY_PATTERN = /\b(sk-|gsk_|xai-|AIza)[\w*-]{12,}/g;

/** Converts whatever a provider threw to a `ModelError` subclass whose message says what to do. */
export function toModelError(thrown: unknown, context: FailureContext): ModelError {
  const failure = parseFailure(thrown);
  const { status, retryAfterMs, requestId, chain } = failure;
  const [Type, what, advice] = classify(failure, context);
  const quote = (text: unknown) => sanitize(`${text ?? ""}`, context.secrets);
  const detail = [status && `HTTP ${status}`, quote(failure.message).replace(/\.$/, "")].filter(Boolean).join(": ");
  // The SDK's errors hold whole requests and responses, so only each one's name, code and message are copied.
  const cause = chain.reduceRight<Error | undefined>((inner, { name, message, code }) => {
    const copy = new Error(quote(message), inner && { cause: inner });
    return Object.assign(copy, name ? { name: quote(name) } : {}, code ? { code: quote(code) } : {});
  }, undefined);
  const wait =
    retryAfterMs && retryAfterMs >= 60_000
      ? ` and asks for a wait of ${formatCount(Math.ceil(retryAfterMs / 1000))} s`
      : "";
  const message = `${context.id} ${what}${detail && ` (${detail})`}${wait}; ${advice}.`;
  return new Type(message, { status, retryAfterMs, requestId, ...context.charge, ...(cause && { cause }) });
}

function classify(failure: ParsedFailure, context: FailureContext): Classification {
  const { errorText, code = 0, replyStarted, pageTitle } = failure;
  if (failure.disconnected || failure.proxyStatus) return classifyConnection(failure, context);
  if (pageTitle !== undefined && (code < 404 || code === 407 || code === 511) && code !== 400) {
    const Type = code === 401 || code === 403 ? AuthenticationError : ModelError;
    return [Type, "answered with a web page, such as a login page", "sign in to the network or check the base URL"];
  }
  if (NO_VISION.test(errorText) && /\b(no|not|only|unsupported|unknown)\b/i.test(errorText) && code !== 429) {
    return [ModelError, "did not take an image", "choose a model with vision, or leave the image out"];
  }
  // A request above the whole per-minute token limit gets a 429, but waiting will not help.
  const oversized = code === 413 || /request too large/i.test(errorText);
  if (DAILY_LIMIT.test(errorText) && !oversized) {
    return [QuotaError, "has used its quota for the day", "wait, raise the account's limit or choose another model"];
  }
  if (code === 402 || NO_CREDIT.test(errorText)) {
    return [QuotaError, "has no credit or quota left", "add some to the account or choose another model"];
  }
  if (!oversized && (code === 429 || RATE_LIMIT.test(errorText))) {
    return [RateLimitError, "is limiting requests", "wait, or make fewer calls at once"];
  }
  if (oversized || TOO_LONG.test(errorText) || TOO_MANY_TOKENS.test(errorText)) {
    const window = context.id.startsWith("ollama/") ? "give the model a larger contextWindow, " : "";
    const advice = `${window}shorten the inputs or add the compaction hook`;
    return [ContextOverflowError, "was sent more than it can take", advice];
  }
  if (BAD_SAMPLE.test(errorText)) return [ServerError, "wrote a reply that its provider refused", "try again"];
  if (FILTERED.test(errorText)) return [ContentFilterError, "blocked the request with its filter", "reword the inputs"];
  if (code < 500 && (code === 410 || NO_SUCH_MODEL.test(errorText))) return classifyNotFound(failure, context);
  if (code === 401 || code === 403 || BAD_KEY.test(errorText) || NO_LOGIN.test(errorText)) {
    return [AuthenticationError, "denied access", context.keyAdvice];
  }
  if (code === 404) return classifyNotFound(failure, context);
  if (code >= 300 && code < 400) {
    return [
      ModelError,
      "has moved, or wants a login",
      "set the base URL to its new address, or sign in to the network",
    ];
  }
  if (replyStarted && !code && /Invalid JSON response|TypeValidationError/.test(errorText)) {
    return [ModelError, "answered in an unknown format", "check that the base URL is that of this provider's API"];
  }
  const unexplained = replyStarted && !code && !/invalid_request/.test(errorText);
  if (unexplained || code === 408 || (code >= 500 && code !== 501)) {
    return [ServerError, "failed on the provider's side", "try again later"];
  }
  return [ModelError, "could not take the request", "check the model's name and options"];
}

function classifyConnection(
  { replyStarted, errorText, proxyStatus }: ParsedFailure,
  { baseUrl = "" }: FailureContext,
): Classification {
  if (replyStarted) return [ConnectionError, "broke off in the middle of its reply", "try again"];
  const validUrl = URL.canParse(baseUrl);
  const what = `could not be reached${validUrl ? ` at ${new URL(baseUrl).origin}` : ""}`;
  const proxy = validUrl && proxyVariableFor(baseUrl);
  if (proxyStatus && proxyStatus < 500) {
    return [AuthenticationError, `${what}, as the proxy answered ${proxyStatus}`, `check ${proxy || "the proxy"}`];
  }
  if (/CERT|_SIGNATURE/.test(errorText)) {
    return [ConnectionError, what, "if your network has a certificate authority, name its file in NODE_EXTRA_CA_CERTS"];
  }
  if (proxy) return [ConnectionError, what, `check the address, the network and the proxy in ${proxy}`];
  const hint = baseUrl.startsWith("https:") ? "; behind a proxy, set HTTPS_PROXY" : "";
  return [ConnectionError, what, `check the address, the network and that the server is up${hint}`];
}

function classifyNotFound({ errorText }: ParsedFailure, { id, provider, retires }: FailureContext): Classification {
  if (id.startsWith("ollama/")) return [ModelError, "was not found", `run: ollama pull ${id.slice("ollama/".length)}`];
  if (/inference profile/.test(errorText)) {
    return [
      ModelError,
      "is served only through an inference profile",
      "put global. or a region's us. or eu. before its name",
    ];
  }
  if (provider === "azure") return [ModelError, "was not found", "write the name of your deployment after azure/"];
  const example = provider === undefined ? undefined : recommendedId(provider);
  const another = `choose another model${example && example !== id ? `, such as ${example}` : ""}`;
  if (isRetired({ retires })) return [ModelError, `was retired on ${retires}`, another];
  if (RETIRED.test(errorText)) return [ModelError, "has been retired", another];
  return [ModelError, "was not found", `check its name${provider ? "" : " and the base URL"}, or ${another}`];
}

/** Reduces a provider's text to one short line, without secrets or terminal control characters. */
function sanitize(text: string, secrets: readonly string[]): string {
  const redacted = secrets
    .flatMap((secret) => secret.split(/\s+/))
    .filter((word) => word.length >= 4)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, word) => rest.replaceAll(word, "[hidden]"), text)
    .replace(API_KEY_PATTERN, "[hidden]");
  return clip(redacted.replace(/[\s\p{Cc}\p{Cf}]+/gu, " ").trim(), 300);
}
