import { fingerprint } from "../../core/identity.js";
import type { FileAccess } from "../../core/repl.js";
import { cached } from "../../values/once.js";
import { storeValue } from "../stored-values.js";
import type { TraceCall, TraceInvoke, TraceMessage, TraceValue } from "../trace.js";
import { identifyingKey } from "../tree.js";
import type { CurrentOpening } from "../upgrade/caller-input.js";
import { changeSince, openingIndexKeys } from "../upgrade/same-opening.js";

// Matches a running invoke, tool call or file operation to its record, by content and never by timing.

/** An ordered set of items, indexed by a key that several may share. */
class MultiMap<T> {
  readonly #keys = new Map<T, string>();
  readonly #itemsByKey = new Map<string, Set<T>>();

  get all(): Iterable<T> {
    return this.#keys.keys();
  }

  has(item: T): boolean {
    return this.#keys.has(item);
  }

  withKey(key: string): Iterable<T> {
    return this.#itemsByKey.get(key) ?? [];
  }

  add(key: string, item: T): void {
    this.#keys.set(item, key);
    cached(this.#itemsByKey, key, () => new Set()).add(item);
  }

  take(item: T | undefined): T | undefined {
    if (item === undefined) return undefined;
    this.#itemsByKey.get(this.#keys.get(item) as string)?.delete(item);
    this.#keys.delete(item);
    return item;
  }
}

function find<T>(items: Iterable<T>, test: (item: T) => boolean = () => true): T | undefined {
  for (const item of items) if (test(item)) return item;
  return undefined;
}

interface InvokeIdentity {
  readonly key?: string | undefined;
  readonly isAgentKey?: true | undefined;
  readonly startedBy: TraceInvoke["startedBy"];
  readonly opening: readonly TraceMessage[];
}

/** Keeps the search from going quadratic in a batch where every prompt has changed. */
const MAX_CANDIDATES = 200;

const initiatorOf = ({ startedBy }: InvokeIdentity) => (startedBy === "hook" || startedBy === "tool" ? startedBy : "");

function identityKey(identity: InvokeIdentity): string {
  const { opening } = identity;
  const key = identifyingKey(identity);
  const texts =
    key === undefined
      ? opening.flatMap(({ role, content, imageDigests = [] }) => [role, content, ...imageDigests])
      : [];
  return fingerprint([initiatorOf(identity), key, opening.length === 0, ...texts]);
}

/** The recorded roots, or the recorded children of one turn, that no running invoke has taken. */
export class InvokeMatcher {
  readonly #remaining = new MultiMap<TraceInvoke>();
  /** Each record's position in the journal, or -1 once it has been put back. */
  readonly #positions = new Map<TraceInvoke, number>();
  /** The records with no key, by their `openingIndexKeys`. Built lazily. Taken records are dropped on lookup. */
  #byOpening: Map<string, Set<TraceInvoke>> | undefined;

  constructor(invokes: readonly TraceInvoke[]) {
    for (const [position, invoke] of invokes.entries()) {
      this.#remaining.add(identityKey(invoke), invoke);
      this.#positions.set(invoke, position);
    }
  }

  has(invoke: TraceInvoke): boolean {
    return this.#remaining.has(invoke);
  }

