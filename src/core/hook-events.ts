// The events that hooks are given.

import type { Checkpoint } from "./checkpoint.js";
import type { Message, Model, ModelChoice, ModelReply } from "./model.js";
import type { VariablePreview } from "./protocol.js";
import type { ExecResult, FileAccess, FinalResult, HostAccess, ReplCapabilities, StopPoint } from "./repl.js";
import type { RunUsage } from "./usage.js";

export type Values = Readonly<Record<string, unknown>>;

interface EventBase {
  readonly invokeId: string;
  readonly parentId: string | undefined;
  /** The root has depth 1. */
  readonly depth: number;
  /** Counts from 0. */
  readonly turn: number;
  /** Set once a saved program has been the reply of that turn. A limit on the model's attempts should not count it. */
  readonly programTurn?: number | undefined;
  /** Milliseconds since 1970. */
  readonly time: number;
  /** What hooks wrote in this invoke before this event. */
  readonly blackboard: Values;
  /** Aborts when this span is cancelled. A handler that waits should stop then. */
  readonly signal: AbortSignal;
}

/** The message of a conversation that an invoke works on. */
export interface ConversationFacts {
  /** The conversation's id. */
  readonly id: string;
  /** A message that goes on after a pause or a kill has a new invoke, with the same `messageId`. */
  readonly messageId: string;
  readonly text: string;
  /** Set if the text is code that was given to `exec`. */
  readonly isCode?: true;
}

interface InvokeFacts {
  /** Set for the invoke of a conversation's message, and not for its sub-invokes. */
  readonly conversation?: ConversationFacts | undefined;
  readonly key: string | undefined;
  /** Set if agent code chose the key. It is then only a label: do not find records or grant anything by it. */
  readonly isAgentKey: true | undefined;
  /** The turn of the parent that started this invoke. */
  readonly parentTurn: number | undefined;
  /** How many invokes that turn had started before this one. No hook's delay changes it. 0 for a root. */
  readonly order: number;
  /** It is `host` also when agent code called a plain host function, and that function called `invoke`. */
  readonly startedBy: "agent" | "host" | "hook" | "tool";
  /** The language of its REPL. */
  readonly language: string;
  /** What its REPL lets agent code do, if the REPL says. */
  readonly capabilities: ReplCapabilities | undefined;
  /** The accounts of the budgets that cover it, in the order of their hooks. Each counts a `queryId` only once. */
  readonly budgets: readonly BudgetAccount[];
}

interface QueryFacts {
  /** The same at every stage of one attempt, and at no other. */
  readonly queryId: string;
  /** Counts from 0 within a turn. */
  readonly attempt: number;
  /** Whether a hook made this call with `event.query`. */
  readonly side: boolean;
  readonly model: Model;
}

interface CallFacts {
  readonly name: string;
  readonly argument: unknown;
  readonly callId: string;
  readonly idempotent: boolean;
  /** Whether a hook or another tool made the call. */
  readonly indirect: boolean;
}

interface Sending {
  /** Whether an earlier hook has supplied the result. */
  readonly supplied: boolean;
  /** Set if that hook was a journal. */
  readonly replayed?: true;
}

interface Completion<Result> {
  readonly result: Result;
  /** The result before any hook replaced it. */
  readonly original: Result;
  readonly supplied: boolean;
}

type SpanEnding<Result> =
  | { readonly outcome: "completed"; readonly result: Result; readonly error?: undefined }
  | { readonly outcome: "aborted" | "failed"; readonly error: Error; readonly result?: undefined };

