/** Things that have not been taken yet, in their order, by a name that several may share. */
export class Shelf<T> {
  readonly #names = new Map<T, string>();
  readonly #alike = new Map<string, Set<T>>();

  get all(): Iterable<T> {
    return this.#names.keys();
  }

  has(thing: T): boolean {
    return this.#names.has(thing);
  }

  named(name: string): Iterable<T> {
    return this.#alike.get(name) ?? [];
  }

  add(name: string, thing: T): void {
    this.#names.set(thing, name);
    this.#alike.set(name, (this.#alike.get(name) ?? new Set<T>()).add(thing));
  }

  take(thing: T | undefined): T | undefined {
    if (thing === undefined) return undefined;
    this.#alike.get(this.#names.get(thing) as string)?.delete(thing);
    this.#names.delete(thing);
    return thing;
  }
}

export function find<T>(things: Iterable<T>, test: (thing: T) => boolean = () => true): T | undefined {
  for (const thing of things) if (test(thing)) return thing;
  return undefined;
}
