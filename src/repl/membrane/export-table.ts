import type { ExportOrigin, GuestLanguage } from "./language.js";

/** The host objects that the guest may hold, by id. Slots are reused, which keeps the guest's own table dense too. */
export class ExportTable {
  readonly #ids = new Map<unknown, number>();
  /** By slot: the value, its origin, and how many snapshots had been taken when it was exported. */
  readonly #values: unknown[] = [];
  readonly #origins: (ExportOrigin | undefined)[] = [];
  readonly #exportedAfter: number[] = [];
  readonly #freeSlots: number[] = [];
  /** The slot of each id, if the language supplies its own ids. Otherwise an id is a slot. */
  readonly #slots: Map<unknown, number> | undefined;
  /** Released, but kept until the next snapshot, because the guest would hold them again after a rollback. */
  readonly #releasePending = new Set<number>();
  /** Ids that the guest may still hold, though their values have been given new ones. */
  readonly #retired = new Set<number>();
  #snapshots = 0;
  readonly #releaseListeners: ((id: number) => void)[] = [];

  constructor(private readonly language: GuestLanguage<unknown>) {
    this.#slots = language.nextExportId && new Map();
  }

  /** Calls the listener with each id that the guest no longer holds. */
  onRelease(listener: (id: number) => void): void {
    this.#releaseListeners.push(listener);
  }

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
    const slot = this.#freeSlots.pop() ?? this.#values.length;
    id = this.language.nextExportId?.() ?? slot;
    this.#slots?.set(id, slot);
    this.#ids.set(value, id);
    this.#values[slot] = value;
    this.#exportedAfter[slot] = this.#snapshots;
    this.#origins[slot] = origin;
    return id;
  }

  /** The value's next export gets a new id. The one that it has stays valid until the guest releases it. */
  retireId(value: unknown): void {
    const id = this.#ids.get(value);
    if (id !== undefined) this.#retired.add(id);
    this.#ids.delete(value);
  }

  readonlyValues(): object[] {
    return [...this.#ids].flatMap(([value, id]) => (this.originOf(id) === "readonly" ? [value as object] : []));
  }

  get(id: unknown): object {
    const value = this.#values[this.#slotOf(id)];
    if (value === undefined) throw this.language.errors.unknownId();
    return value as object;
  }

  /** The value, unless the id is unknown or the guest has released it. */
  held(id: number): unknown {
    return this.#releasePending.size > 0 && this.#releasePending.has(id) ? undefined : this.#values[this.#slotOf(id)];
  }

  /** The id, unless the value is not exported or the guest has released it. */
  heldId(value: unknown): number | undefined {
    const id = this.#ids.get(value);
    return id !== undefined && this.#releasePending.size > 0 && this.#releasePending.has(id) ? undefined : id;
  }

  originOf(id: unknown): ExportOrigin | undefined {
    return this.#origins[this.#slotOf(id)];
  }

  /** The origin of a value, if the guest holds it. */
  originOfValue(value: unknown): ExportOrigin | undefined {
    return this.originOf(this.heldId(value));
  }

  /** The guest no longer holds this id. Returns the value that it stood for. */
  release(id: number): unknown {
    const slot = this.#slotOf(id);
    const value = this.#values[slot];
    if (value === undefined) return undefined;
    for (const listener of this.#releaseListeners) listener(id);
    if (this.#exportedAfter[slot] === this.#snapshots) this.#remove(id);
    else this.#releasePending.add(id);
    return value;
  }

  snapshotTaken(): void {
    for (const id of this.#releasePending) this.#remove(id);
    this.#releasePending.clear();
    this.#snapshots++;
  }

  rolledBack(): void {
    this.#releasePending.clear();
    for (const ids of [this.#ids.values(), this.#retired]) {
      for (const id of ids) if (this.#exportedAfter[this.#slotOf(id)] === this.#snapshots) this.#remove(id);
    }
  }

  #slotOf(id: unknown): number {
    return this.#slots ? (this.#slots.get(id) ?? -1) : typeof id === "number" ? id : -1;
  }

  #remove(id: number): void {
    const slot = this.#slotOf(id);
    if (!this.#retired.delete(id)) this.#ids.delete(this.#values[slot]);
    this.#origins[slot] = undefined;
    for (const listener of this.#releaseListeners) listener(id);
    this.#slots?.delete(id);
    this.#values[slot] = undefined;
    this.#freeSlots.push(slot);
  }
}
