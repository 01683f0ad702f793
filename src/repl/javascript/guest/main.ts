// The entry point of the runtime that runs inside a JavaScript engine, beside the agent's code.
import type { ReplicaUpdates } from "../../channel/messages.js";
import { define, encodeKey, type Wire } from "../../channel/wire.js";
import { evaluated, runCell, saveVariables, stackOf, stepsLeft } from "./cells.js";
import { askHost, membrane, parse, reportDamage, type SentData, stringify } from "./channel.js";
import { asReplica, ByReference, decode, encode, releaseExport } from "./codec.js";
import { forwardDateSetters } from "./dates.js";
import { fireTimer, installGlobals, useHistory } from "./globals.js";
import { nonProxyIds, setProxyBudget } from "./import-table.js";
import { language } from "./language.js";
import { useLanguageV1 } from "./libraries.js";
import { rejected, settle, takeUnhandled, watchAgain } from "./promises.js";
import { isDamaged, rememberBuiltIns, repairBuiltIns, repairIfCodeRan } from "./repair.js";
import { applyUpdates, recover, sync, syncFully, syncQuietly } from "./replicas.js";
import { rememberInitialGlobals, trackProxies } from "./saving.js";
import { defineLazily, fetchedGlobals } from "./scripts.js";
import { compiledSourceOf, showWrittenSources } from "./sources.js";
import { bindCallbacksToTasks, endAllTasks, endTask, enterTask } from "./tasks.js";
import { invalidate } from "./traps.js";

type GuestHandlers = Record<string, (...args: never[]) => unknown>;
type GuestFunction = (...args: unknown[]) => unknown;

const global = globalThis;
const NO_RESULT = stringify(encode([undefined]));

function fetchVariable(name: string): unknown {
  if (name === "__history__") useHistory();
  return askHost("variable", name);
}

/** Notifications that need no answer. The host sends them along with its next message. */
const NOTICES: GuestHandlers = {
  repair: repairIfCodeRan,
  useLanguageV1,
  start(proxyBudget: number) {
    rememberInitialGlobals();
    setProxyBudget(proxyBudget);
  },
  endTask,
  endAllTasks,
  releaseExport,
  set: (name: string) => defineLazily(global, name, () => fetchVariable(name)),
  drop(name: string) {
    fetchedGlobals.delete(name);
    Reflect.deleteProperty(global, name);
  },
};

const OPERATIONS: GuestHandlers = {
  runCell,
  saveVariables,
  settle,
  fireTimer,
  watchAgain,
  stepsLeft,
  syncQuietly,
  syncFully,
  // Sent before queued jobs run, only to invalidate the caches and enter their task.
  resume() {},
  takeUnhandled: () => takeUnhandled().map((reason) => [reason, stackOf(reason)]),
};

/** What host code does with one of the agent's functions or instances. */
const EXPORT_OPERATIONS: GuestHandlers = {
  apply: (fn: GuestFunction, self: unknown, ...args: unknown[]) => Reflect.apply(fn, self, args),
  /** A call by another agent, which expects its changes to the result to be real. */
  applyForAgent(fn: GuestFunction, self: unknown, ...args: unknown[]) {
    const result = Reflect.apply(fn, self, args);
    const isOwnPromise = result instanceof Promise && !nonProxyIds.has(result) && !language.isV1;
    return isOwnPromise ? result.then(asReplica) : asReplica(result);
  },
  construct: (fn: GuestFunction, ...args: unknown[]) => Reflect.construct(fn, args),
  source: compiledSourceOf,
  get(object: object, key: PropertyKey) {
    const value = Reflect.get(object, key);
    return value === Reflect.get(Object.prototype, key) ? undefined : asReplica(value);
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

const { apply } = Reflect;

/** Runs code of the runtime's a second time, after a repair, if it throws. */
function orRepair<T>(code: () => T): T {
  try {
    return code();
  } catch (error) {
    if (language.isV1 || !repairBuiltIns()) throw error;
    return code();
  }
}

/** The first notice may be the one that repairs the built-ins, so this uses none. */
function notify(text: string): void {
  const notices = parse(text) as [name: string, first?: never, second?: never][];
  for (let at = 0; at < notices.length && !isDamaged(); at++) {
    const notice = notices[at] as (typeof notices)[number];
    orRepair(() => NOTICES[notice[0]]?.(notice[1] as never, notice[2] as never));
  }
}

/** Host code goes on with the result, so it must find the agent's changes made. */
function onExport(operation: string, values: never[]): unknown {
  try {
    return EXPORT_OPERATIONS[operation]?.(...values);
  } finally {
    sync();
  }
}

/** Handles a message from the host. The answer says whether the operation threw, and whether the task may resume. */
function receive(text: string): string {
  if (isDamaged()) {
    reportDamage(false);
    return `[true,false,${NO_RESULT}]`;
  }
  const { 0: operation, 1: taskId, 2: wires, 3: updates } = parse(text) as [string, number, Wire[], ReplicaUpdates?];
  const task = orRepair(() => {
    invalidate();
    return enterTask(taskId);
  });
  try {
    orRepair(() => {
      if (updates) applyUpdates(updates);
      recover();
    });
    const values = orRepair(() => wires.map(decode)) as never[];
    const result =
      operation in OPERATIONS
        ? apply(OPERATIONS[operation] as () => unknown, undefined, values)
        : onExport(operation, values);
    const sent: SentData = { objects: [], replicaIds: [] };
    // Most messages have no answer.
    const encoded = result === undefined ? NO_RESULT : stringify(encode([result], sent));
    if (sent.replicaIds.length > 0) sync(sent.replicaIds);
    return `[false,${task.mayResume},${encoded}]`;
  } catch (error) {
    // Otherwise a function that the host calls after the last turn could break all later calls.
    if (!language.isV1) repairBuiltIns();
    return stringify([true, task.mayResume, encode([error])]);
  }
}

Object.assign(membrane, { encode, decode, invalidate, sync, syncQuietly, applyUpdates });
// The runtime's own frames must not crowd out the agent's.
Error.stackTraceLimit = 24;
bindCallbacksToTasks();
forwardDateSetters();
trackProxies();
installGlobals();
showWrittenSources();
rememberBuiltIns();
define(global, "entries", { notify, receive, evaluated, rejected });
