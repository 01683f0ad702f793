// A replica is an object that a guest holds as a real object of its own, because no proxy can take its place: data that
// the agent made and stored in a host object, and the host's dates, binary data, regular expressions and errors. Each
// side compares its object with a shadow, and sends a patch before the other's code runs.
import { cached } from "../../values/once.js";
import { isDate, isRegExp } from "../../values/realm.js";
import type { PatchWire, ReplicaUpdate, ReplicaUpdates } from "../channel/messages.js";
import { applyPatch, diff, emptyShadow, isBinary, type Patch, scanCost, shadowOf } from "../channel/patches.js";
import { type ScannedReplicas, ScanSchedule } from "../channel/scan-schedule.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import type { AccessPolicy } from "./access-policy.js";
import type { ExportTable } from "./export-table.js";
import type { ExportOrigin, GuestLanguage, MessageContents } from "./language.js";

const { getTime } = Date.prototype;
/** The `scanCost` of one of the host's dates. */
const DATE_COST = 2;
/** How many times as fast as an interpreter the host compares. */
const HOST_SPEED = 10;

export const isRecordShadow = (shadow: object): boolean => Object.getPrototypeOf(shadow) === Object.prototype;
export const hasNamedFields = (shadow: object, object: object): boolean =>
  isRecordShadow(shadow) && !(isDate(object) || isRegExp(object));

/** The indexes whose elements a patch replaces or cuts off, by element, with the lowest last. */
function vacatedIndexes(list: readonly unknown[], entries: readonly unknown[], length = 0): Map<unknown, number[]> {
  const indexes = new Map<unknown, number[]>();
  const add = (at: number) => void cached(indexes, list[at], () => []).push(at);
  for (let at = list.length - 1; at >= length; at--) add(at);
  for (let at = entries.length - 2; at >= 0; at -= 2)
    if ((entries[at] as number) < list.length) add(entries[at] as number);
  return indexes;
}

/** The part of `Membrane` that replicas use. */
export interface ReplicaMembrane {
  readonly language: GuestLanguage<unknown>;
  readonly exports: ExportTable;
  readonly policy: AccessPolicy;
  encode(value: unknown, origin?: ExportOrigin): Wire;
}

/** The host's side of the replicas of one guest. */
export class Replicas implements ScannedReplicas {
  /** False in a replay under version 1 of the language, in which data only crossed as copies. */
  enabled = true;
  /** Whether the guest has had a replica or a patch in this turn, and so may have an error to report. */
  wereUsed = false;
  readonly schedule = new ScanSchedule(this, HOST_SPEED);
  readonly #shadows = new Map<number, object>();
  /** The host's dates are too many for a shadow each. This holds the times that the guest has, unless read-only. */
  readonly #times = new Map<number, number>();
  /** The host's errors. The guest has only some of their fields, so changes go one way. */
  readonly #errors = new Set<number>();
  #updates: ReplicaUpdate[] = [];
  #version = 0;
  #forcesScan = false;

  constructor(private readonly membrane: ReplicaMembrane) {
    membrane.exports.onRelease((id) => this.forget(id));
  }

  /** Whether the guest has objects that it can change without telling the host. */
  get guestMayChange(): boolean {
    return this.#shadows.size > 0;
  }

  shadowAt(id: number): object | undefined {
    return this.#shadows.get(id);
  }

  idOf(value: object): number | undefined {
    const id = this.#shadows.size > 0 ? this.membrane.exports.heldId(value) : undefined;
    return id !== undefined && this.#shadows.has(id) ? id : undefined;
  }

  /** `shadow` is what the guest's object holds, as far as the guest knows. */
  add(object: object, origin?: ExportOrigin, shadow = shadowOf(object)): number {
    const id = this.membrane.exports.idOf(object, origin);
    this.#shadows.set(id, shadow);
    this.wereUsed = true;
    this.schedule.add(id, scanCost(shadow));
    return id;
  }

