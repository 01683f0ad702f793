import type { ConversationFacts } from "../core/hook-events.js";
import type { Message, Model, ModelReply, Usage } from "../core/model.js";
import type { ReplCapabilities } from "../core/repl.js";
import type { RunUsage } from "../core/usage.js";

/** What `readTrace` returns: plain JSON. Times are milliseconds since 1970, and a foreign trace may have none. */
export interface Trace {
  /** Present if another program wrote the trace. `missing` lists the files that it names and that were not read. */
  foreign?: { name: string; version: string; missing?: string[] };
  /** The limits and price of each model, as last recorded. */
  models: TraceModel[];
  /** In the order in which they were started. */
  roots: TraceInvoke[];
  usage: TraceUsage;
}

export type TraceModel = Pick<Model, "id" | "contextWindow" | "inputLimit" | "maxOutputTokens" | "price">;

export interface TraceMessage extends Omit<Message, "images"> {
  /** A hash of each attached image. The images themselves are not kept. */
  imageDigests?: string[];
}

export interface TraceUsage {
  /** Requests to a model, failed ones included. Replies that a hook supplied add to none of these fields. */
  calls: number;
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  /** Absent if the cost of any reply is unknown. */
  costUsd?: number;
  /** How many of the calls were cut off by a kill, a cancellation, a timeout or a lost connection. What they used is unknown, and is left out. */
  cutOffCalls?: number;
}

export interface TraceValue {
  /** One line, which may be cut. */
  preview: string;
  /** The whole value, in the format of the devalue package: always for a tool's result, else for small plain data. */
  encoded?: string;
}

export interface TraceError {
  name: string;
  message: string;
  /** For a failed model call: the HTTP status, or in `code` the system's code for a failed connection. */
  status?: number;
  code?: string;
  /** What a failed model call used, if the provider said. */
  usage?: Usage;
  costUsd?: number;
}

export interface TraceInput {
  name: string;
  preview: string;
  /** Whether it is a variable of the scope, which reaches every depth. */
  scope: boolean;
  /** A hash of the whole value, if that is plain data of modest size. */
  digest?: string;
}

/** Hashes of what the caller passed to an invoke, by which a release with other prompt wording recognises it. */
export interface TraceGiven {
  /** A hash of the caller's own text in the opening messages, if there is any. */
  text?: string;
  /** The sections of the prompt that the caller replaced or left out. */
  omitted?: string[];
  /** A hash of the names and literals in the result type. */
  returns?: string;
  /** For each variable, hashes of its preview, of all that a preview could show, and of each function by path. */
  variables: { name: string; shown?: string; outline: string; functions?: Record<string, string> }[];
  /** A hash of the jaz-ts code that wrote the previews. */
  build?: string;
  /** The version of the rules by which the recording release read input files. Default: 1. */
  inputRules?: number;
}

export interface TraceInvoke {
  id: string;
  conversation?: ConversationFacts;
  /**
   * It was read from a conversation's store, which keeps of an ended message only each turn's reply, code and output.
   * Its `usage` is its `statedUsage`, and includes its sub-invokes.
   */
  isSummary?: true;
  key?: string;
  /** Agent code chose the key, so no record is matched by it. */
  isAgentKey?: true;
  /** The root has depth 1. */
  depth: number;
  /** How many invokes its parent's turn had started before it. For a root, how many roots its hook had seen. */
  order: number;
  /** Agent code, the host (a function that agent code called, for a child), a hook, or a tool's `run`. */
  startedBy: "agent" | "host" | "hook" | "tool";
  /** The language of its REPL, such as "TypeScript" or "Python". */
  language?: string;
  /** What its REPL let agent code do. Absent if the REPL did not say, and in a journal written by release 0.1.0. */
  capabilities?: ReplCapabilities;
  start?: number;
  end?: number;
  inputs: TraceInput[];
  /** A hook changed the inputs, and `inputs` has the changed values. */
  editedInputs?: true;
  /** The first messages, before any hook's edits. Empty if the invoke ended before its prompt was written. */
  opening: TraceMessage[];
  /** Absent in a foreign trace, and in a journal written by release 0.1.0. */
  given?: TraceGiven;
  /** For a root, what the `callId`s in its tree are derived from. */
  callIdSeed?: string;
  turns: TraceTurn[];
  /**
   * `return` and `throw` are results. `failed`: a limit, a model error or a child's own signal ended the invoke.
   * `cancelled`: the run, the parent or the parent's turn ended it. `unfinished`: the record stops before its end.
   */
  outcome: "return" | "throw" | "failed" | "cancelled" | "unfinished";
  value?: TraceValue;
  error?: TraceError;
  /** For a sub-invoke that threw or failed: the `usage` that its error had, which a replay gives it again. */
  errorUsage?: RunUsage;
  /** A hook supplied or replaced the result. */
  byHook?: true;
  /** The model calls of turns that a divergence discarded, their children's included. */
  discarded?: TraceQuery[];
  /** For a root, the budget pools that covered it, numbered in the order in which its hook first saw them. */
  pools?: number[];
  /** The totals that the trace's source states, such as ATIF's `final_metrics`. They may differ from `usage`. */
  statedUsage?: Partial<TraceUsage>;
  /** The usage of its own model calls, including those in `discarded`. */
  usage: TraceUsage;
  /** Includes the usage of all its descendants. */
  totalUsage: TraceUsage;
}

