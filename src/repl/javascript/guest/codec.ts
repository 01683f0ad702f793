import type { DataNode, RefWire } from "../../channel/messages.js";
import type { Wire } from "../../channel/wire.js";
import {
  decodeWith,
  define,
  encodeKey,
  encodeLeaf,
  errorType,
  isJsonPrimitive,
  rebuildError,
} from "../../channel/wire.js";
import { request } from "./channel.js";
import { known, linkOf, otherIds } from "./known.js";
import { hostPromise } from "./promises.js";
import { hostObject } from "./proxies.js";
import { listen } from "./tasks.js";
import { ABSENT } from "./traps.js";

/** The agent's functions, instances and promises that the host holds. */
const lent = new Map<number, unknown>();
const lentIds = new Map<unknown, number>();
let lastId = 0;

const { getPrototypeOf, hasOwn, keys, getOwnPropertySymbols } = Object;
const ignore = () => {};

export function takeBack(id: number): void {
  lentIds.delete(lent.get(id));
  lent.delete(id);
}

/** Wraps a value that must leave by reference whatever it is. */
export class ByReference {
  constructor(readonly value: object) {}
}

function lend(value: unknown): Wire {
  const id = lentIds.get(value) ?? ++lastId;
  lent.set(id, value);
  lentIds.set(value, id);
  if (typeof value === "symbol") return ["own", id, "symbol", value.description ?? ""];
  return typeof value === "function" ? ["own", id, "function", String(value.name), Number(value.length)] : ["own", id];
}

function lendPromise(promise: Promise<unknown>): Wire {
  const id = ++lastId;
  const failed = (reason: unknown) => request("settled", [id, false, reason]);
  const told = listen(promise, (value) => request("settled", [id, true, value]), failed);
  // Copying the value out can fail too.
  listen(told, undefined, failed);
  return ["promise", id];
}

function hostId(value: object): number | undefined {
  const id = linkOf(value)?.id ?? otherIds.get(value);
  // From here on a rejection is the host's business.
  if (id !== undefined && otherIds.has(value) && value instanceof Promise) listen(value, ignore, ignore);
  return id;
}

function isData(value: object): boolean {
  const prototype = getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) {
    return !hasOwn(value, "constructor") || value.constructor?.prototype !== value;
  }
  if (prototype === Array.prototype) return Array.isArray(value);
  return prototype === Map.prototype || prototype === Set.prototype || value instanceof Error;
}

export function encode(values: unknown[]): [DataNode[], Wire[]] {
  let simple = true;
  for (let at = 0; simple && at < values.length; at++) simple = isJsonPrimitive(values[at]);
  if (simple) return [[], values as Wire[]];

  const queue: object[] = [];
  let positions: Map<unknown, Wire> | undefined;
  function member(value: unknown): Wire {
    if (isJsonPrimitive(value)) return value;
    if (typeof value !== "object" && typeof value !== "function") {
      const id = otherIds.get(value as object);
      return id === undefined ? (encodeLeaf(value) ?? lend(value)) : ["ref", id];
    }
    const object = value as object;
    const id = hostId(object);
    if (id !== undefined) return ["ref", id];
    positions ??= new Map();
    let wire = positions.get(object);
    if (wire !== undefined) return wire;
    if (typeof object === "object" && isData(object)) wire = ["node", queue.push(object) - 1];
    else if (object instanceof Promise) wire = lendPromise(object);
    else wire = object instanceof ByReference ? lend(object.value) : (encodeLeaf(object) ?? lend(object));
    positions.set(object, wire);
    return wire;
  }
  const wires = values.map(member);
  const nodes: DataNode[] = [];
  for (let at = 0; at < queue.length; at++) nodes[at] = nodeOf(queue[at] as object, member);
  return [nodes, wires];
}

function nodeOf(object: object, member: (value: unknown) => Wire): DataNode {
  const members: Wire[] = [];
  if (Array.isArray(object)) {
    for (let at = 0; at < object.length; at++) members[at] = at in object ? member(object[at]) : ["absent"];
    return ["array", members];
  }
  if (object instanceof Set) return ["set", Array.from(object, member)];
  if (object instanceof Map) {
    for (const [key, value] of object) members.push(member(key), member(value));
    return ["map", members];
  }
  const fields = object as Record<PropertyKey, unknown>;
  const names = keys(object);
  for (let at = 0; at < names.length; at++) members.push(names[at] as string, member(fields[names[at] as string]));
  for (const symbol of getOwnPropertySymbols(object)) {
    if (encodeKey(symbol)) members.push(encodeKey(symbol) as Wire, member(fields[symbol]));
  }
  if (!(object instanceof Error)) return ["object", members];
  for (const name of ["cause", "errors"]) if (hasOwn(object, name)) members.push(name, member(fields[name]));
  return ["error", members, errorType(object), String(object.name), String(object.message)];
}

function hostError([, id, type, name, message, fields]: readonly Wire[]): unknown {
  if (known[id as number] !== undefined) return known[id as number];
  const error = rebuildError(type, name as string, message as string);
  known[id as number] = error;
  otherIds.set(error, id as number);
  for (const [key, wire] of fields as [string, Wire][])
    define(error, key, decode(wire), key !== "cause" && key !== "errors");
  return error;
}

function expand(distinct: readonly string[], codes: Uint8Array): unknown[] {
  const values = [];
  for (let row = 0, rows = codes.length; row < rows; row++) values[row] = distinct[codes[row] as number];
  return values;
}

function decodeTagged(tagged: readonly Wire[]): unknown {
  switch (tagged[0]) {
    case "ref":
      return hostObject(tagged as unknown as RefWire);
    case "own":
      return lent.get(tagged[1] as number);
    case "promise":
      return hostPromise(tagged[1] as number);
    case "error":
      return hostError(tagged);
    case "coded":
      return expand(tagged[1] as string[], decode(tagged[2]) as Uint8Array);
    case "json":
      return tagged[1];
    case "values":
      return (tagged[1] as Wire[]).map(decode);
    default:
      return ABSENT;
  }
}

export function decode(wire: Wire | undefined): unknown {
  return typeof wire === "object" ? decodeWith(wire, decodeTagged) : wire;
}
