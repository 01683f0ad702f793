interface KeyedCache<Key, T> {
  has(key: Key): boolean;
  get(key: Key): T | undefined;
  set(key: Key, value: T): unknown;
}

/** The value for a key of a Map or a WeakMap, made and stored on first use. It may be undefined. */
export function cached<Key, T>(cache: KeyedCache<Key, T>, key: Key, make: () => NoInfer<T>): T {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key) as T;
}

export type LoadCache<Key extends object, T> = WeakMap<Key, Promise<T> | { readonly value: T }>;

/** Loads on the first use of a key and caches the result. A failure is not cached, so the next use tries again. */
export function oncePerKey<K extends object, T>(cache: LoadCache<K, T>, key: K, load: () => Promise<T>): Promise<T> {
  const found = cached(cache, key, () => {
    const loading = load();
    // A promise holds its async context, and so would keep the invoke that first asked alive.
    loading.then(
      (value) => cache.set(key, { value }),
      () => cache.delete(key),
    );
    return loading;
  });
  return "value" in found ? Promise.resolve(found.value) : found;
}

export function once<T>(load: () => Promise<T>): () => Promise<T> {
  const cache: LoadCache<object, T> = new WeakMap();
  return () => oncePerKey(cache, load, load);
}
