import { compileFunction } from "node:vm";
import { STANDARD_GLOBALS } from "../cell/javascript.js";
import { define } from "../channel/wire.js";
import { inspectTreeConsole } from "../console.js";
import { CONSOLE_METHODS, type InstanceForm, toInspectTree } from "../display.js";
import { readScript } from "../javascript/script-files.js";
import type { ReplTask } from "../task.js";
import { switchTo } from "./active-task.js";
import { cloneWithViews } from "./readonly.js";
import type { NativeTasks } from "./tasks.js";

/** The variables of one REPL. They inherit from the globals that agent code may see. */
interface NativeNamespace {
  /** Reading or assigning a name that was never declared is a `ReferenceError` here. */
  readonly variables: object;
  /** The same variables as `globalThis`, where any name may be read or assigned. */
  readonly global: object;
  readonly declared: Set<PropertyKey>;
  /** Timers and console methods. Their time is charged to the agent. */
  readonly replFunctions: ReadonlySet<unknown>;
  printValues(method: string, args: unknown[]): void;
  /** Adds or removes `Buffer` and the other globals that version 1 of the language lacked. */
  showLibraries(isShown: boolean): void;
}

function timerFunctions(tasks: NativeTasks) {
  const timerOwners = new Map<unknown, { task: ReplTask; unsubscribe(): void }>();
  let lastId = 0;
  function start(callback: unknown, delayMs: unknown, args: unknown[], repeat: boolean): number {
    if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
    const task = tasks.current();
    const id = ++lastId;
    task.setTimer(id, Number(delayMs), repeat, () => {
      if (!repeat) forgetTimer(id);
      try {
        tasks.resume(task);
        callback(...args);
      } catch (error) {
        tasks.onRejection({}, error);
      }
      switchTo(undefined);
    });
    timerOwners.set(id, { task, unsubscribe: tasks.whenEnded(task, () => timerOwners.delete(id)) });
    return id;
  }
  function forgetTimer(id: unknown): void {
    timerOwners.get(id)?.unsubscribe();
    timerOwners.delete(id);
  }
  function clear(id: unknown): void {
    const { task } = timerOwners.get(id) ?? {};
    if (task?.clearTimer(id)) tasks.suspendSoon(task);
    forgetTimer(id);
  }
  return {
    setTimeout: (callback: unknown, ms?: number, ...args: unknown[]) => start(callback, ms, args, false),
    setInterval: (callback: unknown, ms?: number, ...args: unknown[]) => start(callback, ms, args, true),
    setImmediate: (callback: unknown, ...args: unknown[]) => start(callback, 0, args, false),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
    // Uses a promise job, because an error in a real microtask would end the process.
    queueMicrotask(callback: () => void) {
      const task = tasks.current();
      Promise.resolve().then(() => tasks.resume(task) && void callback());
    },
  };
}

const standardGlobals: PropertyDescriptorMap = {};
for (const name of [...STANDARD_GLOBALS, "eval"]) {
  if (name in globalThis) standardGlobals[name] = { value: Reflect.get(globalThis, name), writable: true };
}

standardGlobals.structuredClone = { value: cloneWithViews, writable: true };

/** Read afresh for each REPL, so that a fake clock installed when this module loaded does not outlast its test. */
const clockGlobals = (): PropertyDescriptorMap =>
  Object.fromEntries(
    Object.entries({ Date, Intl, performance }).map(([name, value]) => [name, { value, writable: true }]),
  );

let temporal: unknown = Reflect.get(globalThis, "Temporal");

function loadTemporal(): unknown {
  temporal ??= compileFunction(readScript("temporal"))().install().Temporal;
  return temporal;
}

const LIBRARIES: Record<string, () => unknown> = {
  Buffer: () => Buffer,
  Blob: () => Blob,
  AbortController: () => AbortController,
  AbortSignal: () => AbortSignal,
  Temporal: loadTemporal,
};

/** Getters, since Node too loads some of these on first use. */
const libraryGlobals: PropertyDescriptorMap = {};
for (const [name, get] of Object.entries(LIBRARIES)) {
  libraryGlobals[name] = {
    get,
    set(this: object, value: unknown) {
      define(this, name, value);
    },
    configurable: true,
  };
}

export function makeNamespace(tasks: NativeTasks, formOf: InstanceForm): NativeNamespace {
  const declared = new Set<PropertyKey>();
  const throwUndeclared = (name: PropertyKey) => {
    throw new ReferenceError(`${String(name)} is not defined`);
  };
  const undeclaredTrap = new Proxy(Object.create(null), {
    get: (_, name) => throwUndeclared(name),
    set: (_, name, value, receiver) => (declared.has(name) ? define(receiver, name, value) : throwUndeclared(name)),
  });
  const builtIns = Object.defineProperties(Object.create(undeclaredTrap, standardGlobals), clockGlobals());
  const variables = Object.create(builtIns);
  let hasLibraries = false;
  const global = new Proxy(variables, {
    // Printing reads the prototype's `constructor`, which the real one would report as an undeclared variable.
    getPrototypeOf: () => (hasLibraries && Object.isExtensible(variables) ? Object.prototype : builtIns),
    get: (_, name) => (name in variables ? variables[name] : undefined),
    set: (_, name, value) => define(variables, name, value),
  });

  let format: ReturnType<typeof inspectTreeConsole> | undefined;
  function printValues(method: string, args: unknown[]): void {
    format ??= inspectTreeConsole();
    tasks.current().caller.print(format(method, toInspectTree(args, formOf)));
  }
  const console = Object.fromEntries(
    CONSOLE_METHODS.map((method) => [method, (...args: unknown[]) => printValues(method, args)]),
  );
  const helpers = { ...timerFunctions(tasks), print: console.log };
  for (const [name, value] of Object.entries({ ...helpers, console, globalThis: global }))
    define(builtIns, name, value, false);
  const replFunctions = new Set([...Object.values(helpers), ...Object.values(console)]);
  function showLibraries(isShown: boolean): void {
    if (isShown === hasLibraries) return;
    hasLibraries = isShown;
    if (isShown) Object.defineProperties(builtIns, libraryGlobals);
    else for (const name of Object.keys(libraryGlobals)) Reflect.deleteProperty(builtIns, name);
  }
  return { variables, global, declared, replFunctions, printValues, showLibraries };
}
