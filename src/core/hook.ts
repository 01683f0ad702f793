// The `Hook` contract. Other code imports the types of its events and effects from here too.

import type {
  ActingType,
  Awaitable,
  DeferEffects,
  Effects,
  ExitEffects,
  ExitType,
  FileEffects,
  HandlerResult,
  HostAccessEffects,
  PromptEffects,
  SyncResult,
} from "./hook-effects.js";
import type {
  BudgetAccount,
  DeferEvent,
  FieldsOf,
  FileEvent,
  HookEvent,
  HostAccessEvent,
  PromptEvent,
  SubInvokeEvent,
  TextEvent,
} from "./hook-events.js";
import type { FinalResult } from "./repl.js";
import type { RunUsage } from "./usage.js";

export type {
  ActingType,
  DeferEffects,
  Effects,
  ExitType,
  FileEffects,
  HostAccessEffects,
  PromptEffects,
} from "./hook-effects.js";
export type {
  BudgetAccount,
  DeferEvent,
  EarlierCall,
  EventType,
  FieldsOf,
  FileEvent,
  HookEvent,
  HostAccessEvent,
  OpeningParts,
  PromptEvent,
  SubInvokeEvent,
  TextEvent,
} from "./hook-events.js";

type Handlers = { [T in ActingType]?: (event: HookEvent<T>) => HandlerResult<Effects<T>> } & {
  [T in Exclude<ExitType, "invokeExit">]?: (event: HookEvent<T>) => HandlerResult<ExitEffects>;
} & {
  /** `usage` is for a journal: the totals that this invoke had in an earlier run. */
  invokeExit?: (event: HookEvent<"invokeExit">) => HandlerResult<ExitEffects & { usage?: RunUsage }>;
};

/** How a model call ended. `sent` is false if the model was not called. */
export type QueryOutcome = Awaited<FieldsOf<"querySend">["settled"]>;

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
  setup?(run: { readonly invokeId: string }): HandlerResult;
  teardown?(run: { readonly invokeId: string; readonly error: Error | undefined }): HandlerResult;
  /** Sees every event, after this hook's own handler for it. */
  onEvent?(event: HookEvent): HandlerResult;
  /** Gets each piece of a reply. If any hook has this handler, the model is asked to stream. */
  onText?(event: TextEvent): void;
  /** Runs before any `queryEnter` of the turn, and in the reverse order of hooks, so that a journal sees it last. */
  onPrompt?(event: PromptEvent): HandlerResult<PromptEffects>;
  /** It cannot be async, because the file API is not. */
  onFile?(event: FileEvent): SyncResult<FileEffects>;
  /** It cannot be async. Only a REPL with `reportsHostAccess` calls it. */
  onHostAccess?(event: HostAccessEvent): SyncResult<HostAccessEffects>;
  /** Gives what the hook knows of an invoke, for a checkpoint. `onRestore` gets it if an invoke starts from that. */
  onSave?(run: { readonly invokeId: string }): string | undefined;
  onRestore?(run: { readonly invokeId: string; readonly state: string }): void;
  /** Decides on a call that a hook has deferred, or ends the run. It runs in the reverse order of hooks. */
  onDefer?(event: DeferEvent): HandlerResult<DeferEffects>;
  /** With `supply`, the sub-invoke does not run in this process and has no spans, so no limit here applies to it. */
  onSubInvoke?(event: SubInvokeEvent): HandlerResult<{ supply?: FinalResult; abort?: Error }>;
}