export interface TraceTurn {
  /** Counts from 0, and is the turn's place in `turns`. */
  index: number;
  start?: number;
  /** When its code began to run. */
  codeStart?: number;
  end?: number;
  /** Each attempt at the turn's model call, and each side call of a hook, oldest first. */
  queries: TraceQuery[];
  /** As the model gave it. */
  reply?: string;
  /** In a foreign trace, what the model thought before it replied. */
  reasoning?: string;
  /** The reply as hooks left it, if they changed it. */
  editedReply?: string;
  /** What went to the REPL, after every edit. */
  code?: string;
  /** All that the code printed. */
  output: string;
  /**
   * `continue`: the agent got another turn, and `error` is set if the code stopped at one. `rejected`: the code
   * returned or threw, but `returns` or a hook refused that with `error`. `noCode`: the reply held nothing to run.
   */
  ending: "continue" | "return" | "throw" | "rejected" | "noCode" | "unfinished";
  /** What was returned, even if a hook rejected it. */
  value?: TraceValue;
  error?: TraceError;
  /** `supplied`: the code never ran, as a hook gave the result. `replaced`: it ran, and a hook changed the result. */
  byHook?: "supplied" | "replaced";
  course?: TraceCourse;
  /** What the model was told of this turn, if it was asked again. */
  observation?: string;
  /**
   * The transcript that the next turn begins with, if that is not simply this turn's followed by its reply and its
   * observation. Ranges index that list. In a foreign trace, it adds the system and user steps that follow the turn.
   */
  nextTranscript?: TracePatch;
  /** Tool calls and uses of the file API, in the order in which they were made. */
  calls: TraceCall[];
  /** In the order in which they were started. */
  children: TraceInvoke[];
  chance?: TraceChance;
}

/** Details of how a turn ran, which a replay or a compiled workflow needs besides the code. */
export interface TraceCourse {
  /** The top-level statement in which the code ended, counted from 0. */
  statement?: number;
  /** The line of the turn's code at which an error stopped it, counted from 1. */
  errorLine?: number;
  /** The variables that hooks set or dropped before the code ran. */
  changedVariables?: string[];
  /** The tools whose argument or result a hook changed. */
  editedTools?: string[];
  /** The `returns` schema transformed the returned value. */
  transformed?: true;
  /** How the code itself ended, if a hook replaced that. */
  original?: { ending: "continue" | "return" | "throw"; error?: TraceError };
  /** If a limit stopped the code: how many loop passes and calls of the agent's own functions had begun. */
  steps?: number;
  /** A limit stopped the code, and the variables were put back to how they were before the turn. */
  undone?: true;
  /** Which of the turn's large values was refused for lack of host memory, counted from 1. */
  refusedValue?: number;
  /** The pieces of the output that the runtime wrote, and that a later release may reword. */
  wording?: string[];
}

/** A list of messages, made of new ones and of ranges `[from, to)` of an earlier list. */
export type TracePatch = (TraceMessage | [from: number, to: number])[];

export interface TraceQuery {
  id: string;
  model: string;
  start?: number;
  end?: number;
  /** Present for a side call, which a hook made. */
  side?: TraceMessage[];
  /** The lasting changes that hooks made to the transcript in this turn. */
  edit?: TracePatch;
  /**
   * What was sent, if a hook's view differed from the transcript. Ranges index the transcript followed by the last
   * view, or for a side call `side` alone.
   */
  view?: TracePatch;
  /** Set with `side` or `edit`: the model's input limit in tokens, as known at the time. */
  inputWindow?: number;
  /** In a foreign trace: how many requests this stands for, if more than one. */
  count?: number;
  /** False if a hook supplied the reply. */
  sent: boolean;
  /** The call's worst-case usage, if a budget pool covered it. */
  ceiling?: { inputTokens: number; outputTokens: number };
  reply?: Omit<ModelReply, "tokens" | "rules">;
  /** The version of the rules by which the reply was read. Absent for 1. */
  rules?: number;
  error?: TraceError;
}

export interface TraceCall {
  callId: string;
  name: string;
  argument: TraceValue;
  /** In a run that may pause: a preview of the argument as the code gave it, if a hook or a schema changed it. */
  proposed?: string;
  /** In such a run: hashes of the name with the argument, as the code gave it and as the tool gets it. */
  digests?: { proposed: string; final: string };
  /** The id that it would have had, if it took that of an equal call which was waiting for approval. */
  ownId?: string;
  /** In a conversation: its result was no plain data, so `value` is the error that a second run gets instead. */
  unstored?: true;
  idempotent: boolean;
  /** A hook or another tool made the call. */
  indirect?: true;
  /**
   * Present for a use of the file API, whose argument is the path. `digest` is a hash of its other arguments. `sizes`
   * are those of the file before and after a write that must not be made twice, with -1 for no file.
   */
  file?: { writes: boolean; digest?: string; sizes?: [before: number, after: number] };
  /** A hash of the result of a read, in place of a `value` that was too large to keep. */
  resultDigest?: string;
  start?: number;
  end?: number;
  /** Whether the tool began to run. If not, a hook supplied the result or held the call back. */
  started: boolean;
  outcome: "return" | "throw" | "unfinished";
  /** What the tool returned or threw, before any hook replaced it. */
  value?: TraceValue;
  error?: TraceError;
}

/** A turn's nondeterminism: the random seed, clock reads and settlement order that make its code repeatable. */
export interface TraceChance {
  seed: string;
  /** Pairs: how far the clock had moved (from 0, for the first), and how many reads in a row gave that time. */
  clock: number[];
  /** The timers and host promises that the code saw settle, in order, each numbered by when its wait began. */
  settled: number[];
  /** The version of the rules under which the code ran. Absent means 1. */
  languageVersion?: number;
}
