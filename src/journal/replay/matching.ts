import { fingerprint } from "../../core/identity.js";
import type { FileAccess } from "../../core/repl.js";
import { storeValue } from "../stored-values.js";
import type { TraceCall, TraceInvoke, TraceMessage, TraceValue } from "../trace.js";
import type { Opening } from "../upgrade/given.js";
import { changeSince, lookUpNames } from "../upgrade/same-opening.js";
import { find, Shelf } from "./shelf.js";

interface Identity {
  readonly key?: string | undefined;
  readonly startedBy: TraceInvoke["startedBy"];
  readonly opening: readonly TraceMessage[];
}

/** So that a batch in which every prompt has changed does not compare each with all. */
const MAX_CANDIDATES = 200;

const agencyOf = ({ startedBy }: Identity) => (startedBy === "hook" || startedBy === "tool" ? startedBy : "");

function nameOf(identity: Identity): string {
  const { key, opening } = identity;
  const texts =
    key === undefined
      ? opening.flatMap(({ role, content, imageDigests = [] }) => [role, content, ...imageDigests])
      : [];
  return fingerprint([agencyOf(identity), key, opening.length === 0, ...texts]);
}

/** The recorded roots, or the recorded children of one turn, that no running invoke has taken. */
export class Invokes {
  readonly #shelf = new Shelf<TraceInvoke>();
  /** In the order of the record. */
  readonly #places = new Map<TraceInvoke, number>();
  /** Those with no key, by each of their `lookUpNames`. Made when first needed, and not told what is taken. */
  #byGiven: Map<string, Set<TraceInvoke>> | undefined;

  constructor(invokes: readonly TraceInvoke[]) {
    for (const [place, invoke] of invokes.entries()) {
      this.#shelf.add(nameOf(invoke), invoke);
      this.#places.set(invoke, place);
    }
  }

  has(invoke: TraceInvoke): boolean {
    return this.#shelf.has(invoke);
  }

