export interface JsonLimits {
  readonly values: number;
  readonly chars: number;
  readonly depth: number;
}

export type JsonMember = readonly [key: string | number, value: unknown];

/**
 * Tracks the path, size and cycles of one depth-first walk that converts a value to JSON. The caller decides which
 * values have a JSON form, and `refuse` throws the caller's own error.
 */
export function jsonWalker(limits: JsonLimits, refuse: (fault: keyof JsonLimits | "cycle") => never) {
  const path: (string | number)[] = [];
  const ancestors = new Set<object>();
  const used = { values: 0, chars: 0 };

  function count(kind: keyof typeof used, amount: number): void {
    used[kind] += amount;
    if (used[kind] > limits[kind]) refuse(kind);
  }

  function descend(container: object, members: Iterable<JsonMember>, visit: (...member: JsonMember) => void): void {
    if (ancestors.has(container)) refuse("cycle");
    if (path.length >= limits.depth) refuse("depth");
    ancestors.add(container);
    for (const [key, value] of members) {
      path.push(key);
      visit(key, value);
      path.pop();
    }
    ancestors.delete(container);
  }

  return { path, used, count, descend };
}
