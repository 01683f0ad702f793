import { CancelledError, FatalError, HookError, messageOf, toError } from "../values/errors.js";
import { isThenable } from "../values/kinds.js";
import { contextAt, inContext } from "./context.js";
import { type HookCallbackName, readEffects } from "./effects.js";
import type { Frame, InstalledHook } from "./frame.js";
import type { ActingType, Effects, EventType, ExitType, FieldsOf, Hook } from "./hook.js";
import type { Lifetime } from "./lifetime.js";
import { awaitWithGrace, letSignalsFire } from "./signals.js";

/** The invoke, turn and lifetime to which a span belongs. */
export interface SpanContext {
  readonly frame: Frame;
  readonly turn?: number;
  readonly lifetime: Lifetime;
  /** Hooks that do not see the span, because they started it. */
  readonly skipped: readonly Hook[];
}

type Apply<Type extends ActingType> = (effects: Effects<Type>, installed: InstalledHook) => void;

/** Called before a stage reaches each hook. The stage waits for the promise, if there is one. */
type BeforeHook = (hook: Hook) => Promise<void> | undefined;

/** How long an Exit handler is waited for once a signal has cancelled the run. */
const EXIT_GRACE_MS = 1_000;

const warnedObservers = new WeakSet<Hook>();
const aborts = new WeakSet<Error>();

export const spanContextOf = (frame: Frame): SpanContext => ({
  frame,
  lifetime: frame.lifetime,
  skipped: frame.skipped,
});

/** Runs a hook's code as part of the invoke, so that an invoke which it starts is a child that skips this hook. */
export function asHook<T>({ frame, skipped }: SpanContext, hook: Hook, fn: () => T): T {
  return inContext(contextAt({ frame, lifetime: frame.lifetime }, [...skipped, hook]), fn);
}

/** Ends the subtree on which a failed hook is installed, and returns the error. An observer only gets a warning. */
export function hookFailed({ hook, owner }: InstalledHook, handler: string, cause: unknown): HookError | undefined {
  const error = new HookError(`The hook ${hook.name} failed in ${handler}: ${messageOf(cause)}`, { cause });
  if (!hook.observer) {
    owner.lifetime.end(error);
    return error;
  }
  if (!warnedObservers.has(hook)) process.emitWarning(error);
  warnedObservers.add(hook);
  return undefined;
}

/** A class, so that `signal` is a getter on the prototype. A getter on each event would make events slow to build. */
class BaseEvent {
  readonly #lifetime: Lifetime;
  readonly type: string;
  readonly invokeId: string;
  readonly parentId: string | undefined;
  readonly depth: number;
  readonly turn: number;
  readonly programTurn: number | undefined;
  readonly time = Date.now();
  readonly blackboard: Frame["blackboard"];

  constructor({ frame, turn, lifetime }: SpanContext, type: string) {
    this.#lifetime = lifetime;
    this.type = type;
    this.invokeId = frame.id;
    this.parentId = frame.parent?.id;
    this.depth = frame.depth;
    this.turn = turn ?? frame.turn;
    this.programTurn = frame.programTurn;
    this.blackboard = frame.blackboard;
  }

  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }
}

export const eventAt = (span: SpanContext, type: string, fields: object): object =>
  Object.freeze(Object.assign(new BaseEvent(span, type), fields));

const listens = (span: SpanContext, hook: Hook, type: EventType) =>
  (hook[type] || hook.onEvent) && !span.skipped.includes(hook);

/**
 * Like `Promise.then`, but synchronous for a plain value. Under AsyncLocalStorage a promise costs more than most
 * handlers.
 */
function then<T, R>(value: T | Promise<T>, next: (value: T) => R): R | Promise<R> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Calls a hook's handler for the event and then its `onEvent`, and gives the handler's effects. */
function callHandlers(span: SpanContext, hook: Hook, type: EventType, fields: object, cancellable: boolean) {
  const event = eventAt(span, type, fields);
  const call = (name: EventType | "onEvent") => {
    const handler = hook[name] as ((event: object) => unknown) | undefined;
    if (!handler) return undefined;
    const answer = asHook(span, hook, () => handler.call(hook, event));
    if (!isThenable(answer)) return readEffects(name, answer);
    const awaited = cancellable ? span.lifetime.race(answer) : awaitWithGrace(span.frame, hook, answer, EXIT_GRACE_MS);
    return awaited.then((late) => readEffects(name, late));
  };
  return hook.onEvent ? then(call(type), (effects) => then(call("onEvent"), () => effects)) : call(type);
}

