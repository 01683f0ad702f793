import { STANDARD_GLOBALS } from "../cell/javascript.js";
import { sketchConsole } from "../console.js";
import { CONSOLE_METHODS, sketch } from "../display.js";
import type { Task } from "../task.js";
import { define } from "../wire.js";
import { switchTo } from "./running.js";
import type { Tasks } from "./tasks.js";

/** The variables of one REPL, in front of the globals that it may see. */
export interface Namespace {
  /** Reading or assigning a name that was never declared is a `ReferenceError` here. */
  readonly variables: object;
  /** The same, as `globalThis`. */
  readonly global: object;
  readonly declared: Set<PropertyKey>;
  /** The functions that the REPL provides, whose time is the agent's. */
  readonly provided: ReadonlySet<unknown>;
  show(method: string, args: unknown[]): void;
}

function timerFunctions(tasks: Tasks) {
  const owners = new Map<unknown, { task: Task; forget(): void }>();
  let lastId = 0;
  function start(callback: unknown, delayMs: unknown, args: unknown[], repeat: boolean): number {
    if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
    const task = tasks.current();
    const id = ++lastId;
    task.setTimer(id, Number(delayMs), repeat, () => {
      if (!repeat) drop(id);
      try {
        tasks.resume(task);
        callback(...args);
      } catch (error) {
        tasks.rejected({}, error);
      }
      switchTo(undefined);
    });
    owners.set(id, { task, forget: tasks.whenEnded(task, () => owners.delete(id)) });
    return id;
  }
  function drop(id: unknown): void {
    owners.get(id)?.forget();
    owners.delete(id);
  }
  function clear(id: unknown): void {
    const { task } = owners.get(id) ?? {};
    if (task?.clearTimer(id)) tasks.restSoon(task);
    drop(id);
  }
  return {
    setTimeout: (callback: unknown, ms?: number, ...args: unknown[]) => start(callback, ms, args, false),
    setInterval: (callback: unknown, ms?: number, ...args: unknown[]) => start(callback, ms, args, true),
    setImmediate: (callback: unknown, ...args: unknown[]) => start(callback, 0, args, false),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
    // An error in one of Node's own microtasks would end the process.
    queueMicrotask(callback: () => void) {
      const task = tasks.current();
      Promise.resolve().then(() => tasks.resume(task) && void callback());
    },
  };
}

const standard: PropertyDescriptorMap = {};
for (const name of [...STANDARD_GLOBALS, "eval"]) {
  if (name in globalThis) standard[name] = { value: Reflect.get(globalThis, name), writable: true };
}

/** Read for each REPL, so that a fake clock which was there when this loaded does not outlast its test. */
const clocks = (): PropertyDescriptorMap =>
  Object.fromEntries(
    Object.entries({ Date, Intl, performance }).map(([name, value]) => [name, { value, writable: true }]),
  );

export function makeNamespace(tasks: Tasks): Namespace {
  const declared = new Set<PropertyKey>();
  const undeclared = (name: PropertyKey) => {
    throw new ReferenceError(`${String(name)} is not defined`);
  };
  const nothing = new Proxy(Object.create(null), {
    get: (_, name) => undeclared(name),
    set: (_, name, value, receiver) => (declared.has(name) ? define(receiver, name, value) : undeclared(name)),
  });
  const builtIns = Object.defineProperties(Object.create(nothing, standard), clocks());
  const variables = Object.create(builtIns);
  const global = new Proxy(variables, {
    get: (_, name) => (name in variables ? variables[name] : undefined),
    set: (_, name, value) => define(variables, name, value),
  });

  let format: ReturnType<typeof sketchConsole> | undefined;
  function show(method: string, args: unknown[]): void {
    format ??= sketchConsole();
    tasks.current().caller.print(format(method, sketch(args)));
  }
  const console = Object.fromEntries(
    CONSOLE_METHODS.map((method) => [method, (...args: unknown[]) => show(method, args)]),
  );
  const ours = { ...timerFunctions(tasks), print: console.log };
  for (const [name, value] of Object.entries({ ...ours, console, globalThis: global }))
    define(builtIns, name, value, false);
  return { variables, global, declared, provided: new Set([...Object.values(ours), ...Object.values(console)]), show };
}
