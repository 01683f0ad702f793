import { types } from "node:util";
import { markError } from "../../core/mark-error.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { markAgentMade } from "../../values/agent-code.js";
import { isThenable } from "../../values/kinds.js";
import { type CallSite, callSiteOf } from "../call-site.js";
import type { CallbackGuard } from "../callbacks.js";
import { type CellRuntime, commonRuntime } from "../cell/runtime.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { Listeners } from "../listeners.js";
import type { StepCounter } from "../steps.js";
import type { Task } from "../task.js";
import { followLoops, type Loop } from "./loops.js";
import { handleLatestPromise, isAgentPromise, running, runningMs, switchTo } from "./running.js";
import type { Tasks } from "./tasks.js";

type Callable = (...args: unknown[]) => unknown;

/** `$jaz` in the host's realm, where only the compiled code itself can tell what it is doing. */
export interface NativeRuntime extends CellRuntime {
  /** The variables, where reading one that does not exist is no error. */
  readonly global: object;
  /** Called in each pass of a loop. Throws once the time is up. */
  tick(): undefined;
  /** Called as a function starts. Gives a new task if it was the host that called. */
  enter(isAsync: boolean): Task | undefined;
  /** Called with what a function threw. Throws that again, unless only Node would get it. */
  failed(entered: Task | undefined, thrown: unknown): void;
  leave(entered: Task | undefined): void;
  /** Called with what is about to be awaited. */
  suspend(entered: Task | undefined, value: unknown): unknown;
  /** Holds the object of a method call while the method is looked up. */
  receiver<T>(object: T): T;
  readonly receivers: unknown[];
  call(name: string, fn: unknown, self: unknown, ...args: unknown[]): unknown;
  readonly loop: Loop;
  /** Makes calls of a function, or of an object's methods, go through `call`. */
  routed(fn: unknown, self?: unknown): unknown;
  methodsOf(object: unknown): unknown;
  /** The error of the latest top-level `throw new …`. */
  finalError: unknown;
  /** Counts steps on this from now on. The counter before it is told how many of its own were not taken. */
  countSteps(counter: StepCounter | undefined): void;
}

interface RuntimeParts {
  readonly tasks: Tasks;
  readonly callbacks: CallbackGuard;
  readonly iterators: OpenIterators;
  readonly variables: object;
  readonly global: object;
  /** Whether the agent of this REPL wrote a function, or the REPL itself provides it. */
  isOwn(fn: object): boolean;
  importModule(specifier: string): Promise<unknown>;
}

const TICKS_PER_CHECK = 32;

/**
 * Whose code a function runs. Those that chain promises or visit elements run what they are given.
 * A generator function is the agent's own, and an addon's function is native but not built in.
 */
type Kind = "own" | "generator" | "addon" | "host" | "chaining" | "visiting";

const methods = (holder: object, names: string, kind: Kind) =>
  names.split(" ").map((name): [unknown, Kind] => [Reflect.get(holder, name), kind]);
const SPECIAL = new Map([
  ...methods(Promise.prototype, "then catch finally", "chaining"),
  ...methods(Array.prototype, "map flatMap forEach filter find some every reduce", "visiting"),
]);

function isBuiltIn(fn: Callable): boolean {
  if (types.isProxy(fn) || !Function.prototype.toString.call(fn).endsWith("{ [native code] }")) return false;
  return !String(fn.name).startsWith("bound ");
}

function kindOfOther(fn: Callable, isOwn: RuntimeParts["isOwn"]): Kind {
  // Built-in methods have no prototype.
  if (isBuiltIn(fn)) return Object.hasOwn(fn, "prototype") ? "addon" : "own";
  if (!isOwn(fn)) return "host";
  return types.isGeneratorFunction(fn) ? "generator" : "own";
}

