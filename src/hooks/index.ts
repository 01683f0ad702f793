export { type BudgetPool, type BudgetPoolOptions, budgetPool } from "./budget/budget-pool.js";
export type { Spending } from "./budget/ledger.js";
export { type CompactionOptions, compaction } from "./context/compaction.js";
export { type ContextWindowWarningOptions, contextWindowWarning } from "./context/context-window-warning.js";
export {
  BudgetExhaustedError,
  CallRefusedError,
  IterationLimitError,
  type PausedCall,
  PausedError,
  RecursionLimitError,
  ValidationError,
} from "./errors.js";
export { type BudgetForcingOptions, budgetForcing } from "./limits/budget-forcing.js";
export { type ConcurrencyLimitOptions, concurrencyLimit } from "./limits/concurrency-limit.js";
export { type IterationLimitOptions, iterationLimit } from "./limits/iteration-limit.js";
export { type RecursionLimitOptions, recursionLimit } from "./limits/recursion-limit.js";
export { type LoggerOptions, logger } from "./observers/logger.js";
export { otel } from "./observers/otel.js";
export type { OtelOptions } from "./observers/otel-options.js";
export { type ProgressOptions, progress } from "./observers/progress.js";
export { type ApprovalRequest, approval } from "./validation/approval.js";
export { readBeforeReturn } from "./validation/read-before-return.js";
export { validateCode } from "./validation/validate-code.js";
export { validateReturn } from "./validation/validate-return.js";
export type { ValidatorOptions } from "./validation/validator.js";
