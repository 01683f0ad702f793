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
import { type Failure, readFailure } from "./failure.js";
import { proxyVariableFor } from "./http.js";
import { isRetired } from "./limits.js";
import { recommendedId } from "./recommended.js";

interface Circumstances {
  readonly id: string;
  readonly baseUrl: string | undefined;
  readonly keyAdvice: string;
  /** The key and the values of headers, which a server or `fetch` may repeat in an error. */
  readonly secrets: readonly string[];
  /** The provider whose own server it is. */
  readonly provider?: string;
  /** The day on which that provider withdraws the model. */
  readonly retires?: string;
  /** What the failed call is known to have used. */
  readonly spent?: CallCharge;
}

type Verdict = readonly [type: typeof ModelError, what: string, advice: string];

// Providers share no codes for these, and send most of them as a plain 400 or 429.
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
const KEY_SHAPED = /\b(sk-|gsk_|xai-|AIza)[\w*-]{12,}/g;

/** The typed error for whatever a provider threw. */
export function toModelError(thrown: unknown, circumstances: Circumstances): ModelError {
  const failure = readFailure(thrown);
  const { status, retryAfterMs, requestId, chain } = failure;
  const [Type, what, advice] = judge(failure, circumstances);
  const quote = (text: unknown) => quotable(`${text ?? ""}`, circumstances.secrets);
  const detail = [status && `HTTP ${status}`, quote(failure.message).replace(/\.$/, "")].filter(Boolean).join(": ");
  // The SDK's errors hold whole requests and responses, so the cause is a copy of their words alone.
  const cause = chain.reduceRight<Error | undefined>((inner, { name, message, code }) => {
    const copy = new Error(quote(message), inner && { cause: inner });
    return Object.assign(copy, name ? { name: quote(name) } : {}, code ? { code: quote(code) } : {});
  }, undefined);
  const wait =
    retryAfterMs && retryAfterMs >= 60_000
      ? ` and asks for a wait of ${formatCount(Math.ceil(retryAfterMs / 1000))} s`
      : "";
  const message = `${circumstances.id} ${what}${detail && ` (${detail})`}${wait}; ${advice}.`;
  return new Type(message, { status, retryAfterMs, requestId, ...circumstances.spent, ...(cause && { cause }) });
}

function judge(failure: Failure, circumstances: Circumstances): Verdict {
  const { clues, code = 0, begun, page } = failure;
  if (failure.disconnected || failure.proxyStatus) return judgeConnection(failure, circumstances);
  if (page !== undefined && (code < 404 || code === 407 || code === 511) && code !== 400) {
    const Type = code === 401 || code === 403 ? AuthenticationError : ModelError;
    return [Type, "answered with a web page, such as a login page", "sign in to the network or check the base URL"];
  }
  if (NO_VISION.test(clues) && /\b(no|not|only|unsupported|unknown)\b/i.test(clues) && code !== 429) {
    return [ModelError, "did not take an image", "choose a model with vision, or leave the image out"];
  }
  // A request that is larger than a whole minute's allowance gets a 429 that no wait clears.
  const oversized = code === 413 || /request too large/i.test(clues);
  if (DAILY_LIMIT.test(clues) && !oversized) {
    return [QuotaError, "has used its quota for the day", "wait, raise the account's limit or choose another model"];
  }
  if (code === 402 || NO_CREDIT.test(clues)) {
    return [QuotaError, "has no credit or quota left", "add some to the account or choose another model"];
  }
  if (!oversized && (code === 429 || RATE_LIMIT.test(clues))) {
    return [RateLimitError, "is limiting requests", "wait, or make fewer calls at once"];
  }
  if (oversized || TOO_LONG.test(clues) || TOO_MANY_TOKENS.test(clues)) {
    const window = circumstances.id.startsWith("ollama/") ? "give the model a larger contextWindow, " : "";
    const advice = `${window}shorten the inputs or add the compaction hook`;
    return [ContextOverflowError, "was sent more than it can take", advice];
  }
  if (BAD_SAMPLE.test(clues)) return [ServerError, "wrote a reply that its provider refused", "try again"];
  if (FILTERED.test(clues)) return [ContentFilterError, "blocked the request with its filter", "reword the inputs"];
  if (code < 500 && (code === 410 || NO_SUCH_MODEL.test(clues))) return judgeMissingModel(failure, circumstances);
  if (code === 401 || code === 403 || BAD_KEY.test(clues) || NO_LOGIN.test(clues)) {
    return [AuthenticationError, "denied access", circumstances.keyAdvice];
  }
  if (code === 404) return judgeMissingModel(failure, circumstances);
  if (code >= 300 && code < 400) {
    return [
      ModelError,
      "has moved, or wants a login",
      "set the base URL to its new address, or sign in to the network",
    ];
  }
  if (begun && !code && /Invalid JSON response|TypeValidationError/.test(clues)) {
    return [ModelError, "answered in an unknown format", "check that the base URL is that of this provider's API"];
  }
  const unexplained = begun && !code && !/invalid_request/.test(clues);
  if (unexplained || code === 408 || (code >= 500 && code !== 501)) {
    return [ServerError, "failed on the provider's side", "try again later"];
  }
  return [ModelError, "could not take the request", "check the model's name and options"];
}

function judgeConnection({ begun, clues, proxyStatus }: Failure, { baseUrl = "" }: Circumstances): Verdict {
  if (begun) return [ConnectionError, "broke off in the middle of its reply", "try again"];
  const known = URL.canParse(baseUrl);
  const what = `could not be reached${known ? ` at ${new URL(baseUrl).origin}` : ""}`;
  const proxy = known && proxyVariableFor(baseUrl);
  if (proxyStatus && proxyStatus < 500) {
    return [AuthenticationError, `${what}, as the proxy answered ${proxyStatus}`, `check ${proxy || "the proxy"}`];
  }
  if (/CERT|_SIGNATURE/.test(clues)) {
    return [ConnectionError, what, "if your network has a certificate authority, name its file in NODE_EXTRA_CA_CERTS"];
  }
  if (proxy) return [ConnectionError, what, `check the address, the network and the proxy in ${proxy}`];
  const hint = baseUrl.startsWith("https:") ? "; behind a proxy, set HTTPS_PROXY" : "";
  return [ConnectionError, what, `check the address, the network and that the server is up${hint}`];
}

function judgeMissingModel({ clues }: Failure, { id, provider, retires }: Circumstances): Verdict {
  if (id.startsWith("ollama/")) return [ModelError, "was not found", `run: ollama pull ${id.slice("ollama/".length)}`];
  if (/inference profile/.test(clues)) {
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
  if (RETIRED.test(clues)) return [ModelError, "has been retired", another];
  return [ModelError, "was not found", `check its name${provider ? "" : " and the base URL"}, or ${another}`];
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
