// The guest's side of replicas: see `membrane/replicas.ts`. A replica is in the import table under its host object's id.
import type { ArgumentWire, PatchWire, ReplicaUpdate, ReplicaUpdates } from "../../channel/messages.js";
import {
  applyPatch,
  diff,
  emptyShadow,
  isBinary,
  type Patch,
  rebased,
  scanCost,
  shadowOf,
} from "../../channel/patches.js";
import { ScanSchedule } from "../../channel/scan-schedule.js";
import type { Wire } from "../../channel/wire.js";
import { askHost, membrane, request } from "./channel.js";
import { dateIdOf, refreshDate } from "./dates.js";
import { countRows, imported } from "./import-table.js";
import { beforeWrite } from "./readonly.js";

/** An object that went to several functions, each of which handed its copy back, is the replica of them all. */
interface Replica {
  readonly id: number;
  shadow: object;
  /** The `scanCost` of the shadow, or undefined if that has changed. */
  cost?: number;
  readonly next: Replica | undefined;
  /** Whether the agent has been told that it cannot be compared. */
  failed?: boolean;
}

/** Weak, and `ids` holds no object, so that the sweep finds the replicas that agent code has dropped. */
const replicas = new WeakMap<object, Replica>();
const ids = new Set<number>();
/** The data that was passed to the calls that still run, by the host's number for the call. */
const pendingCalls = new Map<number, readonly object[]>();
/** The patches of the scan in progress. */
let found: Map<number, Patch> | undefined;
/** A write that was refused while no agent code could catch it. */
let refusal: { readonly error: unknown } | undefined;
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

export function addReplica<T extends object>(id: number, object: T, shadow = shadowOf(object)): T {
  const first = replicas.get(object);
  const replica = { id, shadow, next: first?.next };
  // The first stays first, since the object crosses as that one.
  replicas.set(object, first ? { ...first, next: replica } : replica);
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

function endCall(originals: readonly object[], newIds: number[], adopted: ArgumentWire[], changed: ArgumentWire[]) {
  callArguments = originals;
  adopted.forEach(([position, contents], nth) => {
    const object = originals[position] as object;
    addReplica(newIds[nth] as number, object, decodeShadow(object, contents));
  });
  for (const [position, patch] of changed) {
    applyPatch(originals[position] as object, decodePatch(patch as unknown as PatchWire));
  }
  callArguments = [];
}

function applyUpdate(update: ReplicaUpdate, sent: readonly object[]): void {
  if (update[0] === "stored") update[1].forEach((id, at) => void (id !== null && addReplica(id, sent[at] as object)));
  else if (update[0] === "time") refreshDate(update[1], Number(update[2]));
  else if (update[0] === "pending") pendingCalls.set(update[1], sent);
  else if (update[0] === "called") {
    const originals = update[1] === 0 ? sent : pendingCalls.get(update[1]);
    pendingCalls.delete(update[1]);
    if (originals) endCall(originals, update[2], update[3], update[4]);
  } else {
    const replica = replicaAt(update[1]);
    const object = imported[update[1]] as object;
    if (replica && update[0] === "patch") {
      const patch = decodePatch(update[2]);
      applyPatch(object, rebased(patch, replica.shadow, object));
      patchShadow(replica, patch);
    } else if (replica) {
      replica.shadow = decodeShadow(object, update[2]);
      const patch = diff(shadowOf(object), replica.shadow);
      if (patch) applyPatch(object, patch);
    }
  }
}

/** `sent` is the data of the request that these updates came with. */
export function applyUpdates([number, updates]: ReplicaUpdates, sent: readonly object[]): void {
  hasMissedUpdates ||= number !== version + 1;
  for (let at = 0; at < updates.length; at++) applyUpdate(updates[at] as ReplicaUpdate, sent);
  version = number;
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
