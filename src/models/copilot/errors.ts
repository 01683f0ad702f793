import { messageOf } from "../../values/errors.js";
import type { CopilotCallFailure } from "./sdk.js";

// Converts Copilot's failures to the errors that `toModelError` reads, where the status selects the error class.

export const STATUS_BY_ERROR_TYPE = new Map([
  ["authentication", 401],
  ["authorization", 403],
  ["quota", 402],
  ["context_limit", 413],
  ["rate_limit", 429],
]);

export const httpError = (message: string, statusCode: number | undefined): Error =>
  Object.assign(new Error(message), { statusCode, responseBody: message });

const unreachable = (why: string) => new Error(`Cannot connect to API: ${why}`);

/** Copilot retries these failures itself, unseen by hooks and `retry`, so the error is returned to fail the call. */
export function retryableFailure(failure: CopilotCallFailure): Error | undefined {
  const { statusCode = 0, errorMessage = "", errorCode, failureKind } = failure;
  if (errorCode === "model_max_prompt_tokens_exceeded") return httpError(errorMessage, 413);
  // The weekly limit comes as a 429, but no retry waits that long, so it is reported as an exhausted quota.
  if (errorMessage.includes("user_weekly_rate_limited")) return httpError(errorMessage, 402);
  if (statusCode === 429 || statusCode >= 500) return httpError(errorMessage, statusCode);
  return failureKind === "transport" ? unreachable(errorMessage) : undefined;
}

/** When GitHub refuses the list of models, the SDK's message ends with the response as JSON. */
export function modelListFailure(error: unknown): Error {
  const message = messageOf(error);
  const [, status, body = '""'] = /"status":(\d{3})\b(?:.*?"body":("(?:[^"\\]|\\.)*"))?/.exec(message) ?? [];
  if (status) return httpError(JSON.parse(body), Number(status));
  // A token that GitHub rejects gets a status. "Not authenticated" means that GitHub could not be reached.
  return unreachable(/not authenticated/i.test(message) ? "GitHub did not answer" : message);
}
