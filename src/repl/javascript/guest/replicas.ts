// The guest's side of replicas: see `membrane/replicas.ts`. A replica is in the import table under its host object's id.

import { conflictError, merged, mergedIfMoved } from "../../channel/merge.js";
import type { PatchWire, ReplicaUpdate, ReplicaUpdates } from "../../channel/messages.js";
import { applyPatch, diff, emptyShadow, isBinary, type Patch, scanCost, shadowOf } from "../../channel/patches.js";
import { ScanSchedule } from "../../channel/scan-schedule.js";
import type { Wire } from "../../channel/wire.js";
import { askHost, collect, countStored, membrane, request, type SentData } from "./channel.js";
import { dateIdOf, refreshDate } from "./dates.js";
import { countRows, imported, sweep } from "./import-table.js";
import { beforeWrite } from "./readonly.js";

interface Replica {
  readonly id: number;
  shadow: object;
  /** The `scanCost` of the shadow, or undefined if that has changed. */
  cost?: number;
  /** If concurrent calls each handed back their copy of one object, it is the replica of them all, in this list. */
  next?: Replica;
  /** Whether the agent has been told that it cannot be compared. */
  failed?: boolean;
}

/** In units of `scanCost`. */
const PRUNE = { min: 500_000, minIfUseful: 50_000, perImport: 100, max: 4_000_000 };

/** Weak, and `ids` holds no object, so that the sweep finds the replicas that agent code has dropped. */
const replicas = new WeakMap<object, Replica>();
const ids = new Set<number>();
/** Replicas that no sweep may drop, since the host's object has only the values that their getters last gave. */
const withGetters = new Set<object>();
/** The data that was passed to the calls that still run, by the host's number for the call. */
const pendingCalls = new Map<number, SentData>();
/** The patches of the scan in progress. */
let found: Map<number, Patch> | undefined;
/** A write that was refused while no agent code could catch it. */
let refusal: { readonly error: unknown } | undefined;
let minSpentToPrune = PRUNE.min;
let version = 0;
let hasMissedUpdates = false;
/** What `["argument", position]` refers to. */
let callArguments: readonly object[] = [];

export const replicaId = (value: object): number | undefined => (ids.size > 0 ? replicas.get(value)?.id : undefined);
export const argumentAt = (position: number): unknown => callArguments[position];

function replicaAt(id: number): Replica | undefined {
  let replica = replicas.get(imported[id] as object);
  while (replica && replica.id !== id) replica = replica.next;
  return replica;
}

const { getOwnPropertyDescriptor, getPrototypeOf, keys, prototype: RECORD } = Object;

const hasGetter = (object: object) =>
  getPrototypeOf(object) === RECORD && keys(object).some((key) => getOwnPropertyDescriptor(object, key)?.get);

export function addReplica<T extends object>(id: number, object: T, shadow = shadowOf(object)): T {
  const first = replicas.get(object);
  if (first) first.next = { id, shadow, next: first.next };
  else replicas.set(object, { id, shadow });
  if (hasGetter(object)) withGetters.add(object);
  imported[id] = object;
  ids.add(id);
  const cost = scanCost(shadow);
  schedule.add(id, cost);
  countRows(1, isBinary(shadow) ? 0 : cost / 2, false);
  return object;
}

function check(id: number, replica = replicaAt(id)): boolean {
  if (!replica) return false;
  let patch: Patch | undefined;
  try {
    patch = diff(replica.shadow, imported[id] as object);
  } catch (error) {
    // A getter that throws must not fail every later call.
    if (!replica.failed) refusal ??= { error };
    replica.failed = true;
    return false;
  }
  if (patch) found?.set(id, patch);
  return patch !== undefined;
}

function patchShadow(replica: Replica | undefined, patch: Patch): void {
  if (!replica) return;
  applyPatch(replica.shadow, patch);
  replica.cost = replica.failed = undefined;
}

const schedule = new ScanSchedule({
  shadowAt: (id) => replicaAt(id)?.shadow,
  idOf: replicaId,
  check,
  checkAll(except) {
    let changed = false;
    let cost = 0;
    for (const id of ids) {
      const replica = replicaAt(id);
      if (!replica) {
        ids.delete(id);
        continue;
      }
      if (check(id, replica) && !except.has(id)) changed = true;
      replica.cost ??= scanCost(replica.shadow);
      cost += replica.cost;
    }
    return [changed, cost];
  },
});

/** Sends the changes that `scan` finds. */
function sendChanges(scan: () => void): void {
  // A getter of the agent's may call the host in the middle of a scan.
  if (found) return;
  const patches = new Map<number, Patch>();
  found = patches;
  scan();
  found = undefined;
  if (patches.size === 0) return;
  const values: unknown[] = [];
  for (const [id, { removed, entries, length }] of patches) {
    values.push(id, length, removed.length, entries.length);
    for (const part of [removed, entries]) for (let at = 0; at < part.length; at++) values.push(part[at]);
  }
  beforeWrite();
  // Until the host has them, the patches must be found again after a stop.
  const onAccepted = () => {
    for (const [id, patch] of patches) patchShadow(replicaAt(id), patch);
  };
  const errors = membrane.decode(request("patch", values, onAccepted)) as unknown[];
  if (errors.length > 0) refusal ??= { error: errors[0] };
}

