// A host function gets a copy of the agent's data, which the agent cannot change under it. What the function changes in
// that copy is sent back when the call ends, and the parts that it leaves within the agent's reach are shared from then on.
import { types } from "node:util";
import { isTool } from "../../values/describe.js";
import { isObject } from "../../values/kinds.js";
import { isContainer, membersOf } from "../../values/plain-data.js";
import type { PatchWire } from "../channel/messages.js";
import { applyPatch, type Patch, scanCost, shadowOf } from "../channel/patches.js";
import type { Wire } from "../channel/wire.js";
import { keptCopies, maxSearched } from "./kept-copies.js";
import type { MessageContents } from "./language.js";
import type { ReplicaMembrane, Replicas } from "./replicas.js";

/** The copies that one call was given, and their shadows, by position. */
export interface PassedCall {
  readonly copies: readonly object[];
  readonly shadows: readonly object[];
  readonly copyOnly: MessageContents["copyOnly"];
  readonly isTool: boolean;
  /** The call's arguments, and those of them that are the user's own objects. Both include its `this`. */
  readonly values: readonly unknown[];
  readonly holders: readonly object[];
  /** What the guest keeps its originals under, or 0 while it still waits for the reply. */
  number: number;
}

const TOOL_NOTE =
  "[A tool changed its argument, but tools get a copy, so your own data is as it was. Use what the tool returns.]\n";
const LATE_NOTE =
  "[A function had a copy of data that you passed to it, and made changes to that copy that your own data lacks. " +
  "Ask for the current data, or pass an object that you were given.]\n";

/** In units of `scanCost`: how much of the latest calls' data is kept to the end of the turn, to notice late changes. */
const MAX_WATCHED = 100_000;
/** Only the first host objects of a call are searched for copies, since an argument may list a whole table's rows. */
const MAX_HOLDERS = 8;

/** Plain data, or a subclass of `Map` or `Set`, whose entries can be read without running the user's code. */
const holdsMembers = (value: object) => isContainer(value) || types.isMap(value) || types.isSet(value);

export class PassedCopies {
  readonly #pending = new WeakMap<object, PassedCall[]>();
  readonly #settled: [call: PassedCall, value: unknown][] = [];
  readonly #watched = new Map<object, object>();
  #watchedCost = 0;
  #toolChanged = false;
  #lastNumber = 0;

  constructor(private readonly membrane: ReplicaMembrane & { readonly replicas: Replicas }) {}

  begin(
    fn: object,
    values: readonly unknown[],
    { copies, copyOnly, exportIds }: MessageContents,
  ): PassedCall | undefined {
    const { exports, replicas } = this.membrane;
    if (copies.length === 0 || !replicas.enabled) return undefined;
    const holders = exportIds
      .slice(0, MAX_HOLDERS)
      .flatMap((id) => (exports.originOf(id) === undefined ? [exports.held(id)] : []))
      .filter((held): held is object => typeof held === "object");
    return { copies, copyOnly, shadows: copies.map(shadowOf), isTool: isTool(fn), values, holders, number: 0 };
  }

  /** Call it before the result is encoded. `result` is undefined if the function threw. */
  returned(call: PassedCall, result: unknown): void {
    if (!types.isPromise(result)) return void this.#end(call, result);
    if (!call.isTool) {
      call.number = ++this.#lastNumber;
      this.membrane.replicas.post(["pending", call.number]);
    }
    this.#pending.set(result, [...(this.#pending.get(result) ?? []), call]);
  }

