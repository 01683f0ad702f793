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

/** Loads on the first use of a key and caches the promise. A failure is not cached, so the next use tries again. */
export function oncePerKey<K extends object, T>(cache: WeakMap<K, Promise<T>>, key: K, load: () => Promise<T>) {
  return cached(cache, key, () => {
    const loading = load();
    loading.catch(() => cache.delete(key));
    return loading;
  });
}

export function once<T>(load: () => Promise<T>): () => Promise<T> {
  const cache = new WeakMap<object, Promise<T>>();
  return () => oncePerKey(cache, load, load);
}
