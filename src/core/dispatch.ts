import { CancelledError, FatalError, HookError, messageOf, toError } from "../values/errors.js";
import { isThenable } from "../values/kinds.js";
import { contextAt, inContext } from "./context.js";
import { type Callback, readEffects } from "./effects.js";
import type { Frame, InstalledHook } from "./frame.js";
import type { ActingType, Effects, EventType, ExitType, FieldsOf, Hook } from "./hook.js";
import type { Lifetime } from "./lifetime.js";
import { hearSignals, unlessStuck } from "./signals.js";

/** Where a span takes place. */
export interface SpanContext {
  readonly frame: Frame;
  readonly turn?: number;
  readonly lifetime: Lifetime;
  /** Hooks that do not see it, because they started it. */
  readonly skipped: readonly Hook[];
}

type Apply<Type extends ActingType> = (effects: Effects<Type>, installed: InstalledHook) => void;

/** How long an Exit handler is waited for once a signal has cancelled the run. */
const EXIT_GRACE_MS = 1_000;

const reported = new WeakSet<Hook>();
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

/** Fails closed: ends the hook's subtree and gives the error to throw, unless the hook only observes. */
export function hookFailed({ hook, owner }: InstalledHook, handler: string, cause: unknown): HookError | undefined {
  const error = new HookError(`The hook ${hook.name} failed in ${handler}: ${messageOf(cause)}`, { cause });
  if (!hook.observer) {
    owner.lifetime.end(error);
    return error;
  }
  if (!reported.has(hook)) process.emitWarning(error);
  reported.add(hook);
  return undefined;
}

/** A class, because a getter of its own would make each event slow to build. */
class Event {
  readonly #lifetime: Lifetime;
  readonly type: string;
  readonly invokeId: string;
  readonly parentId: string | undefined;
  readonly depth: number;
  readonly turn: number;
  readonly time = Date.now();
  readonly blackboard: Frame["blackboard"];

  constructor({ frame, turn, lifetime }: SpanContext, type: string) {
    this.#lifetime = lifetime;
    this.type = type;
    this.invokeId = frame.id;
    this.parentId = frame.parent?.id;
    this.depth = frame.depth;
    this.turn = turn ?? frame.turn;
    this.blackboard = frame.blackboard;
  }

  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }
}

export const eventAt = (site: SpanContext, type: string, fields: object): object =>
  Object.freeze(Object.assign(new Event(site, type), fields));

const listens = (site: SpanContext, hook: Hook, type: EventType) =>
  (hook[type] || hook.onEvent) && !site.skipped.includes(hook);

