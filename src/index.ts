import type { InvokeOptions } from "./core/options.js";
import { type Run, streamRun } from "./core/stream.js";
import { start } from "./start.js";
import type { Infer, Schema } from "./values/schema.js";

/**
 * Has a model write and run code until it returns a value. Each input becomes a variable in a fresh REPL.
 *
 * @example
 * const total = await invoke({ task: "Total the orders", orders }, { returns: Number });
 */
export function invoke<Returns extends Schema = string>(
  inputs: object,
  options: InvokeOptions<Returns> = {},
): Promise<Infer<Returns>> {
  return start(inputs, options) as Promise<Infer<Returns>>;
}

/** Starts an invoke and gives its events as they happen. */
export function stream<Returns extends Schema = string>(
  inputs: object,
  options: InvokeOptions<Returns> = {},
): Run<Infer<Returns>> {
  return streamRun(() => invoke(inputs, options));
}

export type { Checkpoint } from "./core/checkpoint.js";
export { configure, scope, withOptions } from "./core/context.js";
export { currentOptions } from "./core/copy-bridge.js";
export type { FailureDetails } from "./core/failure-details.js";
export type {
  BudgetAccount,
  DeferEvent,
  EarlierCall,
  Effects,
  EventType,
  FileEvent,
  Hook,
  HookEvent,
  HookPhase,
  HostAccessEvent,
  Permit,
  PromptEvent,
  QueryGate,
  SubInvokeEvent,
  TextEvent,
} from "./core/hook.js";
export type { Message, Model, ModelChoice, ModelReply, ModelRequest, ReplyTokens, Usage } from "./core/model.js";
export type { InvokeOptions, Options } from "./core/options.js";
export type { Brief, Protocol, Reading } from "./core/protocol.js";
export type { ContinueResult, ExecResult, FinalResult, HistoryEntry } from "./core/repl.js";
export type { RetryOptions } from "./core/retry.js";
export type { RunEvent } from "./core/run-events.js";
export type { Run } from "./core/stream.js";
export { type Tool, type ToolCall, tool } from "./core/tool.js";
export type { RunUsage } from "./core/usage.js";
export { type CodeOnlyOptions, codeOnly } from "./protocol/code-only.js";
export { image } from "./tools/image.js";
export type { JsonValue } from "./values/bounded-json.js";
export { describe } from "./values/describe.js";
export {
  AuthenticationError,
  CancelledError,
  ConnectionError,
  ContentFilterError,
  ContextOverflowError,
  FatalError,
  HookError,
  JazError,
  MemoryLimitError,
  ModelError,
  NoProgressError,
  PolicyError,
  QuotaError,
  RateLimitError,
  ReplError,
  RequestTimeoutError,
  ReturnTypeError,
  ServerError,
  TimeLimitError,
  ToolArgumentError,
  UsageError,
} from "./values/errors.js";
export type { Image } from "./values/image.js";
export { type Prompt, prompt } from "./values/prompt.js";
export { type DeepReadonly, readonly } from "./values/readonly.js";
export type { Infer, Schema } from "./values/schema.js";
