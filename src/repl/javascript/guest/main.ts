import type { Wire } from "../../channel/wire.js";
import { define, encodeKey } from "../../channel/wire.js";
import { evaluated, runCell, sourceOf, stackOf, stepsLeft } from "./cells.js";
import { ask, membrane, parse, stringify } from "./channel.js";
import { ByReference, decode, encode, takeBack } from "./codec.js";
import { defineLazily, fireTimer, installGlobals, useHistory } from "./globals.js";
import { allowProxies } from "./known.js";
import { rejected, settle, takeStrays, watchAgain } from "./promises.js";
import { endAllTasks, endTask, enter, followCallbacks } from "./tasks.js";
import { invalidate } from "./traps.js";

type Table = Record<string, (...args: never[]) => unknown>;
type Callable = (...args: unknown[]) => unknown;

const global = globalThis;
const NOTHING = stringify(encode([undefined]));

function fetchVariable(name: string): unknown {
  if (name === "__history__") useHistory();
  return ask("variable", name);
}

/** News that needs no answer, and rides on the next message. */
const NOTICES: Table = {
  allowProxies,
  endTask,
  endAllTasks,
  takeBack,
  set: (name: string) => defineLazily(global, name, () => fetchVariable(name)),
  drop: (name: string) => Reflect.deleteProperty(global, name),
};

const OPERATIONS: Table = {
  runCell,
  settle,
  fireTimer,
  watchAgain,
  stepsLeft,
  resume() {},
  strays: () => takeStrays().map((reason) => [reason, stackOf(reason)]),

  apply: (fn: Callable, self: unknown, ...args: unknown[]) => Reflect.apply(fn, self, args),
  construct: (fn: Callable, ...args: unknown[]) => Reflect.construct(fn, args),
  source: sourceOf,
  get(object: object, key: PropertyKey) {
    const value = Reflect.get(object, key);
    return value === Reflect.get(Object.prototype, key) ? undefined : value;
  },
  set: (object: object, key: PropertyKey, value: unknown) => Reflect.set(object, key, value),
  has: (object: object, key: PropertyKey) => key in object,
  delete: Reflect.deleteProperty,
  keys: (object: object) => Reflect.ownKeys(object).filter((key) => encodeKey(key) !== undefined),
  describe(object: object, key: PropertyKey) {
    const found = Reflect.getOwnPropertyDescriptor(object, key);
    return found && [found.enumerable, typeof found.value === "function" ? found.value : undefined];
  },
  prototype(object: object) {
    const prototype = Reflect.getPrototypeOf(object);
    return prototype === Object.prototype || prototype === null ? undefined : new ByReference(prototype);
  },
};

/** The host's one way in. The answer says whether it threw, and whether the task may go on later. */
function receive(message: string): string {
  const [operation, taskId, notices, wires] = parse(message) as [string, number, [string, ...never[]][], Wire[]];
  invalidate();
  for (const [name, ...args] of notices) NOTICES[name]?.(...args);
  const task = enter(taskId);
  try {
    const result = OPERATIONS[operation]?.(...(wires.map(decode) as never[]));
    // Most messages have no answer.
    const encoded = result === undefined ? NOTHING : stringify(encode([result]));
    return `[false,${task.kept},${encoded}]`;
  } catch (error) {
    return stringify([true, task.kept, encode([error])]);
  }
}

Object.assign(membrane, { encode, decode, invalidate });
// The runtime's own frames must not crowd out the agent's.
Error.stackTraceLimit = 24;
followCallbacks();
installGlobals();
define(global, "entries", { receive, evaluated, rejected });