  settled(promise: object, value: unknown): void {
    for (const call of this.#pending.get(promise) ?? []) this.#settled.push([call, value]);
    this.#pending.delete(promise);
  }

  /** Call it before a message is encoded. Any sooner, and the guest might release an id that the updates mention. */
  endSettledCalls(): void {
    if (this.#settled.length > 0) for (const [call, value] of this.#settled.splice(0)) this.#end(call, value);
  }

  /** What the model is to be told at the end of a turn about changes that did not reach it. */
  takeNotes(): string[] {
    const { replicas } = this.membrane;
    this.endSettledCalls();
    const isLate = [...this.#watched].some(([copy, shadow]) => replicas.changesTo(copy, shadow));
    const notes = [this.#toolChanged ? TOOL_NOTE : "", isLate ? LATE_NOTE : ""].filter(Boolean);
    this.#watched.clear();
    this.#watchedCost = 0;
    this.#toolChanged = false;
    return notes;
  }

  #end(call: PassedCall, result: unknown): void {
    const { copies, copyOnly, shadows, isTool } = call;
    const patches = new Map<number, Patch>();
    copies.forEach((copy, at) => {
      const patch = this.membrane.replicas.changesTo(copy, shadows[at] as object);
      if (patch && (isTool || !copyOnly?.has(copy))) patches.set(at, patch);
    });
    // A replay does not run a tool, so the agent's data must not depend on what a tool does to its argument.
    if (isTool) this.#toolChanged ||= patches.size > 0;
    else this.#sendBack(call, result, patches);
  }

  /** `patches` are the function's changes, by position. */
  #sendBack(call: PassedCall, result: unknown, patches: Map<number, Patch>): void {
    const { copies, copyOnly, shadows, number, values, holders } = call;
    const { exports, policy, replicas } = this.membrane;
    const mayHoldCopies = isObject(result) || holders.length + patches.size > 0;
    const positions = new Map(mayHoldCopies ? copies.map((copy, at) => [copy as unknown, at]) : []);
    const kept = keptCopies({ holders, copies: positions, values: [...values, result], policy });
    // An object that the function put into an argument reaches the agent just as its result does.
    const inserted = [...patches.values()].flatMap(({ entries }) => entries.filter((part) => !positions.has(part)));
    const adopted = this.#copiesIn([result, ...inserted, ...kept], positions)
      .filter((at) => !copyOnly?.has(copies[at] as object))
      .map((at): [number, number] => {
        // A callback of the agent's may have been given a proxy for it, and may still hold that.
        exports.retireId(copies[at]);
        return [at, replicas.add(copies[at] as object, undefined, shadows[at])];
      });
    const encode = (value: unknown): Wire =>
      positions.has(value) ? ["argument", positions.get(value) as number] : this.membrane.encode(value);
    const changed = [...patches].map(([at, patch]): [number, PatchWire] => {
      const wire = replicas.encodePatch(patch, shadows[at] as object, encode);
      applyPatch(shadows[at] as object, patch);
      return [at, wire];
    });
    if (number > 0 || adopted.length + changed.length > 0) replicas.post(["called", number, adopted, changed]);
    replicas.wereUsed ||= changed.length > 0;
    if (adopted.length === 0) this.#watch(copies, shadows);
  }

  /**
   * The positions of the copies that the function hands back or keeps. The agent can change those from now on anyway,
   * so they become replicas, and it gets its own objects for them.
   */
  #copiesIn(roots: readonly unknown[], positions: ReadonlyMap<unknown, number>): number[] {
    const found: number[] = [];
    let left = maxSearched(positions.size);
    const seen = new Set(roots);
    for (const value of seen) {
      if (typeof value !== "object" || value === null) continue;
      const position = positions.get(value);
      // A date, bytes or an error that a callback was given is a replica already.
      if (position !== undefined && !isContainer(value) && this.membrane.exports.has(value)) continue;
      if (position !== undefined) found.push(position);
      if (!holdsMembers(value) || (position === undefined && left <= 0)) continue;
      for (const [, member] of membersOf(value, position === undefined ? left : Infinity)) {
        if (position === undefined) left--;
        if (typeof member === "object") seen.add(member);
      }
    }
    return found;
  }

  #watch(copies: readonly object[], shadows: readonly object[]): void {
    for (let at = 0; at < copies.length && at * 16 < MAX_WATCHED; at++) {
      const shadow = shadows[at] as object;
      this.#watched.set(copies[at] as object, shadow);
      this.#watchedCost += scanCost(shadow);
    }
    for (const [copy, shadow] of this.#watched) {
      if (this.#watchedCost <= MAX_WATCHED) break;
      this.#watched.delete(copy);
      this.#watchedCost -= scanCost(shadow);
    }
  }
}
