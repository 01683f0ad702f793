import type { Caller } from "../../core/repl.js";
import type { EncodedValues } from "../channel/messages.js";
import type { MessageContents } from "../membrane/language.js";
import type { OperationContext } from "../membrane/operations.js";
import type { ReplTask } from "../task.js";
import type { PythonEncoder } from "./encoding.js";
import type { JobRealm, PythonJob } from "./job.js";

/** As much of `PythonRealm` as requests use. */
export interface RequestRealm extends JobRealm {
  readonly encoder: PythonEncoder;
  /** How long the realm's code has run in all. */
  totalMs: number;
  currentCaller(): Caller;
  decode(
    encoded: EncodedValues,
    released: readonly number[],
    sharedFrom?: number,
    contents?: MessageContents,
  ): unknown[];
}

/** What a request from Python may use. `CallFrame` implements it. */
export interface PythonRequestContext extends OperationContext<number> {
  readonly realm: RequestRealm;
  /** Undefined during housekeeping, in which a destructor may run but can neither print nor run host code. */
  readonly job: PythonJob | undefined;
  /** The job's task. Reading it throws if there is no job. */
  readonly task: ReplTask;
  readonly leftMs: number;
  /** Whether the code must stop. Between two steps it gets no grace. */
  mustStop(betweenSteps?: boolean): boolean;
  /** Loading a module is not the agent's time. */
  setLoading(started: boolean): void;
}

/** Request handlers by name. Each declares the types of the values that Python sends it. */
export type PythonRequests = Readonly<Record<string, (context: PythonRequestContext, ...values: never[]) => unknown>>;