  /** Returns an unfinished record to the set, ahead of all records with the same identity. */
  putBack(invoke: TraceInvoke): void {
    const name = identityKey(invoke);
    const later = [...this.#remaining.withKey(name)];
    for (const twin of later) this.#remaining.take(twin);
    for (const twin of [invoke, ...later]) this.#remaining.add(name, twin);
    this.#positions.set(invoke, -1);
    this.#index(invoke);
  }

  /**
   * Takes the first record with this identity. `order` is given if a hook has delayed an earlier sibling, which may
   * have the same identity. With `now`, a record also matches if its prompt differs only in the runtime's wording.
   */
  take(
    identity: InvokeIdentity,
    { order, now }: { order?: number | undefined; now?: CurrentOpening | undefined },
  ): TraceInvoke | undefined {
    const next = (test: (one: TraceInvoke) => boolean) => {
      const exact = find(this.#remaining.withKey(identityKey(identity)), test);
      if (!now || identity.key !== undefined || (exact && exact === find(this.#remaining.all))) return exact;
      const same = (one: TraceInvoke) =>
        test(one) && initiatorOf(one) === initiatorOf(identity) && !changeSince(one, now);
      // Identical invokes may have been recorded by two releases, and must keep their order.
      const found = [exact, ...openingIndexKeys(now).map((name) => find(this.#withOpeningKey(name), same))];
      const position = (one: TraceInvoke | undefined) => (one && this.#positions.get(one)) ?? Infinity;
      return found.reduce((first, one) => (position(one) < position(first) ? one : first));
    };
    const placed = order === undefined ? undefined : next((twin) => twin.order === order);
    return this.#remaining.take(placed ?? next(() => true));
  }

  *#withOpeningKey(name: string): Iterable<TraceInvoke> {
    if (!this.#byOpening) {
      this.#byOpening = new Map();
      for (const invoke of this.#remaining.all) this.#index(invoke);
    }
    const withKey = this.#byOpening.get(name);
    for (const invoke of withKey ?? []) {
      if (this.#remaining.has(invoke)) yield invoke;
      else withKey?.delete(invoke);
    }
  }

  #index(invoke: TraceInvoke): void {
    if (!this.#byOpening || identifyingKey(invoke) !== undefined) return;
    for (const name of openingIndexKeys(invoke)) {
      const withKey = this.#byOpening.get(name) ?? new Set();
      this.#byOpening.set(
        name,
        this.#positions.get(invoke) === -1 ? new Set([invoke, ...withKey]) : withKey.add(invoke),
      );
    }
  }

  /** The best guess for an invoke with no match. Prefers a record that shows its string inputs and has its `order`. */
  nearest({ key, order, inputs }: { key: string | undefined; order: number; inputs: object }): TraceInvoke | undefined {
    const texts = Object.values(inputs).filter((value) => typeof value === "string");
    const shows = ({ opening }: TraceInvoke) =>
      texts.every((text) => opening.some(({ content }) => content.includes(text)));
    const free: TraceInvoke[] = [];
    for (const one of this.#remaining.all) {
      if ((identifyingKey(one) ?? key) === key && free.push(one) >= MAX_CANDIDATES) break;
    }
    const placed = free.find((one) => one.order === order);
    return placed && shows(placed) ? placed : (free.find(shows) ?? placed ?? free[0]);
  }

  takeRecord(invoke: TraceInvoke | undefined): TraceInvoke | undefined {
    return this.#remaining.take(invoke);
  }
}

interface CallIdentity {
  readonly callId: string;
  readonly name: string;
  readonly argument: TraceValue;
  readonly indirect?: boolean;
}

const signatureOf = ({ name, argument, indirect = false }: CallIdentity) =>
  JSON.stringify([name, indirect, argument.encoded ?? argument.preview]);

/** The recorded tool calls of one turn that the code has not made again. */
export class CallMatcher {
  readonly #remaining = new MultiMap<TraceCall>();
  readonly #byId = new Map<string, TraceCall>();

  constructor(calls: readonly TraceCall[]) {
    for (const call of calls) {
      this.#remaining.add(signatureOf(call), call);
      this.#byId.set(call.callId, call);
    }
  }

  /** A `callId` depends on the ancestors' prompts, so the same name and fully encoded argument also match. */
  take(asked: CallIdentity): TraceCall | undefined {
    const same = this.#byId.get(asked.callId);
    if (same && this.#remaining.has(same)) return this.#remaining.take(same);
    return asked.argument.encoded ? this.#remaining.take(find(this.#remaining.withKey(signatureOf(asked)))) : undefined;
  }

  nearest(asked: CallIdentity): TraceCall | undefined {
    return (
      find(this.#remaining.withKey(signatureOf(asked))) ?? find(this.#remaining.all, ({ name }) => name === asked.name)
    );
  }

  takeRecord(call: TraceCall | undefined): TraceCall | undefined {
    return this.#remaining.take(call);
  }
}

const fileKey = (name: string, path: TraceValue) => JSON.stringify([name, path.encoded ?? path.preview]);

/** The recorded file operations of one turn that the code has not made again. */
export class FileCallMatcher {
  readonly #remaining = new MultiMap<TraceCall>();
  #writesLeft = 0;

  constructor(calls: readonly TraceCall[]) {
    for (const call of calls) {
      this.#remaining.add(fileKey(call.name, call.argument), call);
      if (call.file?.writes) this.#writesLeft++;
    }
  }

  get hasWritesLeft(): boolean {
    return this.#writesLeft > 0;
  }

  /** Whether this operation on this path remains, whatever its other arguments. */
  has(access: FileAccess): boolean {
    return find(this.#alike(access)) !== undefined;
  }

  /** With `loosely`, the other arguments may differ. */
  take(access: FileAccess, loosely: boolean): TraceCall | undefined {
    const call = this.#remaining.take(
      find(this.#alike(access), ({ file }) => loosely || file?.digest === access.digest),
    );
    if (call?.file?.writes) this.#writesLeft--;
    return call;
  }

  #alike({ operation, path }: FileAccess): Iterable<TraceCall> {
    return this.#remaining.withKey(fileKey(`fs.${operation}`, storeValue(path)));
  }
}
