import type { BlockUpdate, DataNode, RefWire } from "../../channel/messages.js";
import { isLeaf } from "../../channel/patches.js";
import {
  decodeWith,
  define,
  encodeKey,
  encodeLeaf,
  errorType,
  isJsonPrimitive,
  rebuildError,
  type Wire,
} from "../../channel/wire.js";
import { membrane, request, type SentData } from "./channel.js";
import { dateIdOf, hostDate, hostDates } from "./dates.js";
import { hostFormOf } from "./host-forms.js";
import { handlerOf, imported, nonProxyIds } from "./import-table.js";
import { language } from "./language.js";
import { hostPromise } from "./promises.js";
import { hostObject } from "./proxies.js";
import { frozenId } from "./readonly.js";
import { addReplica, argumentAt, replicaFor, replicaId } from "./replicas.js";
import { updateBlocks } from "./rows.js";
import { listen } from "./tasks.js";
import { ABSENT } from "./traps.js";

/** The guest's export table: the agent's functions, instances and symbols that the host holds. */
const exported = new Map<number, unknown>();
const exportIds = new Map<unknown, number>();
let lastId = 0;

const { getPrototypeOf, hasOwn, keys, getOwnPropertySymbols } = Object;
const ignore = () => {};
const sourceOf = Function.prototype.toString;
const MAX_SENT_SOURCE_CHARS = 20_000;

export function releaseExport(id: number): void {
  exportIds.delete(exported.get(id));
  exported.delete(id);
}

/** Wraps a value that must leave by reference whatever it is. */
export class ByReference {
  constructor(readonly value: object) {}
}

function exportValue(value: unknown): Wire {
  const id = exportIds.get(value) ?? ++lastId;
  exported.set(id, value);
  exportIds.set(value, id);
  if (typeof value === "symbol") return ["own", id, "symbol", value.description ?? ""];
  if (typeof value !== "function") return ["own", id, ...hostFormOf(value)];
  // The host shows a function's signature to other agents, and could not ask for it while this one computes.
  const source = sourceOf.call(value);
  const details = [String(value.name), Number(value.length), source.length <= MAX_SENT_SOURCE_CHARS ? source : null];
  return ["own", id, "function", ...details];
}

function exportPromise(promise: Promise<unknown>): Wire {
  const id = ++lastId;
  const report = (fulfilled: boolean) => (value: unknown) => {
    membrane.sync();
    request("settled", [id, fulfilled, value]);
  };
  const reported = listen(promise, report(true), report(false));
  // Copying the value out can fail too.
  listen(reported, undefined, report(false));
  return ["promise", id];
}

function hostId(value: object): number | undefined {
  const id = handlerOf(value)?.id ?? nonProxyIds.get(value) ?? dateIdOf(value) ?? frozenId(value);
  // The promise is going back to the host, so its rejection no longer counts as unhandled here.
  if (id !== undefined && nonProxyIds.has(value) && value instanceof Promise) listen(value, ignore, ignore);
  return id;
}

export function isData(value: object): boolean {
  const prototype = getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) {
    return !hasOwn(value, "constructor") || value.constructor?.prototype !== value;
  }
  if (prototype === Array.prototype) return Array.isArray(value);
  return prototype === Map.prototype || prototype === Set.prototype || value instanceof Error || isLeaf(value);
}

/** Makes a replica of data that is about to leave, so that changes to it come back. */
export function asReplica<T>(value: T): T {
  const isOwn = typeof value === "object" && value !== null && (replicaId(value) ?? hostId(value)) === undefined;
  if (isOwn && !language.isV1 && isData(value)) request("share", [value]);
  return value;
}

export function encode(values: unknown[], sent?: SentData): [DataNode[], Wire[]] {
  let simple = true;
  for (let at = 0; simple && at < values.length; at++) simple = isJsonPrimitive(values[at]);
  if (simple) return [[], values as Wire[]];

  const queue: object[] = [];
  let positions: Map<unknown, Wire> | undefined;
  function member(value: unknown): Wire {
    if (isJsonPrimitive(value)) return value;
    if (typeof value !== "object" && typeof value !== "function") {
      const id = nonProxyIds.get(value as object);
      return id === undefined ? (encodeLeaf(value) ?? exportValue(value)) : ["ref", id];
    }
    const object = value as object;
    const replica = replicaId(object);
    if (replica !== undefined) sent?.replicaIds.push(replica);
    const id = replica ?? hostId(object);
    if (id !== undefined) return ["ref", id];
    positions ??= new Map();
    let wire = positions.get(object);
    if (wire !== undefined) return wire;
    if (typeof object === "object" && isData(object)) wire = ["node", queue.push(object) - 1];
    else if (object instanceof Promise) wire = exportPromise(object);
    else wire = object instanceof ByReference ? exportValue(object.value) : (encodeLeaf(object) ?? exportValue(object));
    positions.set(object, wire);
    return wire;
  }
  const wires = values.map(member);
  const nodes: DataNode[] = [];
  for (let at = 0; at < queue.length; at++) nodes[at] = nodeOf(queue[at] as object, member);
  if (sent) sent.objects = queue;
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
  if (getPrototypeOf(object) !== Object.prototype && isLeaf(object)) return ["leaf", [], encodeLeaf(object) as Wire];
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

function hostError([, id, type, name, message, fields, isLive]: readonly Wire[]): unknown {
  if (imported[id as number] !== undefined) return imported[id as number];
  const error = rebuildError(type, name as string, message as string);
  imported[id as number] = error;
  nonProxyIds.set(error, id as number);
  for (const [key, wire, isHidden] of fields as [string, Wire, true?][])
    define(error, key, decode(wire), !isHidden && key !== "cause" && key !== "errors");
  return isLive ? addReplica(id as number, error) : error;
}

function dictionaryDecode(distinct: readonly string[], codes: Uint8Array): unknown[] {
  const values = [];
  for (let row = 0, rows = codes.length; row < rows; row++) values[row] = distinct[codes[row] as number];
  return values;
}

function decodeTagged(tagged: readonly Wire[]): unknown {
  switch (tagged[0]) {
    case "ref":
      return hostObject(tagged as unknown as RefWire);
    case "own":
      return exported.get(tagged[1] as number);
    case "promise":
      return hostPromise(tagged[1] as number);
    case "error":
      return hostError(tagged);
    case "host-date":
      return hostDate(tagged[1] as number, Number(tagged[2]));
    case "dates":
      return hostDates(decode(tagged[1]) as Int32Array, decode(tagged[2]) as Float64Array);
    case "replica":
      return replicaFor(tagged[1] as number);
    case "new-replica":
      return imported[tagged[1] as number] ?? addReplica(tagged[1] as number, decode(tagged[2]) as object);
    case "argument":
      return argumentAt(tagged[1] as number);
    case "blocks":
      return updateBlocks(tagged as unknown as BlockUpdate);
    case "coded":
      return dictionaryDecode(tagged[1] as string[], decode(tagged[2]) as Uint8Array);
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
