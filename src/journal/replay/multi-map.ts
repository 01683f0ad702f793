/** An ordered set of items, indexed by a key that several may share. */
export class MultiMap<T> {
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
    this.#itemsByKey.set(key, (this.#itemsByKey.get(key) ?? new Set<T>()).add(item));
  }

  take(item: T | undefined): T | undefined {
    if (item === undefined) return undefined;
    this.#itemsByKey.get(this.#keys.get(item) as string)?.delete(item);
    this.#keys.delete(item);
    return item;
  }
}

export function find<T>(items: Iterable<T>, test: (item: T) => boolean = () => true): T | undefined {
  for (const item of items) if (test(item)) return item;
  return undefined;
}
