import type { ExportOrigin, GuestLanguage } from "./language.js";

/** The host objects that the guest may hold, by id. Reusing ids keeps the guest's own table dense. */
export class ExportTable {
  readonly #ids = new Map<unknown, number>();
  readonly #values = new Map<unknown, object | symbol>();
  readonly #origins = new Map<unknown, ExportOrigin>();
  readonly #freeIds: number[] = [];
  /** The ids that the guest held in its latest snapshot, and would hold again after a rollback. */
  #inSnapshot = new Set<unknown>();
  /** Released by the guest, but kept until the next snapshot because they are in `#inSnapshot`. */
  readonly #releasePending = new Set<number>();

  constructor(private readonly language: GuestLanguage<unknown>) {}

  has(value: unknown): boolean {
    return this.#ids.has(value);
  }

  /** Exports the value if it is new. A value keeps the origin with which it was first exported. */
  idOf(value: object | symbol, origin?: ExportOrigin): number {
    let id = this.#ids.get(value);
    if (id !== undefined) {
      if (this.#releasePending.size > 0) this.#releasePending.delete(id);
      return id;
    }
    id = this.language.nextExportId?.() ?? this.#freeIds.pop() ?? this.#values.size;
    this.#ids.set(value, id);
    this.#values.set(id, value);
    if (origin) this.#origins.set(id, origin);
    return id;
  }

  get(id: unknown): object {
    const value = this.#values.get(id);
    if (value === undefined) throw this.language.errors.unknownId();
    return value as object;
  }

  originOf(id: unknown): ExportOrigin | undefined {
    return this.#origins.get(id);
  }

  /** The guest no longer holds this id. Returns the value that it stood for. */
  release(id: number): unknown {
    const value = this.#values.get(id);
    if (this.#inSnapshot.has(id)) this.#releasePending.add(id);
    else if (value !== undefined) this.#remove(id);
    return value;
  }

  snapshotTaken(): void {
    for (const id of this.#releasePending) this.#remove(id);
    this.#releasePending.clear();
    this.#inSnapshot = new Set(this.#values.keys());
  }

  rolledBack(): void {
    this.#releasePending.clear();
    for (const id of this.#ids.values()) if (!this.#inSnapshot.has(id)) this.#remove(id);
  }

  #remove(id: number): void {
    this.#ids.delete(this.#values.get(id));
    this.#values.delete(id);
    this.#origins.delete(id);
    if (!this.language.nextExportId) this.#freeIds.push(id);
  }
}
