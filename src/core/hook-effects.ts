// What the handlers of hooks may return. `effects.ts` checks the same at run time.

import type { Checkpoint } from "./checkpoint.js";
import type { EventType, FieldsOf, HookEvent, Values } from "./hook-events.js";
import type { Message, Model, ModelReply } from "./model.js";
import type { Chance, ExecResult, FinalResult } from "./repl.js";

export type Awaitable<T> = T | PromiseLike<T>;
// biome-ignore lint/suspicious/noConfusingVoidType: only `void` admits a handler without a return statement
export type SyncResult<T> = T | undefined | void;
export type HandlerResult<T = never> = Awaitable<SyncResult<T>>;

/** Awaited just before the work begins, once every hook has let it pass and none has supplied its result. */
type OnStart<Type extends EventType> = (committed: FieldsOf<Type>) => HandlerResult<{ abort?: Error }>;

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
  invokeComplete: { replace?: FinalResult; verify?: (result: FinalResult) => HandlerResult<{ abort?: Error }> };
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
export type ExitEffects = { write?: Values } & { [Name in EffectName | "abort"]?: never };

export interface PromptEffects {
  messages?: readonly Message[];
  /** In turn 0: the `callIdSeed` of an earlier run, so that this run has the same `callId`s. */
  callIdSeed?: string;
  /** In turn 0: starts from this checkpoint, whose transcript takes the place of the messages. */
  restore?: Checkpoint;
  abort?: Error;
}

/** With none of these, the next hook is asked. */
export interface DeferEffects {
  approved?: boolean;
  supply?: FinalResult;
  abort?: Error;
}

export interface FileEffects {
  supply?: FinalResult;
  abort?: Error;
  /** Called before the code sees the result, or with none if the access was refused. */
  onResult?(result: FinalResult | undefined): SyncResult<{ abort?: Error }>;
}

export interface HostAccessEffects {
  /** Stands in for the access: the code gets what it returns or throws. A write takes place unless it throws. */
  wrap?(perform: () => unknown): unknown;
  abort?: Error;
}
