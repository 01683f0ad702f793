import { AuthenticationError, ModelError, QuotaError, RateLimitError, ServerError } from "../../values/errors.js";
import { clip, singleSpaced } from "../../values/text.js";
import type { HubToken } from "./token.js";

const SIGN_IN = "set HF_TOKEN or run hf auth login";

const rejectsToken = ({ status, headers }: Response): boolean =>
  status === 401 && headers.get("x-error-message") === "Invalid credentials in Authorization header";

/** Converts a failed response to an error. The hub uses one status for several causes, told apart by headers. */
export function toHubError(repository: string, response: Response, token: HubToken | undefined): ModelError {
  const { status, headers } = response;
  const [Type, advice] = classify(response, token);
  const reason = singleSpaced(headers.get("x-error-message") ?? "");
  const quoted = reason ? ` (${clip(token ? reason.replaceAll(token.value, "[hidden]") : reason, 300)})` : "";
  const message = `Hugging Face answered HTTP ${status} for ${repository}${quoted}; ${advice}.`;
  return new Type(message, { status, retryAfterMs: Type === RateLimitError ? retryAfterMsIn(headers) : undefined });
}

function classify(response: Response, token: HubToken | undefined): [type: typeof ModelError, advice: string] {
  const { status, headers } = response;
  const code = headers.get("x-error-code");
  if (code === "EgressLimitReached") return [QuotaError, "wait for the download allowance to renew, or raise it"];
  if (code === "RevisionNotFound") return [ModelError, "check the branch, tag or commit after the @"];
  if (code === "EntryNotFound")
    return [ModelError, "delete its folder in the cache, whose list of files is out of date"];
  if (code === "GatedRepo") {
    const signIn = token ? `, with the account of ${token.source}` : `, and ${SIGN_IN}`;
    return [AuthenticationError, `ask for access on its page${signIn}`];
  }
  if (status === 429) return [RateLimitError, token ? "wait" : `wait, or ${SIGN_IN}`];
  if (status === 408 || status >= 500) return [ServerError, "try again later"];
  if (token && rejectsToken(response)) return [AuthenticationError, `renew the token in ${token.source}`];
  // Without a token, a repository that does not exist gets a 401. With one, a private repository gets a 404.
  const access = token ? `that the account of ${token.source} may read it` : `if it is private, ${SIGN_IN}`;
  return [
    status === 401 || status === 403 ? AuthenticationError : ModelError,
    `check its name and revision, and ${access}`,
  ];
}

/** Every response has a `RateLimit` header, but its time `t` matters only when no requests `r` remain. */
function retryAfterMsIn(headers: Headers): number | undefined {
  const reset = /\br=0\s*;\s*t=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1];
  const seconds = reset ?? /^\d+$/.exec(headers.get("retry-after") ?? "")?.[0];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}
