import { types } from "node:util";
import { ownValue } from "../values/inspect-short.js";
import { dataOf } from "../values/readonly-view.js";
import { performance } from "../values/real-time.js";
import type { ReadonlyData } from "./repl.js";

/** Data that waits to be indexed is held strongly, so only so many of a function's results may wait. */
const MAX_WAITING = 64;
/** V8's weak sets become very slow with millions of members. */
const MAX_WEAK_MEMBERS = 500_000;
const MEMBERS_PER_PAUSE = 1024;

function membersOf(object: object): Iterable<unknown> {
  if (types.isProxy(object) || ArrayBuffer.isView(object)) return [];
  if (Array.isArray(object)) return Array.prototype.values.call(object);
  if (types.isSet(object)) return Set.prototype.values.call(object);
  if (types.isMap(object)) return keysAndValues(object);
  return Object.getOwnPropertyNames(object).map((key) => ownValue(object, key));
}

function* keysAndValues(map: Map<unknown, unknown>): Generator<unknown> {
  yield* Map.prototype.keys.call(map);
  yield* Map.prototype.values.call(map);
}

/**
 * Knows every object inside the read-only data of an invoke and its ancestors, so that agent code cannot change a row
 * that it reached by another path. The data is walked only once somebody asks, which most runs never do.
 */
export class ReadonlyIndex implements ReadonlyData {
  readonly #waiting = new Set<object>();
  readonly #weak = new WeakSet<object>();
  readonly #strong = new Set<object>();
  #walk: Generator<void> | undefined;
  #hasData = false;

  constructor(private readonly parent: ReadonlyIndex | undefined) {}

  get isEmpty(): boolean {
    return !this.#hasData && (this.parent?.isEmpty ?? true);
  }

  add(data: object): void {
    this.#hasData = true;
    if (!this.#isIndexed(data)) this.#waiting.add(data);
    if (this.#waiting.size > MAX_WAITING) this.prepare(0);
  }

  has(object: object): boolean {
    if (typeof object === "function" || this.isEmpty) return false;
    if (!this.#waiting.has(object)) this.prepare(Infinity);
    return this.#waiting.has(object) || this.#isIndexed(object);
  }

  prepare(ms: number): boolean {
    const deadline = performance.now() + ms;
    if (this.parent?.prepare(ms) === false) return false;
    if (this.#waiting.size > 0) this.#walk ??= this.#indexWaiting();
    while (this.#walk) {
      if (this.#walk.next().done) this.#walk = undefined;
      else if (performance.now() >= deadline) return false;
    }
    return true;
  }

  #isIndexed(object: object): boolean {
    return this.#weak.has(object) || this.#strong.has(object) || (!!this.parent && this.parent.#isIndexed(object));
  }

  /** Yields now and then, so that the work can be done in parts. */
  *#indexWaiting(): Generator<void> {
    let [visited, indexed] = [0, 0];
    for (const root of this.#waiting) {
      const stack: Iterable<unknown>[] = [[root]];
      for (let members = stack.pop(); members; members = stack.pop()) {
        for (const member of members) {
          if (++visited % MEMBERS_PER_PAUSE === 0) yield;
          if (typeof member !== "object" || member === null) continue;
          const object = dataOf(member);
          if (this.#isIndexed(object)) continue;
          (indexed++ < MAX_WEAK_MEMBERS ? this.#weak : this.#strong).add(object);
          const inner = membersOf(object);
          if (!Array.isArray(inner) || inner.some((value) => typeof value === "object")) stack.push(inner);
        }
      }
      this.#waiting.delete(root);
    }
  }
}
