import {
  type PrefetchedContents,
  PURE_FUNCTION,
  QUICK,
  READONLY_DATA,
  type RefKind,
  type RefWire,
} from "../../channel/messages.js";
import { define, type Wire } from "../../channel/wire.js";
import { askHost, membrane, quick, request, takePendingReply } from "./channel.js";
import { HOST_ARRAY, HOST_MAP, HOST_SET } from "./collections.js";
import { epochFor, invalidate, UNCACHED_TRAPS } from "./epochs.js";
import {
  type HostObjectHandler,
  handlerOf,
  idOf,
  imported,
  lastProbe,
  nonProxyIds,
  sweepIfDue,
} from "./import-table.js";
import { language } from "./language.js";
import { startPaging } from "./pages.js";
import { watchResult } from "./promises.js";
import { frozenId, noteReadonly } from "./readonly.js";
import { sync } from "./replicas.js";
import { fillRecord } from "./rows.js";
import { restoreTask, runningTask } from "./tasks.js";
import { clearList } from "./traps.js";

const HOST_FUNCTION = Object.create(Function.prototype, {
  [Symbol.hasInstance]: {
    value(this: object, value: unknown) {
      const fromHost = Object(value) === value && (handlerOf(value as object) || nonProxyIds.has(value as object));
      return Boolean(fromHost) && askHost("instanceOf", idOf(this), value);
    },
  },
});

const BASES: Record<Exclude<RefKind, "symbol">, object> = {
  record: Object.prototype,
  object: Object.prototype,
  list: HOST_ARRAY,
  array: HOST_ARRAY,
  map: HOST_MAP,
  set: HOST_SET,
  iterator: Reflect.get(globalThis, "Iterator").prototype,
  function: HOST_FUNCTION,
};

function resultOf(wire: Wire): unknown {
  const result = membrane.decode(wire);
  if (typeof result !== "object" && typeof result !== "function") return result;
  watchResult(result);
  sweepIfDue(0, 1);
  return result;
}

/** Replaces host objects by their ids, and returns the mask for `quick`, or 0 if some value needs a full request. */
function toQuickArguments(values: unknown[]): number {
  let mask: number = QUICK.apply;
  for (let at = 1; at < values.length; at++) {
    const value = values[at];
    if (typeof value === "number" || typeof value === "string" || value === undefined) continue;
    const id = Object(value) === value ? (handlerOf(value as object)?.id ?? frozenId(value as object)) : undefined;
    if (id === undefined) return 0;
    values[at] = id;
    mask |= 1 << at;
  }
  return mask;
}

const CALL_TRAPS: ProxyHandler<object> & ThisType<HostObjectHandler & { pure?: boolean }> = {
  apply(_, given, args) {
    // A copy of the agent's own object would be of no use to the host as `this`.
    const self = given !== undefined && Object(given) === given && handlerOf(given) ? given : undefined;
    if (!this.pure) sync();
    const values = [this.id, self, ...args];
    const mask = args.length <= QUICK.maxArguments ? toQuickArguments(values) : 0;
    if (mask !== 0) {
      const task = runningTask();
      const result = quick(task.id, mask, ...values);
      restoreTask(task);
      if (!this.pure) invalidate();
      if (result !== null) return result;
    }
    // The function may keep its arguments, which are then replicas.
    if (mask === 0) sweepIfDue(0, 0);
    const pending = mask === 0 ? undefined : takePendingReply();
    return resultOf(pending === undefined ? request("apply", [this.id, self, ...args]) : pending);
  },
  construct(_, args) {
    if (!this.pure) sync();
    return resultOf(request("construct", [this.id, ...args])) as object;
  },
};

const namedPrototypes = new Map<string, object>();

/** A deep clone of a host's instance has only its fields, and would turn into "[object Object]" or NaN with no error. */
const refusingClones = (className: string, base: object, method: string) =>
  function (this: object): unknown {
    if (language.isV1 || handlerOf(this)) return Reflect.get(base, method).call(this);
    throw new TypeError(`This is a clone of a ${className}, which lacks its methods. Use the original ${className}.`);
  };

/** A guest-side prototype that carries a host class's name, without giving access to the class. */
function prototypeNamed(kind: keyof typeof BASES, name: string): object {
  const base = BASES[kind];
  if (name === "" || name === base.constructor.name) return base;
  const prototype = namedPrototypes.get(kind + name) ?? Object.create(base);
  if (!namedPrototypes.has(kind + name)) {
    const refuse = () => {
      throw new TypeError(`The constructor of ${name} was not given to you.`);
    };
    define(prototype, "constructor", Object.defineProperty(refuse, "name", { value: name }), false);
    // Libraries test `Type instanceof Type`, which throws for a function without one.
    define(refuse, "prototype", prototype, false);
    for (const method of ["toString", "valueOf"]) define(prototype, method, refusingClones(name, base, method), false);
    namedPrototypes.set(kind + name, prototype);
  }
  return prototype;
}

function makeProxy(id: number, kind: keyof typeof BASES, name: string): object {
  const handler = Object.create(UNCACHED_TRAPS);
  handler.id = id;
  const className = name === READONLY_DATA ? "" : name;
  if (name === READONLY_DATA) handler.readonly = true;
  if (kind === "record") return new Proxy({}, handler);
  handler.base = kind === "function" ? HOST_FUNCTION : prototypeNamed(kind, className);
  handler.cacheable = kind === "list";
  if (kind === "list") handler.prototype = Array.prototype;
  if (kind !== "function") return new Proxy(kind === "list" || kind === "array" ? [] : {}, handler);
  handler.prototype = Function.prototype;
  handler.pure = className === PURE_FUNCTION;
  // A bound function can be called and constructed, and has no fixed properties that a trap would have to report.
  return new Proxy(makeProxy.bind(undefined), Object.assign(handler, CALL_TRAPS));
}

function fill(proxy: object, contents: PrefetchedContents): void {
  // A frozen row has its contents for good.
  if (!handlerOf(proxy)) return;
  const decoded = typeof contents === "number" ? [] : (contents.at(-1) as readonly Wire[]).map(membrane.decode);
  const handler = handlerOf(proxy) as HostObjectHandler;
  const target = lastProbe.target as unknown[];
  if (typeof contents === "number") {
    startPaging(handler, target, contents);
    return;
  }
  if (contents.length === 2) fillRecord(target, contents[0], decoded);
  else {
    clearList(Object.setPrototypeOf(target, HOST_ARRAY));
    for (let at = 0; at < decoded.length; at++) target[at] = decoded[at];
  }
  Object.setPrototypeOf(handler, epochFor(handler).cached);
}

export function hostObject([, id, kind, className, contents]: RefWire): unknown {
  if (imported[id] === undefined) {
    imported[id] = kind === "symbol" ? Symbol(className) : makeProxy(id, kind, className);
    if (className === READONLY_DATA) noteReadonly();
    if (kind === "symbol") nonProxyIds.set(imported[id] as object, id);
  }
  const value = imported[id];
  if (contents !== undefined) fill(value as object, contents);
  return value;
}
