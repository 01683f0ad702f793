// A guest's loop over a host map or set. Entries go in batches, and yet the loop sees exactly what it would see on the
// host if the collection changes under it.
import { types } from "node:util";
import { type EntryBatch, MAX_PAGE_ROWS } from "../channel/messages.js";
import type { ExportOrigin } from "../membrane/language.js";
import type { JavaScriptMembrane } from "./encoding.js";
import { RunWriter } from "./pages.js";

/** About how many keys the host can skip in the time of one request. */
const SKIPS_PER_REQUEST = 1000;

type KeyStep = IteratorResult<unknown>;

const sameKey = (a: unknown, b: unknown) => a === b || Object.is(a, b);

interface BatchRequest {
  /** How many entries of the previous batch the loop has had. The guest dropped the rest as stale. */
  readonly used: number;
  readonly size: number;
  readonly withValues: boolean;
  readonly origin: ExportOrigin | undefined;
  readonly applied: unknown;
}

/** An iterator cannot go back, so there are two. One reads ahead, and the other follows as far as the loop has got. */
export class CollectionCursor {
  readonly #collection: Map<unknown, unknown>;
  readonly #methods: Map<unknown, unknown>;
  /** Just past the first key of the latest batch. */
  readonly #behind: Iterator<unknown>;
  /** Just past the last key of the latest batch, or undefined if it has gone too far to be of use. */
  #ahead: Iterator<unknown> | undefined;
  /** The keys between the two. */
  #between: unknown[] = [];
  /** At least the number of entries before `#ahead`. */
  #passed = 0;

  constructor(collection: object) {
    this.#collection = collection as Map<unknown, unknown>;
    this.#methods = (types.isMap(collection) ? Map.prototype : Set.prototype) as Map<unknown, unknown>;
    this.#behind = this.#methods.keys.call(collection);
  }

  /** Returns undefined at the end. */
  nextBatch(request: BatchRequest, membrane: JavaScriptMembrane): EntryBatch | undefined {
    const { used, withValues, origin } = request;
    const first = this.#catchUp(used - 1);
    this.#between = [];
    if (first.done) return undefined;
    this.#passed++;
    const size = Math.min(request.size, MAX_PAGE_ROWS);
    if (!this.#ahead && size > 1 && size * SKIPS_PER_REQUEST >= Math.min(this.#passed, 2_000_000))
      this.#startAhead(first.value);

    const writer = new RunWriter(membrane, request.applied);
    const values: unknown[] = [];
    // An iterator that has reached the end would miss what is added later, so `#ahead` stops short of it.
    const more = Math.min(size - 1, Reflect.get(this.#methods, "size", this.#collection) - this.#passed);
    for (let key = first.value; ; ) {
      writer.add(key, origin);
      if (withValues) values.push(this.#methods.get.call(this.#collection, key));
      if (!this.#ahead || this.#between.length >= more || writer.isFull || !writer.reserve(values.at(-1), origin))
        break;
      key = this.#ahead.next().value;
      this.#between.push(key);
    }
    this.#passed += this.#between.length;
    for (const value of values) writer.add(value, origin);
    return [this.#between.length + 1, writer.finish()];
  }

  /** Moves `#behind` past the first `count` keys of `#between` that are still in their places, and one step more. */
  #catchUp(count: number): KeyStep {
    // A key that was deleted and added again is no longer in its place, and comes at or after this one.
    const beyond = this.#ahead?.next();
    const isBeyond = (step: KeyStep) => beyond !== undefined && !beyond.done && sameKey(step.value, beyond.value);
    const end = Math.min(count, this.#between.length);
    for (let at = 0; ; at++) {
      const step = this.#behind.next();
      if (step.done || isBeyond(step)) return step;
      while (at < end && !sameKey(this.#between[at], step.value)) at++;
      if (at < end) continue;
      this.#ahead = undefined;
      return step;
    }
  }

  #startAhead(key: unknown): void {
    this.#ahead = this.#methods.keys.call(this.#collection);
    this.#passed = 1;
    while (!sameKey(this.#ahead.next().value, key)) this.#passed++;
  }
}
