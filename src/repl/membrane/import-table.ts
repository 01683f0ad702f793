import { markAgentMade } from "../../values/agent-code.js";
import type { Wire } from "../channel/wire.js";
import type { GuestLanguage } from "./language.js";

interface PromiseResolvers {
  resolve(value: unknown): void;
  reject(reason: unknown): void;
}

/** The host's counterparts of guest values, by the guest's id: proxies, symbols, promises and errors. */
export class ImportTable {
  /** Whether the host was ever given a proxy or a promise. If so, the guest must outlive its invoke. */
  needsGuest = false;
  /** Called for each imported promise, with a function that rejects it if the code that would settle it is stopped. */
  onPromise: (abandon: (reason: Error) => void) => void = () => {};
  readonly #objects = new Map<number, WeakRef<object>>();
  readonly #symbols = new Map<number, symbol>();
  readonly #promises = new Map<number, PromiseResolvers>();
  readonly #objectIds = new WeakMap<object, number>();
  readonly #symbolIds = new Map<symbol, number>();
  #weakSelf: WeakRef<ImportTable> | undefined;
  #highestId = 0;
  #highestIdInSnapshot = 0;
  /**
   * Shared by all tables, since V8 cleans up one registry at a time. It holds each table weakly, or a cycle through
   * a REPL could never be freed.
   */
  static readonly #registry = new FinalizationRegistry<[WeakRef<ImportTable>, number]>(([weakTable, id]) => {
    const table = weakTable.deref();
    if (table && !table.#objects.get(id)?.deref() && table.#objects.delete(id)) table.language.releaseImport(id);
  });

  constructor(private readonly language: GuestLanguage<unknown>) {}

  idOf(value: object | symbol): number | undefined {
    return typeof value === "symbol" ? this.#symbolIds.get(value) : this.#objectIds.get(value);
  }

  has(id: number): boolean {
    return this.#objects.has(id);
  }

  /** The counterpart of a guest function, object or symbol. `details` is the rest of its "own" wire. */
  proxyFor(id: number, details: readonly Wire[]): unknown {
    this.#highestId = Math.max(this.#highestId, id);
    if (details[0] === "symbol") {
      const symbol = this.#symbols.get(id) ?? Symbol(String(details[1]));
      this.#symbols.set(id, symbol);
      this.#symbolIds.set(symbol, id);
      return symbol;
    }
    return this.objectFor(id, () => {
      const proxy = this.language.createProxy(details);
      this.needsGuest = true;
      markAgentMade(proxy);
      return proxy;
    });
  }

  /** Returns the same object for an id for as long as the host holds that object. */
  objectFor(id: number, create: () => object): object {
    const existing = this.#objects.get(id)?.deref();
    if (existing) return existing;
    const object = create();
    this.#objects.set(id, new WeakRef(object));
    this.#objectIds.set(object, id);
    this.#weakSelf ??= new WeakRef(this);
    ImportTable.#registry.register(object, [this.#weakSelf, id]);
    return object;
  }

  promiseFor(id: number): Promise<unknown> {
    this.needsGuest = true;
    const promise = new Promise((resolve, reject) => this.#promises.set(id, { resolve, reject }));
    // Agent code must not be able to end the process with a rejection that the host never looks at.
    promise.catch(() => {});
    this.onPromise((reason) => this.settle(id, false, reason));
    return promise;
  }

  settle(id: number, fulfilled: boolean, value: unknown): void {
    this.#promises.get(id)?.[fulfilled ? "resolve" : "reject"](value);
    this.#promises.delete(id);
  }

  snapshotTaken(): void {
    this.#highestIdInSnapshot = this.#highestId;
  }

  /** Forgets what the guest made since its snapshot. A guest that takes snapshots must count its ids upwards. */
  rolledBack(reason: Error): void {
    for (const id of this.#promises.keys()) this.settle(id, false, reason);
    this.#highestId = this.#highestIdInSnapshot;
    for (const [id, weak] of this.#objects) {
      if (id > this.#highestId && this.#objects.delete(id)) this.#objectIds.delete(weak.deref() as object);
    }
    for (const [id, symbol] of this.#symbols) {
      if (id > this.#highestId && this.#symbols.delete(id)) this.#symbolIds.delete(symbol);
    }
  }
}