  /** Makes an invoke that did not finish the next of its kind again. */
  putBack(invoke: TraceInvoke): void {
    const name = nameOf(invoke);
    const later = [...this.#shelf.named(name)];
    for (const twin of later) this.#shelf.take(twin);
    for (const twin of [invoke, ...later]) this.#shelf.add(name, twin);
    this.#places.set(invoke, -1);
    this.#index(invoke);
  }

  /**
   * The next that is alike. `order` is given if a hook has delayed an earlier sibling, which may be alike too. With
   * `now`, a record is alike too if its prompt differs only in the runtime's wording.
   */
  take(
    identity: Identity,
    { order, now }: { order?: number | undefined; now?: Opening | undefined },
  ): TraceInvoke | undefined {
    const next = (test: (one: TraceInvoke) => boolean) => {
      const exact = find(this.#shelf.named(nameOf(identity)), test);
      if (!now || identity.key !== undefined || (exact && exact === find(this.#shelf.all))) return exact;
      const same = (one: TraceInvoke) => test(one) && agencyOf(one) === agencyOf(identity) && !changeSince(one, now);
      // Twins may have been recorded by two releases, and must keep their order.
      const found = [exact, ...lookUpNames(now).map((name) => find(this.#given(name), same))];
      const place = (one: TraceInvoke | undefined) => (one && this.#places.get(one)) ?? Infinity;
      return found.reduce((first, one) => (place(one) < place(first) ? one : first));
    };
    const placed = order === undefined ? undefined : next((twin) => twin.order === order);
    return this.#shelf.take(placed ?? next(() => true));
  }

  *#given(name: string): Iterable<TraceInvoke> {
    if (!this.#byGiven) {
      this.#byGiven = new Map();
      for (const invoke of this.#shelf.all) this.#index(invoke);
    }
    const named = this.#byGiven.get(name);
    for (const invoke of named ?? []) {
      if (this.#shelf.has(invoke)) yield invoke;
      else named?.delete(invoke);
    }
  }

  #index(invoke: TraceInvoke): void {
    if (!this.#byGiven || invoke.key !== undefined) return;
    for (const name of lookUpNames(invoke)) {
      const named = this.#byGiven.get(name) ?? new Set();
      this.#byGiven.set(name, this.#places.get(invoke) === -1 ? new Set([invoke, ...named]) : named.add(invoke));
    }
  }

  /** The likeliest record of an invoke whose prompt is another: one that shows its text inputs, and has its place. */
  nearest({ key, order, inputs }: { key: string | undefined; order: number; inputs: object }): TraceInvoke | undefined {
    const texts = Object.values(inputs).filter((value) => typeof value === "string");
    const shows = ({ opening }: TraceInvoke) =>
      texts.every((text) => opening.some(({ content }) => content.includes(text)));
    const free: TraceInvoke[] = [];
    for (const one of this.#shelf.all) {
      if ((one.key === undefined || one.key === key) && free.push(one) >= MAX_CANDIDATES) break;
    }
    const placed = free.find((one) => one.order === order);
    return placed && shows(placed) ? placed : (free.find(shows) ?? placed ?? free[0]);
  }

  takeThis(invoke: TraceInvoke | undefined): TraceInvoke | undefined {
    return this.#shelf.take(invoke);
  }
}

interface Asked {
  readonly callId: string;
  readonly name: string;
  readonly argument: TraceValue;
  readonly indirect?: boolean;
}

const signatureOf = ({ name, argument, indirect = false }: Asked) =>
  JSON.stringify([name, indirect, argument.encoded ?? argument.preview]);

/** The recorded tool calls of one turn that the code has not made again. */
export class Calls {
  readonly #shelf = new Shelf<TraceCall>();
  readonly #byId = new Map<string, TraceCall>();

  constructor(calls: readonly TraceCall[]) {
    for (const call of calls) {
      this.#shelf.add(signatureOf(call), call);
      this.#byId.set(call.callId, call);
    }
  }

  /** An id depends on the prompts above it, so the same name and the same whole argument will do as well. */
  take(asked: Asked): TraceCall | undefined {
    const same = this.#byId.get(asked.callId);
    if (same && this.#shelf.has(same)) return this.#shelf.take(same);
    return asked.argument.encoded ? this.#shelf.take(find(this.#shelf.named(signatureOf(asked)))) : undefined;
  }

  nearest(asked: Asked): TraceCall | undefined {
    return find(this.#shelf.named(signatureOf(asked))) ?? find(this.#shelf.all, ({ name }) => name === asked.name);
  }

  takeThis(call: TraceCall | undefined): TraceCall | undefined {
    return this.#shelf.take(call);
  }
}

const fileKey = (name: string, path: TraceValue) => JSON.stringify([name, path.encoded ?? path.preview]);

/** The recorded uses of the file API in one turn that the code has not made again. */
export class FileUses {
  readonly #shelf = new Shelf<TraceCall>();
  #writesLeft = 0;

  constructor(uses: readonly TraceCall[]) {
    for (const use of uses) {
      this.#shelf.add(fileKey(use.name, use.argument), use);
      if (use.file?.writes) this.#writesLeft++;
    }
  }

  get hasWritesLeft(): boolean {
    return this.#writesLeft > 0;
  }

  /** Whether that operation on that path is left, whatever its other arguments. */
  has(access: FileAccess): boolean {
    return find(this.#alike(access)) !== undefined;
  }

  /** With `loosely`, the other arguments may differ. */
  take(access: FileAccess, loosely: boolean): TraceCall | undefined {
    const use = this.#shelf.take(find(this.#alike(access), ({ file }) => loosely || file?.digest === access.digest));
    if (use?.file?.writes) this.#writesLeft--;
    return use;
  }

  #alike({ operation, path }: FileAccess): Iterable<TraceCall> {
    return this.#shelf.named(fileKey(`fs.${operation}`, storeValue(path)));
  }
}