interface EventFields {
  invokeEnter: InvokeFacts & { readonly inputs: Values; readonly scope: Values };
  invokeSend: InvokeFacts & Sending & { readonly inputs: Values; readonly scope: Values };
  invokeComplete: InvokeFacts & Completion<FinalResult>;
  invokeExit: InvokeFacts &
    SpanEnding<FinalResult> & {
      /** The totals of this invoke and its sub-invokes. A reply that a journal supplied counts as it did when recorded. */
      readonly usage: RunUsage;
    };
  queryEnter: QueryFacts & {
    readonly transcript: readonly Message[];
    /** How many messages the protocol opened the transcript with. */
    readonly opening: number;
    /** Whether the agent has `__history__`. */
    readonly history: boolean;
    /** Whether the agent has `invoke`. */
    readonly recursion: boolean;
    /** Why the attempt before this one failed. */
    readonly error: Error | undefined;
    /**
     * The most tokens that the messages should hold, if an earlier hook has put that in place of the model's window.
     */
    readonly inputWindow: number | undefined;
    /** The seed from which the `callId`s of this invoke and its sub-invokes are derived. */
    readonly callIdSeed: string;
    /** The turns that came before turn 0, if the invoke started from a checkpoint. */
    readonly earlierTurns: number;
    /** In a conversation: the user's words that are being answered, as the transcript has them. */
    readonly message: string | undefined;
    /** Whether some hook says that it may put off an approval, so that a checkpoint may be needed. */
    readonly mayDefer: boolean;
    /** Saves the agent as it was when this turn began. Await it in the handler. It is absent in a side call. */
    readonly checkpoint: (() => Promise<Checkpoint>) | undefined;
    /** Marks text that this hook puts in a side call or the transcript, so that a replay ignores changes to it. */
    markWording(text: string): void;
    /** Calls the model on the side. Every other hook sees the call, so it is budgeted and recorded. */
    query(messages: readonly Message[]): Promise<ModelReply>;
  };
  querySend: QueryFacts &
    Sending & {
      readonly messages: readonly Message[];
      /** The messages before any view. */
      readonly transcript: readonly Message[];
      readonly maxOutputTokens: number | undefined;
      /** What hooks have marked with `markWording` in this turn. */
      readonly wording: readonly string[];
      /** Resolves once the call is over or will not be made. No later handler can delay it, so free resources here. */
      readonly settled: Promise<{ readonly sent: boolean; readonly reply?: ModelReply; readonly error?: Error }>;
    };
  queryComplete: QueryFacts & Completion<ModelReply>;
  queryExit: QueryFacts &
    SpanEnding<ModelReply> & {
      /** Whether the model was called. */
      readonly sent: boolean;
      /** What the model or a supplier gave, even if the span failed afterwards. */
      readonly original: ModelReply | undefined;
    };
  /** `attempt` is the one that is about to start. */
  queryRetry: Omit<QueryFacts, "queryId"> & { readonly error: Error; readonly waitMs: number };
  execEnter: { readonly code: string };
  execSend: Sending & { readonly code: string };
  execComplete: Completion<ExecResult> & {
    readonly code: string;
    readonly output: string;
    /**
     * The result before `returns` checked it. To supply a value later, use this one, so that it is not transformed
     * twice.
     */
    readonly unchecked: ExecResult;
    /** The top-level statement in which the code ended, counted from 0, if the REPL knows. */
    readonly statement: number | undefined;
    /** The agent's own stack frames for the error that stopped its code, innermost first, if the REPL knows. */
    readonly trace?: string | undefined;
    /** The variables that hooks set or dropped before the code ran. */
    readonly changedVariables: readonly string[];
    /** Where a limit stopped the code, if one did and the REPL can tell. */
    readonly stoppedAt: StopPoint | undefined;
    /** The runtime's notes, and the messages of its errors, which the output and the error may hold. */
    readonly wording: readonly string[];
    /** The turns that came before turn 0, if the invoke started from a checkpoint. */
    readonly earlierTurns: number;
    /** Whether some limit will allow no turn after this one. */
    isLastTurn(): boolean;
  };
  execExit: SpanEnding<ExecResult> & { readonly code: string; readonly output: string };
  callEnter: CallFacts;
  callSend: CallFacts & Sending;
  callComplete: CallFacts & Completion<FinalResult> & { readonly editedArgument: boolean };
  callExit: CallFacts &
    SpanEnding<FinalResult> & {
      /** Whether the tool began to run. */
      readonly started: boolean;
    };
}

export type EventType = keyof EventFields;
export type FieldsOf<Type extends EventType> = EventFields[Type];

/** Any event, or with a type argument that one. */
export type HookEvent<Type extends EventType = EventType> = {
  [T in Type]: { readonly type: T } & EventBase & EventFields[T];
}[Type];

/** A piece of a raw reply, as it arrives. */
export interface TextEvent {
  readonly type: "text";
  readonly invokeId: string;
  readonly attempt: number;
  readonly delta: string;
}

/** What the protocol has written for the model, before that joins the transcript. */
export interface PromptEvent extends EventBase {
  readonly type: "prompt";
  /** In turn 0, the opening messages. In later turns, the observation of the turn before. */
  readonly messages: readonly Message[];
  /** In turn 0: which parts of the messages are not the caller's own text. */
  readonly parts?: OpeningParts;
}

export interface OpeningParts {
  /** The runtime's text for each section. A caller may have changed it or left it out. */
  readonly wording: Readonly<Record<string, string>>;
  readonly previews: readonly VariablePreview[];
  /** The type that the result must have. */
  readonly returns: string | undefined;
}

/** A hook has put off the approval of this tool call, and no other has refused it. */
export interface DeferEvent extends EventBase, CallFacts {
  readonly type: "defer";
}

/** Agent code is about to use its file API. */
export interface FileEvent extends EventBase, FileAccess, Sending {
  readonly type: "file";
  /** Whether the code runs for a hook or a tool, and not as part of a turn. */
  readonly indirect: boolean;
}

/** Agent code is about to call a plain function of the host's, or to change an object of the host's. */
export interface HostAccessEvent extends EventBase, HostAccess {
  readonly type: "hostAccess";
  /** Whether the code runs for a hook or a tool. */
  readonly indirect: boolean;
}

/** An invoke that is about to start below a running one. No hook has seen any other event of it. */
export interface SubInvokeEvent extends EventBase, InvokeFacts {
  readonly type: "subInvoke";
  readonly inputs: Values;
  /** The `returns` that it was given or, for `return invoke(…)`, its caller's if that is a string or a constructor. */
  readonly returns: unknown;
  /** The `model` that it was given, if any. `currentOptions()` has what it would hand down. */
  readonly model: ModelChoice | undefined;
  /**
   * Makes an id from the parent, its turn, `content` and how often the same content came before. A parent that is run
   * again from a journal gets the same ids.
   */
  stableId(content: unknown): string;
}

/** A model call that was made before this run, as a journal recorded it. */
export interface EarlierCall {
  readonly queryId: string;
  /** Has the recorded `id` and `price`. */
  readonly model: Model;
  /** The tokens to assume if neither the reply nor the error has the usage. */
  readonly assumedTokens: { readonly inputTokens: number; readonly outputTokens: number };
  /** Both are absent if the process died during the call. */
  readonly reply?: ModelReply;
  readonly error?: Error;
}

/** Through this, a journal tells a budget what an earlier run has spent, before any new call is made. */
export interface BudgetAccount {
  countEarlierCall(call: EarlierCall): void;
}
