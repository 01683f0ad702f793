import { shareErrorClasses } from "./error-classes.js";
import { isError } from "./realm.js";

/** The root of every error that the runtime raises. Each class has a stable `name`. */
export class JazError extends Error {
  override name = "JazError";
}

/** An option, input or setting that cannot be used. Nothing was run. */
export class UsageError extends JazError {
  override name = "UsageError";
}

/** Ends the whole subtree on which its signal or hook was installed, whatever agent code catches. */
export class FatalError extends JazError {
  override name = "FatalError";
}

/** The work was cancelled. For a caller's signal, `cause` is the signal's reason. */
export class CancelledError extends FatalError {
  override name = "CancelledError";
}

/** A hook threw, or returned something that its stage does not allow. */
export class HookError extends FatalError {
  override name = "HookError";
}

/** Too many replies in a row held nothing that could run. */
export class NoProgressError extends JazError {
  override name = "NoProgressError";
}

/** A value did not match `returns`. */
export class ReturnTypeError extends JazError {
  override name = "ReturnTypeError";
}

/** A tool was called with an argument that does not match its `input`. */
export class ToolArgumentError extends JazError {
  override name = "ToolArgumentError";
}

/** The REPL itself failed, as opposed to the code that ran in it. */
export class ReplError extends JazError {
  override name = "ReplError";
}

/** Agent code used up its time. */
export class TimeLimitError extends JazError {
  override name = "TimeLimitError";
}

/** Agent code used up its memory. */
export class MemoryLimitError extends JazError {
  override name = "MemoryLimitError";
}

/** Agent code asked for something that its REPL does not allow. */
export class PolicyError extends JazError {
  override name = "PolicyError";
}

interface ModelErrorOptions extends ErrorOptions {
  /** The HTTP status with which the provider refused the request. */
  status?: number;
  /** How long the provider asked us to wait. */
  retryAfterMs?: number;
  /** The provider's id for the request, which its support asks for. */
  requestId?: string;
  /** What the call used although it failed, if the provider said. Without it, a budget assumes the worst. */
  usage?: { readonly inputTokens: number; readonly outputTokens: number };
  costUsd?: number;
}

/** A model call failed. Only `RateLimitError`, `ServerError` and `ConnectionError` are retried by default. */
export class ModelError extends JazError {
  override name = "ModelError";
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;
  declare readonly requestId?: string;
  declare readonly usage?: ModelErrorOptions["usage"];
  declare readonly costUsd?: number;

  constructor(message: string, options: ModelErrorOptions = {}) {
    super(message, options);
    this.status = options.status;
    this.retryAfterMs = options.retryAfterMs;
    for (const name of ["requestId", "usage", "costUsd"] as const) {
      if (options[name] !== undefined) Object.assign(this, { [name]: options[name] });
    }
  }
}

/** The API key is missing, wrong or not allowed to use this model. */
export class AuthenticationError extends ModelError {
  override name = "AuthenticationError";
}

/** The account has no credit or quota left, so waiting does not help. */
export class QuotaError extends ModelError {
  override name = "QuotaError";
}

/** The provider asked for fewer requests. */
export class RateLimitError extends ModelError {
  override name = "RateLimitError";
}

/** The messages do not fit the model's context window. */
export class ContextOverflowError extends ModelError {
  override name = "ContextOverflowError";
}

/** The provider's content filter blocked the request or the reply. */
export class ContentFilterError extends ModelError {
  override name = "ContentFilterError";
}

/** The provider is overloaded or failed on its side. */
export class ServerError extends ModelError {
  override name = "ServerError";
}

/** The provider could not be reached, or the connection broke. */
export class ConnectionError extends ModelError {
  override name = "ConnectionError";
}

/** A request passed its `timeoutMs` or its `idleTimeoutMs`. */
export class RequestTimeoutError extends ConnectionError {
  override name = "RequestTimeoutError";
}

shareErrorClasses({
  JazError,
  UsageError,
  FatalError,
  CancelledError,
  HookError,
  NoProgressError,
  ReturnTypeError,
  ToolArgumentError,
  ReplError,
  TimeLimitError,
  MemoryLimitError,
  PolicyError,
  ModelError,
  AuthenticationError,
  QuotaError,
  RateLimitError,
  ContextOverflowError,
  ContentFilterError,
  ServerError,
  ConnectionError,
  RequestTimeoutError,
});

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  if (isError(error)) return error.message;
  return Object(error) === error ? "a value that is not an Error was thrown" : String(error);
}

export function toError(thrown: unknown): Error {
  return isError(thrown) ? thrown : new Error(messageOf(thrown), { cause: thrown });
}

/** A fault of the REPL itself ends the invoke, since an agent that cannot run code could only guess. */
export function replFailure(cause: unknown): JazError {
  if (cause instanceof JazError) return cause;
  return new ReplError(`The REPL failed, so no code can run: ${messageOf(cause)}`, { cause });
}