export function nativeRuntime(parts: RuntimeParts): NativeRuntime {
  const { tasks, callbacks, iterators, variables, global, isOwn, importModule } = parts;
  /** Of calls of async functions, whose callers have left the stack by the time that they fail. */
  const asyncSites = new WeakMap<Task, CallSite>();
  // Compiled code sees what a function throws, but not a promise that it returns.
  const listeners = new Listeners(callbacks, () => false);
  const kinds = new WeakMap<object, Kind>();
  const receivers: unknown[] = [];
  let ticksLeft = 0;

  let steps: StepCounter | undefined;

  function checkTime(betweenSteps: boolean): Task {
    const task = tasks.current();
    if (task.isOverdue(runningMs() - (betweenSteps ? 0 : task.graceMs))) task.end(task.outOfTime());
    if (task.error) throw task.error;
    return task;
  }

  function nextTicks(): undefined {
    const task = checkTime(true);
    const allowance = steps?.grant(TICKS_PER_CHECK) ?? TICKS_PER_CHECK;
    if (task.error) throw task.error;
    ticksLeft = allowance - 1;
  }

  /** Makes the next tick look at the task. */
  function dropTicks(): void {
    steps?.giveBack(ticksLeft);
    ticksLeft = 0;
  }

  function hostCode<T>(code: () => T): T {
    checkTime(false);
    const paused = switchTo(undefined);
    const task = paused?.task as Task;
    const before = tasks.totalMs;
    try {
      const result = task.caller.run(code);
      if (types.isPromise(result)) tasks.watch(task, result);
      return result;
    } catch (error) {
      markError(task.caller, error, true);
      throw error;
    } finally {
      switchTo(paused);
      // The time in callbacks is the agent's after all.
      task.spentMs += tasks.totalMs - before;
      if (task.error) dropTicks();
    }
  }

  function kindOf(fn: Callable): Kind {
    const kind = SPECIAL.get(fn) ?? kindOfOther(fn, isOwn);
    kinds.set(fn, kind);
    return kind;
  }

  const isHosts = (fn: unknown) => typeof fn === "function" && (kinds.get(fn) ?? kindOf(fn as Callable)) === "host";

  function callHost(fn: Callable, self: unknown, args: unknown[]): unknown {
    const task = tasks.current();
    const result = hostCode(() => Reflect.apply(fn, self, listeners.argumentsFor(fn, args)));
    iterators.called(task, fn, self, args, result);
    return result;
  }

  function callAddon(fn: Callable, self: unknown, args: unknown[]): unknown {
    const result = Reflect.apply(fn, self, args);
    iterators.called(tasks.current(), fn, self, args, result);
    return result;
  }

  function callGenerator(fn: Callable, self: unknown, args: unknown[]): object {
    const generator = Reflect.apply(fn, self, args) as object;
    markAgentMade(generator);
    return generator;
  }

  function chain(method: Callable, promise: unknown, callbacks: unknown[]): unknown {
    const task = tasks.current();
    if (types.isPromise(promise) && !isAgentPromise(promise)) tasks.watch(task, promise);
    const inTask = (callback: unknown) => (value: unknown) => {
      tasks.resume(task);
      return (callback as Callable)(value);
    };
    return method.apply(
      promise,
      callbacks.map((given) => (typeof given === "function" ? inTask(given) : given)),
    );
  }

  /** The host waits for the function's promise, which must fail if the function is stopped. */
  const orStopped = (task: Task, value: unknown) =>
    new Promise((resolve, reject) => {
      const unsubscribe = tasks.whenEnded(task, (error) => error && reject(error));
      Promise.resolve(value).then(resolve, reject).then(unsubscribe);
    });

  const runtime: NativeRuntime = {
    ...commonRuntime(variables, (specifier) => hostCode(() => importModule(specifier))),
    global,
    receivers,
    loop: followLoops({ iterators, current: () => tasks.current(), isOwn, hostCode }),
    finalError: undefined,
    here: () => tasks.current(),
    back(task, value) {
      tasks.resume(task as Task);
      return value;
    },
    final(error) {
      runtime.finalError = error;
      return error;
    },
    stored: <T>(_?: unknown, value?: T) => value as T,
    tick: () => (--ticksLeft < 0 ? nextTicks() : undefined),
    countSteps(counter) {
      dropTicks();
      steps = counter;
    },
    enter(isAsync) {
      if (running) return runtime.tick();
      if (isAsync) handleLatestPromise();
      const task = tasks.resume(tasks.start());
      if (isAsync) asyncSites.set(task, callSiteOf(runtime.enter, 1));
      return task;
    },
    failed(entered, thrown) {
      if (!entered) throw thrown;
      const site = asyncSites.get(entered);
      if (site && !site.isDispatch) throw thrown;
      if (site) callbacks.report(thrown);
      else callbacks.failed(thrown, callSiteOf(runtime.failed, 1));
    },
    leave(entered) {
      if (!entered) return;
      entered.bodyDone = true;
      if (running?.task === entered) switchTo(undefined);
    },
    suspend(entered, value) {
      const task = tasks.current();
      const foreign = isThenable(value) && !isAgentPromise(value);
      const promise = foreign ? hostCode(() => Promise.resolve(value)) : Promise.resolve(value);
      const pause = yieldIfBusy();
      const awaited = pause ? promise.finally(() => pause) : promise;
      if (pause) tasks.watch(task, pause);
      const result = tasks.isTurn(task) ? awaited : orStopped(task, awaited);
      if (task === entered) switchTo(undefined);
      return result;
    },
    receiver(object) {
      receivers.push(object);
      return object;
    },
    call(name, fn, self, ...args) {
      if (typeof fn !== "function") throw new TypeError(`${name} is not a function`);
      const kind = kinds.get(fn) ?? kindOf(fn as Callable);
      if (kind === "host") return callHost(fn as Callable, self, args);
      if (kind === "addon") return callAddon(fn as Callable, self, args);
      if (kind === "generator") return callGenerator(fn as Callable, self, args);
      if (kind === "chaining") return chain(fn as Callable, self, args);
      if (kind === "visiting" && isHosts(args[0])) args[0] = runtime.routed(args[0]);
      return Reflect.apply(fn, self, args);
    },
    routed: (fn, self) => (typeof fn === "function" ? (...args: unknown[]) => runtime.call("", fn, self, ...args) : fn),
    methodsOf(object) {
      if (object === undefined || object === null) return object;
      return new Proxy({}, { get: (_, key) => runtime.routed((object as never)[key], object) });
    },
  };
  return runtime;
}
