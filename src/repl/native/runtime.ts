import { types } from "node:util";
import { markError } from "../../core/mark-error.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { markAgentMade, writtenSource } from "../../values/agent-code.js";
import { isThenable } from "../../values/kinds.js";
import { type CallSite, callSiteOf } from "../call-site.js";
import type { CallbackGuard } from "../callbacks.js";
import { constantsIn } from "../cell/constants.js";
import { methodTakingList } from "../cell/long-calls.js";
import { type CellRuntime, commonRuntime } from "../cell/runtime.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { ListenerGuard, methodEntries } from "../listeners.js";
import type { CallConverter } from "../policy/property-guard.js";
import type { StepCounter } from "../steps.js";
import type { ReplTask } from "../task.js";
import { activeMs, activeTask, handleLatestPromise, isAgentPromise, switchTo } from "./active-task.js";
import { type LoopInterceptor, loopInterceptor } from "./loops.js";
import { ENGINE_TO_STRING, withWrittenSource } from "./sources.js";
import type { NativeTasks } from "./tasks.js";

type CalleeFunction = (...args: unknown[]) => unknown;

/** `$jaz` for the native REPL. With no engine to ask, it relies on these calls, which `NATIVE_PASSES` inserts. */
export interface NativeRuntime extends CellRuntime {
  /** The REPL's variables, except that reading an undeclared one returns undefined, as `typeof` needs. */
  readonly global: object;
  /** Called in each loop iteration. Counts a step, and throws once the task's time is up. */
  tick(): undefined;
  /** Called as a function starts. If the host called the function, starts and returns a new task. */
  enter(isAsync: boolean): ReplTask | undefined;
  /** Called with what a function threw. Rethrows it, or reports it if only Node itself could receive it. */
  failed(entered: ReplTask | undefined, thrown: unknown): void;
  leave(entered: ReplTask | undefined): void;
  /** Called with what is about to be awaited. */
  suspend(entered: ReplTask | undefined, value: unknown): unknown;
  /** Pushes the object of a method call on `receivers`, from which the compiled call pops it as `self`. */
  receiver<T>(object: T): T;
  readonly receivers: unknown[];
  call(name: string, fn: unknown, self: unknown, ...args: unknown[]): unknown;
  readonly loop: LoopInterceptor;
  /** Called with a value that is about to be turned into text. */
  written<T>(value: T): T;
  /** For optional chains: these wrap a function, or an object's methods, so that calls go through `call`. */
  routed(fn: unknown, self?: unknown): unknown;
  methodsOf(object: unknown): unknown;
  /** The error of the latest top-level `throw new …`. */
  finalError: unknown;
  /** Switches the step counter, and gives the steps that were granted but not taken back to the previous one. */
  countSteps(counter: StepCounter | undefined): void;
}

interface NativeRuntimeDependencies {
  readonly tasks: NativeTasks;
  readonly callbacks: CallbackGuard;
  readonly iterators: OpenIterators;
  readonly converter: CallConverter | undefined;
  readonly variables: object;
  readonly global: object;
  /** Whether the agent of this REPL wrote a function, or the REPL itself provides it. */
  isAgentFunction(fn: object): boolean;
  importModule(specifier: string): Promise<unknown>;
  usesLanguageV1(): boolean;
  readonly tail: CellRuntime["tail"];
}

const TICKS_PER_CHECK = 32;

/**
 * How `$jaz.call` treats a function.
 * - `direct`: built in or the agent's own, so simply called.
 * - `generator`: the agent's generator function, whose result is marked as made by the agent.
 * - `addon`: native but not built in, so it may return an iterator that needs closing.
 * - `host`: the user's code, whose time is not charged to the agent.
 * - `promiseMethod`, `arrayMethod`: built-ins that run a callback, which may be of any kind.
 */
type CalleeKind = "direct" | "generator" | "addon" | "host" | "promiseMethod" | "arrayMethod";

const CALLBACK_METHODS = new Map([
  ...methodEntries<CalleeKind>(Promise.prototype, "then catch finally", "promiseMethod"),
  ...methodEntries<CalleeKind>(Array.prototype, "map flatMap forEach filter find some every reduce", "arrayMethod"),
]);

function isBuiltIn(fn: CalleeFunction): boolean {
  if (types.isProxy(fn) || !Function.prototype.toString.call(fn).endsWith("{ [native code] }")) return false;
  return !String(fn.name).startsWith("bound ");
}

