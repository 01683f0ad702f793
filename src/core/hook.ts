import type { Checkpoint } from "./checkpoint.js";
import type { Message, Model, ModelChoice, ModelReply } from "./model.js";
import type { VariablePreview } from "./protocol.js";
import type { Chance, ExecResult, FileAccess, FinalResult, HostAccess, ReplCapabilities, StopPoint } from "./repl.js";
import type { RunUsage } from "./usage.js";

type Values = Readonly<Record<string, unknown>>;

interface Place {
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

interface InvokeFacts {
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

type Ending<Result> =
  | { readonly outcome: "completed"; readonly result: Result; readonly error?: undefined }
  | { readonly outcome: "aborted" | "failed"; readonly error: Error; readonly result?: undefined };

interface EventFields {
  invokeEnter: InvokeFacts & { readonly inputs: Values; readonly scope: Values };
  invokeSend: InvokeFacts & Sending & { readonly inputs: Values; readonly scope: Values };
  invokeComplete: InvokeFacts & Completion<FinalResult>;
  invokeExit: InvokeFacts &
    Ending<FinalResult> & {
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
    Ending<ModelReply> & {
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
  execExit: Ending<ExecResult> & { readonly code: string; readonly output: string };
  callEnter: CallFacts;
  callSend: CallFacts & Sending;
  callComplete: CallFacts & Completion<FinalResult> & { readonly editedArgument: boolean };
  callExit: CallFacts &
    Ending<FinalResult> & {
      /** Whether the tool began to run. */
      readonly started: boolean;
    };
}

export type EventType = keyof EventFields;
export type FieldsOf<Type extends EventType> = EventFields[Type];

/** Any event, or with a type argument that one. */
export type HookEvent<Type extends EventType = EventType> = {
  [T in Type]: { readonly type: T } & Place & EventFields[T];
}[Type];

/** A piece of a raw reply, as it arrives. */
export interface TextEvent {
  readonly type: "text";
  readonly invokeId: string;
  readonly attempt: number;
  readonly delta: string;
}

/** What the protocol has written for the model, before that joins the transcript. */
export interface PromptEvent extends Place {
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

export interface PromptEffects {
  messages?: readonly Message[];
  /** In turn 0: the `callIdSeed` of an earlier run, so that this run has the same `callId`s. */
  callIdSeed?: string;
  /** In turn 0: starts from this checkpoint, whose transcript takes the place of the messages. */
  restore?: Checkpoint;
  abort?: Error;
}

/** A hook has put off the approval of this tool call, and no other has refused it. */
export interface DeferEvent extends Place, CallFacts {
  readonly type: "defer";
}

/** With none of these, the next hook is asked. */
export interface DeferEffects {
  approved?: boolean;
  supply?: FinalResult;
  abort?: Error;
}

/** Agent code is about to use its file API. */
export interface FileEvent extends Place, FileAccess, Sending {
  readonly type: "file";
  /** Whether the code runs for a hook or a tool, and not as part of a turn. */
  readonly indirect: boolean;
}

export interface FileEffects {
  supply?: FinalResult;
  abort?: Error;
  /** Called before the code sees the result, or with none if the access was refused. */
  onResult?(result: FinalResult | undefined): Reply<{ abort?: Error }>;
}

/** Agent code is about to call a plain function of the host's, or to change an object of the host's. */
export interface HostAccessEvent extends Place, HostAccess {
  readonly type: "hostAccess";
  /** Whether the code runs for a hook or a tool. */
  readonly indirect: boolean;
}

export interface HostAccessEffects {
  /** Stands in for the access: the code gets what it returns or throws. A write takes place unless it throws. */
  wrap?(perform: () => unknown): unknown;
  abort?: Error;
}

/** Awaited just before the work begins, once every hook has let it pass and none has supplied its result. */
type OnStart<Type extends EventType> = (committed: EventFields[Type]) => Answer<{ abort?: Error }>;

interface StageEffects {
  /** `fallbackModel` is used if no model is chosen for this invoke. */
  invokeEnter: {
    inputs?: Values;
    recursion?: false;
    history?: false;
    fallbackModel?: Model;
    /** Lets a limit tell other hooks that it will allow no further turn. It is asked once the turn's code has run. */
    isLastTurn?: (event: HookEvent<"execComplete">) => boolean;
    /** Names for tools, which hold in this invoke and below it whatever variable a tool is in. */
    toolNames?: Values;
  };
  invokeSend: { supply?: FinalResult; onStart?: OnStart<"invokeSend"> };
  /** `verify` is given the result once no hook can replace it any more. */
  invokeComplete: { replace?: FinalResult; verify?: (result: FinalResult) => Answer<{ abort?: Error }> };
  queryEnter: {
    transcript?: readonly Message[];
    view?: (messages: readonly Message[]) => readonly Message[];
    inputWindow?: number;
    /** In turn 0: the `callIdSeed` of an earlier run, so that this run has the same `callId`s. */
    callIdSeed?: string;
  };
  /** A supplied error fails the call. Only an overflow gets another attempt, if a hook shortens the messages. */
  querySend: {
    supply?: ModelReply | Error;
    maxOutputTokens?: number;
    /** Asks the model for the reply's `tokens`. A model that cannot give them ignores this. */
    wantsTokens?: boolean;
    onStart?: OnStart<"querySend">;
  };
  queryComplete: { replace?: ModelReply };
  queryRetry: Record<never, never>;
  execEnter: {
    code?: string;
    setVariables?: Values;
    dropVariables?: readonly string[];
    chance?: Chance;
    /** Applied after every hook's `chance`, so that a hook which records a turn can see all that the code does. */
    wrapChance?: (inner: Chance | undefined) => Chance;
  };
  execSend: { supply?: ExecResult; onStart?: OnStart<"execSend"> };
  execComplete: { replace?: ExecResult };
  /** `callId` is for a journal that knows this call from an earlier run. */
  callEnter: { argument?: unknown; callId?: string };
  /** `approved` lets a tool run that says it needs approval. `defer` leaves the decision to an `onDefer` handler. */
  callSend: {
    supply?: FinalResult;
    onStart?: OnStart<"callSend">;
    approved?: boolean;
    defer?: boolean;
    /** For a journal: the checked argument that the call had in an earlier run. It must come before any approval. */
    argument?: unknown;
  };
  callComplete: { replace?: FinalResult };
}

export type ActingType = keyof StageEffects;
export type ExitType = Exclude<EventType, ActingType>;
type EffectName = { [T in ActingType]: keyof StageEffects[T] }[ActingType];

/** What a handler of one stage may return. Naming the others as `never` makes returning one a type error. */
export type Effects<Type extends ActingType> = StageEffects[Type] & { abort?: Error; write?: Values } & {
  [Name in Exclude<EffectName, keyof StageEffects[Type]>]?: never;
};
type ExitEffects = { write?: Values } & { [Name in EffectName | "abort"]?: never };

type Awaitable<T> = T | PromiseLike<T>;
// biome-ignore lint/suspicious/noConfusingVoidType: only `void` admits a handler without a return statement
type Reply<T> = T | undefined | void;
type Answer<T = never> = Awaitable<Reply<T>>;

type Handlers = { [T in ActingType]?: (event: HookEvent<T>) => Answer<Effects<T>> } & {
  [T in Exclude<ExitType, "invokeExit">]?: (event: HookEvent<T>) => Answer<ExitEffects>;
} & {
  /** `usage` is for a journal: the totals that this invoke had in an earlier run. */
  invokeExit?: (event: HookEvent<"invokeExit">) => Answer<ExitEffects & { usage?: RunUsage }>;
};

/** An invoke that is about to start below a running one. No hook has seen any other event of it. */
export interface SubInvokeEvent extends Place, InvokeFacts {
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

/** How a model call ended. `sent` is false if the model was not called. */
export type QueryOutcome = Awaited<EventFields["querySend"]["settled"]>;

/** A permit for one model call. */
export interface Permit {
  /** A ceiling on the length of the reply. */
  readonly maxOutputTokens?: number;
  /** Called once, when the model call is over or will not be made. */
  release(outcome: QueryOutcome): void;
}

/**
 * Admits model calls. A call acquires the permits of all its gates in one order for the whole process, whatever the
 * order of its hooks, so two runs never each hold a permit that the other waits for.
 */
export interface QueryGate {
  /** Slots are acquired before budgets, so that a call reserves no money while it waits for a slot. */
  readonly kind: "slot" | "budget";
  /** By `performance.now()`. Newer slots and older budgets come first. Default: when a call first meets the gate. */
  readonly createdAt?: number;
  /** May wait. It is not called for a reply that an earlier hook has supplied. */
  acquire(event: HookEvent<"querySend">): Awaitable<Permit | { abort: Error }>;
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

/**
 * When a hook runs in each stage. Within a phase, the outermost hook comes first.
 * - `intercept`: before journals, so that what it holds back is not recorded.
 * - `record`: journals, which see what was proposed and supply results before other hooks can.
 * - `edit`: the default, for hooks that change or supply things.
 * - `review`: approvals, validators, budgets and observers, which see those changes.
 * - `final`: after all of those.
 */
export type HookPhase = "intercept" | "record" | "edit" | "review" | "final";

export interface Hook extends Handlers {
  readonly name: string;
  /** Default: `"edit"`, or `"review"` for a hook with a `queryGate`. */
  readonly phase?: HookPhase;
  /** An observer that throws is reported once and skipped. Any other hook that throws stops the run. */
  readonly observer?: boolean;
  /** Short for `phase: "record"`. */
  readonly first?: boolean;
  /** Short for `phase: "review"`. */
  readonly last?: boolean;
  /** Refuse `local` and `byDepth`, because the hook is only right when it sees every sub-invoke. */
  readonly wholeTree?: boolean;
  /** Says that the hook records or replays runs, and so may report their model calls to the `budgets` of an invoke. */
  readonly isJournal?: boolean;
  /** Says that the hook may return `defer`, so that a journal saves the agent before each turn. */
  readonly mayDefer?: boolean;
  /** Makes the hook a budget. */
  readonly budgetAccount?: BudgetAccount;
  readonly queryGate?: QueryGate;
  setup?(run: { readonly invokeId: string }): Answer;
  teardown?(run: { readonly invokeId: string; readonly error: Error | undefined }): Answer;
  /** Sees every event, after this hook's own handler for it. */
  onEvent?(event: HookEvent): Answer;
  /** Gets each piece of a reply. If any hook has this handler, the model is asked to stream. */
  onText?(event: TextEvent): void;
  /** Runs before any `queryEnter` of the turn, and in the reverse order of hooks, so that a journal sees it last. */
  onPrompt?(event: PromptEvent): Answer<PromptEffects>;
  /** It cannot be async, because the file API is not. */
  onFile?(event: FileEvent): Reply<FileEffects>;
  /** It cannot be async. Only a REPL with `reportsHostAccess` calls it. */
  onHostAccess?(event: HostAccessEvent): Reply<HostAccessEffects>;
  /** Gives what the hook knows of an invoke, for a checkpoint. `onRestore` gets it if an invoke starts from that. */
  onSave?(run: { readonly invokeId: string }): string | undefined;
  onRestore?(run: { readonly invokeId: string; readonly state: string }): void;
  /** Decides on a call that a hook has deferred, or ends the run. It runs in the reverse order of hooks. */
  onDefer?(event: DeferEvent): Answer<DeferEffects>;
  /** With `supply`, the sub-invoke does not run in this process and has no spans, so no limit here applies to it. */
  onSubInvoke?(event: SubInvokeEvent): Answer<{ supply?: FinalResult; abort?: Error }>;
}
