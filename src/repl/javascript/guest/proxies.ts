import { type PrefetchedContents, PURE_FUNCTION, QUICK, type RefKind, type RefWire } from "../../channel/messages.js";
import { define, type Wire } from "../../channel/wire.js";
import { ask, collect, membrane, quick, request } from "./channel.js";
import { HOST_ARRAY, HOST_MAP, HOST_SET } from "./collections.js";
import { idOf, known, type Link, linkOf, otherIds, probed, sweepIfDue } from "./known.js";
import { fillRecord, openWindow } from "./pages.js";
import { watchResult } from "./promises.js";
import { restore, running } from "./tasks.js";
import { currentEpoch, empty, invalidate, STALE } from "./traps.js";

const HOST_FUNCTION = Object.create(Function.prototype, {
  [Symbol.hasInstance]: {
    value(this: object, value: unknown) {
      const fromHost = Object(value) === value && (linkOf(value as object) || otherIds.has(value as object));
      return Boolean(fromHost) && ask("instanceOf", idOf(this), value);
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

/** Turns host objects into their ids, and gives the mask for `quick`; or 0 if some value needs a full request. */
function simplify(values: unknown[]): number {
  let mask: number = QUICK.apply;
  for (let at = 1; at < values.length; at++) {
    const value = values[at];
    if (typeof value === "number" || typeof value === "string" || value === undefined) continue;
    const link = Object(value) === value ? linkOf(value as object) : undefined;
    if (!link) return 0;
    values[at] = link.id;
    mask |= 1 << at;
  }
  return mask;
}

const CALLS: ProxyHandler<object> & ThisType<Link & { pure?: boolean }> = {
  apply(_, given, args) {
    // A copy of the agent's own object would be of no use to the host as `this`.
    const self = given !== undefined && Object(given) === given && linkOf(given) ? given : undefined;
    const values = [this.id, self, ...args];
    const mask = args.length <= QUICK.maxArguments ? simplify(values) : 0;
    if (mask !== 0) {
      const task = running();
      const result = quick(task.id, mask, ...values);
      restore(task);
      if (!this.pure) invalidate();
      if (result !== null) return result;
    }
    const collected = mask === 0 ? undefined : collect();
    return resultOf(collected === undefined ? request("apply", [this.id, self, ...args]) : collected);
  },
  construct(_, args) {
    return resultOf(request("construct", [this.id, ...args])) as object;
  },
};

const lookAlikes = new Map<string, object>();

/** A prototype of the guest's own that tells the name of a host class, and leads nowhere. */
function classNamed(kind: keyof typeof BASES, name: string): object {
  const base = BASES[kind];
  if (name === "" || name === base.constructor.name) return base;
  const prototype = lookAlikes.get(kind + name) ?? Object.create(base);
  if (!lookAlikes.has(kind + name)) {
    const refuse = () => {
      throw new TypeError(`The constructor of ${name} was not given to you.`);
    };
    define(prototype, "constructor", Object.defineProperty(refuse, "name", { value: name }), false);
    lookAlikes.set(kind + name, prototype);
  }
  return prototype;
}

function makeProxy(id: number, kind: keyof typeof BASES, className: string): object {
  const link = Object.create(STALE);
  link.id = id;
  if (kind === "record") return new Proxy({}, link);
  link.base = kind === "function" ? HOST_FUNCTION : classNamed(kind, className);
  link.cacheable = kind === "list";
  if (kind === "list") link.prototype = Array.prototype;
  if (kind !== "function") return new Proxy(kind === "list" || kind === "array" ? [] : {}, link);
  link.prototype = Function.prototype;
  link.pure = className === PURE_FUNCTION;
  // A bound function can be called and constructed, and has no fixed properties that a trap would have to report.
  return new Proxy(makeProxy.bind(undefined), Object.assign(link, CALLS));
}

function fill(proxy: object, contents: PrefetchedContents): void {
  const decoded = typeof contents === "number" ? [] : (contents.at(-1) as readonly Wire[]).map(membrane.decode);
  const link = linkOf(proxy) as Link;
  const target = probed.target as unknown[];
  if (typeof contents === "number") {
    openWindow(link, target, contents);
    return;
  }
  if (contents.length === 2) fillRecord(target, contents[0], decoded);
  else {
    empty(Object.setPrototypeOf(target, HOST_ARRAY));
    for (let at = 0; at < decoded.length; at++) target[at] = decoded[at];
  }
  Object.setPrototypeOf(link, currentEpoch().whole);
}

export function hostObject([, id, kind, className, contents]: RefWire): unknown {
  if (known[id] === undefined) {
    known[id] = kind === "symbol" ? Symbol(className) : makeProxy(id, kind, className);
    if (kind === "symbol") otherIds.set(known[id] as object, id);
  }
  const value = known[id];
  if (contents !== undefined) fill(value as object, contents);
  return value;
}