function classifyCallee(fn: CalleeFunction, isAgentFunction: NativeRuntimeDependencies["isAgentFunction"]): CalleeKind {
  // Built-in methods have no `prototype` property, whereas an addon's functions do.
  if (isBuiltIn(fn)) return Object.hasOwn(fn, "prototype") ? "addon" : "direct";
  if (!isAgentFunction(fn)) return "host";
  return types.isGeneratorFunction(fn) ? "generator" : "direct";
}

export function nativeRuntime(dependencies: NativeRuntimeDependencies): NativeRuntime {
  const { tasks, callbacks, iterators, converter, variables, global, isAgentFunction, importModule } = dependencies;
  /** Who called each async function. Saved on entry, since the caller is off the stack when the function fails. */
  const asyncCallSites = new WeakMap<ReplTask, CallSite>();
  // The agent's listeners need wrapping too: compiled code catches a throw, but not a returned promise's rejection.
  const listeners = new ListenerGuard(callbacks, () => false);
  const kinds = new WeakMap<object, CalleeKind>();
  const receivers: unknown[] = [];
  let ticksLeft = 0;
  let steps: StepCounter | undefined;

  /** Throws if the task is cancelled or overdue. Within a step it gets a grace period to reach the next one. */
  function checkTime(betweenSteps: boolean): ReplTask {
    const task = tasks.current();
    if (task.isOverdue(activeMs() - (betweenSteps ? 0 : task.graceMs))) task.end(task.outOfTime());
    if (task.error) throw task.error;
    return task;
  }

  function refillTicks(): undefined {
    const task = checkTime(true);
    const allowance = steps?.grant(TICKS_PER_CHECK) ?? TICKS_PER_CHECK;
    if (task.error) throw task.error;
    ticksLeft = allowance - 1;
  }

  /** Also forces the next tick to check the task. */
  function returnUnusedTicks(): void {
    steps?.refund(ticksLeft);
    ticksLeft = 0;
  }

  /** Runs host code with the task's clock paused. */
  function runAsHost<T>(code: () => T): T {
    checkTime(false);
    const paused = switchTo(undefined);
    const task = paused?.task as ReplTask;
    const before = tasks.totalMs;
    try {
      const result = task.caller.run(code);
      if (types.isPromise(result)) tasks.watchHostPromise(task, result);
      return result;
    } catch (error) {
      markError(task.caller, error, true);
      throw error;
    } finally {
      switchTo(paused);
      // Agent callbacks that the host code called are still charged to this task.
      task.spentMs += tasks.totalMs - before;
      if (task.error) returnUnusedTicks();
    }
  }

  function kindOf(fn: CalleeFunction): CalleeKind {
    let kind = kinds.get(fn);
    if (kind) return kind;
    kind = CALLBACK_METHODS.get(fn) ?? classifyCallee(fn, isAgentFunction);
    kinds.set(fn, kind);
    return kind;
  }

  const showsSource = (fn: unknown): fn is object => typeof fn === "function" && !dependencies.usesLanguageV1();
  const written = <T>(value: T): T => (showsSource(value) ? withWrittenSource(value) : value);
  const isHostFunction = (fn: unknown) => typeof fn === "function" && kindOf(fn as CalleeFunction) === "host";

  function callHost(fn: CalleeFunction, self: unknown, args: unknown[]): unknown {
    const task = tasks.current();
    args.forEach(written);
    const result = runAsHost(() => {
      const returned = Reflect.apply(fn, self, listeners.argumentsFor(fn, converter?.argumentsFor(fn, args) ?? args));
      return converter ? converter.resultOf(fn, returned) : returned;
    });
    iterators.onHostCall(task, fn, self, args, result);
    return result;
  }

  function callAddon(fn: CalleeFunction, self: unknown, args: unknown[]): unknown {
    const result = Reflect.apply(fn, self, args);
    iterators.onHostCall(tasks.current(), fn, self, args, result);
    return result;
  }

  function callGenerator(fn: CalleeFunction, self: unknown, args: unknown[]): object {
    const generator = Reflect.apply(fn, self, args) as object;
    markAgentMade(generator);
    return generator;
  }

  function callPromiseMethod(method: CalleeFunction, promise: unknown, callbacks: unknown[]): unknown {
    const task = tasks.current();
    if (types.isPromise(promise) && !isAgentPromise(promise)) tasks.watchHostPromise(task, promise);
    const inTask = (callback: unknown) => (value: unknown) => {
      tasks.resume(task);
      return (callback as CalleeFunction)(value);
    };
    return method.apply(
      promise,
      callbacks.map((given) => (typeof given === "function" ? inTask(given) : given)),
    );
  }

  function callWith(name: string, fn: unknown, self: unknown, args: unknown[]): unknown {
    if (typeof fn !== "function") throw new TypeError(`${name} is not a function`);
    if (fn === ENGINE_TO_STRING && showsSource(self)) return writtenSource(self);
    if (self === ENGINE_TO_STRING && fn === Function.prototype.call && showsSource(args[0]))
      return writtenSource(args[0]);
    const kind = kindOf(fn as CalleeFunction);
    if (kind === "host") return callHost(fn as CalleeFunction, self, args);
    if (kind === "addon") return callAddon(fn as CalleeFunction, self, args);
    if (kind === "generator") return callGenerator(fn as CalleeFunction, self, args);
    if (kind === "promiseMethod") return callPromiseMethod(fn as CalleeFunction, self, args);
    if (kind === "arrayMethod" && args[0] === String) args[0] = (item: unknown) => String(written(item));
    if (kind === "arrayMethod" && isHostFunction(args[0])) args[0] = runtime.routed(args[0]);
    return Reflect.apply(fn, self, args);
  }

  /** Rejects if the task is stopped first, so that the host does not wait for a stopped function for ever. */
  const rejectIfStopped = (task: ReplTask, value: unknown) =>
    new Promise((resolve, reject) => {
      const unsubscribe = tasks.whenEnded(task, (error) => error && reject(error));
      Promise.resolve(value).then(resolve, reject).then(unsubscribe);
    });

  const runtime: NativeRuntime = {
    ...commonRuntime(variables, (specifier) => runAsHost(() => importModule(specifier))),
    ...constantsIn(variables),
    method: methodTakingList(callWith),
    tail: dependencies.tail,
    written,
    global,
    receivers,
    loop: loopInterceptor({ iterators, currentTask: () => tasks.current(), isAgentFunction, runAsHost }),
    finalError: undefined,
    here: () => tasks.current(),
    back(task, value) {
      tasks.resume(task as ReplTask);
      return value;
    },
    final(error) {
      runtime.finalError = error;
      return error;
    },
    stored: <T>(_?: unknown, value?: T) => value as T,
    tick: () => (--ticksLeft < 0 ? refillTicks() : undefined),
    countSteps(counter) {
      returnUnusedTicks();
      steps = counter;
    },
    enter(isAsync) {
      if (activeTask) return runtime.tick();
      if (isAsync) handleLatestPromise();
      const task = tasks.resume(tasks.start());
      if (isAsync) asyncCallSites.set(task, callSiteOf(runtime.enter, 1));
      return task;
    },
    failed(entered, thrown) {
      if (!entered) throw thrown;
      const site = asyncCallSites.get(entered);
      if (site && !site.isDispatch) throw thrown;
      if (site) callbacks.report(thrown);
      else callbacks.failed(thrown, callSiteOf(runtime.failed, 1));
    },
    leave(entered) {
      if (!entered) return;
      entered.bodyDone = true;
      if (activeTask?.task === entered) switchTo(undefined);
    },
    suspend(entered, value) {
      const task = tasks.current();
      const isHostThenable = isThenable(value) && !isAgentPromise(value);
      const promise = isHostThenable ? runAsHost(() => Promise.resolve(value)) : Promise.resolve(value);
      const pause = yieldIfBusy();
      const awaited = pause ? promise.finally(() => pause) : promise;
      if (pause) tasks.watchHostPromise(task, pause);
      const result = tasks.isTurn(task) ? awaited : rejectIfStopped(task, awaited);
      if (task === entered) switchTo(undefined);
      return result;
    },
    receiver(object) {
      receivers.push(object);
      return object;
    },
    call: (name, fn, self, ...args) => callWith(name, fn, self, args),
    routed: (fn, self) => (typeof fn === "function" ? (...args: unknown[]) => runtime.call("", fn, self, ...args) : fn),
    methodsOf(object) {
      if (object === undefined || object === null) return object;
      return new Proxy({}, { get: (_, key) => runtime.routed((object as never)[key], object) });
    },
  };
  return runtime;
}