function write(frame: Frame, written: object | undefined): void {
  if (written) frame.blackboard = Object.freeze({ ...frame.blackboard, ...written });
}

function abort(frame: Frame, { owner }: InstalledHook, error: Error): void {
  aborts.add(error);
  (error instanceof FatalError ? owner : frame).lifetime.end(error);
}

/**
 * Runs a function of a hook that is not the handler of a stage, and gives its effects. It gives a promise only if the
 * function does. If the function aborts or fails, the span's lifetime has ended afterwards.
 */
export function runHookCallback<Given extends object>(
  span: SpanContext,
  installed: InstalledHook,
  name: HookCallbackName,
  call: () => unknown,
): Given | undefined | Promise<Given | undefined> {
  const read = (answer: unknown) => {
    const effects = readEffects(name, answer);
    if (effects?.abort) abort(span.frame, installed, effects.abort as Error);
    return effects as Given | undefined;
  };
  const fail = (error: unknown) => void (span.lifetime.ended || hookFailed(installed, name, error));
  try {
    const answer = asHook(span, installed.hook, call);
    return isThenable(answer) ? span.lifetime.race(answer).then(read).catch(fail) : read(answer);
  } catch (error) {
    return fail(error);
  }
}

/** For a function of a hook that agent code is waiting for, and that therefore may not give a promise. */
export function runSyncCallback<Given extends object>(
  span: SpanContext,
  installed: InstalledHook,
  name: HookCallbackName,
  call: () => unknown,
): Given | undefined {
  const effects = runHookCallback<Given>(span, installed, name, call);
  if (!(effects instanceof Promise)) return effects;
  hookFailed(installed, name, new Error("it gave a promise, and agent code cannot wait for one here"));
  return undefined;
}

/** Gives an event to each hook in turn. `fields` is read anew for each, so it shows what `apply` changed. */
export async function emit<Type extends ActingType>(
  span: SpanContext,
  type: Type,
  fields: (hook: Hook) => FieldsOf<Type>,
  apply?: Apply<Type>,
  before?: BeforeHook,
): Promise<void> {
  const { frame, lifetime } = span;
  lifetime.check();
  let written: object | undefined;
  for (const installed of frame.hooks) {
    const { hook } = installed;
    const waiting = lifetime.ended ? undefined : before?.(hook);
    if (waiting) await waiting;
    // Observers are still told of a stage that was stopped, so that they get an Enter for every Exit.
    if (!listens(span, hook, type) || (lifetime.ended && !hook.observer)) continue;
    const given = fields(hook);
    try {
      const answer = callHandlers(span, hook, type, given, true);
      const effects = (answer instanceof Promise ? await answer : answer) as Effects<Type> | undefined;
      if (!effects || lifetime.ended) continue;
      if (effects.write) written = { ...written, ...effects.write };
      if (effects.abort) abort(frame, installed, effects.abort);
      else apply?.(effects, installed);
    } catch (error) {
      // A handler that was cut short by cancellation is not at fault.
      if (!lifetime.ended) hookFailed(installed, type, error);
    }
  }
  write(frame, written);
  lifetime.check();
}