/** Sends the agent's changes, as far as the schedule allows. A refusal is kept for `throwRefusal`. */
export function syncQuietly(force = false): void {
  if (ids.size > 0) sendChanges(() => schedule.scan(force));
}

function throwRefusal(): void {
  const thrown = refusal;
  refusal = undefined;
  if (thrown) throw thrown.error;
}

/** Called before the user's code runs. With `only`, just those replicas and what is in them are compared. */
export function sync(only?: readonly number[]): void {
  if (only) sendChanges(() => schedule.scanFrom(only));
  else syncQuietly();
  throwRefusal();
}

/** Sends all changes. Returns whether some were found too late. */
export function syncFully(): boolean {
  syncQuietly(true);
  const foundLate = schedule.endTurn();
  throwRefusal();
  return foundLate;
}

const decodePatch = ([removed, entries, length]: PatchWire): Patch => ({
  removed: removed.map(membrane.decode),
  entries: entries.map(membrane.decode),
  length: length ?? undefined,
});

function decodeShadow(like: object, contents: Wire): object {
  if (isBinary(like)) return membrane.decode(contents) as object;
  const shadow = emptyShadow(like);
  applyPatch(shadow, decodePatch(contents as unknown as PatchWire));
  return shadow;
}

/** `patch` is what a merge gave. After a conflict, the agent's object stays as it is. */
function applyMerged(object: object, patch: Patch | undefined): void {
  if (patch) applyPatch(object, patch);
  else refusal ??= { error: conflictError() };
}

function endCall(call: SentData, [, , adopted, changed]: ReplicaUpdate & { 0: "called" }): void {
  const { objects, shadows = [] } = call;
  for (const [at, id] of adopted) addReplica(id, objects[at] as object, shadows[at]);
  if (adopted.length > 0) countStored(call);
  callArguments = objects;
  for (const [at, wire] of changed) {
    const [object, shadow, patch] = [objects[at] as object, shadows[at] as object, decodePatch(wire)];
    applyMerged(object, merged(patch, shadow, object));
    applyPatch(shadow, patch);
  }
  callArguments = [];
}

function updateReplica(update: ReplicaUpdate & { 0: "patch" | "reset" }): void {
  const replica = replicaAt(update[1]);
  const object = imported[update[1]] as object;
  if (replica && update[0] === "patch") {
    const patch = decodePatch(update[2]);
    applyMerged(object, mergedIfMoved(patch, replica.shadow, object));
    patchShadow(replica, patch);
  } else if (replica) {
    replica.shadow = decodeShadow(object, update[2]);
    const patch = diff(shadowOf(object), replica.shadow);
    if (patch) applyPatch(object, patch);
  }
}

function applyUpdate(update: ReplicaUpdate, sent: SentData): void {
  switch (update[0]) {
    case "stored":
      return void update[1].forEach((id, at) => void (id !== null && addReplica(id, sent.objects[at] as object)));
    case "time":
      return void refreshDate(update[1], Number(update[2]));
    case "pending":
      return void pendingCalls.set(update[1], sent);
    case "called": {
      const call = update[1] === 0 ? sent : pendingCalls.get(update[1]);
      pendingCalls.delete(update[1]);
      return void (call && endCall(call, update));
    }
    default:
      updateReplica(update);
  }
}

/** `sent` is the data of the request that these updates came with. */
export function applyUpdates([number, updates]: ReplicaUpdates, sent?: SentData): void {
  hasMissedUpdates ||= number !== version + 1;
  for (let at = 0; at < updates.length; at++) applyUpdate(updates[at] as ReplicaUpdate, sent as SentData);
  version = number;
}

/** Pruning walks the whole import table, so it is due once scans have cost about as much. */
export const isPruneDue = (): boolean =>
  schedule.spent > minSpentToPrune && !found && schedule.spent > Math.min(PRUNE.perImport * imported.length, PRUNE.max);

/** A function of its own, since V8 keeps a running function's intermediate values alive. */
const binaryReplicas = () => [...ids].map((id) => imported[id]).filter(isBinary);

/**
 * Drops the replicas that agent code does not hold, which it then gets proxies for: those need no scans. `clearCaches`
 * is to take them out of the proxies that do.
 */
export function prune(clearCaches: () => void): void {
  // Binary data has no proxy, and would only be sent again.
  const kept = binaryReplicas();
  const countBefore = ids.size;
  clearCaches();
  sweep();
  sendChanges(() => schedule.pruned());
  kept.length = 0;
  // The next prune comes sooner if this one dropped most replicas, unless each needs a garbage collection.
  minSpentToPrune = !collect && 2 * ids.size < countBefore ? PRUNE.minIfUseful : PRUNE.min;
}

/** Called with each message of the host's, since the code before it may have been stopped at any point. */
export function recover(): void {
  found = undefined;
  if (!hasMissedUpdates) return;
  syncQuietly(true);
  const dates = imported.flatMap((value, id) => (value instanceof Date && dateIdOf(value) === id ? [id] : []));
  // The host's errors take no changes from it.
  const others = [...ids].filter((id) => replicaAt(id) && !(imported[id] instanceof Error));
  request("resend", [dates.join(), others.join()]);
  hasMissedUpdates = false;
}

/** The guest may have lost it in a stop. Then the host forgets the replica, and sends the object as a new one. */
export const replicaFor = (id: number): unknown => imported[id] ?? askHost("forgetReplica", id);
