export type {
  Caller,
  CellResult,
  Chance,
  CodeReview,
  FileAccess,
  LostVariable,
  Repl,
  ReplCapabilities,
  ReplFeatures,
  ReplSession,
  ReplStart,
  RestoredVariables,
  ReviewContext,
  SavedVariables,
  SaveRequest,
} from "../core/repl.js";
export { markAgentMade } from "../values/agent-code.js";
export { nativeRepl } from "./native/repl.js";
export { type PythonOptions, pythonRepl } from "./python/repl.js";
export { type SandboxOptions, sandboxRepl } from "./sandbox-repl.js";
export type { ReplOptions } from "./settings.js";
