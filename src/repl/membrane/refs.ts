/**
 * How an object came to the agent, if not from the user. What is read from it has the same origin.
 * A service is one of the runtime's own globals, whose time counts as the agent's.
 */
export type Origin = "service" | "module" | "history";

/** The host objects that the guest may hold, by id. Ids are used again, which keeps the guest's table dense. */
export class Refs {
  readonly #ids = new Map<unknown, number>();
  readonly #values: unknown[] = [];
  readonly #origins = new Map<number, Origin>();
  readonly #free: number[] = [];
  /** The number of the snapshot after which each id was given out. */
  readonly #born: number[] = [];
  /** Released, but still held in the latest snapshot. */
  readonly #lingering = new Set<number>();
  #snapshot = 0;

  has(value: unknown): boolean {
    return this.#ids.has(value);
  }

  idOf(value: object | symbol, origin?: Origin): number {
    let id = this.#ids.get(value);
    if (id !== undefined) {
      if (this.#lingering.size > 0) this.#lingering.delete(id);
      return id;
    }
    id = this.#free.pop() ?? this.#values.length;
    this.#ids.set(value, id);
    this.#values[id] = value;
    this.#born[id] = this.#snapshot;
    if (origin) this.#origins.set(id, origin);
    return id;
  }

  get(id: unknown): object {
    const value = typeof id === "number" ? this.#values[id] : undefined;
    if (value === undefined) throw new TypeError("This object is no longer available.");
    return value as object;
  }

  originOf(id: unknown): Origin | undefined {
    return this.#origins.get(id as number);
  }

  release(id: number): void {
    if (this.#values[id] === undefined) return;
    if (this.#born[id] === this.#snapshot) this.#remove(id);
    else this.#lingering.add(id);
  }

  snapshotTaken(): void {
    for (const id of this.#lingering) this.#remove(id);
    this.#lingering.clear();
    this.#snapshot++;
  }

  rolledBack(): void {
    this.#lingering.clear();
    this.#born.forEach((born, id) => void (born === this.#snapshot && this.release(id)));
  }

  #remove(id: number): void {
    this.#ids.delete(this.#values[id]);
    this.#origins.delete(id);
    this.#values[id] = undefined;
    this.#free.push(id);
  }
}
