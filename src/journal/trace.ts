import type { Message, Model, ModelReply, Usage } from "../core/model.js";

/** What `readTrace` gives: plain JSON. Times are milliseconds since 1970, and a foreign trace may have none. */
export interface Trace {
  /** Present if another program wrote the trace. `missing` lists the files that it names and that were not read. */
  foreign?: { name: string; version: string; missing?: string[] };
  /** What was known of each model. */
  models: TraceModel[];
  /** In the order in which they were started. */
  roots: TraceInvoke[];
  usage: TraceUsage;
}

export type TraceModel = Pick<Model, "id" | "contextWindow" | "inputLimit" | "maxOutputTokens" | "price">;

export interface TraceMessage extends Omit<Message, "images"> {
  /** A hash of each picture that went with it. The pictures themselves are not kept. */
  imageDigests?: string[];
}

export interface TraceUsage {
  /** Requests to a model, failed ones included. A reply that a hook supplied counts nowhere here. */
  calls: number;
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  /** Absent if the cost of any reply is unknown. */
  costUsd?: number;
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
  /** Of a failed model call: the HTTP status, or the system's code for a connection that failed. */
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

/** What the caller gave an invoke, as hashes. By them a later release, with other wording, knows the invoke again. */
export interface TraceGiven {
  /** Of the caller's own text in the opening messages, if there is any. */
  text?: string;
  /** The sections of the prompt that the caller replaced or left out. */
  omitted?: string[];
  /** Of the names in the type of the result. */
  returns?: string;
  /** For each variable: its preview, all that a preview could show of it, and its functions by their paths. */
  variables: { name: string; shown?: string; outline: string; functions?: Record<string, string> }[];
  /** Of the code that wrote the previews. */
  build?: string;
}

export interface TraceInvoke {
  id: string;
  key?: string;
  /** The root has depth 1. */
  depth: number;
  /** How many invokes its parent's turn had started before it; for a root, its process. */
  order: number;
  /** Agent code, the host (a function that agent code called, for a child), a hook, or a tool's `run`. */
  startedBy: "agent" | "host" | "hook" | "tool";
  /** Of its REPL, such as "TypeScript" or "Python". */
  language?: string;
  start?: number;
  end?: number;
  inputs: TraceInput[];
  /** A hook changed the inputs, and these are the ones that it left. */
  editedInputs?: true;
  /** The first messages, before any hook's edits. Empty if it ended before it had any. */
  opening: TraceMessage[];
  /** Absent in a record of the first release, and in a foreign one. */
  given?: TraceGiven;
  /** For a root, what the `callId`s in its tree are derived from. */
  callIdSeed?: string;
  turns: TraceTurn[];
  /**
   * `return` and `throw` are results. `failed` means that a limit, a model error or a child's own signal ended
   * it, `cancelled` that the run, its parent or the parent's turn did, and `unfinished` that the record stops.
   */
  outcome: "return" | "throw" | "failed" | "cancelled" | "unfinished";
  value?: TraceValue;
  error?: TraceError;
  /** A hook supplied the result, or put another in its place. */
  byHook?: true;
  /** The model calls of turns that a divergence discarded, their children's included. */
  discarded?: TraceQuery[];
  /** For a root, the budget pools that covered it, numbered in the order in which its process met them. */
  pools?: number[];
  /** Of its own model calls, with those that a divergence discarded. */
  usage: TraceUsage;
  /** Of its whole subtree. */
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
  /** Tool calls and uses of the file API, in the order in which they were made. */
  calls: TraceCall[];
  /** In the order in which they were started. */
  children: TraceInvoke[];
  chance?: TraceChance;
}

/** What it takes, beyond a turn's code, to do what the turn did. */
export interface TraceCourse {
  /** The top-level statement in which the code ended, counted from 0. */
  statement?: number;
  /** Those that hooks set or dropped before the code ran. */
  changedVariables?: string[];
  /** The tools whose argument or result a hook changed. */
  editedTools?: string[];
  /** `returns` made another value of the one that was returned. */
  transformed?: true;
  /** How the code itself ended, if a hook replaced that. */
  original?: { ending: "continue" | "return" | "throw"; error?: TraceError };
  /** If a limit stopped the code: how many loop passes and calls of the agent's own functions had begun. */
  steps?: number;
  /** A limit stopped the code, and the variables were put back to how they were before the turn. */
  undone?: true;
  /** Which of the turn's large values the host had no room for, counted from 1. */
  refusedValue?: number;
  /** The pieces of the output that the runtime worded. */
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
  /** How hooks changed the transcript for good in this turn. */
  edit?: TracePatch;
  /** What was sent, if a hook's view differed from the transcript. Ranges index the transcript, then the last view. */
  view?: TracePatch;
  /** Beside `side` or `edit`: the most input that the model was then known to take. */
  inputWindow?: number;
  /** False if a hook supplied the reply. */
  sent: boolean;
  /** The most that it could use, if a budget pool covered it. */
  ceiling?: { inputTokens: number; outputTokens: number };
  reply?: Omit<ModelReply, "tokens">;
  error?: TraceError;
}

export interface TraceCall {
  callId: string;
  name: string;
  argument: TraceValue;
  idempotent: boolean;
  /** A hook or another tool made the call. */
  indirect?: true;
  /**
   * Present for a use of the file API, whose argument is the path. `digest` is a hash of its other arguments. `sizes`
   * are those of the file before and after a write that must not be made twice, with -1 for no file.
   */
  file?: { writes: boolean; digest?: string; sizes?: [before: number, after: number] };
  /** A hash of what a read gave, in place of a `value` that was too large to keep. */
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

/** What makes a turn's code run the same way again. */
export interface TraceChance {
  seed: string;
  /** Pairs: how far the clock had moved (from 0, for the first), and how many reads in a row gave that time. */
  clock: number[];
  /** The timers and host promises that the code saw settle, in order, each numbered by when its wait began. */
  settled: number[];
}