/** Runs the first three stages of a span, and then its Exit stage whatever happened. */
export async function withExit<Type extends ExitType, Result>(
  span: SpanContext,
  type: Type,
  fields: () => Omit<FieldsOf<Type>, "outcome" | "result" | "error">,
  stages: () => Promise<Result>,
  apply?: (effects: Record<string, unknown>) => void,
): Promise<Result> {
  span.lifetime.check();
  let ending: { outcome: "completed"; result: Result } | { outcome: "aborted" | "failed"; error: Error };
  try {
    ending = { outcome: "completed", result: Object.freeze(await stages()) };
  } catch (thrown) {
    const error = span.lifetime.reason ?? toError(thrown);
    ending = { outcome: aborts.has(error) || error instanceof CancelledError ? "aborted" : "failed", error };
  }
  let failure: Error | undefined;
  let written: object | undefined;
  for (const installed of span.frame.hooks) {
    if (!listens(span, installed.hook, type)) continue;
    try {
      const answer = callHandlers(span, installed.hook, type, Object.assign({}, fields(), ending), false);
      const effects = answer instanceof Promise ? await answer : answer;
      if (effects?.write) written = { ...written, ...effects.write };
      if (effects) apply?.(effects);
    } catch (error) {
      const failed = hookFailed(installed, type, error);
      failure ??= failed;
    }
  }
  write(span.frame, written);
  if (failure) throw failure;
  if (ending.outcome !== "completed") throw ending.error;
  return ending.result;
}

type SpanKind = "invoke" | "query" | "exec" | "call";
type ResultOf<Kind extends SpanKind> = FieldsOf<`${Kind}Complete`>["result"];

interface SendStageOptions<Kind extends SpanKind> {
  readonly apply?: Apply<`${Kind}Send`>;
  /** Called if no hook has supplied the result. It may wait, and then supply one. */
  admit?(): Promise<Effects<`${Kind}Send`>["supply"]> | undefined;
  /** Called once the work is sure to begin, before any `onStart`. */
  commit?(): void;
  /** Not called once a result has been supplied. */
  readonly before?: BeforeHook;
}

/** The Send stage. Gives the first result that a hook supplied. */
export async function send<Kind extends SpanKind>(
  span: SpanContext,
  kind: Kind,
  fields: () => Omit<FieldsOf<`${Kind}Send`>, "supplied">,
  { apply, admit, commit, before }: SendStageOptions<Kind> = {},
): Promise<Effects<`${Kind}Send`>["supply"]> {
  let supplied: unknown;
  let origin: { replayed: true } | undefined;
  const starters: [InstalledHook, (committed: never) => unknown][] = [];
  const current = () => ({ supplied: supplied !== undefined, ...origin, ...fields() }) as FieldsOf<`${Kind}Send`>;
  const collect: Apply<`${Kind}Send`> = (effects, installed) => {
    if (!supplied && effects.supply && installed.hook.isJournal) origin = { replayed: true };
    supplied ??= effects.supply;
    if (effects.onStart) starters.push([installed, effects.onStart]);
    apply?.(effects, installed);
  };
  await emit(span, `${kind}Send`, current, collect, before && ((hook) => (supplied ? undefined : before(hook))));
  const admission = supplied === undefined && admit?.();
  if (admission) supplied = await admission;
  if (supplied !== undefined) return supplied as Effects<`${Kind}Send`>["supply"];
  commit?.();
  // A query, exec or call must not begin while a timeout signal is overdue. An invoke has no effect by itself.
  const cancellable = kind !== "invoke" && span.frame.signals.length > 0;
  if (cancellable) await letSignalsFire();
  span.lifetime.check();
  for (const [installed, onStart] of starters) {
    const answer = runHookCallback(span, installed, "onStart", () => onStart(current() as never));
    if (answer instanceof Promise) await (cancellable ? answer.then(letSignalsFire) : answer);
    span.lifetime.check();
  }
  return undefined;
}

/** The Complete stage. Gives the result as the hooks left it. */
export async function complete<Kind extends SpanKind>(
  span: SpanContext,
  kind: Kind,
  fields: Omit<FieldsOf<`${Kind}Complete`>, "original">,
  apply?: Apply<`${Kind}Complete`>,
): Promise<ResultOf<Kind>> {
  const original: object = Object.freeze({ ...(fields as { result?: object }).result });
  let result = original;
  const current = () => Object.assign({}, fields, { original, result }) as FieldsOf<`${Kind}Complete`>;
  await emit(span, `${kind}Complete`, current, (effects, installed) => {
    if (effects.replace) result = Object.freeze({ ...effects.replace });
    apply?.(effects, installed);
  });
  return result as ResultOf<Kind>;
}