  /** Exports a date whose time is about to be sent. The guest reports each change to it at once. */
  addDate(date: Date, origin?: ExportOrigin): number {
    const id = this.membrane.exports.idOf(date, origin);
    const { size } = this.#times;
    if (origin !== "readonly") this.#times.set(id, getTime.call(date));
    if (this.#times.size > size) this.schedule.add(undefined, DATE_COST);
    return id;
  }

  addError(id: number): void {
    this.#errors.add(id);
    this.wereUsed = true;
  }

  isError(id: number): boolean {
    return this.#errors.has(id);
  }

  forget(id: number): void {
    if (this.#shadows.size > 0) this.#shadows.delete(id);
    if (this.#times.size > 0) this.#times.delete(id);
    if (this.#errors.size > 0) this.#errors.delete(id);
  }

  /** Makes replicas of the copies in a request, unless `write`, which stores them, throws. */
  storing<T>({ copies, copyOnly }: MessageContents, write: () => T): T {
    if (copies.length === 0 || !this.enabled) return write();
    const shadows = copies.map(shadowOf);
    const result = write();
    // A setter may have passed a copy to a function of the agent's, which then got a proxy for it.
    const { exports } = this.membrane;
    this.#updates.push([
      "stored",
      copies.map((copy, at) =>
        exports.has(copy) || copyOnly?.has(copy) ? null : this.add(copy, undefined, shadows[at]),
      ),
    ]);
    return result;
  }

  post(update: ReplicaUpdate): void {
    this.#updates.push(update);
  }

  /** What the guest is to apply before it reads a reply or a message. It notices a gap in the versions. */
  takeUpdates(evenIfNone = false): ReplicaUpdates | undefined {
    if (this.#updates.length === 0 && !(evenIfNone && this.#version > 0)) return undefined;
    return [++this.#version, this.#updates.splice(0)];
  }

  /** The updates for the reply to a request. The arguments of a call are compared whatever the credit. */
  updatesAfter(hostCodeRan: boolean, call: MessageContents | undefined): ReplicaUpdates | undefined {
    if (hostCodeRan) this.scan();
    if (call && this.guestMayChange) this.schedule.scanFrom(call.exportIds);
    return this.takeUpdates();
  }

  /** The guest is back at an earlier state. The gap makes it ask for the contents of all its replicas. */
  rolledBack(): void {
    this.#updates = [];
    if (this.#version > 0 || this.#shadows.size + this.#times.size > 0) this.#version++;
  }

  /** Makes up for skipped scans. Returns whether the turn may have missed a change of the host's. */
  endTurn(): boolean {
    if (this.schedule.hasSkipped) this.scan(true);
    return this.schedule.endTurn();
  }

  startTurn(enabled: boolean): void {
    this.enabled = enabled;
    this.wereUsed = this.#shadows.size + this.#errors.size > 0;
    this.#forcesScan = true;
  }

  scan(force = this.#forcesScan): void {
    this.#forcesScan = false;
    if (this.#shadows.size + this.#times.size > 0) this.schedule.scan(force);
  }

  check(id: number, allowed?: object): boolean {
    const shadow = this.#shadows.get(id) as object;
    const patch = this.changesTo(this.membrane.exports.get(id), shadow, allowed);
    if (!patch) return false;
    const origin = this.membrane.exports.originOf(id);
    this.#updates.push(["patch", id, this.encodePatch(patch, shadow, (value) => this.membrane.encode(value, origin))]);
    applyPatch(shadow, patch);
    return true;
  }

  checkAll(except: ReadonlySet<number>): [boolean, number] {
    const { exports } = this.membrane;
    let [changed, cost] = [false, DATE_COST * this.#times.size];
    for (const [id, time] of this.#times) {
      const date = exports.get(id) as Date;
      if (Object.is(getTime.call(date), time)) continue;
      this.#updates.push(["time", this.addDate(date), String(getTime.call(date))]);
      changed = true;
    }
    for (const [id, shadow] of this.#shadows) {
      if (exports.originOf(id) === "readonly") continue;
      changed = (!except.has(id) && this.check(id)) || changed;
      cost += scanCost(shadow);
    }
    return [changed, cost];
  }

  /** What the host has changed. The hidden properties of a record count as they are in `allowed`. */
  changesTo(object: object, shadow: object, allowed = shadow): Patch | undefined {
    const { policy } = this.membrane;
    try {
      if (!policy.properties || !hasNamedFields(shadow, object)) return diff(shadow, object);
      const fields = shadowOf(object);
      const keys = new Set([...Object.keys(fields), ...Object.keys(allowed)]);
      const sourceOf = (key: string) => (policy.hides(object, key) ? allowed : fields);
      const known = [...keys].filter((key) => Object.hasOwn(sourceOf(key), key));
      return diff(shadow, Object.fromEntries(known.map((key) => [key, Reflect.get(sourceOf(key), key)])));
    } catch {
      // The user's code transferred the buffer, or added a getter that throws. The guest keeps what it has.
      return undefined;
    }
  }

  /** `before` is the shadow that the patch has yet to be applied to. */
  encodePatch({ removed, entries, length }: Patch, before: object, encode: (value: unknown) => Wire): PatchWire {
    const vacated =
      this.membrane.language.convertsValues && Array.isArray(before)
        ? vacatedIndexes(before, entries, length)
        : undefined;
    const encodeEntry = (part: unknown, at: number): Wire => {
      const from = at % 2 === 1 ? vacated?.get(part)?.pop() : undefined;
      return from === undefined ? encode(part) : ["element", from];
    };
    return [removed.map((key) => encode(key)), entries.map(encodeEntry), length ?? null];
  }

  /** The whole of a shadow, as a patch of an empty one or as bytes. */
  #encodeShadow(shadow: object): Wire {
    if (isBinary(shadow)) return encodeLeaf(shadow) as Wire;
    const empty = emptyShadow(shadow);
    return this.encodePatch(diff(empty, shadow) ?? { removed: [], entries: [] }, empty, (value) =>
      this.membrane.encode(value),
    );
  }

  /** The guest missed some updates. `dates` are the ids of the host's dates that it holds, and `others` the rest. */
  resend(dates: readonly number[], others: readonly number[]): void {
    const { exports } = this.membrane;
    for (const id of dates) {
      const date = exports.get(id) as Date;
      this.#updates.push(["time", this.addDate(date, exports.originOf(id)), String(getTime.call(date))]);
    }
    for (const id of others) {
      const object = exports.get(id);
      const shadow = isBinary(object) ? shadowOf(object) : emptyShadow(object);
      const patch = this.changesTo(object, shadow);
      if (patch) applyPatch(shadow, patch);
      this.add(object, undefined, shadow);
    }
    for (const id of others) this.#updates.push(["reset", id, this.#encodeShadow(this.#shadows.get(id) as object)]);
  }
}