/** Waits only for what may be slow, because in a tracked context a promise costs more than most handlers do. */
function then<T, R>(value: T | Promise<T>, next: (value: T) => R): R | Promise<R> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Calls a hook's handler for the event and then its `onEvent`, and gives the handler's effects. */
function notify(site: SpanContext, hook: Hook, type: EventType, fields: object, cancellable: boolean) {
  const event = eventAt(site, type, fields);
  const call = (name: EventType | "onEvent") => {
    const handler = hook[name] as ((event: object) => unknown) | undefined;
    if (!handler) return undefined;
    const answer = asHook(site, hook, () => handler.call(hook, event));
    if (!isThenable(answer)) return readEffects(name, answer);
    const awaited = cancellable ? site.lifetime.race(answer) : unlessStuck(site.frame, hook, answer, EXIT_GRACE_MS);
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
 * function does. If the function aborts or fails, the site's lifetime has ended afterwards.
 */
export function callBack<Given extends object>(
  site: SpanContext,
  installed: InstalledHook,
  name: Callback,
  call: () => unknown,
): Given | undefined | Promise<Given | undefined> {
  const read = (answer: unknown) => {
    const effects = readEffects(name, answer);
    if (effects?.abort) abort(site.frame, installed, effects.abort as Error);
    return effects as Given | undefined;
  };
  const fail = (error: unknown) => void (site.lifetime.ended || hookFailed(installed, name, error));
  try {
    const answer = asHook(site, installed.hook, call);
    return isThenable(answer) ? site.lifetime.race(answer).then(read).catch(fail) : read(answer);
  } catch (error) {
    return fail(error);
  }
}

/** Gives an event to each hook in turn. `fields` is read anew for each, so it shows what `apply` changed. */
export async function emit<Type extends ActingType>(
  site: SpanContext,
  type: Type,
  fields: (hook: Hook) => FieldsOf<Type>,
  apply?: Apply<Type>,
): Promise<void> {
  const { frame, lifetime } = site;
  lifetime.check();
  let written: object | undefined;
  for (const installed of frame.hooks) {
    const { hook } = installed;
    // Observers still hear of a stage that was stopped, so that each Exit they get has its Enter.
    if (!listens(site, hook, type) || (lifetime.ended && !hook.observer)) continue;
    const given = fields(hook);
    try {
      const answer = notify(site, hook, type, given, true);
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
  site: SpanContext,
  type: Type,
  fields: () => Omit<FieldsOf<Type>, "outcome" | "result" | "error">,
  stages: () => Promise<Result>,
): Promise<Result> {
  site.lifetime.check();
  let ending: { outcome: "completed"; result: Result } | { outcome: "aborted" | "failed"; error: Error };
  try {
    ending = { outcome: "completed", result: Object.freeze(await stages()) };
  } catch (thrown) {
    const error = site.lifetime.reason ?? toError(thrown);
    ending = { outcome: aborts.has(error) || error instanceof CancelledError ? "aborted" : "failed", error };
  }
  let failure: Error | undefined;
  let written: object | undefined;
  for (const installed of site.frame.hooks) {
    if (!listens(site, installed.hook, type)) continue;
    try {
      const answer = notify(site, installed.hook, type, Object.assign({}, fields(), ending), false);
      const effects = answer instanceof Promise ? await answer : answer;
      if (effects?.write) written = { ...written, ...effects.write };
    } catch (error) {
      const failed = hookFailed(installed, type, error);
      failure ??= failed;
    }
  }
  write(site.frame, written);
  if (failure) throw failure;
  if (ending.outcome !== "completed") throw ending.error;
  return ending.result;
}

type SpanName = "invoke" | "query" | "exec" | "call";
type ResultOf<Span extends SpanName> = FieldsOf<`${Span}Complete`>["result"];

interface Sender<Span extends SpanName> {
  readonly apply?: Apply<`${Span}Send`>;
  /** Called once the work is sure to begin, before any `onStart`. */
  commit?(): void;
}

/** The Send stage. Gives the first result that a hook supplied. */
export async function send<Span extends SpanName>(
  site: SpanContext,
  span: Span,
  fields: () => Omit<FieldsOf<`${Span}Send`>, "supplied">,
  { apply, commit }: Sender<Span> = {},
): Promise<Effects<`${Span}Send`>["supply"]> {
  let supplied: unknown;
  const starters: [InstalledHook, (committed: never) => unknown][] = [];
  const current = () => ({ supplied: supplied !== undefined, ...fields() }) as FieldsOf<`${Span}Send`>;
  await emit(site, `${span}Send`, current, (effects, installed) => {
    supplied ??= effects.supply;
    if (effects.onStart) starters.push([installed, effects.onStart]);
    apply?.(effects, installed);
  });
  if (supplied !== undefined) return supplied as Effects<`${Span}Send`>["supply"];
  commit?.();
  // An invoke does nothing by itself. The other spans must not begin while a signal is due but not yet delivered.
  const cancellable = span !== "invoke" && site.frame.signals.length > 0;
  if (cancellable) await hearSignals();
  site.lifetime.check();
  for (const [installed, onStart] of starters) {
    const answer = callBack(site, installed, "onStart", () => onStart(current() as never));
    if (answer instanceof Promise) await (cancellable ? answer.then(hearSignals) : answer);
    site.lifetime.check();
  }
  return undefined;
}

/** The Complete stage. Gives the result as the hooks left it. */
export async function complete<Span extends SpanName>(
  site: SpanContext,
  span: Span,
  fields: Omit<FieldsOf<`${Span}Complete`>, "original">,
  apply?: Apply<`${Span}Complete`>,
): Promise<ResultOf<Span>> {
  const original: object = Object.freeze({ ...(fields as { result?: object }).result });
  let result = original;
  const current = () => Object.assign({}, fields, { original, result }) as FieldsOf<`${Span}Complete`>;
  await emit(site, `${span}Complete`, current, (effects, installed) => {
    if (effects.replace) result = Object.freeze({ ...effects.replace });
    apply?.(effects, installed);
  });
  return result as ResultOf<Span>;
}
